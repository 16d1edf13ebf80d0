/*
 * The rank that ended first. A launcher ends the others at once, a scheduler kills all together,
 * and a victim's watchdog aborts before the culprit is touched, so being first is not enough.
 */
#include <signal.h>

#include "analysis/hangs/case.h"
#include "model/ends.h"

#define TOGETHER_NS RS_SECOND_NS /* the spread of one kill, with heartbeats and clocks */
#define SAME_MOMENT_NS (5 * RS_MILLISECOND_NS)
#define HEARTBEAT_NS (150 * RS_MILLISECOND_NS)

#define SLOWEST_EXIT_NS (2 * RS_SECOND_NS) /* from a kill until the process is gone */

/* What happened on one clock. */
struct ends {
	const struct rs_party *last;     /* the last to give a sign of life, or NULL */
	const struct rs_party *quietest; /* of those on any clock, the longest silent */
	int64_t first_failure_ns;        /* INT64_MAX if no operation failed */
	int64_t first_dismissal_ns; /* when a rank was first told to stop; INT64_MAX if none was */
	bool has_dismissal_anywhere, has_failure_anywhere;
};

static bool has_ended(const struct rs_rank *rank)
{
	return rank->ending > RS_ENDING_ALIVE && rank->last_seen_ns != RS_NO_TIME;
}

static bool was_dismissed(const struct rs_rank *rank)
{
	int number = rs_rank_signal(rank);

	return number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT;
}

static bool has_crashed(const struct rs_rank *rank)
{
	return rank->ending != RS_ENDING_VANISHED && rank->status && !was_dismissed(rank) &&
	       rs_rank_signal(rank) != SIGKILL;
}

static void note_end(struct ends *ends, const struct rs_party *party)
{
	const struct rs_rank *rank = party->rank;

	if (!ends->last || rank->last_seen_ns > ends->last->rank->last_seen_ns)
		ends->last = party;
	if (party->failed_ns != RS_NO_TIME)
		ends->first_failure_ns = RS_MIN(ends->first_failure_ns, party->failed_ns);
	if (has_ended(rank) && was_dismissed(rank))
		ends->first_dismissal_ns = RS_MIN(ends->first_dismissal_ns, rank->last_seen_ns);
}

/* An array to free, by clock. */
static struct ends *survey_ends(const struct rs_case *facts)
{
	const struct rs_party *parties = facts->parties, *end = parties + facts->attempt.count;
	struct ends *by_clock = RS_NEW(struct ends, facts->clock_count);
	struct ends fresh = { NULL, parties, INT64_MAX, INT64_MAX };

	for (const struct rs_party *party = parties; party < end; party++) {
		if (rs_party_quiet_ns(party) > rs_party_quiet_ns(fresh.quietest))
			fresh.quietest = party;
		fresh.has_dismissal_anywhere |= was_dismissed(party->rank);
		fresh.has_failure_anywhere |= party->failed_ns != RS_NO_TIME;
	}
	for (size_t clock = 0; clock < facts->clock_count; clock++)
		by_clock[clock] = fresh;
	for (const struct rs_party *party = parties; party < end; party++)
		note_end(&by_clock[party->clock], party);
	return by_clock;
}

/* By how long the job outlived it. */
static int64_t left_early_ns(const struct rs_party *party, const struct ends *ends)
{
	return RS_MAX(rs_party_outlived_ns(ends->last, party),
		      rs_party_outlived_ns(ends->quietest, party));
}

