/* by_step.h - the report's section with a row for each training step of each attempt. */
#ifndef RS_TABLES_BY_STEP_H
#define RS_TABLES_BY_STEP_H

#include "analysis/graph/graph.h"
#include "analysis/tables/step_runs.h"
#include "base/histogram.h"

/* Of a merged report. Older steps are folded into runs. */
#define RS_MOST_STEP_ROWS 100000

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
	struct rs_interval time;
	bool has_checkpoint;
	double parts_ns[RS_PART_COUNT]; /* from the losses, or NAN */
};

struct rs_by_step {
	RS_ARRAY(struct rs_step_row) rows; /* by attempt, then number */
	double p50_ns, p99_ns;             /* of the rows' durations; NAN when there are none */
	bool are_inferred;                 /* on some rank */
	uint64_t count;                    /* with those that were folded */
	rs_step_runs folded;
	struct rs_histogram durations; /* while windows are merged */
};

void rs_by_step_init(struct rs_by_step *section, const struct rs_arrivals *arrivals);
/* Adds a window's. Inferred steps are numbered on from the last; returns by how much they moved. */
uint64_t rs_by_step_merge(struct rs_by_step *section, const struct rs_by_step *window);
void rs_by_step_finish(struct rs_by_step *section);
/* All of them but each attempt's first, which warms up or has lost its beginning. Clear it. */
rs_step_runs rs_by_step_runs(const struct rs_by_step *section);
void rs_by_step_fini(struct rs_by_step *section);

#endif
