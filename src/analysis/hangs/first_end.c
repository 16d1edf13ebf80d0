/*
 * A job whose ranks all ended at about one time. It was killed from outside, or else one rank died
 * and its launcher ended the rest; with no exit status, little tells these apart.
 */
#include "analysis/hangs/context.h"

/* One kill reaches a host's processes within this. Those killed may take far longer to be gone. */
#define ONE_KILL_NS (10 * RS_MILLISECOND_NS)
#define LATEST_BEAT_NS (300 * RS_MILLISECOND_NS)

enum {
	CLEAR_LEAD = 5, /* times the spread of the others' ends */
	OVERDUE = 2,    /* times the longest of the recent operations */
};

static bool has_vanished(const struct rs_rank_state *state)
{
	return state->rank->ending == RS_ENDING_VANISHED && state->rank->last_seen_ns != RS_NO_TIME;
}

static int64_t last_ran_ns(const struct rs_rank_state *state)
{
	return RS_MAX(state->rank->last_beat_ns, state->progress_ns);
}

static int64_t gone_by_ns(const struct rs_rank_state *state)
{
	return state->rank->last_seen_ns + (state->rank->end_is_exact ? 0 : LATEST_BEAT_NS);
}

/* The earliest two ends on a host, and the latest signs there. */
struct host {
	struct rs_rank_state *first, *second;
	int64_t last_ran_ns, last_end_ns;
};

static void add_to_host(struct host *host, struct rs_rank_state *state)
{
	int64_t end_ns = state->rank->last_seen_ns;

	host->last_ran_ns = RS_MAX(host->last_ran_ns, last_ran_ns(state));
	host->last_end_ns = RS_MAX(host->last_end_ns, end_ns);
	if (!host->first || end_ns < host->first->rank->last_seen_ns) {
		host->second = host->first;
		host->first = state;
	} else if (!host->second || end_ns < host->second->rank->last_seen_ns) {
		host->second = state;
	}
}

typedef RS_ARRAY(struct host) hosts;

/* A scheduler reaches each host in its own time, so only ranks of one host are compared. */
static hosts survey_hosts(const struct rs_hang_context *hang)
{
	struct rs_map numbers = { 0 };
	hosts all = { 0 };

	for (struct rs_rank_state *state = hang->states; state < hang->states + hang->attempt.count;
	     state++) {
		if (!rs_rank_state_machine(state) || state->rank->last_seen_ns == RS_NO_TIME)
			continue;
		size_t number =
			rs_map_number(&numbers, rs_hash_mix((uintptr_t)rs_rank_state_machine(state),
							    state->clock));
		while (all.count <= number)
			*RS_PUSH(all) = (struct host){ NULL, NULL, RS_NO_TIME, RS_NO_TIME };
		add_to_host(&all.items[number], state);
	}
	rs_map_fini(&numbers);
	return all;
}

/*
 * Whether a host's other ranks ran on after its first rank vanished, so that no one kill took all.
 */
static bool first_was_outrun(const struct host *host)
{
	return host->second && has_vanished(host->first) &&
	       host->last_ran_ns > gone_by_ns(host->first) + ONE_KILL_NS &&
	       host->second->rank->last_seen_ns > gone_by_ns(host->first) + ONE_KILL_NS;
}

static bool first_ended_apart(const struct host *host)
{
	if (!host->second || !has_vanished(host->first) || !host->first->rank->end_is_exact)
		return false;
	int64_t second_ns = host->second->rank->last_seen_ns;
	return second_ns - host->first->rank->last_seen_ns >
	       ONE_KILL_NS + CLEAR_LEAD * (host->last_end_ns - second_ns);
}

/* The first rank of the only host that passes the test, or NULL. */
static struct rs_rank_state *single_out(const struct rs_hang_context *hang,
					bool (*test)(const struct host *))
{
	hosts all = survey_hosts(hang);
	struct rs_rank_state *found = NULL;
	size_t count = 0;

	RS_EACH(host, all)
		if (test(host)) {
			found = host->first;
			count++;
		}
	RS_CLEAR(all);
	return count == 1 ? found : NULL;
}