/* It had been waiting when it ended, or its call failed because of another. */
static bool is_victim(const struct rs_case *facts, const struct rs_party *party,
		      const struct ends *ends)
{
	const struct rs_rank *rank = party->rank;

	if (party->failed_ns != RS_NO_TIME && rank->ops.items[party->sound_ops - 1].seq)
		return true;
	if (rs_party_quiet_ns(party) < facts->patience_ns)
		return party->connecting && rank->ending == RS_ENDING_EXITED &&
		       left_early_ns(party, ends) < TOGETHER_NS;
	RS_EACH(number, party->waits) {
		const struct rs_wait_point *wait = &facts->waits.items[*number];
		if (!wait->is_weak && (rs_wait_awaited(wait, 0) >= 0 ||
				       rs_party_quiet_ns(party) > left_early_ns(party, ends)))
			return true;
	}
	/* It may have waited in its last operation, if no other rank missed it in a later one. */
	return !facts->waits.count && rs_rank_ends_unverified(rank);
}

/* For each party: by how long a rank that needed it outlived it, and since when it was missed. */
struct need {
	bool is_needed;
	int64_t outlived_ns, missed_ns;
};

static void note_needs(const struct rs_case *facts, const struct rs_wait_point *wait,
		       struct need *needs)
{
	const rs_rank_list *lists[] = { &wait->missing, &wait->unstarted, &wait->waiters };
	const struct rs_party *quietest = wait->first;
	struct rs_map last_by_clock = { 0 }; /* the waiter's place among the parties, plus one */

	RS_EACH(waiter, wait->waiters) {
		const struct rs_party *party = rs_case_party(facts, *waiter);
		uint64_t *last = rs_map_at(&last_by_clock, party->clock);
		if (!*last ||
		    party->rank->last_seen_ns > facts->parties[*last - 1].rank->last_seen_ns)
			*last = (uint64_t)(party - facts->parties) + 1;
		quietest =
			rs_party_quiet_ns(party) > rs_party_quiet_ns(quietest) ? party : quietest;
	}
	for (size_t i = 0; i < RS_COUNT_OF(lists); i++)
		RS_EACH(rank, *lists[i]) {
			const struct rs_party *party = rs_case_party(facts, *rank);
			const uint64_t *last = rs_map_find(&last_by_clock, party->clock);
			struct need *need = &needs[party - facts->parties];
			int64_t outlived_ns =
				RS_MAX(rs_party_outlived_ns(quietest, party),
				       rs_party_outlived_ns(
					       last ? &facts->parties[*last - 1] : NULL, party));
			need->is_needed = true;
			need->outlived_ns = RS_MAX(need->outlived_ns, outlived_ns);
		}
	rs_map_fini(&last_by_clock);
}

/*
 * A launcher kills those that ignore being told to stop, so only a kill before that is a death.
 * Another host's clock is no judge of a few milliseconds.
 */
static bool was_killed_unasked(const struct rs_case *facts, const struct rs_party *party,
			       const struct ends *ends)
{
	const struct rs_rank *rank = party->rank;

	if (rs_rank_signal(rank) != SIGKILL || !ends->has_dismissal_anywhere)
		return false;
	if (ends->first_dismissal_ns == INT64_MAX)
		return rs_party_quiet_ns(party) < facts->patience_ns;
	if (rank->last_seen_ns - TOGETHER_NS > ends->first_dismissal_ns)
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
	bool is_clean = rs_rank_left_cleanly(rank);
	/* Its sockets close, and its peers fail, just before its end is seen from outside. */
	int64_t slack_ns = rank->end_is_exact && !is_clean ? HEARTBEAT_NS : SAME_MOMENT_NS;
	/* With no failure on its own clock: it went in mid-work, and its own calls were sound. */
	bool broke_calls = ends->first_failure_ns != INT64_MAX
				   ? end_ns < ends->first_failure_ns + slack_ns
				   : ends->has_failure_anywhere && !was_dismissed(rank) &&
					     rs_party_quiet_ns(party) < facts->patience_ns;

	if (need->outlived_ns > TOGETHER_NS)
		return true;
	if (is_clean)
		return need->is_needed && broke_calls;
	if (has_crashed(rank) || was_killed_unasked(facts, party, ends))
		return true;
	if (rank->ending == RS_ENDING_SIGNALED && left_early_ns(party, ends) > TOGETHER_NS &&
	    !was_dismissed(rank) && end_ns < ends->first_dismissal_ns)
		return true;
	return need->is_needed && broke_calls && !need->missed_ns;
}

