/* What holds only for dumps, which show one moment of each rank and no sign of life or death. */
#include "analysis/hangs/context.h"

static bool lacks_a_member(const struct rs_hang_context *hang, uint32_t lane)
{
	int32_t member;

	for (int32_t index = 0; (member = rs_hang_lane_member(hang, lane, index)) != -2; index++)
		if (!rs_hang_state_of(hang, member))
			return true;
	return false;
}

bool rs_rank_state_may_have_failed(const struct rs_hang_context *hang,
				   const struct rs_rank_state *state, const struct rs_op *op)
{
	const struct rs_rank *rank = state->rank;

	return rank->is_dump && op->state == RS_UNVERIFIED &&
	       op == &rank->ops.items[rank->ops.count - 1] &&
	       lacks_a_member(hang, rs_op_call(rank, op)->lane) &&
	       rs_rank_state_stops_in_mid_loop(state);
}

bool rs_rank_state_is_first_in(const struct rs_rank_state *state, uint32_t open)
{
	const struct rs_rank *rank = state->rank;
	const struct rs_op *op = &rank->ops.items[open];

	return open == state->first_open ||
	       (rank->is_dump && rs_kind_is_p2p(rs_op_call(rank, op)->kind) &&
		op->enqueue_ns != RS_NO_TIME &&
		op->enqueue_ns == rank->ops.items[state->first_open].enqueue_ns);
}

bool rs_wait_is_left_behind(const struct rs_wait_point *wait, size_t finished)
{
	return wait->first->rank->is_dump && wait->op->state != RS_UNVERIFIED &&
	       rs_kind_synchronizes(rs_op_call(wait->first->rank, wait->op)->kind) &&
	       finished >= wait->waiters.count && rs_wait_awaited(wait, 0) < 0;
}

bool rs_hang_has_unverified_dumps(const struct rs_hang_context *hang)
{
	RS_EACH(rank, hang->attempt)
		if (rank->is_dump && rank->ops.count &&
		    rank->ops.items[rank->ops.count - 1].state == RS_UNVERIFIED)
			return true;
	return false;
}
