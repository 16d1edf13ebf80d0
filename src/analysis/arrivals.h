/* arrivals.h - when the last member entered each collective or message: until then, others wait. */
#ifndef RS_ANALYSIS_ARRIVALS_H
#define RS_ANALYSIS_ARRIVALS_H

#include "model/model.h"

struct rs_arrival {
	int64_t last_ns; /* 0 if nobody started */
	uint32_t starters;
	uint32_t unfinished; /* of those */
};

struct rs_arrivals {
	const struct rs_model *model;
	struct rs_arrival *by_instance;
	uint32_t *members; /* by lane; 0 where their clocks are not one */
};

void rs_arrivals_init(struct rs_arrivals *arrivals, const struct rs_model *model);
void rs_arrivals_fini(struct rs_arrivals *arrivals);

static inline bool rs_op_is_judged(const struct rs_op *op)
{
	return op->state == RS_DONE && rs_op_is_timed(op);
}

static inline uint32_t rs_arrival_finishers(const struct rs_arrival *arrival)
{
	return arrival->starters - arrival->unfinished;
}

/* A kernel that needs an operation begins this close to its reported end, on either side. */
#define RS_KERNEL_SLACK_NS 500000

/* A profiler may put a kernel's end a little after the start of the one that waited for it. */
static inline int64_t rs_end_slack_ns(const struct rs_op *op)
{
	return RS_MIN((op->end_ns - op->start_ns) / 10, RS_KERNEL_SLACK_NS);
}

/* The moment within an operation at which waiting ends and transfer begins, or RS_NO_TIME. */
static inline int64_t rs_transfer_start_ns(const struct rs_arrivals *arrivals,
					   const struct rs_rank *rank, const struct rs_op *op)
{
	size_t instance = rs_op_instance(rank, op);

	if (instance == RS_NO_INSTANCE || !rs_op_is_timed(op) || op->end_ns < op->start_ns)
		return RS_NO_TIME;
	const struct rs_arrival *arrival = &arrivals->by_instance[instance];
	if (arrival->starters != arrivals->members[rs_op_call(rank, op)->lane])
		return RS_NO_TIME;
	if (arrival->last_ns <= op->end_ns)
		return arrival->last_ns;
	/* A sender or a root that left before the last came did not wait for it. */
	return rs_kind_synchronizes(rs_op_call(rank, op)->kind) ||
			       arrival->last_ns - op->end_ns <= rs_end_slack_ns(op)
		       ? op->end_ns
		       : op->start_ns;
}

#endif
