/* tick_clock.h - from a process's ticks to its host's monotonic clock, by readings of both. */
#ifndef RS_FORMAT_TICK_CLOCK_H
#define RS_FORMAT_TICK_CLOCK_H

#include "format/bytes.h"

struct rs_tick_clock_piece {
	uint64_t ticks;
	int64_t monotonic_ns;
	double ns_per_tick; /* from here on */
};

/* Zeroed is empty. */
struct rs_tick_clock {
	struct rs_buffer pieces;
	size_t count, last_used;
	struct rs_tick_clock_piece at_hand; /* a copy of the last used */
	uint64_t ticks_at_hand;             /* how far it holds */
};

/* Readings that are not well after the last are ignored. The first gives the rate to start with. */
void rs_tick_clock_add(struct rs_tick_clock *clock, uint64_t ticks, int64_t monotonic_ns,
		       double ns_per_tick);
void rs_tick_clock_fini(struct rs_tick_clock *clock);

/* Damaged input can hold anything; times within this bound can be added and subtracted safely. */
static inline int64_t rs_bounded_ns(double ns)
{
	const double bound = 0x1p60;

	return (int64_t)(__builtin_fabs(ns) < bound ? ns : ns < 0 ? -bound : bound);
}

int64_t rs_tick_clock_search_ns(struct rs_tick_clock *clock, uint64_t ticks);

/* Interpolates, or extrapolates past the ends. Fastest when ticks mostly rise. */
static inline int64_t rs_tick_clock_ns(struct rs_tick_clock *clock, uint64_t ticks)
{
	const struct rs_tick_clock_piece *piece = &clock->at_hand;

	if (ticks - piece->ticks >= clock->ticks_at_hand)
		return rs_tick_clock_search_ns(clock, ticks);
	return piece->monotonic_ns +
	       (int64_t)((double)(int64_t)(ticks - piece->ticks) * piece->ns_per_tick);
}

#endif
