/* Where each rank stands at this moment, and whether the job has stalled. */
#include <math.h>
#include <string.h>

#include "analysis/live/recent.h"

/* Ten missed heartbeats. */
#define STOPPED_NS 1000000000

static double age_ns(const struct rs_rank *rank, int64_t since_ns)
{
	if (since_ns == RS_NO_TIME || rank->last_seen_ns == RS_NO_TIME)
		return NAN;
	int64_t beat_ns = rank->beat_age_ns ? rank->last_beat_ns : rank->last_seen_ns;
	return fmax(0, (double)beat_ns + (double)rank->beat_age_ns - (double)since_ns);
}

/* A receive may be posted long before it is needed, so any other operation goes first. */
static const struct rs_op *current_op(const struct rs_rank *rank)
{
	const struct rs_op *receive = NULL;

	RS_EACH(op, rank->ops) {
		if (!rs_state_in_flight(op->state))
			continue;
		if (rs_op_call(rank, op)->kind != RS_RECV)
			return op;
		receive = receive ? receive : op;
	}
	return receive || !rank->ops.count ? receive : &rank->ops.items[rank->ops.count - 1];
}

static void note_op(struct rs_live_rank *row, const struct rs_model *model,
		    const struct rs_rank *rank, const struct rs_op *op)
{
	const struct rs_call *call = rs_op_call(rank, op);

	row->group = &model->groups.items[call->group];
	row->site = call->site;
	row->kind = call->kind;
	row->bytes = op->bytes;
	row->seq = op->seq;
	row->state = op->state;
	/* Some probes cannot see an end, and only the diagnosis knows that there was none. */
	row->is_inside = rs_state_in_flight(op->state) ||
			 (row->role == RS_ROLE_BLOCKED && op->state == RS_UNVERIFIED);
	row->age_ns = age_ns(rank, RS_MAX(op->enqueue_ns, RS_MAX(op->start_ns, op->end_ns)));
}

static void note_spans(struct rs_live_rank *row, const struct rs_rank *rank)
{
	RS_EACH(span, rank->spans) {
		bool is_activity = span->kind == RS_SPAN_CONNECT || span->kind == RS_SPAN_GC ||
				   span->kind == RS_SPAN_DATA_LOADER;

		if (span->kind == RS_SPAN_STEP && !rank->steps_are_inferred)
			row->step = fmax(row->step, (double)span->value);
		/* One that began before the last operation has been abandoned. */
		if (is_activity && span->end_ns == RS_NO_TIME && !row->is_inside &&
		    !(age_ns(rank, span->start_ns) > row->age_ns)) {
			row->activity = span->kind;
			row->age_ns = age_ns(rank, span->start_ns);
		}
	}
}

static void note_samples(struct rs_live_rank *row, const struct rs_rank *rank)
{
	for (unsigned metric = 0; metric < RS_METRIC_COUNT; metric++)
		row->readings[metric] = NAN;
	RS_EACH(reading, rank->samples.readings) {
		double *known = &row->readings[reading->metric];
		if (reading->end_ns > rank->last_seen_ns - STOPPED_NS)
			*known = (reading->metric == RS_METRIC_PORT_RATE ||
						  reading->metric == RS_METRIC_GPU_CLOCK
					  ? fmin
					  : fmax)(*known, reading->value);
	}
}

static int compare_ranks(const void *left, const void *right)
{
	return RS_COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

static bool is_among(const rs_rank_list *ranks, int32_t rank)
{
	return ranks->count &&
	       bsearch(&rank, ranks->items, ranks->count, sizeof rank, compare_ranks);
}

static enum rs_role role_of(const struct rs_live_rank *row, const struct rs_diagnosis *diagnosis)
{
	if (is_among(&diagnosis->culprits, row->rank))
		return RS_ROLE_CULPRIT;
	if (is_among(&diagnosis->blocked, row->rank))
		return RS_ROLE_BLOCKED;
	bool ended_badly =
		row->ending > RS_ENDING_ALIVE && (row->ending != RS_ENDING_EXITED || row->status);
	return row->is_stopped || ended_badly ? RS_ROLE_TROUBLED : RS_ROLE_ORDINARY;
}

static void add_rank(struct rs_live *live, const struct rs_model *model, const struct rs_rank *rank)
{
	struct rs_live_rank *row = RS_PUSH(live->ranks);
	const struct rs_op *op = current_op(rank);

	*row = (struct rs_live_rank){
		.rank = rank->rank,
		.host = rank->host,
		.ending = rank->ending,
		.status = rank->status,
		.is_stopped = rank->ending == RS_ENDING_ALIVE && rank->beat_age_ns > STOPPED_NS,
		.bytes = RS_NO_BYTES,
		.activity = RS_SPAN_KIND_COUNT,
		.age_ns = NAN,
		.step = NAN,
		.comm_share = NAN,
		.wait_share = NAN,
	};
	row->role = role_of(row, &live->diagnosis);
	if (op)
		note_op(row, model, rank, op);
	note_spans(row, rank);
	note_samples(row, rank);
	live->alive_count += rank->ending == RS_ENDING_ALIVE;
	live->step = fmin(live->step, row->step);
}

/* It goes on after the waiters have timed out or died, for as long as any rank lives. */
static double longest_wait_ns(const struct rs_live *live, const struct rs_attempt *attempt)
{
	int64_t since_ns = INT64_MAX;
	double longest_ns = 0;

	RS_EACH(rank, *attempt) {
		const struct rs_live_rank *row = &live->ranks.items[rank - attempt->items];
		const struct rs_op *op = current_op(rank);
		if (row->role != RS_ROLE_BLOCKED &&
		    !(row->role == RS_ROLE_CULPRIT && row->is_inside))
			continue;
		longest_ns = fmax(longest_ns, row->age_ns);
		if (op && (row->is_inside || op->state == RS_FAILED) &&
		    rs_op_issued_ns(op) != RS_NO_TIME)
			since_ns = RS_MIN(since_ns, RS_MAX(op->enqueue_ns, op->start_ns));
	}
	RS_EACH(rank, *attempt)
		if (rank->ending == RS_ENDING_ALIVE)
			longest_ns = fmax(longest_ns, age_ns(rank, since_ns));
	return longest_ns;
}

/* A wait for ranks on other nodes has no verdict, and a mismatch that completed has no wait. */
static bool is_stalled(const struct rs_live *live)
{
	if (!live->alive_count || live->diagnosis.verdict <= RS_VERDICT_INTERRUPTED)
		return false;
	RS_EACH(evidence, live->diagnosis.evidence)
		if (evidence->kind == RS_EVIDENCE_WAIT)
			return true;
	return false;
}

void rs_live_init(struct rs_live *live, struct rs_model *model)
{
	struct rs_attempt attempt = rs_model_last_attempt(model);

	*live = (struct rs_live){ .model = model,
				  .attempt = attempt.number,
				  .world_size = attempt.world_size,
				  .step = NAN,
				  .window_ns = NAN,
				  .steps_per_second = NAN };
	rs_diagnose(model, 0, &live->diagnosis);
	RS_EACH(rank, attempt)
		add_rank(live, model, rank);
	live->is_stalled = is_stalled(live);
	live->stall_ns = live->is_stalled ? longest_wait_ns(live, &attempt) : 0;
	rs_live_measure(live, model);
}

void rs_live_fini(struct rs_live *live)
{
	RS_CLEAR(live->ranks);
	rs_diagnosis_fini(&live->diagnosis);
	rs_losses_fini(&live->losses);
}
