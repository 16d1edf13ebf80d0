#include "format/timeline.h"

/* Over a shorter piece, the error of the readings would show in the rate. */
#define SHORTEST_PIECE_NS 20000000
#define LATEST_READING_NS ((int64_t)1 << 61)
/* Within both of these a time needs no bound. */
#define MOST_TICKS_AT_HAND ((uint64_t)1 << 49)
#define SLOWEST_TICK_NS 1024

void rs_timeline_add(struct rs_timeline *timeline, uint64_t ticks, int64_t monotonic_ns,
		     double ns_per_tick)
{
	struct rs_timeline_piece piece = { ticks, monotonic_ns, ns_per_tick };

	if (monotonic_ns < 0 || monotonic_ns > LATEST_READING_NS)
		return;
	if (timeline->count) {
		struct rs_timeline_piece *last =
			(struct rs_timeline_piece *)timeline->pieces.bytes + timeline->count - 1;
		if (ticks <= last->ticks || monotonic_ns - last->monotonic_ns < SHORTEST_PIECE_NS)
			return;
		last->ns_per_tick =
			(double)(monotonic_ns - last->monotonic_ns) / (double)(ticks - last->ticks);
		piece.ns_per_tick = last->ns_per_tick;
	}
	rs_buffer_add(&timeline->pieces, &piece, sizeof piece);
	timeline->count = timeline->pieces.length / sizeof piece;
	timeline->ticks_at_hand = 0;
}

int64_t rs_timeline_search_ns(struct rs_timeline *timeline, uint64_t ticks)
{
	const struct rs_timeline_piece *pieces = (const void *)timeline->pieces.bytes;
	size_t at = timeline->last_used;

	if (!timeline->count)
		return 0;
	while (at && ticks < pieces[at].ticks)
		at--;
	while (at + 1 < timeline->count && ticks >= pieces[at + 1].ticks)
		at++;
	uint64_t length =
		(at + 1 < timeline->count ? pieces[at + 1].ticks : UINT64_MAX) - pieces[at].ticks;
	timeline->last_used = at;
	timeline->at_hand = pieces[at];
	timeline->ticks_at_hand = pieces[at].ns_per_tick > SLOWEST_TICK_NS ? 0
				  : length < MOST_TICKS_AT_HAND            ? length
									   : MOST_TICKS_AT_HAND;
	return pieces[at].monotonic_ns +
	       rs_bounded_ns((double)(int64_t)(ticks - pieces[at].ticks) * pieces[at].ns_per_tick);
}

void rs_timeline_fini(struct rs_timeline *timeline)
{
	rs_buffer_fini(&timeline->pieces);
	*timeline = (struct rs_timeline){ 0 };
}
