/* A cycle of waits, and the ranks in it whose order of calls is not that of their peers. */
#include "analysis/hangs/context.h"
#include "analysis/roles.h"

enum {
	MOST_VOTERS = 32,
	DEEPEST_LOOK_BACK = 4096,
	NEAR_CALLS = 4,
};

/* A rank in the cycle: it sits in one wait while another waits for it. */
struct link {
	const struct rs_rank_state *state;
	uint32_t waits_in, awaited_in;
	int votes; /* above 0 if its peers make those two calls in its order */
};

typedef RS_ARRAY(struct link) links;

/* Each rank that a wait is for, with each wait that holds that rank. */
static links list_links(const struct rs_hang_context *hang)
{
	links all = { 0 };

	for (uint32_t from = 0; from < hang->waits.count; from++) {
		int32_t rank;
		for (size_t index = 0;
		     !hang->waits.items[from].is_weak &&
		     (rank = rs_wait_awaited(&hang->waits.items[from], index)) >= 0;
		     index++) {
			const struct rs_rank_state *state = rs_hang_state_of(hang, rank);
			RS_EACH(to, state->waits)
				if (*to != from && !hang->waits.items[*to].is_weak)
					*RS_PUSH(all) = (struct link){ state, *to, from, 0 };
		}
	}
	return all;
}

/*
 * Peels off the waits that lead nowhere and those that nothing leads to. Cycles are what is left.
 */
static void keep_cycles(const struct rs_hang_context *hang, links *all)
{
	uint32_t *leaving = RS_NEW(uint32_t, hang->waits.count),
		 *entering = RS_NEW(uint32_t, hang->waits.count);

	for (uint32_t round = 1, before = 0; all->count != before; round++) {
		before = (uint32_t)all->count;
		RS_EACH(link, *all)
			leaving[link->awaited_in] = entering[link->waits_in] = round;
		all->count = 0;
		for (size_t i = 0; i < before; i++)
			if (leaving[all->items[i].waits_in] == round &&
			    entering[all->items[i].awaited_in] == round)
				all->items[all->count++] = all->items[i];
	}
	free(leaving);
	free(entering);
}

struct step {
	uint64_t role;
	uint32_t seq;
};

static struct step step_of(const struct rs_hang_context *hang, const struct rs_wait_point *wait,
			   int32_t rank)
{
	bool receives = hang->model->lanes.items[wait->lane].sender >= 0 &&
			rs_hang_lane_member(hang, wait->lane, 1) == rank;

	return (struct step){ rs_role_of(hang->roles, wait->lane, receives), wait->seq };
}

/*
 * The number of calls by which the voter made `first` before `second`: negative if after, and 0 if
 * unknown.
 */
static int vote(const struct rs_hang_context *hang, const struct rs_rank *voter, struct step first,
		struct step second)
{
	int first_back = 0, second_back = 0;

	for (size_t back = 1; back <= RS_MIN(voter->ops.count, DEEPEST_LOOK_BACK); back++) {
		const struct rs_op *op = &voter->ops.items[voter->ops.count - back];
		const struct rs_call *call = rs_op_call(voter, op);
		if (call->lane == RS_NONE || (op->seq != first.seq && op->seq != second.seq))
			continue;
		uint64_t role = rs_role_of(hang->roles, call->lane, call->kind == RS_RECV);
		if (role == first.role && op->seq == first.seq)
			first_back = (int)back;
		else if (role == second.role && op->seq == second.seq)
			second_back = (int)back;
		if (first_back && second_back)
			return first_back - second_back;
	}
	return 0;
}

/*
 * Pipeline stages differ, so the job as a whole counts only if no smaller group has an answer.
 * But a rank that made the two calls close together clearly has the same ones in its script.
 */
