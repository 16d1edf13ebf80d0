/*
 * The rank that ended first. A launcher ends the others at once, a scheduler kills all together,
 * and a victim's watchdog aborts before the culprit is touched, so being first is not enough.
 */
#include <signal.h>

#include "analysis/hangs/context.h"
#include "model/ends.h"

#define TOGETHER_NS RS_SECOND_NS /* the spread of one kill, with heartbeats and clocks */
#define SAME_MOMENT_NS (5 * RS_MILLISECOND_NS)
#define HEARTBEAT_NS (150 * RS_MILLISECOND_NS)

#define SLOWEST_EXIT_NS (2 * RS_SECOND_NS) /* from a kill until the process is gone */

/* What happened on one clock. */
struct ends {
	const struct rs_rank_state *last;     /* the last to give a sign of life, or NULL */
	const struct rs_rank_state *quietest; /* of those on any clock, the longest silent */
	int64_t first_failure_ns;             /* INT64_MAX if no operation failed */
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

static void note_end(struct ends *ends, const struct rs_rank_state *state)
{
	const struct rs_rank *rank = state->rank;

	if (!ends->last || rank->last_seen_ns > ends->last->rank->last_seen_ns)
		ends->last = state;
	if (state->failed_ns != RS_NO_TIME)
		ends->first_failure_ns = RS_MIN(ends->first_failure_ns, state->failed_ns);
	if (has_ended(rank) && was_dismissed(rank))
		ends->first_dismissal_ns = RS_MIN(ends->first_dismissal_ns, rank->last_seen_ns);
}

/* An array to free, by clock. */
static struct ends *survey_ends(const struct rs_hang_context *hang)
{
	const struct rs_rank_state *states = hang->states, *end = states + hang->attempt.count;
	struct ends *by_clock = RS_NEW(struct ends, hang->clock_count);
	struct ends fresh = { NULL, states, INT64_MAX, INT64_MAX };

	for (const struct rs_rank_state *state = states; state < end; state++) {
		if (rs_rank_state_quiet_ns(state) > rs_rank_state_quiet_ns(fresh.quietest))
			fresh.quietest = state;
		fresh.has_dismissal_anywhere |= was_dismissed(state->rank);
		fresh.has_failure_anywhere |= state->failed_ns != RS_NO_TIME;
	}
	for (size_t clock = 0; clock < hang->clock_count; clock++)
		by_clock[clock] = fresh;
	for (const struct rs_rank_state *state = states; state < end; state++)
		note_end(&by_clock[state->clock], state);
	return by_clock;
}

/* How long the other ranks went on after this rank's last sign of life. */
static int64_t left_early_ns(const struct rs_rank_state *state, const struct ends *ends)
{
	return RS_MAX(rs_rank_state_outlived_ns(ends->last, state),
		      rs_rank_state_outlived_ns(ends->quietest, state));
}

/* Whether the rank was waiting when it ended, or its call failed because of another rank. */
static bool is_victim(const struct rs_hang_context *hang, const struct rs_rank_state *state,
		      const struct ends *ends)
{
	const struct rs_rank *rank = state->rank;

	if (state->failed_ns != RS_NO_TIME && rank->ops.items[state->sound_ops - 1].seq)
		return true;
	if (rs_rank_state_quiet_ns(state) < hang->patience_ns)
		return state->connecting && rank->ending == RS_ENDING_EXITED &&
		       left_early_ns(state, ends) < TOGETHER_NS;
	RS_EACH(number, state->waits) {
		const struct rs_wait_point *wait = &hang->waits.items[*number];
		if (!wait->is_weak && (rs_wait_awaited(wait, 0) >= 0 ||
				       rs_rank_state_quiet_ns(state) > left_early_ns(state, ends)))
			return true;
	}
	/* It may have waited in its last operation, if no other rank missed it in a later one. */
	return !hang->waits.count && rs_rank_ends_unverified(rank);
}

/* For each state: by how long a rank that needed it outlived it, and since when it was missed. */
struct need {
	bool is_needed;
	int64_t outlived_ns, missed_ns;
};

static void note_needs(const struct rs_hang_context *hang, const struct rs_wait_point *wait,
		       struct need *needs)
{
	const rs_rank_list *lists[] = { &wait->missing, &wait->unstarted, &wait->waiters };
	const struct rs_rank_state *quietest = wait->first;
	struct rs_map last_by_clock = { 0 }; /* the waiter's place among the states, plus one */

