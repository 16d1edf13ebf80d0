/* live_totals.h - counts over repeated readings of a job, which never fall. */
#ifndef RS_ANALYSIS_LIVE_TOTALS_H
#define RS_ANALYSIS_LIVE_TOTALS_H

#include "model/model.h"

/* Zeroed is empty. */
struct rs_live_totals {
	uint64_t ops;                                /* begun, whether or not they were kept */
	uint64_t lost_ops;                           /* before they reached a log */
	struct rs_map counted_ops, counted_lost_ops; /* by process */
};

/* Adds what each process has gained, so that one whose folder goes takes nothing with it. */
void rs_live_totals_add(struct rs_live_totals *totals, const struct rs_model *model);
void rs_live_totals_fini(struct rs_live_totals *totals);

#endif
