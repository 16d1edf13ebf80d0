#include "base/intervals.h"

#include <string.h>

enum {
	NEARBY = 16,
	DIGIT_BITS = 11,
	DIGITS = 1 << DIGIT_BITS
};

/* Operations on several streams come only a little out of order, which needs no sort. */
static bool merge_nearby(struct rs_intervals *set, struct rs_interval added)
{
	struct rs_interval *items = set->items;
	size_t end = set->count;

	for (; end && items[end - 1].start_ns > added.end_ns; end--)
		if (set->count - end == NEARBY)
			return false;
	size_t first = end;
	for (; first && items[first - 1].end_ns >= added.start_ns; first--) {
		added.start_ns = RS_MIN(added.start_ns, items[first - 1].start_ns);
		added.end_ns = RS_MAX(added.end_ns, items[first - 1].end_ns);
	}
	RS_RESERVE(*set, set->count + 1);
	memmove(set->items + first + 1, set->items + end, (set->count - end) * sizeof added);
	set->items[first] = added;
	set->count = first + 1 + set->count - end;
	return true;
}

void rs_intervals_merge(struct rs_intervals *set, int64_t start_ns, int64_t end_ns)
{
	struct rs_interval added = { start_ns, end_ns };

	if (end_ns < start_ns)
		return;
	if (set->count) {
		struct rs_interval *last = &set->items[set->count - 1];
		if (start_ns < last->start_ns) {
			if (!set->is_unsorted && merge_nearby(set, added))
				return;
			set->is_unsorted = true;
		} else if (start_ns <= last->end_ns) {
			last->end_ns = RS_MAX(last->end_ns, end_ns);
			return;
		}
	}
	*RS_PUSH(*set) = added;
}

static void sort_by_digit(const struct rs_interval *from, struct rs_interval *to, size_t count,
			  int64_t least_ns, unsigned shift)
{
	size_t places[DIGITS + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[(rs_elapsed_ns(least_ns, from[i].start_ns) >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[places[(rs_elapsed_ns(least_ns, from[i].start_ns) >> shift) % DIGITS]++] =
			from[i];
}

/* A radix sort over only as many bits as the starts differ in. */
static void sort_by_start(struct rs_intervals *set)
{
	struct rs_interval *spare = RS_NEW(struct rs_interval, set->count);
	int64_t least_ns = INT64_MAX, most_ns = INT64_MIN;

	RS_EACH(interval, *set) {
		least_ns = RS_MIN(least_ns, interval->start_ns);
		most_ns = RS_MAX(most_ns, interval->start_ns);
	}
	uint64_t range = rs_elapsed_ns(least_ns, most_ns);
	for (unsigned shift = 0; shift < 64 && range >> shift; shift += DIGIT_BITS) {
		struct rs_interval *sorted = spare;
		sort_by_digit(set->items, sorted, set->count, least_ns, shift);
		spare = set->items;
		set->items = sorted;
	}
	set->capacity = set->count;
	free(spare);
}

void rs_intervals_settle(struct rs_intervals *set)
{
	size_t count = set->count;

	if (!set->is_unsorted)
		return;
	sort_by_start(set);
	/* Adding in order merges, and never writes ahead of what it reads. */
	set->count = 0;
	set->is_unsorted = false;
	for (size_t i = 0; i < count; i++)
		rs_intervals_add(set, set->items[i].start_ns, set->items[i].end_ns);
}

void rs_intervals_fini(struct rs_intervals *set)
{
	free(set->items);
	*set = (struct rs_intervals){ 0 };
}

uint64_t rs_intervals_length_ns(const struct rs_intervals *set)
{
	uint64_t length = 0;

	RS_EACH(interval, *set)
		length += rs_elapsed_ns(interval->start_ns, interval->end_ns);
	return length;
}

uint64_t rs_intervals_extent_ns(const struct rs_intervals *set)
{
	if (!set->count)
		return 0;
	return rs_elapsed_ns(set->items[0].start_ns, set->items[set->count - 1].end_ns);
}

uint64_t rs_intervals_shared_ns(const struct rs_intervals *a, const struct rs_intervals *b)
{
	uint64_t shared = 0;

	for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
		struct rs_interval left = a->items[i], right = b->items[j];
		shared += rs_elapsed_ns(RS_MAX(left.start_ns, right.start_ns),
					RS_MIN(left.end_ns, right.end_ns));
		if (left.end_ns < right.end_ns)
			i++;
		else
			j++;
	}
	return shared;
}

/* The first interval that ends after a moment. */
static size_t search(const struct rs_intervals *set, int64_t ns)
{
	size_t low = 0, high = set->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (set->items[middle].end_ns <= ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint64_t rs_intervals_length_within_ns(const struct rs_intervals *set, int64_t from_ns,
				       int64_t to_ns)
{
	uint64_t length = 0;

	if (from_ns == RS_NO_TIME)
		return 0;
	for (size_t i = search(set, from_ns); i < set->count && set->items[i].start_ns < to_ns; i++)
		length += rs_elapsed_ns(RS_MAX(set->items[i].start_ns, from_ns),
					RS_MIN(set->items[i].end_ns, to_ns));
	return length;
}

struct rs_interval rs_intervals_extent_within(const struct rs_intervals *set, int64_t from_ns,
					      int64_t to_ns)
{
	size_t first = search(set, from_ns);

	if (from_ns == RS_NO_TIME || to_ns <= from_ns || first == set->count ||
	    set->items[first].start_ns >= to_ns)
		return (struct rs_interval){ RS_NO_TIME, RS_NO_TIME };
	size_t last = search(set, to_ns);
	last -= last == set->count || set->items[last].start_ns >= to_ns;
	return (struct rs_interval){ RS_MAX(set->items[first].start_ns, from_ns),
				     RS_MIN(set->items[last].end_ns, to_ns) };
}