/* For how long it lived while this wait was for it; RS_NO_TIME when unknown. */
static int64_t missed_ns(const struct rs_party *party, const struct rs_wait_point *wait)
{
	int64_t since_ns = wait->op ? RS_MAX(wait->op->enqueue_ns, wait->op->start_ns)
				    : wait->first->connecting->start_ns;

	if (since_ns == RS_NO_TIME || party->rank->last_seen_ns == RS_NO_TIME)
		return RS_NO_TIME;
	return party->clock == wait->first->clock
		       ? party->rank->last_seen_ns - since_ns
		       : RS_MIN(rs_party_quiet_ns(party), wait->waited_ns);
}

/* Whether others had already waited long for it, or given up on it, while it lived. */
static void note_absences(const struct rs_case *facts, const struct ends *by_clock,
			  struct need *needs)
{
	RS_EACH(wait, facts->waits)
		RS_EACH(missing, wait->missing) {
			const struct rs_party *party = rs_case_party(facts, *missing);
			int64_t own_ns = missed_ns(party, wait);
			if (own_ns != RS_NO_TIME && !wait->is_weak &&
			    (own_ns >= facts->patience_ns ||
			     party->rank->last_seen_ns - TOGETHER_NS >
				     by_clock[party->clock].first_failure_ns))
				needs[party - facts->parties].missed_ns = own_ns;
		}
}

static bool ended_sooner(const struct rs_party *party, const struct rs_party *other)
{
	return party->clock == other->clock ? party->rank->last_seen_ns < other->rank->last_seen_ns
					    : rs_party_quiet_ns(party) < rs_party_quiet_ns(other);
}

static const struct rs_party *first_dead(const struct rs_case *facts)
{
	const struct rs_party *first = NULL;

	for (const struct rs_party *party = facts->parties;
	     party < facts->parties + facts->attempt.count; party++)
		if (party->has_died && (!first || ended_sooner(party, first)))
			first = party;
	return first;
}

/* Ranks that end after the first death are its consequences, unless they went the same way. */
static void keep_the_first(struct rs_case *facts)
{
	const struct rs_party *first = first_dead(facts);

	for (size_t i = 0; first && i < facts->attempt.count; i++) {
		struct rs_party *party = &facts->parties[i];
		party->has_died &= party->rank->ending == first->rank->ending &&
				   party->rank->status == first->rank->status &&
				   rs_party_outlived_ns(party, first) < TOGETHER_NS;
	}
}

static bool is_frozen(const struct rs_rank *rank, int64_t patience_ns)
{
	if (rank->ending == RS_ENDING_ALIVE)
		return rank->beat_age_ns > RS_MAX(patience_ns, 3 * HEARTBEAT_NS);
	return rank->last_beat_ns != RS_NO_TIME && rank->ending != RS_ENDING_EXITED &&
	       rank->last_seen_ns - rank->last_beat_ns > RS_MAX(patience_ns, SLOWEST_EXIT_NS);
}

/* A job that is suspended as a whole has no culprit. */
static void find_frozen(struct rs_case *facts)
{
	bool one_runs = false;

	RS_EACH(rank, facts->attempt)
		one_runs |= !is_frozen(rank, facts->patience_ns);
	for (size_t i = 0; one_runs && i < facts->attempt.count; i++)
		facts->parties[i].is_frozen = is_frozen(facts->parties[i].rank, facts->patience_ns);
}

static bool has_died(const struct rs_case *facts, const struct rs_party *party,
		     const struct need *need, const struct ends *ends)
{
	if (!has_ended(party->rank) || party->is_frozen)
		return false;
	bool ended_late = party->rank->last_seen_ns - TOGETHER_NS >
			  RS_MIN(ends->first_failure_ns, ends->first_dismissal_ns);
	return !(ended_late && need->missed_ns) && !is_victim(facts, party, ends) &&
	       ended_before_others(facts, party, need, ends);
}

