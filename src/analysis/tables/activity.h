/* activity.h - when one rank communicated and when it computed, as settled sets of time. */
#ifndef RS_TABLES_ACTIVITY_H
#define RS_TABLES_ACTIVITY_H

#include "base/intervals.h"
#include "model/ends.h"
#include "model/model.h"

struct rs_activity {
	/* Without GPU kernels, comm is the timed operations and the other sets are empty. */
	bool has_kernels;
	struct rs_intervals comm, compute;
	struct rs_intervals busy;  /* both of them, and copies */
	struct rs_interval traced; /* the extent of that */
};

void rs_activity_init(struct rs_activity *activity, const struct rs_rank *rank);
/* The same, without a window's margins. */
void rs_activity_init_own(struct rs_activity *activity, const struct rs_rank *rank);
/* Extends comm by the operations before and after the window in which kernels were traced. */
void rs_activity_add_untraced(struct rs_activity *activity, const struct rs_rank *rank);
void rs_activity_fini(struct rs_activity *activity);

/* Timed, and not work of the CPU's, which kernels do not hide. */
static inline bool rs_op_ran_on_gpu(const struct rs_rank *rank, const struct rs_op *op)
{
	return rs_op_is_timed(op) &&
	       (!rs_op_time_is(op, RS_BY_HOST) || rs_op_call(rank, op)->stream);
}

/* Wholly or in part. The operation must be timed. */
static inline bool rs_op_is_within(const struct rs_op *op, struct rs_interval window)
{
	return op->end_ns > window.start_ns && op->start_ns < window.end_ns;
}

#endif
