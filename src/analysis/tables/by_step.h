/* by_step.h - the report's section with a row for each training step of each attempt. */
#ifndef RS_TABLES_BY_STEP_H
#define RS_TABLES_BY_STEP_H

#include "analysis/arrivals.h"

/* The most time that one rank spent on something. NAN and -1 when no rank records such time. */
struct rs_longest {
	double ns;
	int32_t rank; /* the lowest of equals */
};

struct rs_step_row {
	uint64_t number;
	int32_t attempt;
	uint32_t ranks;  /* that finished it */
	uint64_t ops;    /* the most that one rank issued */
	double total_ns; /* of its durations on those ranks */
	struct rs_longest duration, comm, data_loader, gc;
};

struct rs_by_step {
	RS_ARRAY(struct rs_step_row) rows; /* by attempt, then number */
	double p50_ns, p99_ns;             /* of the rows' durations; NAN when there are none */
	bool are_inferred;                 /* on some rank */
};

void rs_by_step_init(struct rs_by_step *section, const struct rs_arrivals *arrivals);
void rs_by_step_fini(struct rs_by_step *section);

#endif
