#include "format/members.h"

#include <stdio.h>
#include <stdlib.h>

#include "format/layout.h"

void rs_members_write(struct rs_buffer *out, const int32_t *ranks, size_t count)
{
	for (size_t first = 0, last; first < count; first = last + 1) {
		long stride = first + 1 < count ? (long)ranks[first + 1] - ranks[first] : 0;
		char run[48];
		for (last = first; stride > 0 && last + 1 < count &&
				   (long)ranks[last + 1] - ranks[last] == stride;)
			last++;
		int length = snprintf(run, sizeof run, first ? ",%d" : "%d", ranks[first]);
		if (last > first)
			length += snprintf(run + length, sizeof run - (size_t)length, "-%d",
					   ranks[last]);
		if (last > first && stride > 1)
			length +=
				snprintf(run + length, sizeof run - (size_t)length, ":%ld", stride);
		rs_buffer_add(out, run, (size_t)length);
	}
	rs_buffer_add_string(out, "");
}

struct run {
	long first, last, stride;
};

/* False if it is malformed. */
static bool take_run(const char **text, struct run *run)
{
	const char *start = *text;
	char *rest;

	run->first = strtol(start, &rest, 10);
	run->last = *rest == '-' ? strtol(rest + 1, &rest, 10) : run->first;
	run->stride = *rest == ':' ? strtol(rest + 1, &rest, 10) : 1;
	*text = rest + (*rest == ',');
	return rest != start && run->first >= 0 && run->last >= run->first &&
	       run->last < RS_MOST_RANKS && run->stride >= 1 && run->stride < RS_MOST_RANKS;
}

size_t rs_members_read(const char *text, int32_t *ranks, size_t room)
{
	size_t count = 0;

	for (struct run run; *text;) {
		if (!take_run(&text, &run))
			return 0;
		size_t length = (size_t)((run.last - run.first) / run.stride) + 1;
		for (size_t i = 0; ranks && i < length && count + i < room; i++)
			ranks[count + i] = (int32_t)(run.first + (long)i * run.stride);
		count += length;
		if (count > RS_MOST_RANKS)
			return 0;
	}
	return count;
}

int32_t rs_members_find(const char *text, int32_t rank)
{
	long before = 0;

	for (struct run run; text && *text && before < RS_MOST_RANKS && take_run(&text, &run);) {
		if (rank >= run.first && rank <= run.last && (rank - run.first) % run.stride == 0)
			return (int32_t)(before + (rank - run.first) / run.stride);
		before += (run.last - run.first) / run.stride + 1;
	}
	return -1;
}
