/* Who waits for whom. */
#include "analysis/hangs/case.h"

/* A member that comes this long after the others gave up was absent while it mattered. */
#define TOO_LATE_NS (50 * RS_MILLISECOND_NS)
#define SURVIVED_NS (200 * RS_MILLISECOND_NS)

int32_t rs_wait_awaited(const struct rs_wait_point *wait, size_t index)
{
	const rs_rank_list *lists[] = { &wait->missing, &wait->lost, &wait->unstarted };

	for (size_t i = 0; i < RS_COUNT_OF(lists); index -= lists[i++]->count)
		if (index < lists[i]->count)
			return lists[i]->items[index];
	return -1;
}

static const struct rs_op *open_op(const struct rs_party *party, const struct rs_position *position)
{
	return &party->rank->ops.items[position->open];
}

/* A wait for work on a GPU only queues the stream behind it, so it counts though it has returned.
 */
static bool is_unawaited(const struct rs_party *party, const struct rs_op *op)
{
	const struct rs_call *call = op ? rs_op_call(party->rank, op) : NULL;

	if (!call || !call->is_detached || !rs_state_in_flight(op->state))
		return false;
	return call->stream ? party->last_wait_ns < op->enqueue_ns
			    : party->open_wait_ns == RS_NO_TIME;
}

static int64_t waited_ns(const struct rs_party *party, const struct rs_op *op)
{
	const struct rs_rank *rank = party->rank;
	bool is_message = op && rs_kind_is_p2p(rs_op_call(rank, op)->kind);
	int64_t since_ns = op ? RS_MAX(op->enqueue_ns, op->start_ns) : party->connecting->start_ns;
	int64_t until_ns = op && op->end_ns != RS_NO_TIME ? op->end_ns : rank->last_seen_ns;

	/* A receive may be posted long ahead, and queued work waits its turn: go by the rank. */
	if (op && op->state != RS_FAILED && op->state != RS_DONE &&
	    (is_message || op->state != RS_RUNNING))
		since_ns = RS_MAX(since_ns, party->progress_ns);
	if (op && rs_op_call(rank, op)->is_detached && rs_state_in_flight(op->state))
		since_ns = RS_MAX(since_ns, party->open_wait_ns);
	RS_EACH(link, rank->links)
		if (&rank->ops.items[link->op] == op)
			since_ns = RS_MAX(since_ns, link->progress_ns);
	return since_ns == RS_NO_TIME || until_ns == RS_NO_TIME ? RS_NO_TIME
								: RS_MAX(until_ns - since_ns, 0);
}

/* A failure that the rank outlived is a timeout or a broken link, not the job being killed. */
static bool failed_by_itself(const struct rs_party *party, const struct rs_op *op)
{
	return op && op->state == RS_FAILED &&
	       (party->rank->ending == RS_ENDING_EXITED || rs_party_is_alive(party) ||
		op->end_ns == RS_NO_TIME || party->rank->last_seen_ns == RS_NO_TIME ||
		party->rank->last_seen_ns > op->end_ns + SURVIVED_NS);
}

static void join(struct rs_case *facts, struct rs_map *numbers, uint64_t key,
		 struct rs_party *party, struct rs_wait_point fresh)
{
	size_t number = rs_map_number(numbers, key);

	if (number == facts->waits.count) {
		fresh.first = party;
		fresh.waited_ns = RS_NO_TIME;
		*RS_PUSH(facts->waits) = fresh;
	}
	struct rs_wait_point *wait = &facts->waits.items[number];
	*RS_PUSH(wait->waiters) = party->rank->rank;
	if (is_unawaited(party, fresh.op))
		return;
	int64_t own_ns = waited_ns(party, fresh.op);
	/* A rank that exits in good order has left behind only what nobody needed. */
	bool has_left = rs_rank_left_cleanly(party->rank) && !failed_by_itself(party, fresh.op) &&
			(!fresh.op || fresh.op->state != RS_DONE);
	wait->is_stuck |= !has_left && (own_ns == RS_NO_TIME || own_ns >= facts->patience_ns ||
					failed_by_itself(party, fresh.op));
	wait->waited_ns = RS_MAX(wait->waited_ns, own_ns);
	*RS_PUSH(party->waits) = (uint32_t)number;
}

static bool has_started_elsewhere(const struct rs_map *started, const struct rs_position *position)
{
	return rs_map_find(started, rs_hash_mix(position->lane, position->open_seq));
}

