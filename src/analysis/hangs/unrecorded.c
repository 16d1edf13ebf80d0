/* Ranks with no data, when all that have data wait for them. */
#include "analysis/hangs/case.h"

enum {
	CALLS_VOUCHED = 3 /* a mismatch may complete, and hang a call or two later */
};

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

static bool is_queued(const struct rs_party *party)
{
	return party->first_open != RS_NONE &&
	       party->rank->ops.items[party->first_open].state == RS_QUEUED;
}

/* It is in no wait, so the rank without data may be waiting for it. */
static bool is_idle(const struct rs_case *facts, const struct rs_party *party)
{
	return party->first_open == RS_NONE && !party->waits.count &&
	       rs_party_quiet_ns(party) >= facts->patience_ns;
}

static bool left_early(const struct rs_party *party, const struct rs_wait_point *wait)
{
	return party->rank->ending > RS_ENDING_ALIVE &&
	       rs_party_outlived_ns(wait->first, party) >
		       RS_MAX(rs_party_quiet_ns(party), RS_SECOND_NS);
}

static bool is_only_witness(const struct rs_case *facts, const struct rs_party *party,
			    uint32_t lane)
{
	int32_t member, index = 0;

	for (; (member = rs_case_lane_member(facts, lane, index)) != -2; index++)
		if (member != party->rank->rank && rs_case_party(facts, member))
			return false;
	return index > 1;
}

/* It may have skipped a call in which only ranks without data would miss it. */
static bool may_have_skipped(const struct rs_case *facts, const struct rs_party *party)
{
	if (party->first_open == RS_NONE ||
	    rs_party_keeps_habit(party, &party->rank->ops.items[party->first_open]))
		return false;
	RS_EACH(position, party->positions)
		if (position->open != party->first_open &&
		    is_only_witness(facts, party, position->lane))
			return true;
	return false;
}

/* No other member with data is there to agree with its calls, and nor does its own past. */
static bool is_unvouched(const struct rs_case *facts, const struct rs_party *party)
{
	RS_EACH(number, party->waits) {
		const struct rs_wait_point *wait = &facts->waits.items[*number];
		if (wait->lane == RS_NONE || wait->waiters.count > 1 || !wait->unrecorded.count ||
		    facts->attempt.count == 1)
			continue;
		for (uint32_t back = 0; back < RS_MIN(wait->seq, CALLS_VOUCHED); back++) {
			const struct rs_op *op = rs_party_op(party, wait->lane, wait->seq - back);
			/* With dumps, that a rank left none already speaks against it. */
			bool is_usual = back && op && party->rank->is_dump &&
					rs_party_keeps_size(party, op);
			if (!is_usual && !rs_party_keeps_habit(party, op))
				return true;
		}
	}
	return false;
}

static bool has_changed_ways(const struct rs_party *party)
{
	RS_EACH(position, party->positions)
		if (position->open != RS_NONE &&
		    (rs_party_breaks_habit(party, &party->rank->ops.items[position->open]) ||
		     rs_party_breaks_habit(
			     party, rs_party_op(party, position->lane, position->open_seq - 1))))
			return true;
	return false;
}

static rs_rank_list find_strays(const struct rs_case *facts, const struct rs_wait_point *wait)
{
	rs_rank_list strays = { 0 };
	size_t changed = 0, queued = 0;

	for (size_t i = 0; i < facts->attempt.count; i++) {
		changed += has_changed_ways(&facts->parties[i]);
		queued += is_queued(&facts->parties[i]);
	}
	/* When most have changed, it is the script that has reached something new. */
	bool minds_change = changed * 2 < facts->attempt.count;
	/* Unstarted work waits for its own GPU, unless the input shows no starts at all. */
	bool minds_queued = queued < facts->attempt.count;
	for (const struct rs_party *party = facts->parties;
	     party < facts->parties + facts->attempt.count; party++)
		if (is_idle(facts, party) || left_early(party, wait) ||
		    is_unvouched(facts, party) || may_have_skipped(facts, party) ||
		    (minds_queued && is_queued(party)) || (minds_change && has_changed_ways(party)))
			*RS_PUSH(strays) = party->rank->rank;
	return strays;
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
		rs_conclude(facts, RS_VERDICT_UNKNOWN, RS_FOUND_NO_DATA_FROM_MANY, suspects, wait);
		return true;
	}
	/* A rank without data may only be waiting for one that made the wrong call. */
	rs_rank_list strays = find_strays(facts, wait);
	if (strays.count) {
		rs_conclude(facts, RS_VERDICT_UNKNOWN, RS_FOUND_NO_DATA_OR_STRAYS, suspects, wait)
			->others = strays;
		return true;
	}
	rs_conclude(facts, wait->op ? RS_VERDICT_DIED : RS_VERDICT_ABSENT,
		    RS_FOUND_NO_DATA_FROM_ONE, suspects, wait);
	rs_list_waiters(facts);
	return true;
}
