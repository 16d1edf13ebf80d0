/* Ranks with no data, when all that have data wait for them. */
#include "analysis/hangs/context.h"

enum {
	CALLS_VOUCHED = 3 /* a mismatch may complete, and hang a call or two later */
};

/* Of the ranks with no data, those that every wait at the end of a chain could be for. */
static const struct rs_wait_point *find_suspects(const struct rs_hang_context *hang,
						 rs_rank_list *suspects, bool *has_nameless)
{
	const struct rs_wait_point *example = NULL;

	RS_EACH(wait, hang->waits) {
		if (!wait->is_stuck || !wait->unrecorded.count || rs_wait_awaited(wait, 0) >= 0)
			continue;
		example = !example || wait->waited_ns > example->waited_ns ? wait : example;
		RS_EACH(rank, wait->unrecorded) {
			*RS_PUSH(*suspects) = *rank;
			*has_nameless |= *rank < 0;
		}
	}
	/* A member that no input names is one of the ranks with no data. */
	for (int32_t rank = 0; *has_nameless && rank < hang->attempt.world_size; rank++)
		if (!rs_hang_state_of(hang, rank))
			*RS_PUSH(*suspects) = rank;
	rs_ranks_settle(suspects);
	return example;
}

static bool is_queued(const struct rs_rank_state *state)
{
	return state->first_open != RS_NONE &&
	       state->rank->ops.items[state->first_open].state == RS_QUEUED;
}

/*
 * Whether a rank has long been silent outside any wait, so that an unrecorded one may wait for it.
 */
static bool is_idle(const struct rs_hang_context *hang, const struct rs_rank_state *state)
{
	return state->first_open == RS_NONE && !state->waits.count &&
	       rs_rank_state_quiet_ns(state) >= hang->patience_ns;
}

static bool left_early(const struct rs_rank_state *state, const struct rs_wait_point *wait)
{
	return state->rank->ending > RS_ENDING_ALIVE &&
	       rs_rank_state_outlived_ns(wait->first, state) >
		       RS_MAX(rs_rank_state_quiet_ns(state), RS_SECOND_NS);
}

static bool is_only_witness(const struct rs_hang_context *hang, const struct rs_rank_state *state,
			    uint32_t lane)
{
	int32_t member, index = 0;

	for (; (member = rs_hang_lane_member(hang, lane, index)) != -2; index++)
		if (member != state->rank->rank && rs_hang_state_of(hang, member))
			return false;
	return index > 1;
}

/* Whether the rank may have skipped a call of a group whose other members are all unrecorded. */
static bool may_have_skipped(const struct rs_hang_context *hang, const struct rs_rank_state *state)
{
	if (state->first_open == RS_NONE ||
	    rs_rank_state_keeps_history(state, &state->rank->ops.items[state->first_open]))
		return false;
	RS_EACH(position, state->positions)
		if (position->open != state->first_open &&
		    is_only_witness(hang, state, position->lane))
			return true;
	return false;
}

/* Whether neither a recorded peer nor the rank's own history confirms that its calls are right. */
static bool is_unvouched(const struct rs_hang_context *hang, const struct rs_rank_state *state)
{
	RS_EACH(number, state->waits) {
		const struct rs_wait_point *wait = &hang->waits.items[*number];
		if (wait->lane == RS_NONE || wait->waiters.count > 1 || !wait->unrecorded.count ||
		    hang->attempt.count == 1)
			continue;
		for (uint32_t back = 0; back < RS_MIN(wait->seq, CALLS_VOUCHED); back++) {
			const struct rs_op *op =
				rs_rank_state_op(state, wait->lane, wait->seq - back);
			/* With dumps, that a rank left none already speaks against it. */
			bool is_usual = back && op && state->rank->is_dump &&
					rs_rank_state_keeps_size(state, op);
			if (!is_usual && !rs_rank_state_keeps_history(state, op))
				return true;
		}
	}
	return false;
}

static bool has_changed_ways(const struct rs_rank_state *state)
{
	RS_EACH(position, state->positions)
		if (position->open != RS_NONE &&
		    (rs_rank_state_breaks_history(state, &state->rank->ops.items[position->open]) ||
		     rs_rank_state_breaks_history(state, rs_rank_state_op(state, position->lane,
									  position->open_seq - 1))))
			return true;
	return false;
}

static rs_rank_list find_strays(const struct rs_hang_context *hang,
				const struct rs_wait_point *wait)
{
	rs_rank_list strays = { 0 };
	size_t changed = 0, queued = 0;

	for (size_t i = 0; i < hang->attempt.count; i++) {
		changed += has_changed_ways(&hang->states[i]);
		queued += is_queued(&hang->states[i]);
	}
	/* When most have changed, it is the script that has reached something new. */
	bool minds_change = changed * 2 < hang->attempt.count;
	/* Unstarted work waits for its own GPU, unless the input shows no starts at all. */
	bool minds_queued = queued < hang->attempt.count;
	for (const struct rs_rank_state *state = hang->states;
	     state < hang->states + hang->attempt.count; state++)
		if (is_idle(hang, state) || left_early(state, wait) || is_unvouched(hang, state) ||
		    may_have_skipped(hang, state) || (minds_queued && is_queued(state)) ||
		    (minds_change && has_changed_ways(state)))
			*RS_PUSH(strays) = state->rank->rank;
	return strays;
}

static bool is_explained_by_a_link(const struct rs_hang_context *hang)
{
	RS_EACH(wait, hang->waits)
		if (wait->is_stuck && rs_wait_awaited(wait, 0) < 0 &&
		    rs_wait_has_broken_link(hang, wait))
			return true;
	return false;
}

bool rs_judge_unrecorded(struct rs_hang_context *hang)
{
	rs_rank_list *suspects = &hang->diagnosis->culprits;
	bool has_nameless = false;
	const struct rs_wait_point *wait = find_suspects(hang, suspects, &has_nameless);

	if (!wait || is_explained_by_a_link(hang)) {
		suspects->count = 0;
		return false;
	}
	/*
	 * Beyond a node or so, it is likelier that files were left behind than that all these died.
	 */
	if (!suspects->count ||
	    (suspects->count > 1 &&
	     (has_nameless || suspects->count > (size_t)hang->attempt.world_size / 8))) {
		rs_conclude(hang, RS_VERDICT_UNKNOWN, RS_FOUND_NO_DATA_FROM_MANY, suspects, wait);
		return true;
	}
	/* A rank without data may only be waiting for one that made the wrong call. */
	rs_rank_list strays = find_strays(hang, wait);
	if (strays.count) {
		rs_conclude(hang, RS_VERDICT_UNKNOWN, RS_FOUND_NO_DATA_OR_STRAYS, suspects, wait)
			->others = strays;
		return true;
	}
	rs_conclude(hang, wait->op ? RS_VERDICT_DIED : RS_VERDICT_ABSENT, RS_FOUND_NO_DATA_FROM_ONE,
		    suspects, wait);
	rs_list_waiters(hang);
	return true;
}