static void enter_waits(struct rs_case *facts, struct rs_party *party, const struct rs_map *started,
			struct rs_map *numbers)
{
	const struct rs_op *ops = party->rank->ops.items;

	RS_EACH(position, party->positions) {
		/* What is queued waits for this rank's own earlier work, not for its peers. */
		if (position->open == RS_NONE || (position->open > party->sound_ops) ||
		    (open_op(party, position)->state == RS_QUEUED &&
		     (!rs_party_is_first_in(party, position->open) ||
		      has_started_elsewhere(started, position))))
			continue;
		join(facts, numbers, rs_hash_mix(position->lane, position->open_seq), party,
		     (struct rs_wait_point){ .lane = position->lane,
					     .seq = position->open_seq,
					     .op = open_op(party, position) });
	}
	if (party->unaddressed != RS_NONE)
		join(facts, numbers,
		     rs_hash_mix(RS_NONE, rs_op_call(party->rank, &ops[party->unaddressed])->group),
		     party,
		     (struct rs_wait_point){ .lane = RS_NONE, .op = &ops[party->unaddressed] });
	if (party->connecting && !party->waits.count)
		join(facts, numbers, rs_hash_mix(RS_NONE - 1, party->connects), party,
		     (struct rs_wait_point){ .lane = RS_NONE, .seq = party->connects });
}

/* When the first waiter on each clock gave up. */
static struct rs_map first_failures(const struct rs_case *facts, const struct rs_wait_point *wait)
{
	struct rs_map by_clock = { 0 };

	RS_EACH(waiter, wait->waiters) {
		const struct rs_party *party = rs_case_party(facts, *waiter);
		const struct rs_op *op = rs_party_op(party, wait->lane, wait->seq);
		if (!op || op->state != RS_FAILED || op->end_ns == RS_NO_TIME)
			continue;
		uint64_t *first_ns = rs_map_at(&by_clock, party->clock);
		if (!*first_ns || op->end_ns < (int64_t)*first_ns)
			*first_ns = (uint64_t)op->end_ns;
	}
	return by_clock;
}

static bool came_too_late(const struct rs_map *failures, const struct rs_party *party,
			  const struct rs_op *op)
{
	const uint64_t *first_ns = rs_map_find(failures, party->clock);

	return first_ns && op->enqueue_ns > (int64_t)*first_ns + TOO_LATE_NS;
}

static void leave(struct rs_case *facts, struct rs_party *party, struct rs_wait_point *wait)
{
	size_t kept = 0;

	RS_EACH(number, party->waits)
		if (&facts->waits.items[*number] != wait)
			party->waits.items[kept++] = *number;
	party->waits.count = kept;
}

static void drop_missing_waiters(struct rs_wait_point *wait)
{
	size_t kept = 0;

	rs_ranks_settle(&wait->missing);
	RS_EACH(waiter, wait->waiters)
		if (!rs_ranks_have(&wait->missing, *waiter))
			wait->waiters.items[kept++] = *waiter;
	wait->waiters.count = kept;
}

/* Its own part needs nobody, or the other end has done its part. */
static bool may_be_over(const struct rs_wait_point *wait, size_t finished)
{
	unsigned kind = rs_op_call(wait->first->rank, wait->op)->kind;

	if (rs_kind_is_p2p(kind) && finished && wait->op->state != RS_FAILED)
		return true;
	return wait->op->state == RS_UNVERIFIED && kind != RS_RECV && kind != RS_ALL_TO_ALL &&
	       !rs_kind_synchronizes(kind);
}

static void call_the_roll(struct rs_case *facts, struct rs_wait_point *wait)
{
	struct rs_map failures = first_failures(facts, wait);
	size_t finished = 0;
	int32_t member;

	for (int32_t index = 0; (member = rs_case_lane_member(facts, wait->lane, index)) != -2;
	     index++) {
		struct rs_party *party = rs_case_party(facts, member);
		const struct rs_position *position =
			party ? rs_party_position(party, wait->lane) : NULL;
		bool is_in =
			position && position->open != RS_NONE && position->open_seq == wait->seq;
		if (!party) {
			*RS_PUSH(wait->unrecorded) = member;
		} else if (!position || position->last_seq < wait->seq) {
			*RS_PUSH(wait->missing) = member;
		} else if (is_in && came_too_late(&failures, party, open_op(party, position))) {
			*RS_PUSH(wait->missing) = member;
			leave(facts, party, wait);
		} else if (position->open == RS_NONE || position->open_seq > wait->seq) {
			finished++;
		} else if (!rs_ranks_have(&wait->waiters, member)) {
			*RS_PUSH(wait->unstarted) = member;
		}
	}
	drop_missing_waiters(wait);
	wait->is_weak = may_be_over(wait, finished);
	wait->is_left_behind = rs_wait_is_left_behind(wait, finished);
	rs_map_fini(&failures);
}

