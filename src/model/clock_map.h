/* clock_map.h - one clock's offset from the job's over time, fitted to what its operations show. */
#ifndef RS_MODEL_CLOCK_MAP_H
#define RS_MODEL_CLOCK_MAP_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

/* Times count from an origin that the caller picks. Offsets are local time less the job's. */
struct rs_clock_sample {
	double job_ns;
	double offset_ns;         /* if both ends of the operation were at the same moment */
	double least_ns, most_ns; /* certain; either may be infinite */
};

struct rs_clock_piece {
	double from_ns, to_ns; /* local; pieces overlap where the clock was set back */
	double at_ns, offset_ns, drift;
	double last_job_ns; /* of its last sample */
};

struct rs_clock_map {
	RS_ARRAY(struct rs_clock_piece) pieces;
	double error_ns;
	unsigned steps;
};

/* Needs a sample or more, and sorts them. Where ends need not agree, only the bounds count. */
void rs_clock_map_fit(struct rs_clock_map *map, struct rs_clock_sample *samples, size_t count,
		      bool ends_agree);

/* Follows one stream of nearby times. Start it zeroed. */
struct rs_clock_cursor {
	size_t piece;
	double last_job_ns;
	struct rs_clock_piece at_hand; /* a copy, cut to where it needs no checks; or empty */
};

static inline double rs_clock_piece_offset(const struct rs_clock_piece *piece, double local_ns)
{
	return piece->offset_ns + piece->drift * (local_ns - piece->at_ns);
}

int64_t rs_clock_map_search(const struct rs_clock_map *map, struct rs_clock_cursor *cursor,
			    double local_ns);

static inline int64_t rs_clock_map_offset(const struct rs_clock_map *map,
					  struct rs_clock_cursor *cursor, double local_ns)
{
	return local_ns > cursor->at_hand.from_ns && local_ns < cursor->at_hand.to_ns
		       ? (int64_t)rs_clock_piece_offset(&cursor->at_hand, local_ns)
		       : rs_clock_map_search(map, cursor, local_ns);
}

/* The offset at a moment of the job's clock. */
double rs_clock_map_offset_at(const struct rs_clock_map *map, double job_ns);

#endif
