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

size_t rs_members_read(const char *text, int32_t *ranks, size_t room)
{
	size_t count = 0;

	for (char *rest; *text; text = rest + (*rest == ',')) {
		long first = strtol(text, &rest, 10);
		long last = *rest == '-' ? strtol(rest + 1, &rest, 10) : first;
		long stride = *rest == ':' ? strtol(rest + 1, &rest, 10) : 1;
		if (rest == text || first < 0 || last < first || last >= RS_MOST_RANKS ||
		    stride < 1 || stride >= RS_MOST_RANKS)
			return 0;
		for (size_t at = count;
		     ranks && at < room && first + (long)(at - count) * stride <= last; at++)
			ranks[at] = (int32_t)(first + (long)(at - count) * stride);
		count += (size_t)((last - first) / stride) + 1;
		if (count > RS_MOST_RANKS)
			return 0;
	}
	return count;
}
