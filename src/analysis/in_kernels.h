/* in_kernels.h - spans marked inside kernels: their times by name, and where blocks stand. */
#ifndef RS_ANALYSIS_IN_KERNELS_H
#define RS_ANALYSIS_IN_KERNELS_H

#include "base/text.h"
#include "model/model.h"

/* The finished spans of one name, on all ranks. */
struct rs_device_row {
	const char *name;
	uint64_t count;
	double total_ns, p50_ns, p99_ns;
	double mean_bytes, gbs; /* over those with a size; else NAN */
};

/* Tracks of one set that have the same spans open. */
struct rs_open_tracks {
	const struct rs_rank *rank;
	int32_t set;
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

void rs_in_kernels_init(struct rs_in_kernels *section, const struct rs_model *model);
/* Fills in `open` alone. */
void rs_in_kernels_init_open(struct rs_in_kernels *section, const struct rs_attempt *attempt);
void rs_in_kernels_fini(struct rs_in_kernels *section);

/* "all_reduce > wait" */
struct rs_phrase rs_open_tracks_names(const struct rs_open_tracks *open);
/* "0-7,12" */
struct rs_phrase rs_open_tracks_numbers(const struct rs_open_tracks *open);

#endif
