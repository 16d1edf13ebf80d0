/* Choosing where a fault strikes, and altering the culprit's script there. */
#include "job.h"

enum {
	MOST_TRIES = 1000
};

void fault_mark_culprits(struct job *job)
{
	int64_t fault = job->settings.fault;
	int64_t count =
		fault == FAULT_ABSENT || fault >= FAULT_JOINING ? job->settings.culprits : 1;
	/* Either neighbours, as when a host's disk hangs, or anywhere. */
	bool are_neighbours = job_draw(job, 'n', 0, 2);
	int64_t number = job->plan.rank;

	for (int64_t i = 0; fault > FAULT_INTERRUPTED && i < count; i++) {
		while (job->ranks[number].is_culprit)
			number = (number + 1) % job->size;
		job->ranks[number].is_culprit = true;
		if (!are_neighbours)
			number = job_draw(job, 'C', i, job->size);
	}
}

bool fault_involves(const struct job *job, int32_t rank)
{
	return job->ranks[rank].is_culprit ||
	       (job->settings.fault == FAULT_LINK && rank == op_receiver(job, &job->planted));
}

static bool can_swap(const struct op *op, const struct op *end)
{
	const struct op *next = op + 1;

	return next < end && op->role != next->role && !op->is_on_side && !next->is_on_side &&
	       !op->is_batched && !next->is_batched;
}

static bool suits(const struct job *job, const struct op *op, const struct op *end)
{
	switch (job->settings.fault) {
	case FAULT_OP_MISMATCH:
		return !op->toward;
	case FAULT_SIZE_MISMATCH:
	case FAULT_SIZE_MISMATCH_LATE:
		return op->kind != RS_ALL_TO_ALL;
	case FAULT_DEADLOCK:
		return can_swap(op, end);
	case FAULT_LINK:
		return op->kind != RS_RECV &&
		       job_host(job, op_receiver(job, op)) != job_host(job, op->rank);
	case FAULT_GPU:
		return !op->is_batched;
	default:
		return true;
	}
}

static void swap_calls(struct op *op)
{
	struct op first = op[0], second = op[1];

	op[0] = second;
	op[1] = first;
	op[0].enqueue_ns = first.enqueue_ns;
	op[1].enqueue_ns = second.enqueue_ns;
	op[0].joins_side = op[1].joins_side = first.joins_side || second.joins_side;
}

static void strike(struct job *job, struct rank *rank, struct op *op)
{
	int64_t fault = job->settings.fault;

	op->is_planted = true;
	job->planted = *op;
	if (fault == FAULT_ABSENT) {
		rank->ops.count = (size_t)(op - rank->ops.items);
		rank->is_halted = true;
	} else if (fault == FAULT_OP_MISMATCH) {
		op->kind = op->kind == RS_ALL_REDUCE ? RS_ALL_GATHER : RS_ALL_REDUCE;
	} else if (fault == FAULT_SIZE_MISMATCH || fault == FAULT_SIZE_MISMATCH_LATE) {
		op->bytes *= 2;
	} else if (fault == FAULT_DEADLOCK) {
		swap_calls(op);
	}
}

void fault_plant(struct job *job, struct rank *rank, size_t first)
{
	struct op *ops = rank->ops.items + first;
	size_t count = rank->ops.count - first;

	if (!rank->is_culprit || rank->step != job->plan.step)
		return;
	for (size_t i = 0; i < count; i++) {
		struct op *op = &ops[(job->plan.place + i) % count];
		if ((op == ops || !op[-1].is_batched) && suits(job, op, ops + count)) {
			strike(job, rank, op);
			return;
		}
	}
}

/* Swapped calls often do no harm, and not every rank has a link to another host. */
static bool rehearse(struct job *job)
{
	int64_t fault = job->settings.fault;

	job_run(job);
	const struct op *op = &job->planted;
	bool hangs = !job->ranks[job->plan.rank].is_finished;
	if (fault == FAULT_INTERRUPTED)
		job->plan.strike_ns = job->first_ns + (job->last_ns - job->first_ns) *
							      (30 + job_draw(job, 'i', 0, 50)) /
							      100;
	else if (fault == FAULT_DIED_INSIDE)
		job->plan.strike_ns = (op->start_ns + op->end_ns) / 2;
	else if (fault == FAULT_DIED_BETWEEN)
		job->plan.strike_ns = op->start_ns - 1 - (op->is_on_side ? 0 : op->work_ns / 2);
	job_reset(job);
	return hangs || job->plan.strike_ns != NEVER;
}

void fault_plan(struct job *job)
{
	int64_t fault = job->settings.fault;
	bool is_certain = fault == FAULT_NONE || fault == FAULT_ABSENT || fault >= FAULT_JOINING;

	for (uint64_t turn = 0; turn < MOST_TRIES; turn++) {
		uint64_t which = turn * 2 + (uint64_t)(job->attempt - job->settings.attempt);
		job->plan = (struct plan){
			.rank = (int32_t)job_draw(job, 'R', which, job->size),
			.step = (int32_t)(job->settings.steps - 2 - job_draw(job, 'S', which, 2)),
			.place = (uint32_t)job_draw(job, 'P', which, 1 << 20),
			.strike_ns = NEVER,
		};
		if (is_certain || rehearse(job))
			return;
	}
	give_up("fault", "this job cannot have it; give it more groups");
}
