/* How far each rank has got on each lane. */
#include "analysis/hangs/case.h"
#include "base/parallel.h"

enum {
	RECENT_OPS = 256,
	WARM_UP_SEQS =
		2, /* the first operations of a lane connect it, and say nothing of the usual */
};

/* The member that is furthest behind on a lane. */
struct laggard {
	uint32_t seq;
	const struct rs_party *party;
};

struct survey {
	struct rs_case *facts;
	struct laggard *laggards;
};

static int compare_positions(const void *left, const void *right)
{
	return RS_COMPARE(((const struct rs_position *)left)->lane,
			  ((const struct rs_position *)right)->lane);
}

const struct rs_position *rs_party_position(const struct rs_party *party, uint32_t lane)
{
	struct rs_position key = { .lane = lane };

	return party->positions.count
		       ? bsearch(&key, party->positions.items, party->positions.count, sizeof key,
				 compare_positions)
		       : NULL;
}

const struct rs_op *rs_party_op(const struct rs_party *party, uint32_t lane, uint32_t seq)
{
	const struct rs_position *position = rs_party_position(party, lane);
	const struct rs_rank *rank = party->rank;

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

int32_t rs_case_lane_member(const struct rs_case *facts, uint32_t lane, int32_t index)
{
	const struct rs_lane *ends = &facts->model->lanes.items[lane];
	const struct rs_group *group = rs_case_group(facts, lane);

	if (ends->sender < 0)
		return index < group->size ? group->members[index] : -2;
	return index < 2 ? rs_group_member(group, index ? ends->receiver : ends->sender) : -2;
}

/* For each call, its place among the party's positions, or RS_NONE. An array to free. */
static uint32_t *place_calls(const struct rs_party *party)
{
	const struct rs_rank *rank = party->rank;
	uint32_t *places = RS_NEW(uint32_t, rank->calls.count);

	for (size_t i = 0; i < rank->calls.count; i++) {
		const struct rs_position *position =
			rs_party_position(party, rank->calls.items[i].lane);
		places[i] = position ? (uint32_t)(position - party->positions.items) : RS_NONE;
	}
	return places;
}

static void list_lanes(struct rs_party *party)
{
	size_t kept = 0;

	RS_EACH(call, party->rank->calls)
		if (call->lane != RS_NONE)
			*RS_PUSH(party->positions) =
				(struct rs_position){ .lane = call->lane,
						      .last_seq = party->rank->memberships
									  .items[call->membership]
									  .finished_before,
						      .open = RS_NONE };
	RS_SORT(party->positions, compare_positions);
	RS_EACH(position, party->positions)
		if (!kept || party->positions.items[kept - 1].lane != position->lane)
			party->positions.items[kept++] = *position;
	party->positions.count = kept;
}

static void note_recent_past(struct rs_party *party)
{
	const struct rs_rank *rank = party->rank;

	for (size_t back = 1; back <= RS_MIN(rank->ops.count, RECENT_OPS); back++) {
		const struct rs_op *op = &rank->ops.items[rank->ops.count - back];
		if (op->state == RS_DONE && rs_op_is_timed(op) && op->seq > WARM_UP_SEQS)
			party->usual_ns = RS_MAX(party->usual_ns, op->end_ns - op->start_ns);
	}
	RS_EACH(span, rank->spans)
		if (span->kind == RS_SPAN_WAIT) {
			party->last_wait_ns = span->start_ns;
			if (span->end_ns == RS_NO_TIME && party->open_wait_ns == RS_NO_TIME)
				party->open_wait_ns = span->start_ns;
		} else if (span->kind == RS_SPAN_CONNECT) {
			party->connects++;
			party->connecting = span->end_ns == RS_NO_TIME ? span : party->connecting;
			party->progress_ns =
				RS_MAX(party->progress_ns, RS_MAX(span->start_ns, span->end_ns));
		}
	/* A job may catch a failure to connect, and go on. */
	if (party->connecting && party->progress_ns > party->connecting->start_ns + RS_SECOND_NS)
		party->connecting = NULL;
}

static void survey_party(void *context, size_t index)
{
	struct rs_case *facts = ((struct survey *)context)->facts;
	struct rs_party *party = &facts->parties[index];
	const struct rs_rank *rank = &facts->attempt.items[index];

	*party = (struct rs_party){ .rank = rank,
				    .sound_ops = rank->ops.count,
				    .failed_ns = RS_NO_TIME,
				    .last_wait_ns = RS_NO_TIME,
				    .open_wait_ns = RS_NO_TIME,
				    .progress_ns = rank->began_ns,
				    .first_open = RS_NONE,
				    .unaddressed = RS_NONE };
	list_lanes(party);
	uint32_t *places = place_calls(party);
	RS_EACH(op, rank->ops) {
		struct rs_position *position = places[op->call] == RS_NONE
						       ? NULL
						       : &party->positions.items[places[op->call]];
		if (position)
			position->last_seq = RS_MAX(position->last_seq,
						    op->seq + (!op->seq && op->state == RS_CALLED
								       ? position->last_seq + 1
								       : 0));
		if (op->state != RS_FAILED)
			party->progress_ns =
				RS_MAX(party->progress_ns, RS_MAX(op->enqueue_ns, op->end_ns));
	}
	note_recent_past(party);
	free(places);
}

static void find_laggards(struct survey *survey)
{
	const struct rs_case *facts = survey->facts;

	for (uint32_t lane = 0; lane < facts->model->lanes.count; lane++) {
		struct laggard *laggard = &survey->laggards[lane];
		int32_t member;
		laggard->seq = UINT32_MAX;
		if (rs_case_group(facts, lane)->attempt != facts->attempt.number)
			continue;
		for (int32_t index = 0; (member = rs_case_lane_member(facts, lane, index)) != -2;
		     index++) {
			const struct rs_party *party = rs_case_party(facts, member);
			const struct rs_position *position =
				party ? rs_party_position(party, lane) : NULL;
			uint32_t seq = position ? position->last_seq : 0;
			/* Its operations on this lane may all have been overwritten. */
			if (!party || (!position && rs_rank_lost_ops(party->rank)) ||
			    seq >= laggard->seq)
				continue;
			*laggard = (struct laggard){ seq, party };
		}
	}
}

/* An operation cannot be over while a member that it needs has not come, whatever it says. */
static bool is_ahead_of_a_member(const struct rs_party *party, const struct rs_op *op,
				 const struct laggard *laggard)
{
	if (op->seq <= laggard->seq)
		return false;
	unsigned kind = rs_op_call(party->rank, op)->kind;
	if (op->state == RS_UNVERIFIED)
		return true;
	if (!rs_kind_synchronizes(kind) && kind != RS_RECV)
		return false;
	/* Unless that member's recording merely ends earlier. */
	int64_t last_seen_ns = laggard->party->rank->last_seen_ns;
	if (last_seen_ns == RS_NO_TIME || op->enqueue_ns == RS_NO_TIME)
		return op->source == RS_SOURCE_NONE && !party->rank->is_dump;
	return laggard->party->clock == party->clock
		       ? last_seen_ns > op->enqueue_ns + RS_SECOND_NS
		       : rs_party_quiet_ns(laggard->party) > RS_SECOND_NS;
}

static void note_failure(struct rs_party *party, const struct rs_op *op)
{
	size_t index = (size_t)(op - party->rank->ops.items);

	if (op->state != RS_FAILED || index >= party->sound_ops)
		return;
	party->sound_ops = index + 1;
	party->failed_ns = op->end_ns;
}

static void find_open_ops(void *context, size_t index)
{
	struct survey *survey = context;
	struct rs_party *party = &survey->facts->parties[index];
	const struct rs_rank *rank = party->rank;
	uint32_t *places = place_calls(party), *numbered = RS_NEW(uint32_t, party->positions.count);

	for (uint32_t i = 0; i < rank->ops.count; i++) {
		const struct rs_op *op = &rank->ops.items[i];
		bool is_open = rs_state_in_flight(op->state) || op->state == RS_FAILED;
		/* Unseen replays may be ahead of it on its stream, so it has no place yet. */
		if (!op->seq && op->state == RS_QUEUED && rs_op_call(rank, op)->is_witnessed)
			continue;
		if (places[op->call] == RS_NONE) {
			party->unaddressed =
				is_open && party->unaddressed == RS_NONE ? i : party->unaddressed;
			continue;
		}
		struct rs_position *position = &party->positions.items[places[op->call]];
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
		} else if (is_open || rs_party_may_have_failed(survey->facts, party, op) ||
			   is_ahead_of_a_member(party, op, &survey->laggards[position->lane])) {
			position->open = i;
			position->open_seq = op->seq ? op->seq : *last + 1;
			position->last_seq = RS_MAX(position->last_seq, position->open_seq);
		}
	}
	party->first_open = party->unaddressed;
	if (party->unaddressed != RS_NONE)
		note_failure(party, &rank->ops.items[party->unaddressed]);
	RS_EACH(position, party->positions)
		if (position->open != RS_NONE) {
			party->first_open = RS_MIN(party->first_open, position->open);
			note_failure(party, &rank->ops.items[position->open]);
		}
	free(numbered);
	free(places);
}

void rs_case_find_positions(struct rs_case *facts)
{
	struct survey survey = { facts, RS_NEW(struct laggard, facts->model->lanes.count) };

	rs_parallel_for(facts->attempt.count, survey_party, &survey);
	rs_case_find_clocks(facts);
	find_laggards(&survey);
	rs_parallel_for(facts->attempt.count, find_open_ops, &survey);
	free(survey.laggards);
}
