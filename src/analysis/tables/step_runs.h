/* step_runs.h - steps in a row, summed, where there are too many to keep apart. */
#ifndef RS_TABLES_STEP_RUNS_H
#define RS_TABLES_STEP_RUNS_H

#include "model/model.h"

struct rs_step_run {
	int32_t attempt;
	uint64_t first, count;
	struct rs_interval time;
	double total_ns, longest_ns;
	double wait_ns;       /* the ranks' mean, or NAN */
	double checkpoint_ns; /* of the total */
	bool has_detail;      /* its operations are kept; otherwise the outline gives the rest */
	int32_t late_rank;    /* or -1 */
	uint8_t cause;        /* an rs_outline_part, or 0 */
	uint32_t troubles;    /* of the late rank's host alone, as in the outline */
};

typedef RS_ARRAY(struct rs_step_run) rs_step_runs;

/* Joins neighbours into about so many runs of equal length. */
void rs_step_runs_coarsen(rs_step_runs *runs, size_t most);

#endif
