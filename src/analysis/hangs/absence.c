/* Ranks that others wait for, and that wait for nobody: the roots of the graph. */
#include "analysis/hangs/context.h"

struct roots {
	rs_rank_list absent, unstarted, frozen;
	const struct rs_wait_point *example[3]; /* in the same order */
	bool takes_early_ends; /* ranks whose last calls are unknown, when there is no other */
};

static bool is_blocked(const struct rs_hang_context *hang, const struct rs_rank_state *state,
		       bool trusts_weak)
{
	RS_EACH(number, state->waits) {
		const struct rs_wait_point *wait = &hang->waits.items[*number];
		if (!state->is_frozen && !wait->is_left_behind &&
		    (!wait->is_weak || (trusts_weak && rs_wait_awaited(wait, 0) >= 0)))
			return true;
	}
	return false;
}

/* Dumps do not say how long a wait has lasted. */
static bool is_better_example(const struct rs_wait_point *wait, const struct rs_wait_point *known)
{
	return wait->waited_ns == RS_NO_TIME && known->waited_ns == RS_NO_TIME
		       ? wait->waiters.count > known->waiters.count
		       : wait->waited_ns > known->waited_ns;
}

static void add_root(const struct rs_hang_context *hang, struct roots *roots,
		     const struct rs_wait_point *wait, const struct rs_rank_state *state,
		     size_t index)
{
	rs_rank_list *lists[] = { &roots->absent, &roots->unstarted, &roots->frozen };
	size_t sort = index < wait->missing.count ? 0 : state->is_frozen ? 2 : 1;

	if (state->rank->ends_early && !roots->takes_early_ends)
		return;
	/* A rank that waits in a call which its peers have finished is held there, not absent. */
	RS_EACH(number, state->waits)
		if (hang->waits.items[*number].is_left_behind) {
			wait = &hang->waits.items[*number];
			sort = 1;
		}
	/* A dump does not say for how long a call has been unstarted; a missing dump says more. */
	if (sort == 1 && !wait->is_left_behind && state->rank->is_dump &&
	    hang->attempt.count < (size_t)hang->attempt.world_size)
		return;
	*RS_PUSH(*lists[sort]) = state->rank->rank;
	/* The call that it should have made first. */
	const struct rs_wait_point *known = roots->example[sort];
	if (!known ||
	    (is_better_example(wait, known) && state->rank->rank <= lists[sort]->items[0]))
		roots->example[sort] = wait;
}

/* Follows every stuck wait through those it waits for, which may not have waited long yet. */
static void find_roots(const struct rs_hang_context *hang, bool trusts_weak, struct roots *roots)
{
	bool *is_reached = RS_NEW(bool, hang->waits.count);
	RS_ARRAY(uint32_t) queue = { 0 };

	for (uint32_t i = 0; i < hang->waits.count; i++)
		if (hang->waits.items[i].is_stuck &&
		    (trusts_weak || !hang->waits.items[i].is_weak)) {
			is_reached[i] = true;
			*RS_PUSH(queue) = i;
		}
	for (size_t next = 0; next < queue.count; next++) {
		const struct rs_wait_point *wait = &hang->waits.items[queue.items[next]];
		int32_t rank;
		for (size_t index = 0; (rank = rs_wait_awaited(wait, index)) >= 0; index++) {
			const struct rs_rank_state *state = rs_hang_state_of(hang, rank);
			if (!is_blocked(hang, state, trusts_weak)) {
				add_root(hang, roots, wait, state, index);
				continue;
			}
			RS_EACH(number, state->waits)
				if (!is_reached[*number] &&
				    (trusts_weak || !hang->waits.items[*number].is_weak)) {
					is_reached[*number] = true;
					*RS_PUSH(queue) = *number;
				}
		}
	}
	rs_ranks_settle(&roots->absent);
	rs_ranks_settle(&roots->unstarted);
	rs_ranks_settle(&roots->frozen);
	RS_CLEAR(queue);
	free(is_reached);
}

static void blame(struct rs_hang_context *hang, const rs_rank_list *ranks)
{
	RS_EACH(rank, *ranks)
		*RS_PUSH(hang->diagnosis->culprits) = *rank;
	rs_ranks_settle(&hang->diagnosis->culprits);
}

static void conclude_absence(struct rs_hang_context *hang, const rs_rank_list *absent,
			     const struct rs_wait_point *wait)
{
	struct rs_finding *finding =
		rs_conclude(hang, RS_VERDICT_ABSENT, RS_FOUND_ABSENCE, NULL, wait);

	RS_EACH(rank, wait->missing)
		if (rs_ranks_have(absent, *rank))
			*RS_PUSH(finding->ranks) = *rank;
	const struct rs_rank_state *state =
		rs_hang_state_of(hang, (finding->ranks.count ? &finding->ranks : absent)->items[0]);
	finding->others = rs_ranks_copy(absent);
	finding->seen = rs_rank_state_whereabouts(hang, state);
	finding->is_frozen = state->is_frozen;
	finding->came_late =
		wait->lane != RS_NONE && rs_rank_state_op(state, wait->lane, wait->seq);
}

static bool has_strong_wait(const struct rs_hang_context *hang)
{
	RS_EACH(wait, hang->waits)
		if (wait->is_stuck && !wait->is_weak)
			return true;
	return false;
}

bool rs_judge_absence(struct rs_hang_context *hang)
{
	struct roots roots = { 0 };

	find_roots(hang, !has_strong_wait(hang), &roots);
	roots.takes_early_ends =
		!roots.absent.count && !roots.unstarted.count && !roots.frozen.count;
	if (roots.takes_early_ends)
		find_roots(hang, !has_strong_wait(hang), &roots);
	blame(hang, &roots.absent);
	blame(hang, &roots.unstarted);
	blame(hang, &roots.frozen);
	/*
	 * A rank whose work stands still soon stops making calls too; the standstill is the cause.
	 */
	bool stands_still = false;
	RS_EACH(rank, roots.absent)
		stands_still |= rs_ranks_have(&roots.unstarted, *rank) ||
				rs_ranks_have(&roots.frozen, *rank);
	if (roots.absent.count && !stands_still)
		conclude_absence(hang, &roots.absent, roots.example[0]);
	else if (roots.frozen.count)
		rs_conclude(hang, RS_VERDICT_STALLED, RS_FOUND_FROZEN, &roots.frozen,
			    roots.example[2]);
	else if (roots.unstarted.count)
		rs_conclude(hang, RS_VERDICT_STALLED,
			    roots.example[1]->is_left_behind ? RS_FOUND_LEFT_BEHIND
							     : RS_FOUND_UNSTARTED,
			    &roots.unstarted, roots.example[1]);
	if (hang->diagnosis->culprits.count)
		rs_list_waiters(hang);
	RS_CLEAR(roots.absent);
	RS_CLEAR(roots.unstarted);
	RS_CLEAR(roots.frozen);
	return hang->diagnosis->culprits.count;
}
