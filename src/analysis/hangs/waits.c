/* Who waits for whom. */
#include "analysis/hangs/context.h"

/* A member that comes this long after the others gave up was absent while it mattered. */
#define TOO_LATE_NS (50 * RS_MILLISECOND_NS)
#define SURVIVED_NS (200 * RS_MILLISECOND_NS)

static const struct rs_op *open_op(const struct rs_rank_state *state,
				   const struct rs_position *position)
{
	return &state->rank->ops.items[position->open];
}

/*
 * A wait for work on a GPU only queues the stream behind it, so it counts though it has returned.
 */
static bool is_unawaited(const struct rs_rank_state *state, const struct rs_op *op)
{
	const struct rs_call *call = op ? rs_op_call(state->rank, op) : NULL;

	if (!call || !call->is_detached || !rs_state_in_flight(op->state))
		return false;
	return call->stream ? state->last_wait_ns < op->enqueue_ns
			    : state->open_wait_ns == RS_NO_TIME;
}

static int64_t waited_ns(const struct rs_rank_state *state, const struct rs_op *op)
{
	const struct rs_rank *rank = state->rank;
	bool is_message = op && rs_kind_is_p2p(rs_op_call(rank, op)->kind);
	int64_t since_ns = op ? RS_MAX(op->enqueue_ns, op->start_ns) : state->connecting->start_ns;
	int64_t until_ns = op && op->end_ns != RS_NO_TIME ? op->end_ns : rank->last_seen_ns;

	/* A receive may be posted long ahead, and queued work waits its turn: go by the rank. */
	if (op && op->state != RS_FAILED && op->state != RS_DONE &&
	    (is_message || op->state != RS_RUNNING))
		since_ns = RS_MAX(since_ns, state->progress_ns);
	if (op && rs_op_call(rank, op)->is_detached && rs_state_in_flight(op->state))
		since_ns = RS_MAX(since_ns, state->open_wait_ns);
	RS_EACH(link, rank->links)
		if (&rank->ops.items[link->op] == op)
			since_ns = RS_MAX(since_ns, link->progress_ns);
	return since_ns == RS_NO_TIME || until_ns == RS_NO_TIME ? RS_NO_TIME
								: RS_MAX(until_ns - since_ns, 0);
}

/* A failure that the rank outlived is a timeout or a broken link, not the job being killed. */
static bool failed_by_itself(const struct rs_rank_state *state, const struct rs_op *op)
{
	return op && op->state == RS_FAILED &&
	       (state->rank->ending == RS_ENDING_EXITED || rs_rank_state_is_alive(state) ||
		op->end_ns == RS_NO_TIME || state->rank->last_seen_ns == RS_NO_TIME ||
		state->rank->last_seen_ns > op->end_ns + SURVIVED_NS);
}

static void join(struct rs_hang_context *hang, struct rs_map *numbers, uint64_t key,
		 struct rs_rank_state *state, struct rs_wait_point fresh)
{
	size_t number = rs_map_number(numbers, key);

	if (number == hang->waits.count) {
		fresh.first = state;
		fresh.waited_ns = RS_NO_TIME;
		*RS_PUSH(hang->waits) = fresh;
	}
	struct rs_wait_point *wait = &hang->waits.items[number];
	*RS_PUSH(wait->waiters) = state->rank->rank;
	if (is_unawaited(state, fresh.op))
		return;
	int64_t own_ns = waited_ns(state, fresh.op);
	/* A rank that exited cleanly left unfinished only operations that nobody needed. */
	bool has_left = rs_rank_left_cleanly(state->rank) && !failed_by_itself(state, fresh.op) &&
			(!fresh.op || fresh.op->state != RS_DONE);
	wait->is_stuck |= !has_left && (own_ns == RS_NO_TIME || own_ns >= hang->patience_ns ||
					failed_by_itself(state, fresh.op));
	wait->waited_ns = RS_MAX(wait->waited_ns, own_ns);
	*RS_PUSH(state->waits) = (uint32_t)number;
}