	RS_EACH(waiter, wait->waiters) {
		const struct rs_rank_state *state = rs_hang_state_of(hang, *waiter);
		uint64_t *last = rs_map_at(&last_by_clock, state->clock);
		if (!*last ||
		    state->rank->last_seen_ns > hang->states[*last - 1].rank->last_seen_ns)
			*last = (uint64_t)(state - hang->states) + 1;
		quietest = rs_rank_state_quiet_ns(state) > rs_rank_state_quiet_ns(quietest)
				   ? state
				   : quietest;
	}
	for (size_t i = 0; i < RS_COUNT_OF(lists); i++)
		RS_EACH(rank, *lists[i]) {
			const struct rs_rank_state *state = rs_hang_state_of(hang, *rank);
			const uint64_t *last = rs_map_find(&last_by_clock, state->clock);
			struct need *need = &needs[state - hang->states];
			int64_t outlived_ns =
				RS_MAX(rs_rank_state_outlived_ns(quietest, state),
				       rs_rank_state_outlived_ns(
					       last ? &hang->states[*last - 1] : NULL, state));
			need->is_needed = true;
			need->outlived_ns = RS_MAX(need->outlived_ns, outlived_ns);
		}
	rs_map_fini(&last_by_clock);
}

/*
 * A launcher kills those that ignore being told to stop, so only a kill before that is a death.
 * Another host's clock is no judge of a few milliseconds.
 */
static bool was_killed_unasked(const struct rs_hang_context *hang,
			       const struct rs_rank_state *state, const struct ends *ends)
{
	const struct rs_rank *rank = state->rank;

	if (rs_rank_signal(rank) != SIGKILL || !ends->has_dismissal_anywhere)
		return false;
	if (ends->first_dismissal_ns == INT64_MAX)
		return rs_rank_state_quiet_ns(state) < hang->patience_ns;
	if (rank->last_seen_ns - TOGETHER_NS > ends->first_dismissal_ns)
		return false;
	if (rank->last_seen_ns < ends->first_dismissal_ns)
		return true;
	RS_EACH(other, hang->attempt)
		if (other->host == rank->host && has_ended(other) && was_dismissed(other) &&
		    other->last_seen_ns <= rank->last_seen_ns)
			return false;
	return true;
}

static bool ended_before_others(const struct rs_hang_context *hang,
				const struct rs_rank_state *state, const struct need *need,
				const struct ends *ends)
{
	const struct rs_rank *rank = state->rank;
	int64_t end_ns = rank->last_seen_ns;
	bool is_clean = rs_rank_left_cleanly(rank);
	/* Its sockets close, and its peers fail, just before its end is seen from outside. */
	int64_t slack_ns = rank->end_is_exact && !is_clean ? HEARTBEAT_NS : SAME_MOMENT_NS;
	/* With no failure on its own clock: it went in mid-work, and its own calls were sound. */
	bool broke_calls = ends->first_failure_ns != INT64_MAX
				   ? end_ns < ends->first_failure_ns + slack_ns
				   : ends->has_failure_anywhere && !was_dismissed(rank) &&
					     rs_rank_state_quiet_ns(state) < hang->patience_ns;

	if (need->outlived_ns > TOGETHER_NS)
		return true;
	if (is_clean)
		return need->is_needed && broke_calls;
	if (has_crashed(rank) || was_killed_unasked(hang, state, ends))
		return true;
	if (rank->ending == RS_ENDING_SIGNALED && left_early_ns(state, ends) > TOGETHER_NS &&
	    !was_dismissed(rank) && end_ns < ends->first_dismissal_ns)
		return true;
	return need->is_needed && broke_calls && !need->missed_ns;
}

/* How long the rank stayed alive while this wait needed it; RS_NO_TIME when unknown. */
static int64_t missed_ns(const struct rs_rank_state *state, const struct rs_wait_point *wait)
{
	int64_t since_ns = wait->op ? RS_MAX(wait->op->enqueue_ns, wait->op->start_ns)
				    : wait->first->connecting->start_ns;

	if (since_ns == RS_NO_TIME || state->rank->last_seen_ns == RS_NO_TIME)
		return RS_NO_TIME;
	return state->clock == wait->first->clock
		       ? state->rank->last_seen_ns - since_ns
		       : RS_MIN(rs_rank_state_quiet_ns(state), wait->waited_ns);
}

/* Whether others had already waited long for it, or given up on it, while it lived. */
static void note_absences(const struct rs_hang_context *hang, const struct ends *by_clock,
			  struct need *needs)
{
	RS_EACH(wait, hang->waits)
		RS_EACH(missing, wait->missing) {
			const struct rs_rank_state *state = rs_hang_state_of(hang, *missing);
			int64_t own_ns = missed_ns(state, wait);
			if (own_ns != RS_NO_TIME && !wait->is_weak &&
			    (own_ns >= hang->patience_ns ||
			     state->rank->last_seen_ns - TOGETHER_NS >
				     by_clock[state->clock].first_failure_ns))
				needs[state - hang->states].missed_ns = own_ns;
		}
}

static bool ended_sooner(const struct rs_rank_state *state, const struct rs_rank_state *other)
{
	return state->clock == other->clock
		       ? state->rank->last_seen_ns < other->rank->last_seen_ns
		       : rs_rank_state_quiet_ns(state) < rs_rank_state_quiet_ns(other);
}

static const struct rs_rank_state *first_dead(const struct rs_hang_context *hang)
{
	const struct rs_rank_state *first = NULL;

	for (const struct rs_rank_state *state = hang->states;
	     state < hang->states + hang->attempt.count; state++)
		if (state->has_died && (!first || ended_sooner(state, first)))
			first = state;
	return first;
}

/* Only the first death counts, with those that ended alike at about the same moment. */
static void keep_the_first(struct rs_hang_context *hang)
{
	const struct rs_rank_state *first = first_dead(hang);

	for (size_t i = 0; first && i < hang->attempt.count; i++) {
		struct rs_rank_state *state = &hang->states[i];
		state->has_died &= state->rank->ending == first->rank->ending &&
				   state->rank->status == first->rank->status &&
				   rs_rank_state_outlived_ns(state, first) < TOGETHER_NS;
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
static void find_frozen(struct rs_hang_context *hang)
{
	bool one_runs = false;

	RS_EACH(rank, hang->attempt)
		one_runs |= !is_frozen(rank, hang->patience_ns);
	for (size_t i = 0; one_runs && i < hang->attempt.count; i++)
		hang->states[i].is_frozen = is_frozen(hang->states[i].rank, hang->patience_ns);
}

static bool has_died(const struct rs_hang_context *hang, const struct rs_rank_state *state,
		     const struct need *need, const struct ends *ends)
{
	if (!has_ended(state->rank) || state->is_frozen)
		return false;
	bool ended_late = state->rank->last_seen_ns - TOGETHER_NS >
			  RS_MIN(ends->first_failure_ns, ends->first_dismissal_ns);
	return !(ended_late && need->missed_ns) && !is_victim(hang, state, ends) &&
	       ended_before_others(hang, state, need, ends);
}

/* In a job that hung, the order in which its ranks were then ended says nothing. */
static void find_death_in_mid_work(struct rs_hang_context *hang)
{
	RS_EACH(wait, hang->waits)
		if (wait->is_stuck)
			return;
	struct rs_rank_state *state = first_dead(hang) ? NULL : rs_hang_lone_first_end(hang);
	if (state && rs_rank_state_was_cut_off(state) && !state->is_frozen)
		state->has_died = true;
}

void rs_hang_find_deaths(struct rs_hang_context *hang)
{
	struct need *needs = RS_NEW(struct need, hang->attempt.count);
	struct ends *by_clock = survey_ends(hang);

	RS_EACH(wait, hang->waits)
		if (wait->is_stuck)
			note_needs(hang, wait, needs);
	note_absences(hang, by_clock, needs);
	find_frozen(hang);
	for (size_t i = 0; i < hang->attempt.count; i++)
		hang->states[i].has_died = has_died(hang, &hang->states[i], &needs[i],
						    &by_clock[hang->states[i].clock]);
	keep_the_first(hang);
	find_death_in_mid_work(hang);
	rs_hang_find_own_failures(hang);
	RS_EACH(wait, hang->waits)
		RS_EACH(waiter, wait->waiters)
			if (rs_hang_state_of(hang, *waiter)->has_died ||
			    rs_hang_state_of(hang, *waiter)->is_frozen)
				*RS_PUSH(wait->lost) = *waiter;
	free(by_clock);
	free(needs);
}

/*
 * Workers that multiprocessing forks leave by _exit(), which only a watcher can tell from a kill.
 */
bool rs_rank_state_was_cut_off(const struct rs_rank_state *state)
{
	const struct rs_rank *rank = state->rank;
	bool has_open_group = !rank->memberships.count;

	if (rank->ending != RS_ENDING_VANISHED)
		return rank->ending > RS_ENDING_ALIVE && rank->status;
	RS_EACH(membership, rank->memberships)
		has_open_group |= membership->closed_ns == RS_NO_TIME;
	return has_open_group;
}

bool rs_judge_deaths(struct rs_hang_context *hang)
{
	struct rs_diagnosis *diagnosis = hang->diagnosis;
	const struct rs_rank_state *first = first_dead(hang);

	if (!first)
		return false;
	for (size_t i = 0; i < hang->attempt.count; i++)
		if (hang->states[i].has_died)
			*RS_PUSH(diagnosis->culprits) = hang->states[i].rank->rank;
	struct ends *by_clock = survey_ends(hang), ends = by_clock[first->clock];
	free(by_clock);
	/* By heartbeats alone, those that a launcher ended at once look like the one that died. */
	if (diagnosis->culprits.count > 1 && first->rank->ending == RS_ENDING_VANISHED &&
	    (!first->rank->end_is_exact || hang->clock_count > 1) &&
	    left_early_ns(first, &ends) < TOGETHER_NS) {
		rs_conclude(hang, RS_VERDICT_UNKNOWN, RS_FOUND_DEATH_AMONG, &diagnosis->culprits,
			    NULL);
		return true;
	}
	bool is_whole_job = diagnosis->culprits.count == (size_t)hang->attempt.world_size;
	struct rs_finding *finding = rs_conclude(
		hang,
		is_whole_job && first->rank->ending != RS_ENDING_VANISHED ? RS_VERDICT_FAILED
									  : RS_VERDICT_DIED,
		RS_FOUND_DEATH, &diagnosis->culprits, NULL);
	int64_t before_ns = ends.last->rank->last_seen_ns - first->rank->last_seen_ns;
	finding->seen = rs_rank_state_whereabouts(hang, first);
	finding->ns =
		diagnosis->culprits.count < hang->attempt.count && before_ns >= RS_MILLISECOND_NS
			? before_ns
			: 0;
	rs_list_waiters(hang);
	return true;
}
