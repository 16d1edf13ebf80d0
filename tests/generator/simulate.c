/*
 * Each stream runs until it must wait for other ranks. An operation's times follow from those
 * before it alone, so ranks can take turns in any order and no queue of events is needed.
 */
#include "job.h"
#include "recording.h"

#define LAUNCH_NS (6 * US)
#define JOINED_NS (500 * MS)

enum {
	MEETINGS_A_RANK = ROLE_COUNT + 2,
	BYTES_PER_NS = 40,
};

struct meeting *job_meeting(const struct job *job, const struct op *op)
{
	if (!op->toward)
		return &job->meetings[job_group(job, op->rank, op->role).first * MEETINGS_A_RANK +
				      op->role];
	int32_t sender = op->kind == RS_SEND ? op->rank : op_sender(job, op);
	bool goes_forward = (op->toward > 0) == (op->kind == RS_SEND);
	return &job->meetings[sender * MEETINGS_A_RANK + ROLE_COUNT + goes_forward];
}

bool job_has_arrived(const struct job *job, const struct op *op, int32_t rank)
{
	RS_EACH(other, job->ranks[rank].ops)
		if (other->start_ns != NEVER && other->end_ns == NEVER &&
		    job_meeting(job, other) == job_meeting(job, op))
			return true;
	return false;
}

static int32_t parties_of(const struct job *job, const struct op *op)
{
	return op->toward ? 2 : job_group(job, op->rank, op->role).size;
}

int64_t op_wire_ns(const struct job *job, const struct op *op)
{
	int64_t size = parties_of(job, op);
	int64_t wire_ns = op->bytes / BYTES_PER_NS;

	if (op->kind == RS_ALL_REDUCE || rs_kind_counts_shares(op->kind))
		wire_ns = wire_ns * (op->kind == RS_ALL_REDUCE ? 2 : 1) * (size - 1) / size;
	if (straggler_slows_send(job, op))
		wire_ns += wire_ns * job->settings.slowdown_pct / 100;
	return wire_ns;
}

static int64_t op_transfer_ns(const struct job *job, const struct op *op)
{
	return op_wire_ns(job, op) + 5 * US * (64 - __builtin_clzll((uint64_t)parties_of(job, op)));
}

static void wake(struct job *job, struct rank *rank)
{
	if (!rank->is_listed)
		*RS_PUSH(job->runnable) = rank->number;
	rank->is_listed = true;
}

/* When all that have met could leave, or NEVER. */
static int64_t meeting_end_ns(const struct job *job, struct meeting *meeting)
{
	const struct op *first = meeting->arrivals;
	int64_t start_ns = 0, transfer_ns = 0, stop_ns = NEVER, fault = job->settings.fault;
	bool hangs = meeting->is_spoiled;

	if (!first)
		return NEVER;
	for (const struct op *op = first; op; op = op->next_arrived) {
		start_ns = RS_MAX(start_ns, op->start_ns);
		stop_ns = RS_MIN(stop_ns, job->ranks[op->rank].stop_ns);
		if (op == first || op->bytes != first->bytes ||
		    job->settings.straggler == STRAGGLER_LINK)
			transfer_ns = RS_MAX(transfer_ns, op_transfer_ns(job, op));
		hangs |= op->is_planted && fault == FAULT_LINK;
		hangs |= !op->toward && op->kind != first->kind;
		meeting->is_spoiled |= op->kind != RS_ALL_TO_ALL && op->bytes != first->bytes;
	}
	for (struct op *op = meeting->arrivals; op; op = op->next_arrived)
		op->met_ns = start_ns;
	hangs |= meeting->is_spoiled && fault != FAULT_SIZE_MISMATCH_LATE;
	transfer_ns += transfer_ns * job_draw(job, 't', first->seq, 20) / 1000;
	return hangs || start_ns + transfer_ns > stop_ns ? NEVER : start_ns + transfer_ns;
}

static void finish_meeting(struct job *job, struct meeting *meeting, int32_t size)
{
	int64_t end_ns = meeting_end_ns(job, meeting);
	uint64_t instance =
		rs_hash_mix((uint64_t)(meeting - job->meetings), meeting->arrivals->seq);
	int64_t spread_ns = 2 * US + job_draw(job, 's', instance, 23 * US);

	if (end_ns == NEVER)
		return;
	for (struct op *op = meeting->arrivals; op; op = op->next_arrived) {
		struct rank *rank = &job->ranks[op->rank];
		struct stream *stream = op->is_on_side ? &rank->side : &rank->main;
		op->end_ns = end_ns + job_draw(job, 'e', instance + op->rank, spread_ns);
		if (op->kind == RS_BROADCAST) /* it passes along a chain */
			op->end_ns += 3 * MS * op->rank / size;
		stream->free_ns = RS_MAX(stream->free_ns, op->end_ns);
		stream->running--;
		rank->side_open -= op->is_on_side;
		job->last_ns = RS_MAX(job->last_ns, op->end_ns);
		job->done_ns = RS_MAX(job->done_ns, op->end_ns);
		job->warm_ns = op->step ? job->warm_ns : RS_MAX(job->warm_ns, op->end_ns);
		if (op->is_planted)
			job->planted = *op;
		wake(job, rank);
	}
	meeting->arrivals = NULL;
	meeting->count = 0;
}

