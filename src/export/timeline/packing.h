/* packing.h - spreads intervals over few tracks, so that none on a track cuts across another. */
#ifndef RS_EXPORT_TIMELINE_PACKING_H
#define RS_EXPORT_TIMELINE_PACKING_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct rs_packed_track {
	RS_ARRAY(int64_t) open_ends; /* innermost last */
	uint32_t track;              /* the caller's; 0 on a new packed */
};

/* Zeroed is empty. */
struct rs_packing {
	RS_ARRAY(struct rs_packed_track) all;
	size_t turn;
};

/*
 * Intervals must come by start, the longer first. One may lie within another only if may_nest.
 * Lends the packed until the next call.
 */
struct rs_packed_track *rs_packing_place(struct rs_packing *packing, int64_t start_ns,
					 int64_t end_ns, bool may_nest);
void rs_packing_fini(struct rs_packing *packing);

#endif
