/* Ranks that others wait for, and that wait for nobody: the roots of the graph. */
#include "analysis/diagnosis/case.h"

struct roots {
	rs_rank_list absent, unstarted, frozen;
	const struct rs_wait_point *example[3]; /* in the same order */
};

static bool is_blocked(const struct rs_case *facts, const struct rs_party *party, bool trusts_weak)
{
	RS_EACH(number, party->waits) {
		const struct rs_wait_point *wait = &facts->waits.items[*number];
		if (!party->is_frozen &&
		    (!wait->is_weak || (trusts_weak && rs_wait_awaited(wait, 0) >= 0)))
			return true;
	}
	return false;
}

static void add_root(struct roots *roots, const struct rs_wait_point *wait,
		     const struct rs_party *party, size_t index)
{
	rs_rank_list *lists[] = { &roots->absent, &roots->unstarted, &roots->frozen };
	size_t sort = index < wait->missing.count ? 0 : party->is_frozen ? 2 : 1;

	*RS_PUSH(*lists[sort]) = party->rank->rank;
	/* The call that it should have made first. */
	const struct rs_wait_point *known = roots->example[sort];
	if (!known ||
	    (known->waited_ns < wait->waited_ns && party->rank->rank <= lists[sort]->items[0]))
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
				add_root(roots, wait, party, index);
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
	rs_text_add(
		&facts->answer,
		"%s called %s, but it never started there: other work before it has not finished.",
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

/* Of the ranks with no data, those that every wait at the end of a chain could be for. */
static const struct rs_wait_point *find_suspects(const struct rs_case *facts,
						 rs_rank_list *suspects, bool *has_nameless)
{
	const struct rs_wait_point *example = NULL;

	RS_EACH(wait, facts->waits) {
		if (!wait->is_stuck || !wait->unrecorded.count || rs_wait_awaited(wait, 0) >= 0)
			continue;
		example = !example || wait->waited_ns > example->waited_ns ? wait : example;
		RS_EACH(rank, wait->unrecorded) {
			*RS_PUSH(*suspects) = *rank;
			*has_nameless |= *rank < 0;
		}
	}
	/* A member that no input names is one of the ranks with no data. */
	for (int32_t rank = 0; *has_nameless && rank < facts->attempt.world_size; rank++)
		if (!rs_case_party(facts, rank))
			*RS_PUSH(*suspects) = rank;
	rs_ranks_settle(suspects);
	return example;
}

static bool has_strayed(const struct rs_case *facts, const struct rs_party *party)
{
	int64_t last_ns = party->rank->last_seen_ns;

	/* The rank without data may be the only one that waits for a rank that has gone quiet. */
	if (party->first_open == RS_NONE && !party->waits.count)
		return last_ns != RS_NO_TIME && party->progress_ns != RS_NO_TIME &&
		       last_ns - party->progress_ns >= facts->patience_ns;
	/* What has not even started waits for its own GPU, and not for a peer. */
	if (party->first_open != RS_NONE &&
	    party->rank->ops.items[party->first_open].state == RS_QUEUED)
		return true;
	RS_EACH(position, party->positions)
		if (position->open != RS_NONE &&
		    (rs_party_breaks_habit(party, &party->rank->ops.items[position->open]) ||
		     rs_party_breaks_habit(
			     party, rs_party_op(party, position->lane, position->open_seq - 1))))
			return true;
	return false;
}

/* A rank without data may only be waiting for one that made the wrong call. */
static bool tell_of_strays(struct rs_case *facts, const struct rs_wait_point *wait)
{
	rs_rank_list strays = { 0 };

	for (size_t i = 0; i < facts->attempt.count; i++)
		if (has_strayed(facts, &facts->parties[i]))
			*RS_PUSH(strays) = facts->parties[i].rank->rank;
	/* When most have, it is the script that has reached something new. */
	bool has_strays = strays.count && strays.count * 2 < facts->attempt.count;
	if (has_strays) {
		rs_text_add(&facts->answer,
			    "The job is stuck in %s, and there is no data from %s. But the last "
			    "calls of %s are unusual, unstarted or long past, so the fault may lie "
			    "there.",
			    rs_say_wait(facts, wait, false).text,
			    rs_say_ranks(&facts->diagnosis->culprits).text,
			    rs_say_ranks(&strays).text);
		rs_advise(facts, "Give the folders of all nodes together.");
		facts->diagnosis->verdict = RS_VERDICT_UNKNOWN;
		facts->diagnosis->culprits.count = 0;
	}
	RS_CLEAR(strays);
	return has_strays;
}

static bool is_explained_by_a_link(const struct rs_case *facts)
{
	RS_EACH(wait, facts->waits)
		if (wait->is_stuck && rs_wait_awaited(wait, 0) < 0 &&
		    rs_wait_has_broken_link(facts, wait))
			return true;
	return false;
}

bool rs_judge_unrecorded(struct rs_case *facts)
{
	rs_rank_list *suspects = &facts->diagnosis->culprits;
	bool has_nameless = false;
	const struct rs_wait_point *wait = find_suspects(facts, suspects, &has_nameless);

	if (!wait || is_explained_by_a_link(facts)) {
		suspects->count = 0;
		return false;
	}
	/* Beyond a node or so, it is likelier that files were left behind than that all these died.
	 */
	if (!suspects->count ||
	    (suspects->count > 1 &&
	     (has_nameless || suspects->count > (size_t)facts->attempt.world_size / 8))) {
		facts->diagnosis->verdict = RS_VERDICT_UNKNOWN;
		rs_text_add(&facts->answer,
			    "The job is stuck in %s, and every rank with data has come. There is "
			    "no data from %s.",
			    rs_say_wait(facts, wait, false).text,
			    suspects->count ? rs_say_ranks(suspects).text : "its other members");
		rs_advise(facts, "Give the folders of all nodes together; the culprit is probably "
				 "among the ranks without data.");
		suspects->count = 0;
		return true;
	}
	if (tell_of_strays(facts, wait))
		return true;
	facts->diagnosis->verdict = wait->op ? RS_VERDICT_DIED : RS_VERDICT_ABSENT;
	if (wait->op)
		rs_text_add(&facts->answer,
			    "%s left no data, and every other member has come to %s, so it most "
			    "likely died.",
			    rs_capitalised(rs_say_ranks(suspects)).text,
			    rs_say_wait(facts, wait, false).text);
	else
		rs_text_add(&facts->answer, "%s never reached %s: it left no data at all.",
			    rs_capitalised(rs_say_ranks(suspects)).text,
			    rs_say_wait(facts, wait, false).text);
	rs_tell_of_waiters(facts);
	rs_advise(facts, "Check that it was started and that its node is up; if its data is only "
			 "elsewhere, give that folder too.");
	return true;
}
