/*
 * The rank that ended first. A launcher ends the others at once, a scheduler kills all together,
 * and a victim's watchdog aborts before the culprit is touched, so being first is not enough.
 */
#include <signal.h>

#include "analysis/diagnosis/case.h"

#define TOGETHER_NS RS_SECOND_NS /* the spread of one kill, with heartbeats and clocks */
#define SAME_MOMENT_NS (5 * RS_MILLISECOND_NS)
#define HEARTBEAT_NS (150 * RS_MILLISECOND_NS)

struct ends {
	int64_t last_ns;            /* the last sign of life of any rank */
	int64_t first_failure_ns;   /* INT64_MAX if no operation failed */
	int64_t first_dismissal_ns; /* when a rank was first told to stop; INT64_MAX if none was */
};

static bool has_ended(const struct rs_rank *rank)
{
	return rank->ending > RS_ENDING_ALIVE && rank->last_seen_ns != RS_NO_TIME;
}

static int signal_of(const struct rs_rank *rank)
{
	if (rank->ending == RS_ENDING_EXITED)
		return rank->status > 128 ? rank->status - 128 : 0;
	return rank->ending == RS_ENDING_SIGNALED ? rank->status : 0;
}

static bool was_dismissed(const struct rs_rank *rank)
{
	int number = signal_of(rank);

	return number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT;
}

static bool has_crashed(const struct rs_rank *rank)
{
	return rank->ending != RS_ENDING_VANISHED && rank->status && !was_dismissed(rank) &&
	       signal_of(rank) != SIGKILL;
}

static struct ends survey_ends(const struct rs_case *facts)
{
	struct ends ends = { RS_NO_TIME, INT64_MAX, INT64_MAX };

	for (const struct rs_party *party = facts->parties;
	     party < facts->parties + facts->attempt.count; party++) {
		ends.last_ns = RS_MAX(ends.last_ns, party->rank->last_seen_ns);
		if (party->failed_ns != RS_NO_TIME)
			ends.first_failure_ns = RS_MIN(ends.first_failure_ns, party->failed_ns);
		if (has_ended(party->rank) && was_dismissed(party->rank))
			ends.first_dismissal_ns =
				RS_MIN(ends.first_dismissal_ns, party->rank->last_seen_ns);
	}
	return ends;
}

/* It had been waiting when it ended, or its call failed because of another. */
static bool is_victim(const struct rs_case *facts, const struct rs_party *party,
		      const struct ends *ends)
{
	const struct rs_rank *rank = party->rank;

	if (party->failed_ns != RS_NO_TIME && rank->ops.items[party->sound_ops - 1].seq)
		return true;
	if (rank->last_seen_ns - party->progress_ns < facts->patience_ns)
		return party->connecting && rank->ending == RS_ENDING_EXITED &&
		       rank->last_seen_ns > ends->last_ns - TOGETHER_NS;
	RS_EACH(number, party->waits) {
		const struct rs_wait_point *wait = &facts->waits.items[*number];
		if (!wait->is_weak &&
		    (rs_wait_awaited(wait, 0) >= 0 ||
		     rank->last_seen_ns - party->progress_ns > ends->last_ns - rank->last_seen_ns))
			return true;
	}
	return false;
}

/* For each party: by how long a rank that needed it outlived it, and since when it was missed. */
struct need {
	bool is_needed;
	int64_t outlived_ns, missed_ns;
};

static void note_need(const struct rs_case *facts, const struct rs_wait_point *wait,
		      const rs_rank_list *ranks, struct need *needs)
{
	int64_t last_ns = RS_NO_TIME;

	RS_EACH(waiter, wait->waiters)
		last_ns = RS_MAX(last_ns, rs_case_party(facts, *waiter)->rank->last_seen_ns);
	RS_EACH(rank, *ranks) {
		const struct rs_party *party = rs_case_party(facts, *rank);
		struct need *need = &needs[party - facts->parties];
		if (!wait->is_stuck || !has_ended(party->rank) || last_ns == RS_NO_TIME)
			continue;
		need->is_needed = true;
		need->outlived_ns = RS_MAX(need->outlived_ns, last_ns - party->rank->last_seen_ns);
	}
}

