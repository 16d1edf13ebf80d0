#include "format/timeline.h"

/* Over a shorter piece, the error of the readings would show in the rate. */
#define SHORTEST_PIECE_NS 20000000
#define LATEST_READING_NS ((int64_t)1 << 61)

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
}

void rs_timeline_fini(struct rs_timeline *timeline)
{
	rs_buffer_fini(&timeline->pieces);
	*timeline = (struct rs_timeline){ 0 };
}
