/* A step holds what the host issued between two marks, and lasts until that work has ended. */
#include "model/steps.h"

#include "base/parallel.h"

/* An operation with no time of its own goes with the one before. */
static uint32_t pass_ops_before(const struct rs_rank *rank, uint32_t op, int64_t ns)
{
	while (op < rank->ops.count && rs_op_issued_ns(&rank->ops.items[op]) < ns)
		op++;
	return op;
}

/* One that outlasts the whole next step, such as a standing receive, is no part of this one. */
static int64_t work_end_ns(const struct rs_rank *rank, uint32_t first, uint32_t end,
			   const struct rs_step *next)
{
	const struct rs_op *ops = rank->ops.items;
	int64_t limit_ns = next && next->end_op > end && ops[next->end_op - 1].end_ns != RS_NO_TIME
				   ? ops[next->end_op - 1].end_ns
				   : INT64_MAX;
	int64_t end_ns = RS_NO_TIME;

	for (const struct rs_op *op = ops + first; op < ops + end; op++)
		if (op->end_ns > end_ns && op->end_ns < limit_ns && op->state == RS_DONE)
			end_ns = op->end_ns;
	return end_ns;
}

static bool is_unfinished(const struct rs_rank *rank, const struct rs_step *step)
{
	const struct rs_op *last = step->end_op ? &rank->ops.items[step->end_op - 1] : NULL;

	return step->end_op > step->first_op && rs_state_in_flight(last->state) &&
	       !rs_op_call(rank, last)->is_detached;
}

void rs_rank_bound_steps(struct rs_rank *rank)
{
	int64_t reached_ns = RS_NO_TIME;
	uint32_t op = 0;

	rank->steps.count = 0;
	RS_EACH(span, rank->spans) {
		int64_t start_ns = RS_MAX(span->start_ns, reached_ns);
		if (span->kind != RS_SPAN_STEP || span->start_ns == RS_NO_TIME ||
		    span->end_ns < start_ns)
			continue;
		uint32_t first = pass_ops_before(rank, op, start_ns);
		op = pass_ops_before(rank, first, span->end_ns);
		*RS_PUSH(rank->steps) = (struct rs_step){ .issued = { start_ns, span->end_ns },
							  .number = span->value,
							  .first_op = first,
							  .end_op = op,
							  .is_margin = span->is_margin };
		reached_ns = span->end_ns;
	}
	while (rank->steps.count && is_unfinished(rank, &rank->steps.items[rank->steps.count - 1]))
		rank->steps.count--;

	reached_ns = RS_NO_TIME;
	op = 0;
	RS_EACH(step, rank->steps) {
		reached_ns = RS_MAX(reached_ns, work_end_ns(rank, op, step->first_op, step));
		step->start_ns = RS_MAX(step->issued.start_ns, reached_ns);
		reached_ns = work_end_ns(rank, step->first_op, step->end_op,
					 step + 1 < step_end ? step + 1 : NULL);
		reached_ns = RS_MAX(reached_ns, RS_MAX(step->start_ns, step->issued.end_ns));
		step->end_ns = reached_ns;
		op = step->end_op;
	}
}

static void bound_steps(void *model, size_t index)
{
	rs_rank_bound_steps(&((struct rs_model *)model)->ranks.items[index]);
}

void rs_model_find_steps(struct rs_model *model)
{
	if (model->steps_are_settled)
		return;
	rs_model_infer_step_spans(model);
	rs_parallel_for(model->ranks.count, bound_steps, model);
	rs_model_share_margins(model);
	model->steps_are_settled = true;
}