/*
 * A launcher kills those that ignore being told to stop, so only a kill before that is a death.
 * Another host's clock is no judge of a few milliseconds.
 */
static bool was_killed_unasked(const struct rs_case *facts, const struct rs_rank *rank,
			       const struct ends *ends)
{
	if (signal_of(rank) != SIGKILL || ends->first_dismissal_ns == INT64_MAX ||
	    rank->last_seen_ns - TOGETHER_NS > ends->first_dismissal_ns)
		return false;
	if (rank->last_seen_ns < ends->first_dismissal_ns)
		return true;
	RS_EACH(other, facts->attempt)
		if (other->host == rank->host && has_ended(other) && was_dismissed(other) &&
		    other->last_seen_ns <= rank->last_seen_ns)
			return false;
	return true;
}

static bool ended_before_others(const struct rs_case *facts, const struct rs_party *party,
				const struct need *need, const struct ends *ends)
{
	const struct rs_rank *rank = party->rank;
	int64_t end_ns = rank->last_seen_ns;
	bool is_clean = rank->ending == RS_ENDING_EXITED && !rank->status;
	/* Its sockets close, and its peers fail, just before its end is seen from outside. */
	bool broke_calls = ends->first_failure_ns != INT64_MAX &&
			   end_ns < ends->first_failure_ns +
					    (rank->end_is_exact ? HEARTBEAT_NS : SAME_MOMENT_NS);

	if (need->outlived_ns > TOGETHER_NS)
		return true;
	if (is_clean)
		return need->is_needed && ends->first_failure_ns != INT64_MAX &&
		       end_ns < ends->first_failure_ns + SAME_MOMENT_NS;
	if (has_crashed(rank) || was_killed_unasked(facts, rank, ends))
		return true;
	if (rank->ending == RS_ENDING_SIGNALED && ends->last_ns - end_ns > TOGETHER_NS &&
	    !was_dismissed(rank) && end_ns < ends->first_dismissal_ns)
		return true;
	return need->is_needed && broke_calls && !need->missed_ns;
}

/* Whether others had already waited long for it, or given up on it, while it lived. */
static void note_absences(const struct rs_case *facts, const struct ends *ends, struct need *needs)
{
	RS_EACH(wait, facts->waits)
		RS_EACH(missing, wait->missing) {
			const struct rs_party *party = rs_case_party(facts, *missing);
			int64_t since_ns =
				wait->op ? RS_MAX(wait->op->enqueue_ns, wait->op->start_ns)
					 : wait->first->connecting->start_ns;
			int64_t lived_ns = party->rank->last_seen_ns;
			if (since_ns != RS_NO_TIME && lived_ns != RS_NO_TIME && !wait->is_weak &&
			    (lived_ns - since_ns >= facts->patience_ns ||
			     lived_ns - TOGETHER_NS > ends->first_failure_ns))
				needs[party - facts->parties].missed_ns = lived_ns - since_ns;
		}
}

/* Ranks that end after the first death are its consequences, unless they went the same way. */
static void keep_the_first(struct rs_case *facts)
{
	const struct rs_rank *first = NULL;

	for (size_t i = 0; i < facts->attempt.count; i++)
		if (facts->parties[i].has_died &&
		    (!first || facts->parties[i].rank->last_seen_ns < first->last_seen_ns))
			first = facts->parties[i].rank;
	for (size_t i = 0; first && i < facts->attempt.count; i++) {
		const struct rs_rank *rank = facts->parties[i].rank;
		bool is_alike = rank->ending == first->ending && rank->status == first->status;
		facts->parties[i].has_died &=
			is_alike && rank->last_seen_ns - first->last_seen_ns < TOGETHER_NS;
	}
}

static bool is_frozen(const struct rs_rank *rank, const struct ends *ends)
{
	int64_t until_ns = rank->ending == RS_ENDING_ALIVE ? ends->last_ns : rank->last_seen_ns;

	return rank->last_beat_ns != RS_NO_TIME && rank->ending != RS_ENDING_EXITED &&
	       until_ns - rank->last_beat_ns > 2 * RS_SECOND_NS;
}

