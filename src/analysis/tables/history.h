/* history.h - the steps of the whole run, from the outline where their detail is gone. */
#ifndef RS_TABLES_HISTORY_H
#define RS_TABLES_HISTORY_H

#include "analysis/tables/by_step.h"

struct rs_history {
	rs_step_runs runs; /* by attempt, then step; without each attempt's first step */
	/* Of the main attempt. */
	int32_t attempt;
	bool has_outline;
	uint64_t detail_from_step;  /* or RS_NO_STEP */
	uint64_t slowed_from_step;  /* for good; or RS_NO_STEP */
	double before_ns, after_ns; /* the median step */
	const struct rs_step_run
		*slow_run; /* one that is typical of the outline since then, or NULL */
};

void rs_history_init(struct rs_history *history, const struct rs_model *model,
		     const struct rs_by_step *steps);
void rs_history_fini(struct rs_history *history);
/*
 * The same in at most about so many runs, none of them across attempts or the edge of the detail.
 */
rs_step_runs rs_history_coarsen(const struct rs_history *history, size_t most);

#endif