static bool has_started_elsewhere(const struct rs_map *started, const struct rs_position *position)
{
	return rs_map_find(started, rs_hash_mix(position->lane, position->open_seq));
}

static void enter_waits(struct rs_hang_context *hang, struct rs_rank_state *state,
			const struct rs_map *started, struct rs_map *numbers)
{
	const struct rs_op *ops = state->rank->ops.items;

	RS_EACH(position, state->positions) {
		/* What is queued waits for this rank's own earlier work, not for its peers. */
		if (position->open == RS_NONE || (position->open > state->sound_ops) ||
		    (open_op(state, position)->state == RS_QUEUED &&
		     (!rs_rank_state_is_first_in(state, position->open) ||
		      has_started_elsewhere(started, position))))
			continue;
		join(hang, numbers, rs_hash_mix(position->lane, position->open_seq), state,
		     (struct rs_wait_point){ .lane = position->lane,
					     .seq = position->open_seq,
					     .op = open_op(state, position) });
	}
	if (state->unaddressed != RS_NONE)
		join(hang, numbers,
		     rs_hash_mix(RS_NONE, rs_op_call(state->rank, &ops[state->unaddressed])->group),
		     state,
		     (struct rs_wait_point){ .lane = RS_NONE, .op = &ops[state->unaddressed] });
	if (state->connecting && !state->waits.count)
		join(hang, numbers, rs_hash_mix(RS_NONE - 1, state->connects), state,
		     (struct rs_wait_point){ .lane = RS_NONE, .seq = state->connects });
}

/* When the first waiter on each clock gave up. */
static struct rs_map first_failures(const struct rs_hang_context *hang,
				    const struct rs_wait_point *wait)
{
	struct rs_map by_clock = { 0 };

	RS_EACH(waiter, wait->waiters) {
		const struct rs_rank_state *state = rs_hang_state_of(hang, *waiter);
		const struct rs_op *op = rs_rank_state_op(state, wait->lane, wait->seq);
		if (!op || op->state != RS_FAILED || op->end_ns == RS_NO_TIME)
			continue;
		uint64_t *first_ns = rs_map_at(&by_clock, state->clock);
		if (!*first_ns || op->end_ns < (int64_t)*first_ns)
			*first_ns = (uint64_t)op->end_ns;
	}
	return by_clock;
}

static bool came_too_late(const struct rs_map *failures, const struct rs_rank_state *state,
			  const struct rs_op *op)
{
	const uint64_t *first_ns = rs_map_find(failures, state->clock);

	return first_ns && op->enqueue_ns > (int64_t)*first_ns + TOO_LATE_NS;
}

static void leave(struct rs_hang_context *hang, struct rs_rank_state *state,
		  struct rs_wait_point *wait)
{
	size_t kept = 0;