/* In a job that hung, the order in which its ranks were then ended says nothing. */
static void find_death_in_mid_work(struct rs_case *facts)
{
	RS_EACH(wait, facts->waits)
		if (wait->is_stuck)
			return;
	struct rs_party *party = first_dead(facts) ? NULL : rs_case_lone_first_end(facts);
	if (party && rs_party_was_cut_off(party) && !party->is_frozen)
		party->has_died = true;
}

void rs_case_find_deaths(struct rs_case *facts)
{
	struct need *needs = RS_NEW(struct need, facts->attempt.count);
	struct ends *by_clock = survey_ends(facts);

	RS_EACH(wait, facts->waits)
		if (wait->is_stuck)
			note_needs(facts, wait, needs);
	note_absences(facts, by_clock, needs);
	find_frozen(facts);
	for (size_t i = 0; i < facts->attempt.count; i++)
		facts->parties[i].has_died = has_died(facts, &facts->parties[i], &needs[i],
						      &by_clock[facts->parties[i].clock]);
	keep_the_first(facts);
	find_death_in_mid_work(facts);
	rs_case_find_own_failures(facts);
	RS_EACH(wait, facts->waits)
		RS_EACH(waiter, wait->waiters)
			if (rs_case_party(facts, *waiter)->has_died ||
			    rs_case_party(facts, *waiter)->is_frozen)
				*RS_PUSH(wait->lost) = *waiter;
	free(by_clock);
	free(needs);
}

/* Workers that multiprocessing forks leave by _exit(), which only a watcher can tell from a kill.
 */
bool rs_party_was_cut_off(const struct rs_party *party)
{
	const struct rs_rank *rank = party->rank;
	bool has_open_group = !rank->memberships.count;

	if (rank->ending != RS_ENDING_VANISHED)
		return rank->ending > RS_ENDING_ALIVE && rank->status;
	RS_EACH(membership, rank->memberships)
		has_open_group |= membership->closed_ns == RS_NO_TIME;
	return has_open_group;
}

bool rs_judge_deaths(struct rs_case *facts)
{
	struct rs_diagnosis *diagnosis = facts->diagnosis;
	const struct rs_party *first = first_dead(facts);

	if (!first)
		return false;
	for (size_t i = 0; i < facts->attempt.count; i++)
		if (facts->parties[i].has_died)
			*RS_PUSH(diagnosis->culprits) = facts->parties[i].rank->rank;
	struct ends *by_clock = survey_ends(facts), ends = by_clock[first->clock];
	free(by_clock);
	/* By heartbeats alone, those that a launcher ended at once look like the one that died. */
	if (diagnosis->culprits.count > 1 && first->rank->ending == RS_ENDING_VANISHED &&
	    (!first->rank->end_is_exact || facts->clock_count > 1) &&
	    left_early_ns(first, &ends) < TOGETHER_NS) {
		rs_conclude(facts, RS_VERDICT_UNKNOWN, RS_FOUND_DEATH_AMONG, &diagnosis->culprits,
			    NULL);
		return true;
	}
	bool is_whole_job = diagnosis->culprits.count == (size_t)facts->attempt.world_size;
	struct rs_finding *finding = rs_conclude(
		facts,
		is_whole_job && first->rank->ending != RS_ENDING_VANISHED ? RS_VERDICT_FAILED
									  : RS_VERDICT_DIED,
		RS_FOUND_DEATH, &diagnosis->culprits, NULL);
	int64_t before_ns = ends.last->rank->last_seen_ns - first->rank->last_seen_ns;
	finding->seen = rs_party_whereabouts(facts, first);
	finding->ns =
		diagnosis->culprits.count < facts->attempt.count && before_ns >= RS_MILLISECOND_NS
			? before_ns
			: 0;
	rs_list_waiters(facts);
	return true;
}
