/* intervals.h - sets of time, in linear time. A zeroed set is empty. */
#ifndef RS_BASE_INTERVALS_H
#define RS_BASE_INTERVALS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

#define RS_NO_TIME INT64_MIN

struct rs_interval {
	int64_t start_ns, end_ns;
};

/* Once settled, the items are ascending and neither overlap nor touch. */
struct rs_intervals {
	struct rs_interval *items;
	size_t count, capacity;
	bool is_unsorted;
};

void rs_intervals_merge(struct rs_intervals *set, int64_t start_ns, int64_t end_ns);

/* In any order. One that ends before it starts is ignored. */
static inline void rs_intervals_add(struct rs_intervals *set, int64_t start_ns, int64_t end_ns)
{
	if (set->count && set->count < set->capacity && start_ns <= end_ns &&
	    start_ns > set->items[set->count - 1].end_ns)
		set->items[set->count++] = (struct rs_interval){ start_ns, end_ns };
	else
		rs_intervals_merge(set, start_ns, end_ns);
}

/* Call after adding and before the functions below. */
void rs_intervals_settle(struct rs_intervals *set);
void rs_intervals_fini(struct rs_intervals *set);

uint64_t rs_intervals_length_ns(const struct rs_intervals *set);
/* From the first start to the last end. */
uint64_t rs_intervals_extent_ns(const struct rs_intervals *set);
/* The length of the intersection. */
uint64_t rs_intervals_shared_ns(const struct rs_intervals *a, const struct rs_intervals *b);

/* Of the part between two moments. None if either is RS_NO_TIME; its extent is then that twice. */
uint64_t rs_intervals_length_within_ns(const struct rs_intervals *set, int64_t from_ns,
				       int64_t to_ns);
struct rs_interval rs_intervals_extent_within(const struct rs_intervals *set, int64_t from_ns,
					      int64_t to_ns);

/* Stretches an extent, which may be RS_NO_TIME twice, over a moment, which may be RS_NO_TIME. */
static inline void rs_extent_cover(struct rs_interval *extent, int64_t ns)
{
	if (ns != RS_NO_TIME && (extent->start_ns == RS_NO_TIME || ns < extent->start_ns))
		extent->start_ns = ns;
	extent->end_ns = RS_MAX(extent->end_ns, ns);
}

/* Never overflows, whatever an input claims. 0 when the end is before the start. */
static inline uint64_t rs_elapsed_ns(int64_t start_ns, int64_t end_ns)
{
	return end_ns > start_ns ? (uint64_t)end_ns - (uint64_t)start_ns : 0;
}

#endif