	RS_EACH(number, state->waits)
		if (&hang->waits.items[*number] != wait)
			state->waits.items[kept++] = *number;
	state->waits.count = kept;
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

/*
 * Whether the operation may have ended unseen: this rank needs no peer in it, or the peer is done.
 */
static bool may_be_over(const struct rs_wait_point *wait, size_t finished)
{
	unsigned kind = rs_op_call(wait->first->rank, wait->op)->kind;

	if (rs_kind_is_p2p(kind) && finished && wait->op->state != RS_FAILED)
		return true;
	return wait->op->state == RS_UNVERIFIED && kind != RS_RECV && kind != RS_ALL_TO_ALL &&
	       !rs_kind_synchronizes(kind);
}

static void list_absentees(struct rs_hang_context *hang, struct rs_wait_point *wait)
{
	struct rs_map failures = first_failures(hang, wait);
	size_t finished = 0;
	int32_t member;

	for (int32_t index = 0; (member = rs_hang_lane_member(hang, wait->lane, index)) != -2;
	     index++) {
		struct rs_rank_state *state = rs_hang_state_of(hang, member);
		const struct rs_position *position =
			state ? rs_rank_state_position(state, wait->lane) : NULL;
		bool is_in =
			position && position->open != RS_NONE && position->open_seq == wait->seq;
		if (!state) {
			*RS_PUSH(wait->unrecorded) = member;
		} else if (!position || position->last_seq < wait->seq) {
			*RS_PUSH(wait->missing) = member;
		} else if (is_in && came_too_late(&failures, state, open_op(state, position))) {
			*RS_PUSH(wait->missing) = member;
			leave(hang, state, wait);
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

/* With the peer unknown, every member of the group that is not itself waiting counts as missing. */
static void list_possible_absentees(struct rs_hang_context *hang, struct rs_wait_point *wait)
{
	const struct rs_group *group =
		&hang->model->groups.items[rs_op_call(wait->first->rank, wait->op)->group];

	for (int32_t index = 0; index < group->size; index++) {
		const struct rs_rank_state *state = rs_hang_state_of(hang, group->members[index]);
		if (!state)
			*RS_PUSH(wait->unrecorded) = group->members[index];
		else if (!rs_ranks_have(&wait->waiters, group->members[index]))
			*RS_PUSH(wait->missing) = group->members[index];
	}
}

static void list_absentees_of_connecting(struct rs_hang_context *hang, struct rs_wait_point *wait)
{
	for (int32_t rank = 0; rank < hang->attempt.world_size; rank++) {
		const struct rs_rank_state *state = rs_hang_state_of(hang, rank);
		if (!state)
			*RS_PUSH(wait->unrecorded) = rank;
		else if (state->connects < wait->seq && !state->rank->lost[RS_LOST_SPANS] &&
			 !state->rank->unread_ops && !state->rank->has_unread_spans)
			*RS_PUSH(wait->missing) = rank;
	}
	/* If the others have connected and gone on, it is these ranks that are missed. */
	wait->is_weak = !wait->missing.count && !wait->unrecorded.count;
}

void rs_hang_find_waits(struct rs_hang_context *hang)
{
	struct rs_map started = { 0 }, numbers = { 0 };

	for (size_t i = 0; i < hang->attempt.count; i++)
		RS_EACH(position, hang->states[i].positions)
			if (position->open != RS_NONE &&
			    (open_op(&hang->states[i], position)->state == RS_RUNNING ||
			     open_op(&hang->states[i], position)->state == RS_FAILED))
				rs_map_at(&started,
					  rs_hash_mix(position->lane, position->open_seq));
	for (size_t i = 0; i < hang->attempt.count; i++)
		enter_waits(hang, &hang->states[i], &started, &numbers);
	RS_EACH(wait, hang->waits) {
		if (wait->lane != RS_NONE)
			list_absentees(hang, wait);
		else if (wait->op)
			list_possible_absentees(hang, wait);
		else
			list_absentees_of_connecting(hang, wait);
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

static bool is_held_in(const struct rs_rank_state *state, const struct rs_wait_point *wait)
{
	bool is_in_a_wait = state->open_wait_ns != RS_NO_TIME;

	/* A connect span stays open after a failure, which the job may have caught. */
	if (!wait->op)
		return is_in_a_wait || (state->last_wait_ns == RS_NO_TIME && !wait->is_weak);
	const struct rs_op *op = wait->lane == RS_NONE
					 ? &state->rank->ops.items[state->unaddressed]
					 : rs_rank_state_op(state, wait->lane, wait->seq);
	if (!op || op->state == RS_DONE || op->state == RS_FAILED)
		return false;
	return is_in_a_wait ||
	       (!wait->is_weak && !(rs_kind_is_p2p(rs_op_call(state->rank, op)->kind) &&
				    is_overtaken(state->rank, op)));
}

bool rs_hang_has_waiting_rank(const struct rs_hang_context *hang)
{
	for (const struct rs_rank_state *state = hang->states;
	     state < hang->states + hang->attempt.count; state++)
		RS_EACH(number, state->waits)
			if (rs_rank_state_is_alive(state) && !state->is_frozen &&
			    hang->waits.items[*number].is_stuck &&
			    is_held_in(state, &hang->waits.items[*number]))
				return true;
	return false;
}
