/* conditions.h - a state of a rank's GPU, ports or host that sets it apart from its peers. */
#ifndef RS_ANALYSIS_CONDITIONS_H
#define RS_ANALYSIS_CONDITIONS_H

#include "model/model.h"

/* What a condition can explain. */
enum rs_trouble_sort {
	RS_SLOW_HOST = 1,
	RS_SLOW_GPU = 2,
	RS_SLOW_NETWORK = 4,
	RS_FAILED_GPU = 8,
	RS_FAILED_NETWORK = 16,
};

/* Zeroed is none. */
struct rs_condition {
	enum rs_trouble_sort sorts;
	enum rs_metric metric;
	int32_t rank;
	const char *device;  /* or NULL */
	double value, usual; /* the peers' median, or NAN if none has the reading */
	uint64_t reasons;    /* NVML's, for a clock that is down */
};

/*
 * The most telling of those sorts while `when`, which is settled. A wait on the host must be at
 * least `least_share` of that time beyond the peers'.
 */
struct rs_condition rs_find_condition(const struct rs_attempt *attempt, const struct rs_rank *rank,
				      const struct rs_intervals *when, unsigned sorts,
				      double least_share);

#endif
