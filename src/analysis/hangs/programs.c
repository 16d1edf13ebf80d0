/*
 * Hangs that the program's own shape explains: groups made out of step, a call too many, no wait.
 */
#include "analysis/hangs/context.h"

/* No pause is called stuck sooner, nor before it is this many times the longest earlier one. */
#define SHORTEST_STUCK_NS (3 * RS_SECOND_NS)
#define TIMES_THE_LONGEST_PAUSE 2

bool rs_judge_group_setup(struct rs_hang_context *hang)
{
	struct rs_map firsts = {
		0
	}; /* by the group's number: the checksum above the state's place */
	rs_rank_list pair = { 0 };
	uint64_t number = UINT64_MAX;

	RS_EACH(rank, hang->attempt)
		RS_EACH(span, rank->spans) {
			if (span->kind != RS_SPAN_CONNECT || !span->value ||
			    span->value >> 32 >= number)
				continue;
			uint64_t *first = rs_map_at(&firsts, span->value >> 32);
			*first = *first ? *first : span->value << 32 | (uint32_t)(rank->rank + 1);
			if (*first >> 32 == (uint32_t)span->value ||
			    (int32_t)*first == rank->rank + 1)
				continue;
			number = span->value >> 32;
			pair.count = 0;
			*RS_PUSH(pair) = (int32_t)*first - 1;
			*RS_PUSH(pair) = rank->rank;
		}
	bool is_hit = false;
	RS_EACH(wait, hang->waits)
		is_hit |= pair.count && (wait->is_stuck || wait->first->failed_ns != RS_NO_TIME);
	if (is_hit)
		rs_conclude(hang, RS_VERDICT_OP_MISMATCH, RS_FOUND_GROUP_SETUP, &pair, NULL)
			->call.seq = (uint32_t)number;
	RS_CLEAR(pair);
	rs_map_fini(&firsts);
	return is_hit;
}

bool rs_rank_state_has_finished(const struct rs_hang_context *hang,
				const struct rs_rank_state *state)
{
	const struct rs_rank *rank = state->rank;
	const struct rs_stack_sample *stack = rs_rank_stack_at(rank, hang->moment_ns);
	bool has_closed = rank->memberships.count && !rank->is_dump;

	RS_EACH(membership, rank->memberships)
		has_closed &= membership->closed_ns != RS_NO_TIME;
	if (rank->samples.exception.is_fatal || rs_rank_state_own_error(state) ||
	    state->failed_ns != RS_NO_TIME || state->first_open != RS_NONE)
		return false;
	return rs_rank_left_cleanly(rank) || (has_closed && rank->ending != RS_ENDING_EXITED) ||
	       (stack && rs_frame_named(stack->frame, "destroy_process_group"));
}

/* Most members finished their work, so it is the few that went on who differ. */
bool rs_judge_extra_call(struct rs_hang_context *hang)
{
	RS_EACH(wait, hang->waits) {
		bool is_extra = wait->is_stuck && !wait->is_weak && wait->op &&
				!wait->unrecorded.count && wait->waiters.count &&
				wait->missing.count > wait->waiters.count + wait->unstarted.count;
		RS_EACH(rank, wait->missing)
			is_extra &= rs_rank_state_has_finished(hang, rs_hang_state_of(hang, *rank));
		if (!is_extra)
			continue;
		hang->diagnosis->culprits = rs_ranks_copy(&wait->waiters);
		rs_conclude(hang, RS_VERDICT_OP_MISMATCH, RS_FOUND_EXTRA_CALL, &wait->waiters, wait)
			->others = rs_ranks_copy(&wait->missing);
		return true;
	}
	return false;
}

/* Start-up is slow, so the first steps do not count. */
static int64_t longest_step_ns(const struct rs_rank *rank, bool *has_steps)
{
	int64_t longest_ns = 0;

	RS_EACH(span, rank->spans)
		if (span->kind == RS_SPAN_STEP) {
			*has_steps = true;
			longest_ns = span->value > 1
					     ? RS_MAX(longest_ns, span->end_ns - span->start_ns)
					     : longest_ns;
		}
	return longest_ns;
}

/* A rank that computes or writes is at work, however long it takes. */
static bool is_stuck(const struct rs_hang_context *hang, const struct rs_rank_state *state)
{
	const struct rs_rank *rank = state->rank;
	const struct rs_stack_sample *stack = rs_rank_stack_at(rank, hang->moment_ns);
	bool has_steps = false;
	int64_t least_ns = RS_MAX(RS_MAX(SHORTEST_STUCK_NS, hang->patience_ns),
				  TIMES_THE_LONGEST_PAUSE * longest_step_ns(rank, &has_steps));

	if (rs_rank_state_quiet_ns(state) < least_ns || !has_steps ||
	    rs_rank_state_has_finished(hang, state))
		return false;
	RS_EACH(span, rank->spans)
		if (span->kind == RS_SPAN_DATA_LOADER && span->end_ns == RS_NO_TIME &&
		    span->start_ns < rank->last_seen_ns - least_ns)
			return true;
	return stack && stack->is_blocked &&
	       stack->start_ns - RS_SECOND_NS < rank->last_seen_ns - least_ns;
}

bool rs_judge_stuck(struct rs_hang_context *hang, int64_t quiet_ns)
{
	for (size_t i = 0; i < hang->attempt.count; i++)
		if (!is_stuck(hang, &hang->states[i]))
			return false;
	struct rs_finding *finding =
		rs_conclude(hang, RS_VERDICT_STUCK, RS_FOUND_STUCK, NULL, NULL);
	finding->ns = quiet_ns;
	finding->seen = rs_rank_state_whereabouts(hang, hang->states);
	return true;
}
