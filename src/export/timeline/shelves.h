/* shelves.h - spreads intervals over few tracks, so that none on a track cuts across another. */
#ifndef RS_EXPORT_TIMELINE_SHELVES_H
#define RS_EXPORT_TIMELINE_SHELVES_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct rs_shelf {
	RS_ARRAY(int64_t) open_ends; /* innermost last */
	uint32_t track;              /* the caller's; 0 on a new shelf */
};

/* Zeroed is empty. */
struct rs_shelves {
	RS_ARRAY(struct rs_shelf) all;
	size_t turn;
};

/*
 * Intervals must come by start, the longer first. One may lie within another only if may_nest.
 * Lends the shelf until the next call.
 */
struct rs_shelf *rs_shelves_place(struct rs_shelves *shelves, int64_t start_ns, int64_t end_ns,
				  bool may_nest);
void rs_shelves_fini(struct rs_shelves *shelves);

#endif