void rs_case_find_deaths(struct rs_case *facts)
{
	struct need *needs = RS_NEW(struct need, facts->attempt.count);
	struct ends ends = survey_ends(facts);

	RS_EACH(wait, facts->waits) {
		note_need(facts, wait, &wait->missing, needs);
		note_need(facts, wait, &wait->unstarted, needs);
		note_need(facts, wait, &wait->waiters, needs);
	}
	note_absences(facts, &ends, needs);
	for (size_t i = 0; i < facts->attempt.count; i++) {
		struct rs_party *party = &facts->parties[i];
		bool ended_late = party->rank->last_seen_ns - TOGETHER_NS >
				  RS_MIN(ends.first_failure_ns, ends.first_dismissal_ns);
		party->is_frozen = is_frozen(party->rank, &ends);
		party->has_died = has_ended(party->rank) && !party->is_frozen &&
				  !(ended_late && needs[i].missed_ns) &&
				  !is_victim(facts, party, &ends) &&
				  ended_before_others(facts, party, &needs[i], &ends);
	}
	keep_the_first(facts);
	RS_EACH(wait, facts->waits)
		RS_EACH(waiter, wait->waiters)
			if (rs_case_party(facts, *waiter)->has_died ||
			    rs_case_party(facts, *waiter)->is_frozen)
				*RS_PUSH(wait->lost) = *waiter;
	free(needs);
}

static void tell_of_death(struct rs_case *facts, const struct rs_party *party)
{
	const rs_rank_list *culprits = &facts->diagnosis->culprits;
	const struct rs_rank *rank = party->rank;
	struct rs_phrase where = rs_say_whereabouts(party);
	int64_t before_ns = survey_ends(facts).last_ns - rank->last_seen_ns;

	rs_text_add(&facts->answer, "%s %s", rs_capitalised(rs_say_who(facts, culprits)).text,
		    rs_say_ending(rank).text);
	if (culprits->count < facts->attempt.count && before_ns >= RS_MILLISECOND_NS)
		rs_text_add(&facts->answer, ", %s before the last sign of the others",
			    rs_human_ns((double)before_ns).text);
	rs_text_add(&facts->answer, ".");
	if (where.text[0])
		rs_text_add(&facts->answer, " %s last seen %s.",
			    culprits->count == 1 ? "It was" : "The first was", where.text);
	rs_tell_of_waiters(facts);

	if (rank->ending == RS_ENDING_EXITED && !rank->status)
		rs_advise(facts, "Look for what lets it finish early, such as fewer batches than "
				 "the other ranks have.");
	else if (rank->ending == RS_ENDING_VANISHED || signal_of(rank) == SIGKILL)
		rs_advise(facts,
			  "Look on %s for the out-of-memory killer or a GPU error (dmesg), and ask "
			  "the scheduler whether the node went down.",
			  rank->host ? rank->host : "its node");
	else
		rs_advise(facts,
			  "Read the end of rank %d's own output: the errors of the other ranks "
			  "only follow from it.",
			  rank->rank);
}

bool rs_judge_deaths(struct rs_case *facts)
{
	struct rs_diagnosis *diagnosis = facts->diagnosis;
	const struct rs_party *first = NULL;

	for (const struct rs_party *party = facts->parties;
	     party < facts->parties + facts->attempt.count; party++) {
		if (!party->has_died)
			continue;
		*RS_PUSH(diagnosis->culprits) = party->rank->rank;
		first = !first || party->rank->last_seen_ns < first->rank->last_seen_ns ? party
											: first;
	}
	if (!first)
		return false;
	/* By heartbeats alone, those that a launcher ended at once look like the one that died. */
	if (diagnosis->culprits.count > 1 && !first->rank->end_is_exact &&
	    survey_ends(facts).last_ns - first->rank->last_seen_ns < TOGETHER_NS) {
		diagnosis->verdict = RS_VERDICT_UNKNOWN;
		rs_text_add(&facts->answer,
			    "One of %s died and the rest were ended with it, but their heartbeats "
			    "are too close to say which.",
			    rs_say_ranks(&diagnosis->culprits).text);
		rs_advise(facts, "Start the job with `ringside run`, which sees exactly how and "
				 "when each process ends.");
		diagnosis->culprits.count = 0;
		return true;
	}
	diagnosis->verdict = RS_VERDICT_DIED;
	tell_of_death(facts, first);
	return true;
}
