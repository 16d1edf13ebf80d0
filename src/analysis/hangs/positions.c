/* How far each rank has got on each lane. */
#include "analysis/hangs/context.h"
#include "base/parallel.h"

enum {
	RECENT_OPS = 256,
	WARM_UP_SEQS =
		2, /* the first operations of a lane connect it, and say nothing of the usual */
};

/* The member that is furthest behind on a lane. */
struct laggard {
	uint32_t seq;
	const struct rs_rank_state *state;
};

struct survey {
	struct rs_hang_context *hang;
	struct laggard *laggards;
};

static int compare_positions(const void *left, const void *right)
{
	return RS_COMPARE(((const struct rs_position *)left)->lane,
			  ((const struct rs_position *)right)->lane);
}

const struct rs_position *rs_rank_state_position(const struct rs_rank_state *state, uint32_t lane)
{
	struct rs_position key = { .lane = lane };

	return state->positions.count
		       ? bsearch(&key, state->positions.items, state->positions.count, sizeof key,
				 compare_positions)
		       : NULL;
}

const struct rs_op *rs_rank_state_op(const struct rs_rank_state *state, uint32_t lane, uint32_t seq)
{
	const struct rs_position *position = rs_rank_state_position(state, lane);
	const struct rs_rank *rank = state->rank;

	if (!position || position->last_seq < seq)
		return NULL;
	if (position->open != RS_NONE && position->open_seq == seq)
		return &rank->ops.items[position->open];
	for (size_t i = rank->ops.count; i--;)
		if (rank->ops.items[i].seq == seq &&
		    rs_op_call(rank, &rank->ops.items[i])->lane == lane)
			return &rank->ops.items[i];
	return NULL;
}

/* For each call, its place among the state's positions, or RS_NONE. An array to free. */
static uint32_t *place_calls(const struct rs_rank_state *state)
{
	const struct rs_rank *rank = state->rank;
	uint32_t *places = RS_NEW(uint32_t, rank->calls.count);

	for (size_t i = 0; i < rank->calls.count; i++) {
		const struct rs_position *position =
			rs_rank_state_position(state, rank->calls.items[i].lane);
		places[i] = position ? (uint32_t)(position - state->positions.items) : RS_NONE;
	}
	return places;
}

static void list_lanes(struct rs_rank_state *state)
{
	size_t kept = 0;

	RS_EACH(call, state->rank->calls)
		if (call->lane != RS_NONE)
			*RS_PUSH(state->positions) =
				(struct rs_position){ .lane = call->lane,
						      .last_seq = state->rank->memberships
									  .items[call->membership]
									  .finished_before,
						      .open = RS_NONE };
	RS_SORT(state->positions, compare_positions);
	RS_EACH(position, state->positions)
		if (!kept || state->positions.items[kept - 1].lane != position->lane)
			state->positions.items[kept++] = *position;
	state->positions.count = kept;
}

static void note_recent_past(struct rs_rank_state *state)
{
	const struct rs_rank *rank = state->rank;

	for (size_t back = 1; back <= RS_MIN(rank->ops.count, RECENT_OPS); back++) {
		const struct rs_op *op = &rank->ops.items[rank->ops.count - back];
		if (op->state == RS_DONE && rs_op_is_timed(op) && op->seq > WARM_UP_SEQS)
			state->usual_ns = RS_MAX(state->usual_ns, op->end_ns - op->start_ns);
	}
	RS_EACH(span, rank->spans)
		if (span->kind == RS_SPAN_WAIT) {
			state->last_wait_ns = span->start_ns;
			if (span->end_ns == RS_NO_TIME && state->open_wait_ns == RS_NO_TIME)
				state->open_wait_ns = span->start_ns;
		} else if (span->kind == RS_SPAN_CONNECT) {
			state->connects++;
			state->connecting = span->end_ns == RS_NO_TIME ? span : state->connecting;
			state->progress_ns =
				RS_MAX(state->progress_ns, RS_MAX(span->start_ns, span->end_ns));
		}
	/* A job may catch a failure to connect, and go on. */
	if (state->connecting && state->progress_ns > state->connecting->start_ns + RS_SECOND_NS)
		state->connecting = NULL;
}

static void survey_state(void *context, size_t index)
{
	struct rs_hang_context *hang = ((struct survey *)context)->hang;
	struct rs_rank_state *state = &hang->states[index];
	const struct rs_rank *rank = &hang->attempt.items[index];

	*state = (struct rs_rank_state){ .rank = rank,
					 .sound_ops = rank->ops.count,
					 .failed_ns = RS_NO_TIME,
					 .last_wait_ns = RS_NO_TIME,
					 .open_wait_ns = RS_NO_TIME,
					 .progress_ns = rank->began_ns,
					 .first_open = RS_NONE,
					 .unaddressed = RS_NONE };
	list_lanes(state);
	uint32_t *places = place_calls(state);
	RS_EACH(op, rank->ops) {
		struct rs_position *position = places[op->call] == RS_NONE
						       ? NULL
						       : &state->positions.items[places[op->call]];
		if (position)
			position->last_seq = RS_MAX(position->last_seq,
						    op->seq + (!op->seq && op->state == RS_CALLED
								       ? position->last_seq + 1
								       : 0));
		if (op->state != RS_FAILED)
			state->progress_ns =
				RS_MAX(state->progress_ns, RS_MAX(op->enqueue_ns, op->end_ns));
	}
	note_recent_past(state);
	free(places);
}

