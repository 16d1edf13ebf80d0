/* arrivals.h - when the last member entered each collective or message: until then, others wait. */
#ifndef RS_ANALYSIS_ARRIVALS_H
#define RS_ANALYSIS_ARRIVALS_H

#include "model/model.h"

struct rs_arrivals {
	const struct rs_model *model;
	/* By instance. RS_NO_TIME when a member's start is missing, or their clocks are not one. */
	int64_t *last_ns;
};

void rs_arrivals_init(struct rs_arrivals *arrivals, const struct rs_model *model);
void rs_arrivals_fini(struct rs_arrivals *arrivals);

/* The moment within an operation at which waiting ends and transfer begins, or RS_NO_TIME. */
static inline int64_t rs_transfer_start_ns(const struct rs_arrivals *arrivals,
					   const struct rs_rank *rank, const struct rs_op *op)
{
	size_t instance = rs_op_instance(arrivals->model, rank, op);

	if (instance == RS_NO_INSTANCE || !rs_op_is_timed(op) || op->end_ns < op->start_ns)
		return RS_NO_TIME;
	if (arrivals->last_ns[instance] <= op->end_ns)
		return arrivals->last_ns[instance];
	/* A sender or a root that left before the last came did not wait for it. */
	return rs_kind_synchronizes(rs_op_call(rank, op)->kind) ? op->end_ns : op->start_ns;
}

#endif
