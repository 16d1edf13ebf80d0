/* in_kernels.h - spans marked inside kernels: their times by name, and where blocks stand. */
#ifndef RS_TABLES_IN_KERNELS_H
#define RS_TABLES_IN_KERNELS_H

#include "analysis/arrivals.h"
#include "base/histogram.h"

/* The finished spans of one name, on all ranks. */
struct rs_device_row {
	const char *name;
	uint64_t count;
	double total_ns, p50_ns, p99_ns;
	double mean_bytes, gbs;        /* over those with a size; else NAN */
	double bytes, sized, sized_ns; /* the sums of those */
	struct rs_histogram durations; /* in a window */
};

/* Tracks of one set that have the same spans open. */
struct rs_open_tracks {
	int32_t rank, set;
	uint8_t device;
	RS_ARRAY(const char *) names; /* in the order begun */
	RS_ARRAY(int32_t) tracks;     /* ascending */
	double open_ns; /* the longest that the last name had been open; NAN when unknown */
};

typedef RS_ARRAY(struct rs_open_tracks) rs_open_tracks_list;

struct rs_in_kernels {
	RS_ARRAY(struct rs_device_row) rows; /* most time first */
	rs_open_tracks_list open;            /* longest open first */
};

void rs_in_kernels_init(struct rs_in_kernels *section, const struct rs_arrivals *arrivals);
/* Fills in `open` alone. */
void rs_in_kernels_init_open(struct rs_in_kernels *section, const struct rs_attempt *attempt);
/* As for the collectives; only the rows. */
void rs_in_kernels_merge(struct rs_in_kernels *section, struct rs_map *numbers,
			 const struct rs_in_kernels *window);
void rs_in_kernels_finish(struct rs_in_kernels *section);
void rs_in_kernels_fini(struct rs_in_kernels *section);

#endif