static int poll_peers(const struct rs_hang_context *hang, const struct link *link)
{
	const struct rs_wait_point *waits_in = &hang->waits.items[link->waits_in],
				   *awaited_in = &hang->waits.items[link->awaited_in];
	int32_t own = link->state->rank->rank;
	int votes[2] = { 0 }, asked[2] = { 0 };

	if (waits_in->lane == RS_NONE || awaited_in->lane == RS_NONE)
		return 0;
	struct step first = step_of(hang, waits_in, own), second = step_of(hang, awaited_in, own);
	RS_EACH(position, link->state->positions) {
		const struct rs_group *group = rs_hang_group(hang, position->lane);
		size_t is_world = group->size == hang->attempt.world_size;
		int32_t stride = (group->size + MOST_VOTERS - 1) / MOST_VOTERS;
		for (int32_t index = 0;
		     hang->model->lanes.items[position->lane].sender < 0 && index < group->size;
		     index += stride) {
			const struct rs_rank_state *voter =
				rs_hang_state_of(hang, group->members[index]);
			int cast = voter && voter != link->state && asked[is_world] < MOST_VOTERS
					   ? vote(hang, voter->rank, first, second)
					   : 0;
			votes[is_world && abs(cast) > NEAR_CALLS] += RS_COMPARE(cast, 0);
			asked[is_world] += cast != 0;
		}
	}
	return votes[0] ? votes[0] : votes[1];
}

/*
 * Blames the ranks whose order of calls most peers contradict. If the peers show nothing, it blames
 * the ranks in the wait that has the fewest of the cycle's members.
 */
static const struct link *find_culprits(struct rs_hang_context *hang, links *cycle)
{
	rs_rank_list *culprits = &hang->diagnosis->culprits;
	const struct link *example = NULL;
	int64_t least = INT64_MAX, *waiter_counts = RS_NEW(int64_t, hang->waits.count);

	RS_EACH(link, *cycle)
		waiter_counts[link->waits_in]++;
	RS_EACH(link, *cycle) {
		link->votes = poll_peers(hang, link);
		int64_t waiters = waiter_counts[link->waits_in];
		int64_t standing = (int64_t)RS_COMPARE(link->votes, 0) * ((int64_t)1 << 32) +
				   (link->votes < 0 ? link->votes : waiters);
		if (standing < least) {
			least = standing;
			example = link;
			culprits->count = 0;
			hang->diagnosis->is_tie = false;
		}
		if (standing == least && example) {
			*RS_PUSH(*culprits) = link->state->rank->rank;
			/*
			 * Two ranks that block each other are a tie if no third rank shows the
			 * right order.
			 */
			hang->diagnosis->is_tie |=
				link->waits_in != example->waits_in &&
				(link->votes >= 0 || link->waits_in == example->awaited_in);
		}
	}
	rs_ranks_settle(culprits);
	free(waiter_counts);
	return example;
}

/* If just one of the tied ranks has departed from its own call history, it is the culprit. */
static const struct link *break_tie(struct rs_hang_context *hang, const links *cycle,
				    const struct link *example)
{
	const struct link *odd = NULL;

	RS_EACH(link, *cycle) {
		const struct rs_wait_point *wait = &hang->waits.items[link->waits_in];
		if (!rs_rank_state_breaks_history(
			    link->state, rs_rank_state_op(link->state, wait->lane, wait->seq)))
			continue;
		if (odd && odd->state != link->state)
			return example;
		odd = link;
	}
	if (!odd)
		return example;
	hang->diagnosis->is_tie = false;
	hang->diagnosis->culprits.count = 0;
	*RS_PUSH(hang->diagnosis->culprits) = odd->state->rank->rank;
	return odd;
}

bool rs_judge_deadlock(struct rs_hang_context *hang)
{
	links cycle = list_links(hang);
	bool is_stuck = false;

	keep_cycles(hang, &cycle);
	RS_EACH(link, cycle)
		is_stuck |= hang->waits.items[link->waits_in].is_stuck;
	const struct link *example = is_stuck ? find_culprits(hang, &cycle) : NULL;
	bool was_tie = hang->diagnosis->is_tie;
	if (example && was_tie)
		example = break_tie(hang, &cycle, example);
	if (example) {
		const struct rs_wait_point *waits_in = &hang->waits.items[example->waits_in],
					   *awaited_in = &hang->waits.items[example->awaited_in];
		const rs_rank_list *culprits =
			hang->diagnosis->is_tie ? &waits_in->waiters : &hang->diagnosis->culprits;
		struct rs_finding *finding = rs_conclude(hang, RS_VERDICT_DEADLOCK,
							 RS_FOUND_DEADLOCK, culprits, waits_in);
		finding->others = rs_ranks_copy(&awaited_in->waiters);
		finding->other_call = rs_wait_call(hang, awaited_in);
		finding->tie_break = hang->diagnosis->is_tie ? RS_TIE_UNBROKEN
				     : was_tie               ? RS_TIE_BY_HISTORY
							     : RS_TIE_NONE;
	}
	bool has_judged = example;
	RS_CLEAR(cycle);
	return has_judged;
}
