/* Ranks that others wait for, and that wait for nobody: the roots of the graph. */
#include "analysis/hangs/case.h"

struct roots {
	rs_rank_list absent, unstarted, frozen;
	const struct rs_wait_point *example[3]; /* in the same order */
	bool takes_early_ends; /* ranks whose last calls are unknown, when there is no other */
};

static bool is_blocked(const struct rs_case *facts, const struct rs_party *party, bool trusts_weak)
{
	RS_EACH(number, party->waits) {
		const struct rs_wait_point *wait = &facts->waits.items[*number];
		if (!party->is_frozen && !wait->is_left_behind &&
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

static void add_root(const struct rs_case *facts, struct roots *roots,
		     const struct rs_wait_point *wait, const struct rs_party *party, size_t index)
{
	rs_rank_list *lists[] = { &roots->absent, &roots->unstarted, &roots->frozen };
	size_t sort = index < wait->missing.count ? 0 : party->is_frozen ? 2 : 1;

	if (party->rank->ends_early && !roots->takes_early_ends)
		return;
	/* Whatever it is missed in, it is held in a call that its peers have finished. */
	RS_EACH(number, party->waits)
		if (facts->waits.items[*number].is_left_behind) {
			wait = &facts->waits.items[*number];
			sort = 1;
		}
	/* A dump does not say for how long a call has been unstarted; a missing dump says more. */
	if (sort == 1 && !wait->is_left_behind && party->rank->is_dump &&
	    facts->attempt.count < (size_t)facts->attempt.world_size)
		return;
	*RS_PUSH(*lists[sort]) = party->rank->rank;
	/* The call that it should have made first. */
	const struct rs_wait_point *known = roots->example[sort];
	if (!known ||
	    (is_better_example(wait, known) && party->rank->rank <= lists[sort]->items[0]))
		roots->example[sort] = wait;
}

/* Follows every stuck wait through those it waits for, which may not have waited long yet. */
static void find_roots(const struct rs_case *facts, bool trusts_weak, struct roots *roots)
{
	bool *is_reached = RS_NEW(bool, facts->waits.count);
	RS_ARRAY(uint32_t) queue = { 0 };

	for (uint32_t i = 0; i < facts->waits.count; i++)
		if (facts->waits.items[i].is_stuck &&
		    (trusts_weak || !facts->waits.items[i].is_weak)) {
			is_reached[i] = true;
			*RS_PUSH(queue) = i;
		}
	for (size_t next = 0; next < queue.count; next++) {
		const struct rs_wait_point *wait = &facts->waits.items[queue.items[next]];
		int32_t rank;
		for (size_t index = 0; (rank = rs_wait_awaited(wait, index)) >= 0; index++) {
			const struct rs_party *party = rs_case_party(facts, rank);
			if (!is_blocked(facts, party, trusts_weak)) {
				add_root(facts, roots, wait, party, index);
				continue;
			}
			RS_EACH(number, party->waits)
				if (!is_reached[*number] &&
				    (trusts_weak || !facts->waits.items[*number].is_weak)) {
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

static void blame(struct rs_case *facts, const rs_rank_list *ranks)
{
	RS_EACH(rank, *ranks)
		*RS_PUSH(facts->diagnosis->culprits) = *rank;
	rs_ranks_settle(&facts->diagnosis->culprits);
}

static void conclude_absence(struct rs_case *facts, const rs_rank_list *absent,
			     const struct rs_wait_point *wait)
{
	struct rs_finding *finding =
		rs_conclude(facts, RS_VERDICT_ABSENT, RS_FOUND_ABSENCE, NULL, wait);

	RS_EACH(rank, wait->missing)
		if (rs_ranks_have(absent, *rank))
			*RS_PUSH(finding->ranks) = *rank;
	const struct rs_party *party =
		rs_case_party(facts, (finding->ranks.count ? &finding->ranks : absent)->items[0]);
	finding->others = rs_ranks_copy(absent);
	finding->seen = rs_party_whereabouts(facts, party);
	finding->is_frozen = party->is_frozen;
	finding->came_late = wait->lane != RS_NONE && rs_party_op(party, wait->lane, wait->seq);
}

static bool has_strong_wait(const struct rs_case *facts)
{
	RS_EACH(wait, facts->waits)
		if (wait->is_stuck && !wait->is_weak)
			return true;
	return false;
}

bool rs_judge_absence(struct rs_case *facts)
{
	struct roots roots = { 0 };

	find_roots(facts, !has_strong_wait(facts), &roots);
	roots.takes_early_ends =
		!roots.absent.count && !roots.unstarted.count && !roots.frozen.count;
	if (roots.takes_early_ends)
		find_roots(facts, !has_strong_wait(facts), &roots);
	blame(facts, &roots.absent);
	blame(facts, &roots.unstarted);
	blame(facts, &roots.frozen);
	/* A rank whose work stands still soon stops making calls too; the standstill is the cause.
	 */
	bool stands_still = false;
	RS_EACH(rank, roots.absent)
		stands_still |= rs_ranks_have(&roots.unstarted, *rank) ||
				rs_ranks_have(&roots.frozen, *rank);
	if (roots.absent.count && !stands_still)
		conclude_absence(facts, &roots.absent, roots.example[0]);
	else if (roots.frozen.count)
		rs_conclude(facts, RS_VERDICT_STALLED, RS_FOUND_FROZEN, &roots.frozen,
			    roots.example[2]);
	else if (roots.unstarted.count)
		rs_conclude(facts, RS_VERDICT_STALLED,
			    roots.example[1]->is_left_behind ? RS_FOUND_LEFT_BEHIND
							     : RS_FOUND_UNSTARTED,
			    &roots.unstarted, roots.example[1]);
	if (facts->diagnosis->culprits.count)
		rs_list_waiters(facts);
	RS_CLEAR(roots.absent);
	RS_CLEAR(roots.unstarted);
	RS_CLEAR(roots.frozen);
	return facts->diagnosis->culprits.count;
}