/* The one member of a wait that vanished without seeing it fail, as a neighbour did. */
static struct rs_rank_state *lone_unfailed_member(const struct rs_hang_context *hang,
						  const struct rs_wait_point *wait)
{
	struct rs_rank_state *lone = NULL;
	bool has_witness = false;
	int32_t member;

	for (int32_t index = 0; (member = rs_hang_lane_member(hang, wait->lane, index)) != -2;
	     index++) {
		struct rs_rank_state *state = rs_hang_state_of(hang, member);
		if (state && state->failed_ns != RS_NO_TIME)
			continue;
		if (lone || !state || !has_vanished(state))
			return NULL;
		lone = state;
	}
	RS_EACH(waiter, wait->waiters) {
		const struct rs_rank_state *state = rs_hang_state_of(hang, *waiter);
		has_witness |= lone && state != lone &&
			       rs_rank_state_machine(state) == rs_rank_state_machine(lone);
	}
	return has_witness ? lone : NULL;
}

struct rs_rank_state *rs_hang_lone_first_end(const struct rs_hang_context *hang)
{
	struct rs_rank_state *found = single_out(hang, first_was_outrun);

	RS_EACH(wait, hang->waits) {
		struct rs_rank_state *lone =
			wait->lane == RS_NONE ? NULL : lone_unfailed_member(hang, wait);
		if (lone && found && lone != found)
			return NULL;
		found = lone ? lone : found;
	}
	return found;
}

/* A wait that failed as the job ended, and not at once. */
static const struct rs_wait_point *find_broken(const struct rs_hang_context *hang)
{
	RS_EACH(wait, hang->waits)
		RS_EACH(waiter, wait->waiters) {
			const struct rs_rank_state *state = rs_hang_state_of(hang, *waiter);
			if (has_vanished(state) && state->failed_ns != RS_NO_TIME &&
			    state->failed_ns > state->progress_ns + ONE_KILL_NS)
				return wait;
		}
	return NULL;
}

/*
 * Whether a member may have died as the wait began, since there is no later sign of life from it.
 */
static bool has_lost_sight(const struct rs_hang_context *hang, const struct rs_wait_point *wait)
{
	const rs_rank_list *lists[] = { &wait->missing, &wait->unstarted, &wait->waiters };

	for (size_t i = 0; i < RS_COUNT_OF(lists); i++)
		RS_EACH(rank, *lists[i]) {
			const struct rs_rank_state *state = rs_hang_state_of(hang, *rank);
			if (has_vanished(state) &&
			    rs_rank_state_quiet_ns(state) < wait->waited_ns - ONE_KILL_NS)
				return true;
		}
	return wait->unrecorded.count;
}

/* A wait that was too short to be a hang, but far longer than any that ended. */
static const struct rs_wait_point *find_overdue(const struct rs_hang_context *hang)
{
	const struct rs_wait_point *longest = NULL;
	int64_t usual_ns = 0;

	for (size_t i = 0; i < hang->attempt.count; i++)
		usual_ns = RS_MAX(usual_ns, hang->states[i].usual_ns);
	RS_EACH(wait, hang->waits)
		if (usual_ns && wait->op && wait->op->state != RS_QUEUED && !wait->is_weak &&
		    wait->waited_ns > OVERDUE * usual_ns + ONE_KILL_NS &&
		    has_lost_sight(hang, wait) &&
		    (!longest || wait->waited_ns > longest->waited_ns))
			longest = wait;
	return longest;
}

bool rs_judge_unseen_death(struct rs_hang_context *hang)
{
	const struct rs_rank_state *first = single_out(hang, first_ended_apart);
	const struct rs_wait_point *overdue = find_overdue(hang);
	const struct rs_wait_point *broken = find_broken(hang);

	if (first)
		rs_conclude(hang, RS_VERDICT_UNKNOWN, RS_FOUND_ENDED_APART,
			    RS_ONE_RANK(first->rank->rank), NULL);
	else if (broken)
		rs_conclude(hang, RS_VERDICT_UNKNOWN, RS_FOUND_ENDED_ON_FAILURE, NULL, broken);
	else if (overdue)
		rs_conclude(hang, RS_VERDICT_UNKNOWN, RS_FOUND_ENDED_OVERDUE, NULL, overdue)
			->lacks_data = overdue->unrecorded.count;
	return first || broken || overdue;
}