/* Any member that is not in such a call itself may be the one that it needs. */
static void call_the_roll_blindly(struct rs_case *facts, struct rs_wait_point *wait)
{
	const struct rs_group *group =
		&facts->model->groups.items[rs_op_call(wait->first->rank, wait->op)->group];

	for (int32_t index = 0; index < group->size; index++) {
		const struct rs_party *party = rs_case_party(facts, group->members[index]);
		if (!party)
			*RS_PUSH(wait->unrecorded) = group->members[index];
		else if (!rs_ranks_have(&wait->waiters, group->members[index]))
			*RS_PUSH(wait->missing) = group->members[index];
	}
}

static void call_the_roll_of_connecting(struct rs_case *facts, struct rs_wait_point *wait)
{
	for (int32_t rank = 0; rank < facts->attempt.world_size; rank++) {
		const struct rs_party *party = rs_case_party(facts, rank);
		if (!party)
			*RS_PUSH(wait->unrecorded) = rank;
		else if (party->connects < wait->seq && !party->rank->lost[RS_LOST_SPANS] &&
			 !party->rank->unread_ops && !party->rank->has_unread_spans)
			*RS_PUSH(wait->missing) = rank;
	}
	/* If the others have connected and gone on, it is these ranks that are missed. */
	wait->is_weak = !wait->missing.count && !wait->unrecorded.count;
}

void rs_case_find_waits(struct rs_case *facts)
{
	struct rs_map started = { 0 }, numbers = { 0 };

	for (size_t i = 0; i < facts->attempt.count; i++)
		RS_EACH(position, facts->parties[i].positions)
			if (position->open != RS_NONE &&
			    (open_op(&facts->parties[i], position)->state == RS_RUNNING ||
			     open_op(&facts->parties[i], position)->state == RS_FAILED))
				rs_map_at(&started,
					  rs_hash_mix(position->lane, position->open_seq));
	for (size_t i = 0; i < facts->attempt.count; i++)
		enter_waits(facts, &facts->parties[i], &started, &numbers);
	RS_EACH(wait, facts->waits) {
		if (wait->lane != RS_NONE)
			call_the_roll(facts, wait);
		else if (wait->op)
			call_the_roll_blindly(facts, wait);
		else
			call_the_roll_of_connecting(facts, wait);
		rs_ranks_settle(&wait->missing);
		rs_ranks_settle(&wait->unstarted);
	}
	rs_map_fini(&started);
	rs_map_fini(&numbers);
}

/* A rank that has since finished other work did not wait for this message. */
static bool is_overtaken(const struct rs_rank *rank, const struct rs_op *op)
{
	for (const struct rs_op *later = op + 1; later < rank->ops.items + rank->ops.count; later++)
		if (later->state == RS_DONE &&
		    later->enqueue_ns > op->enqueue_ns + RS_MILLISECOND_NS)
			return true;
	return false;
}

static bool is_held_in(const struct rs_party *party, const struct rs_wait_point *wait)
{
	bool is_in_a_wait = party->open_wait_ns != RS_NO_TIME;

	/* A connect span stays open after a failure, which the job may have caught. */
	if (!wait->op)
		return is_in_a_wait || (party->last_wait_ns == RS_NO_TIME && !wait->is_weak);
	const struct rs_op *op = wait->lane == RS_NONE ? &party->rank->ops.items[party->unaddressed]
						       : rs_party_op(party, wait->lane, wait->seq);
	if (!op || op->state == RS_DONE || op->state == RS_FAILED)
		return false;
	return is_in_a_wait ||
	       (!wait->is_weak && !(rs_kind_is_p2p(rs_op_call(party->rank, op)->kind) &&
				    is_overtaken(party->rank, op)));
}

bool rs_case_has_waiting_rank(const struct rs_case *facts)
{
	for (const struct rs_party *party = facts->parties;
	     party < facts->parties + facts->attempt.count; party++)
		RS_EACH(number, party->waits)
			if (rs_party_is_alive(party) && !party->is_frozen &&
			    facts->waits.items[*number].is_stuck &&
			    is_held_in(party, &facts->waits.items[*number]))
				return true;
	return false;
}
