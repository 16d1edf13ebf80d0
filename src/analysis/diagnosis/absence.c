/* Ranks that others wait for, and that wait for nobody: the roots of the graph. */
#include "analysis/diagnosis/case.h"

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

static void tell_how_it_is(struct rs_case *facts, const struct rs_party *party, bool is_alone)
{
	struct rs_phrase where = rs_say_whereabouts(party);
	const char *state = rs_party_is_alive(party) ? "is alive" : "was alive until the job ended";

	if (party->is_frozen)
		state = "has stopped running altogether, as under SIGSTOP or a debugger";
	if (party->rank->ending == RS_ENDING_UNKNOWN && !where.text[0])
		return;
	if (is_alone)
		rs_text_add(&facts->answer, " It ");
	else
		rs_text_add(&facts->answer, " Rank %d ", party->rank->rank);
	if (party->rank->ending == RS_ENDING_UNKNOWN)
		rs_text_add(&facts->answer, "was last seen %s.", where.text);
	else
		rs_text_add(&facts->answer, "%s%s%s.", state, where.text[0] ? ", last seen " : "",
			    where.text);
}

static void tell_of_absence(struct rs_case *facts, const rs_rank_list *absent,
			    const struct rs_wait_point *wait)
{
	const struct rs_party *party = NULL;
	rs_rank_list here = { 0 };

	RS_EACH(rank, wait->missing)
		if (rs_ranks_have(absent, *rank)) {
			*RS_PUSH(here) = *rank;
			party = party ? party : rs_case_party(facts, *rank);
		}
	if (!party)
		return;
	bool came_late = wait->lane != RS_NONE && rs_party_op(party, wait->lane, wait->seq);
	const char *failing = came_late  ? "came only after the timeout to"
			      : wait->op ? "never called"
					 : "never reached";
	rs_text_add(&facts->answer, "%s %s %s.", rs_capitalised(rs_say_who(facts, &here)).text,
		    failing, rs_say_wait(facts, wait, true).text);
	if (here.count < absent->count)
		rs_text_add(&facts->answer, " In all, %s are absent from a call.",
			    rs_say_ranks(absent).text);
	tell_how_it_is(facts, party, absent->count == 1);
	if (rs_party_is_alive(party) && party->rank->pid)
		rs_advise(facts, "See what it is doing: run `py-spy dump --pid %d` on %s.",
			  party->rank->pid, party->rank->host ? party->rank->host : "its node");
	else
		rs_advise(facts, "Run with `ringside run --hang-timeout SECONDS` to get its Python "
				 "stack while it hangs.");
	rs_advise(facts, "Look at what it does after its last call: input that never comes, a "
			 "checkpoint, a lock, or a branch that only it takes.");
	RS_CLEAR(here);
}

static void tell_of_standstill(struct rs_case *facts, const struct roots *roots)
{
	bool is_frozen = roots->frozen.count;
	const struct rs_wait_point *wait = roots->example[is_frozen ? 2 : 1];
	struct rs_phrase who =
		rs_capitalised(rs_say_who(facts, is_frozen ? &roots->frozen : &roots->unstarted));

	if (is_frozen) {
		rs_text_add(&facts->answer,
			    "%s stopped running altogether in %s, as under SIGSTOP or a debugger.",
			    who.text, rs_say_wait(facts, wait, true).text);
		rs_advise(facts, "Check the process's state (ps -o stat), and whether its node or "
				 "container is frozen or swapping.");
		return;
	}
	rs_text_add(&facts->answer,
		    wait->is_left_behind
			    ? "%s never finished a call that the other members did, such as %s."
			    : "%s called %s, but it never started there: other work before it has "
			      "not finished.",
		    who.text, rs_say_wait(facts, wait, true).text);
	rs_advise(facts, "Look for a hung kernel or a GPU error on that rank (nvidia-smi, Xid "
			 "lines in dmesg); `ringside run --gpu` shows the kernel.");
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
	if (roots.absent.count && !stands_still) {
		facts->diagnosis->verdict = RS_VERDICT_ABSENT;
		tell_of_absence(facts, &roots.absent, roots.example[0]);
	} else if (facts->diagnosis->culprits.count) {
		facts->diagnosis->verdict = RS_VERDICT_STALLED;
		tell_of_standstill(facts, &roots);
	}
	if (facts->diagnosis->culprits.count)
		rs_tell_of_waiters(facts);
	RS_CLEAR(roots.absent);
	RS_CLEAR(roots.unstarted);
	RS_CLEAR(roots.frozen);
	return facts->diagnosis->culprits.count;
}
