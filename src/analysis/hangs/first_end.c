/*
 * A job whose ranks all ended at about one time. It was killed from outside, or else one rank died
 * and its launcher ended the rest; with no exit status, little tells these apart.
 */
#include "analysis/hangs/case.h"

/* One kill reaches a host's processes within this. Those killed may take far longer to be gone. */
#define ONE_KILL_NS (10 * RS_MILLISECOND_NS)
#define LATEST_BEAT_NS (300 * RS_MILLISECOND_NS)

enum {
	CLEAR_LEAD = 5, /* times the spread of the others' ends */
	OVERDUE = 2,    /* times the longest of the recent operations */
};

static bool has_vanished(const struct rs_party *party)
{
	return party->rank->ending == RS_ENDING_VANISHED && party->rank->last_seen_ns != RS_NO_TIME;
}

static int64_t last_ran_ns(const struct rs_party *party)
{
	return RS_MAX(party->rank->last_beat_ns, party->progress_ns);
}

static int64_t gone_by_ns(const struct rs_party *party)
{
	return party->rank->last_seen_ns + (party->rank->end_is_exact ? 0 : LATEST_BEAT_NS);
}

/* The earliest two ends on a host, and the latest signs there. */
struct host {
	struct rs_party *first, *second;
	int64_t last_ran_ns, last_end_ns;
};

static void add_to_host(struct host *host, struct rs_party *party)
{
	int64_t end_ns = party->rank->last_seen_ns;

	host->last_ran_ns = RS_MAX(host->last_ran_ns, last_ran_ns(party));
	host->last_end_ns = RS_MAX(host->last_end_ns, end_ns);
	if (!host->first || end_ns < host->first->rank->last_seen_ns) {
		host->second = host->first;
		host->first = party;
	} else if (!host->second || end_ns < host->second->rank->last_seen_ns) {
		host->second = party;
	}
}

typedef RS_ARRAY(struct host) hosts;

/* A scheduler reaches each host in its own time, so only ranks of one host are compared. */
static hosts survey_hosts(const struct rs_case *facts)
{
	struct rs_map numbers = { 0 };
	hosts all = { 0 };

	for (struct rs_party *party = facts->parties; party < facts->parties + facts->attempt.count;
	     party++) {
		if (!rs_party_machine(party) || party->rank->last_seen_ns == RS_NO_TIME)
			continue;
		size_t number = rs_map_number(
			&numbers, rs_hash_mix((uintptr_t)rs_party_machine(party), party->clock));
		while (all.count <= number)
			*RS_PUSH(all) = (struct host){ NULL, NULL, RS_NO_TIME, RS_NO_TIME };
		add_to_host(&all.items[number], party);
	}
	rs_map_fini(&numbers);
	return all;
}

/* Its neighbours still ran after it was gone, and none of them went with it. */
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
static struct rs_party *single_out(const struct rs_case *facts, bool (*test)(const struct host *))
{
	hosts all = survey_hosts(facts);
	struct rs_party *found = NULL;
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
static struct rs_party *lone_unfailed_member(const struct rs_case *facts,
					     const struct rs_wait_point *wait)
{
	struct rs_party *lone = NULL;
	bool has_witness = false;
	int32_t member;

	for (int32_t index = 0; (member = rs_case_lane_member(facts, wait->lane, index)) != -2;
	     index++) {
		struct rs_party *party = rs_case_party(facts, member);
		if (party && party->failed_ns != RS_NO_TIME)
			continue;
		if (lone || !party || !has_vanished(party))
			return NULL;
		lone = party;
	}
	RS_EACH(waiter, wait->waiters) {
		const struct rs_party *party = rs_case_party(facts, *waiter);
		has_witness |=
			lone && party != lone && rs_party_machine(party) == rs_party_machine(lone);
	}
	return has_witness ? lone : NULL;
}

struct rs_party *rs_case_lone_first_end(const struct rs_case *facts)
{
	struct rs_party *found = single_out(facts, first_was_outrun);

	RS_EACH(wait, facts->waits) {
		struct rs_party *lone =
			wait->lane == RS_NONE ? NULL : lone_unfailed_member(facts, wait);
		if (lone && found && lone != found)
			return NULL;
		found = lone ? lone : found;
	}
	return found;
}

/* A wait that failed as the job ended, and not at once. */
static const struct rs_wait_point *find_broken(const struct rs_case *facts)
{
	RS_EACH(wait, facts->waits)
		RS_EACH(waiter, wait->waiters) {
			const struct rs_party *party = rs_case_party(facts, *waiter);
			if (has_vanished(party) && party->failed_ns != RS_NO_TIME &&
			    party->failed_ns > party->progress_ns + ONE_KILL_NS)
				return wait;
		}
	return NULL;
}

/* Whether a member may have died as the wait began: no later sign of it is known. */
static bool has_lost_sight(const struct rs_case *facts, const struct rs_wait_point *wait)
{
	const rs_rank_list *lists[] = { &wait->missing, &wait->unstarted, &wait->waiters };

	for (size_t i = 0; i < RS_COUNT_OF(lists); i++)
		RS_EACH(rank, *lists[i]) {
			const struct rs_party *party = rs_case_party(facts, *rank);
			if (has_vanished(party) &&
			    rs_party_quiet_ns(party) < wait->waited_ns - ONE_KILL_NS)
				return true;
		}
	return wait->unrecorded.count;
}

/* A wait that was too short to be a hang, but far longer than any that ended. */
static const struct rs_wait_point *find_overdue(const struct rs_case *facts)
{
	const struct rs_wait_point *longest = NULL;
	int64_t usual_ns = 0;

	for (size_t i = 0; i < facts->attempt.count; i++)
		usual_ns = RS_MAX(usual_ns, facts->parties[i].usual_ns);
	RS_EACH(wait, facts->waits)
		if (usual_ns && wait->op && wait->op->state != RS_QUEUED && !wait->is_weak &&
		    wait->waited_ns > OVERDUE * usual_ns + ONE_KILL_NS &&
		    has_lost_sight(facts, wait) &&
		    (!longest || wait->waited_ns > longest->waited_ns))
			longest = wait;
	return longest;
}

bool rs_judge_unseen_death(struct rs_case *facts)
{
	const struct rs_party *first = single_out(facts, first_ended_apart);
	const struct rs_wait_point *overdue = find_overdue(facts);
	const struct rs_wait_point *broken = find_broken(facts);

	if (first)
		rs_conclude(facts, RS_VERDICT_UNKNOWN, RS_FOUND_ENDED_APART,
			    RS_ONE_RANK(first->rank->rank), NULL);
	else if (broken)
		rs_conclude(facts, RS_VERDICT_UNKNOWN, RS_FOUND_ENDED_ON_FAILURE, NULL, broken);
	else if (overdue)
		rs_conclude(facts, RS_VERDICT_UNKNOWN, RS_FOUND_ENDED_OVERDUE, NULL, overdue)
			->lacks_data = overdue->unrecorded.count;
	return first || broken || overdue;
}