static void find_laggards(struct survey *survey)
{
	const struct rs_hang_context *hang = survey->hang;

	for (uint32_t lane = 0; lane < hang->model->lanes.count; lane++) {
		struct laggard *laggard = &survey->laggards[lane];
		int32_t member;
		laggard->seq = UINT32_MAX;
		if (rs_hang_group(hang, lane)->attempt != hang->attempt.number)
			continue;
		for (int32_t index = 0; (member = rs_hang_lane_member(hang, lane, index)) != -2;
		     index++) {
			const struct rs_rank_state *state = rs_hang_state_of(hang, member);
			const struct rs_position *position =
				state ? rs_rank_state_position(state, lane) : NULL;
			uint32_t seq = position ? position->last_seq : 0;
			/* Its operations on this lane may all have been overwritten. */
			if (!state || (!position && rs_rank_lost_ops(state->rank)) ||
			    seq >= laggard->seq)
				continue;
			*laggard = (struct laggard){ seq, state };
		}
	}
}

/* An operation cannot be over while a member that it needs has not come, whatever it says. */
static bool is_ahead_of_a_member(const struct rs_rank_state *state, const struct rs_op *op,
				 const struct laggard *laggard)
{
	if (op->seq <= laggard->seq)
		return false;
	unsigned kind = rs_op_call(state->rank, op)->kind;
	if (op->state == RS_UNVERIFIED)
		return true;
	if (!rs_kind_synchronizes(kind) && kind != RS_RECV)
		return false;
	/* Unless that member's recording merely ends earlier. */
	int64_t last_seen_ns = laggard->state->rank->last_seen_ns;
	if (last_seen_ns == RS_NO_TIME || op->enqueue_ns == RS_NO_TIME)
		return op->source == RS_SOURCE_NONE && !state->rank->is_dump;
	return laggard->state->clock == state->clock
		       ? last_seen_ns > op->enqueue_ns + RS_SECOND_NS
		       : rs_rank_state_quiet_ns(laggard->state) > RS_SECOND_NS;
}

static void note_failure(struct rs_rank_state *state, const struct rs_op *op)
{
	size_t index = (size_t)(op - state->rank->ops.items);

	if (op->state != RS_FAILED || index >= state->sound_ops)
		return;
	state->sound_ops = index + 1;
	state->failed_ns = op->end_ns;
}

static void find_open_ops(void *context, size_t index)
{
	struct survey *survey = context;
	struct rs_rank_state *state = &survey->hang->states[index];
	const struct rs_rank *rank = state->rank;
	uint32_t *places = place_calls(state), *numbered = RS_NEW(uint32_t, state->positions.count);

	for (uint32_t i = 0; i < rank->ops.count; i++) {
		const struct rs_op *op = &rank->ops.items[i];
		bool is_open = rs_state_in_flight(op->state) || op->state == RS_FAILED;
		/* Unseen replays may be ahead of it on its stream, so it has no place yet. */
		if (!op->seq && op->state == RS_QUEUED && rs_op_call(rank, op)->is_witnessed)
			continue;
		if (places[op->call] == RS_NONE) {
			state->unaddressed =
				is_open && state->unaddressed == RS_NONE ? i : state->unaddressed;
			continue;
		}
		struct rs_position *position = &state->positions.items[places[op->call]];
		uint32_t *last = &numbered[places[op->call]];
		*last = RS_MAX(*last, op->seq);
		/* A replay is recorded as it begins, after the calls that were queued behind it. */
		if (position->open != RS_NONE && (!op->seq || op->seq >= position->open_seq)) {
			/* The lane has gone on since, so that was no hang. */
			if (op->state == RS_DONE && op->seq > position->open_seq &&
			    op->seq <= survey->laggards[position->lane].seq &&
			    (rank->ops.items[position->open].state == RS_FAILED ||
			     op->seq - position->open_seq > RECENT_OPS))
				position->open = RS_NONE;
		} else if (is_open || rs_rank_state_may_have_failed(survey->hang, state, op) ||
			   is_ahead_of_a_member(state, op, &survey->laggards[position->lane])) {
			position->open = i;
			position->open_seq = op->seq ? op->seq : *last + 1;
			position->last_seq = RS_MAX(position->last_seq, position->open_seq);
		}
	}
	state->first_open = state->unaddressed;
	if (state->unaddressed != RS_NONE)
		note_failure(state, &rank->ops.items[state->unaddressed]);
	RS_EACH(position, state->positions)
		if (position->open != RS_NONE) {
			state->first_open = RS_MIN(state->first_open, position->open);
			note_failure(state, &rank->ops.items[position->open]);
		}
	free(numbered);
	free(places);
}

void rs_hang_find_positions(struct rs_hang_context *hang)
{
	struct survey survey = { hang, RS_NEW(struct laggard, hang->model->lanes.count) };

	rs_parallel_for(hang->attempt.count, survey_state, &survey);
	rs_hang_find_clocks(hang);
	find_laggards(&survey);
	rs_parallel_for(hang->attempt.count, find_open_ops, &survey);
	free(survey.laggards);
}
