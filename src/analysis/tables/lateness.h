/*
 * lateness.h - where each rank's time went in each step of the attempt that ran last. Lateness is a
 * rank's own work beyond that of its peers, so one that is late because it waited shows none.
 */
#ifndef RS_TABLES_LATENESS_H
#define RS_TABLES_LATENESS_H

#include "analysis/losses.h"

enum rs_measure {
	RS_MEASURE_LATE,
	RS_MEASURE_WAIT,
	RS_MEASURE_TRANSFER,
	RS_MEASURE_COUNT
};

/* The worst of a column's steps on one rank. */
struct rs_worst_step {
	float ns;      /* NAN when unknown */
	uint32_t step; /* from the column's first */
};

struct rs_lateness {
	struct rs_attempt attempt;
	bool has_steps; /* otherwise equal shares of each rank's operations stand in for them */
	uint64_t first_step, last_step, steps_per_column;
	size_t column_count;         /* 0 when no operation has times */
	struct rs_interval *columns; /* RS_NO_TIME twice for one that no rank has */
	struct rs_worst_step *cells;
};

void rs_lateness_init(struct rs_lateness *lateness, const struct rs_arrivals *arrivals,
		      const struct rs_losses *losses);
void rs_lateness_fini(struct rs_lateness *lateness);

/* A cell for each column, of the rank at this place in the attempt. */
static inline struct rs_worst_step *rs_lateness_row(const struct rs_lateness *lateness,
						    size_t place, enum rs_measure measure)
{
	return lateness->cells + (place * RS_MEASURE_COUNT + measure) * lateness->column_count;
}

#endif
