#include "format/tick_clock.h"

/* Readings closer together than this would put their own error into the rate. */
#define SHORTEST_PIECE_NS 20000000
#define LATEST_READING_NS ((int64_t)1 << 61)
/* Below both of these limits, converting ticks to nanoseconds cannot overflow. */
#define MOST_TICKS_AT_HAND ((uint64_t)1 << 49)
#define SLOWEST_TICK_NS 1024

void rs_tick_clock_add(struct rs_tick_clock *clock, uint64_t ticks, int64_t monotonic_ns,
		       double ns_per_tick)
{
	struct rs_tick_clock_piece piece = { ticks, monotonic_ns, ns_per_tick };

	if (monotonic_ns < 0 || monotonic_ns > LATEST_READING_NS)
		return;
	if (clock->count) {
		struct rs_tick_clock_piece *last =
			(struct rs_tick_clock_piece *)clock->pieces.bytes + clock->count - 1;
		if (ticks <= last->ticks || monotonic_ns - last->monotonic_ns < SHORTEST_PIECE_NS)
			return;
		last->ns_per_tick =
			(double)(monotonic_ns - last->monotonic_ns) / (double)(ticks - last->ticks);
		piece.ns_per_tick = last->ns_per_tick;
	}
	rs_buffer_add(&clock->pieces, &piece, sizeof piece);
	clock->count = clock->pieces.length / sizeof piece;
	clock->ticks_at_hand = 0;
}

int64_t rs_tick_clock_search_ns(struct rs_tick_clock *clock, uint64_t ticks)
{
	const struct rs_tick_clock_piece *pieces = (const void *)clock->pieces.bytes;
	size_t at = clock->last_used;

	if (!clock->count)
		return 0;
	while (at && ticks < pieces[at].ticks)
		at--;
	while (at + 1 < clock->count && ticks >= pieces[at + 1].ticks)
		at++;
	uint64_t length =
		(at + 1 < clock->count ? pieces[at + 1].ticks : UINT64_MAX) - pieces[at].ticks;
	clock->last_used = at;
	clock->at_hand = pieces[at];
	clock->ticks_at_hand = pieces[at].ns_per_tick > SLOWEST_TICK_NS ? 0
			       : length < MOST_TICKS_AT_HAND            ? length
									: MOST_TICKS_AT_HAND;
	return pieces[at].monotonic_ns +
	       rs_bounded_ns((double)(int64_t)(ticks - pieces[at].ticks) * pieces[at].ns_per_tick);
}

void rs_tick_clock_fini(struct rs_tick_clock *clock)
{
	rs_buffer_fini(&clock->pieces);
	*clock = (struct rs_tick_clock){ 0 };
}