static void start(struct job *job, struct stream *stream, struct op *op, int64_t start_ns)
{
	stream->running++;
	if (start_ns > job->ranks[op->rank].stop_ns ||
	    (op->is_planted && job->settings.fault == FAULT_GPU))
		return;
	op->start_ns = start_ns;
	op->enqueue_ns = RS_MIN(op->enqueue_ns, start_ns);
	job->first_ns = RS_MIN(job->first_ns, start_ns);
	job->last_ns = RS_MAX(job->last_ns, start_ns);

	struct meeting *meeting = job_meeting(job, op);
	int32_t size = parties_of(job, op);
	op->next_arrived = meeting->arrivals;
	meeting->arrivals = op;
	if (++meeting->count == size)
		finish_meeting(job, meeting, size);
}

static void run_main(struct job *job, struct rank *rank)
{
	struct stream *stream = &rank->main;

	while (!stream->running && stream->next < rank->ops.count) {
		struct op *op = &rank->ops.items[stream->next];
		if (op->joins_side && rank->side_open)
			return;
		if (op->joins_side)
			stream->free_ns = RS_MAX(stream->free_ns, rank->side.free_ns);
		/* A batch is launched by its last call, and compute just before the call. */
		int64_t launch_ns = op[op->is_batched].enqueue_ns;
		if (launch_ns != NEVER)
			stream->free_ns = RS_MAX(stream->free_ns, launch_ns);
		int64_t start_ns = stream->free_ns += op->work_ns + LAUNCH_NS;
		stream->next += 1 + op->is_batched;
		if (op->is_on_side) {
			op->work_ns = start_ns;
			rank->side_open++;
			continue;
		}
		start(job, stream, op, start_ns);
		if (op->is_batched)
			start(job, stream, op + 1, start_ns);
	}
}

static void run_side(struct job *job, struct rank *rank)
{
	struct stream *stream = &rank->side;

	while (!stream->running && stream->next < rank->main.next) {
		struct op *op = &rank->ops.items[stream->next++];
		if (op->is_on_side)
			start(job, stream, op, RS_MAX(op->work_ns, stream->free_ns + LAUNCH_NS));
	}
}

/* The host has waited for the GPU, and goes on. */
static void go_on(struct job *job, struct rank *rank)
{
	rank->host_ns = RS_MAX(rank->host_ns, rank->main.free_ns) + 2 * LAUNCH_NS;
	if (rank->step)
		*RS_PUSH(rank->spans) = (struct host_span){ rank->host_ns, rank->host_ns,
							    rank->step - 1, RS_SPAN_STEP };
	rank->is_finished = rank->step == job->settings.steps;
	if (rank->is_finished)
		return;
	recording_add(job, rank);
	rank->main.next = rank->side.next = 0;
	program_issue(job, rank);
	wake(job, rank);
}

static void run_rank(struct job *job, struct rank *rank)
{
	rank->is_listed = false;
	run_main(job, rank);
	run_side(job, rank);
	if (rank->main.next == rank->ops.count && !rank->main.running && !rank->side_open &&
	    !rank->is_halted && !rank->is_finished && rank->main.free_ns < rank->stop_ns)
		go_on(job, rank);
}

/* Nothing runs when a rank stays away from the start. */
static void wait_to_connect(struct job *job, struct rank *rank)
{
	job->last_ns = RS_MAX(job->last_ns, rank->host_ns);
	rank->is_halted = true;
	if (job->settings.fault == FAULT_JOINING) {
		rank->spans.items[0].end_ns = NEVER;
		rank->spans.count = !rank->is_culprit;
	} else if (!rank->is_culprit) {
		recording_add(job, rank);
		program_issue(job, rank);
	}
}

void job_run(struct job *job)
{
	job->ranks = RS_NEW(struct rank, job->size);
	job->meetings = RS_NEW(struct meeting, (size_t)job->size * MEETINGS_A_RANK);
	job->first_ns = NEVER;
	job->last_ns = job->warm_ns = job->done_ns = 0;
	job->op_count = 0;
	job->planted = (struct op){ 0 };
	fault_mark_culprits(job);
	endings_schedule(job);
	for (int32_t number = 0; number < job->size; number++) {
		struct rank *rank = &job->ranks[number];
		rank->number = number;
		rank->random = (uint64_t)job_draw(job, 'r', number, NEVER);
		rank->host_ns = JOINED_NS + job_draw(job, 'j', number, 200 * US);
		*RS_PUSH(rank->spans) = (struct host_span){ job_draw(job, 'c', number, 100 * MS),
							    rank->host_ns, 0, RS_SPAN_CONNECT };
		if (job->settings.fault >= FAULT_JOINING)
			wait_to_connect(job, rank);
		else
			wake(job, rank);
	}
	while (job->runnable.count)
		run_rank(job, &job->ranks[job->runnable.items[--job->runnable.count]]);
}

void job_reset(struct job *job)
{
	for (int32_t number = 0; number < job->size; number++) {
		RS_CLEAR(job->ranks[number].ops);
		RS_CLEAR(job->ranks[number].spans);
	}
	free(job->ranks);
	free(job->meetings);
	job->ranks = NULL;
	job->meetings = NULL;
	RS_CLEAR(job->runnable);
}
