/* What holds only for dumps, which show one moment of each rank and no sign of life or death. */
#include "analysis/hangs/case.h"

static bool lacks_a_member(const struct rs_case *facts, uint32_t lane)
{
	int32_t member;

	for (int32_t index = 0; (member = rs_case_lane_member(facts, lane, index)) != -2; index++)
		if (!rs_case_party(facts, member))
			return true;
	return false;
}

bool rs_party_may_have_failed(const struct rs_case *facts, const struct rs_party *party,
			      const struct rs_op *op)
{
	const struct rs_rank *rank = party->rank;

	return rank->is_dump && op->state == RS_UNVERIFIED &&
	       op == &rank->ops.items[rank->ops.count - 1] &&
	       lacks_a_member(facts, rs_op_call(rank, op)->lane) &&
	       rs_party_stops_in_mid_loop(party);
}

bool rs_party_is_first_in(const struct rs_party *party, uint32_t open)
{
	const struct rs_rank *rank = party->rank;
	const struct rs_op *op = &rank->ops.items[open];

	return open == party->first_open ||
	       (rank->is_dump && rs_kind_is_p2p(rs_op_call(rank, op)->kind) &&
		op->enqueue_ns != RS_NO_TIME &&
		op->enqueue_ns == rank->ops.items[party->first_open].enqueue_ns);
}

bool rs_wait_is_left_behind(const struct rs_wait_point *wait, size_t finished)
{
	return wait->first->rank->is_dump && wait->op->state != RS_UNVERIFIED &&
	       rs_kind_synchronizes(rs_op_call(wait->first->rank, wait->op)->kind) &&
	       finished >= wait->waiters.count && rs_wait_awaited(wait, 0) < 0;
}

void rs_case_doubt_early_ends(struct rs_case *facts)
{
	struct rs_diagnosis *diagnosis = facts->diagnosis;
	rs_rank_list doubted = { 0 };

	if (diagnosis->verdict == RS_VERDICT_OP_MISMATCH ||
	    diagnosis->verdict == RS_VERDICT_SIZE_MISMATCH)
		return;
	RS_EACH(culprit, diagnosis->culprits) {
		const struct rs_party *party = rs_case_party(facts, *culprit);
		if (party && party->rank->ends_early)
			*RS_PUSH(doubted) = *culprit;
	}
	if (doubted.count)
		rs_conclude(facts, RS_VERDICT_UNKNOWN, RS_FOUND_EARLY_END, &doubted, NULL);
	RS_CLEAR(doubted);
}

bool rs_case_has_unverified_dumps(const struct rs_case *facts)
{
	RS_EACH(rank, facts->attempt)
		if (rank->is_dump && rank->ops.count &&
		    rank->ops.items[rank->ops.count - 1].state == RS_UNVERIFIED)
			return true;
	return false;
}
