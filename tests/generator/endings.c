/* When and how each process ends. */
#include <signal.h>

#include "job.h"

/* torchrun looks at its workers this often. */
#define MONITOR_NS (100 * MS)

static void end_by(struct rank *rank, int signal, int64_t when_ns)
{
	rank->signal = signal;
	rank->stop_ns = when_ns;
}

/* Each host's launcher acts in its own time, and goes through its ranks in order. */
static void end_the_rest(struct job *job, int signal, int64_t when_ns, int64_t within_ns)
{
	for (int32_t number = 0; number < job->size; number++)
		if (job->ranks[number].stop_ns == NEVER)
			end_by(&job->ranks[number], signal,
			       when_ns + job_draw(job, 'k', job_host(job, number), within_ns) +
				       number % job->settings.per_host * 50 * US);
}

void endings_schedule(struct job *job)
{
	int64_t strike_ns = job->plan.strike_ns;

	for (int32_t number = 0; number < job->size; number++)
		job->ranks[number].stop_ns = NEVER;
	if (strike_ns == NEVER)
		return;
	if (job->settings.fault == FAULT_INTERRUPTED) {
		end_the_rest(job, job_draw(job, 'K', 0, 2) ? SIGKILL : SIGTERM, strike_ns, 2 * MS);
		return;
	}
	end_by(&job->ranks[job->plan.rank], job_draw(job, 'K', 0, 2) ? SIGKILL : SIGSEGV,
	       strike_ns);
	if (job->settings.aftermath == AFTERMATH_LAUNCHER)
		end_the_rest(job, SIGTERM, strike_ns + 2 * MS, MONITOR_NS);
}

struct op *rank_waiting_op(const struct rank *rank)
{
	RS_EACH(op, rank->ops)
		if (op->start_ns != NEVER && op->end_ns == NEVER)
			return op;
	return NULL;
}

/* Python prints the traceback and shuts down. */
static int64_t error_to_exit_ns(const struct job *job, int32_t rank)
{
	return 20 * MS + job_draw(job, 'X', rank, 400 * MS);
}

/* A closed socket fails the operations of the ranks that are connected to it. */
static bool fail_on_dead_neighbour(struct job *job, struct rank *rank)
{
	struct op *op = rank_waiting_op(rank);
	int64_t closed_ns = NEVER;

	if (!op || rank->signal)
		return false;
	const int32_t neighbours[] = { op_sender(job, op), op_receiver(job, op) };
	for (size_t i = 0; i < RS_COUNT_OF(neighbours); i++)
		if (neighbours[i] >= 0)
			closed_ns = RS_MIN(closed_ns, job->ranks[neighbours[i]].stop_ns);
	if (closed_ns == NEVER)
		return false;
	int64_t exit_ns = RS_MAX(closed_ns, op->start_ns) + error_to_exit_ns(job, rank->number);
	if (exit_ns >= rank->stop_ns)
		return false;
	op->has_failed = true;
	rank->exit_status = 1;
	rank->stop_ns = exit_ns;
	return true;
}

static void spread_errors(struct job *job)
{
	for (bool has_spread = true; has_spread;) {
		has_spread = false;
		for (int32_t number = 0; number < job->size; number++)
			has_spread |= fail_on_dead_neighbour(job, &job->ranks[number]);
		/* Errors travel both ways round a ring. */
		for (int32_t number = job->size; number--;)
			has_spread |= fail_on_dead_neighbour(job, &job->ranks[number]);
	}
	for (int32_t number = 0; number < job->size; number++) {
		struct rank *rank = &job->ranks[number];
		if (rank->exit_status)
			rank_waiting_op(rank)->end_ns =
				rank->stop_ns - error_to_exit_ns(job, number) + 100 * US;
	}
}

static struct rank *longest_waiter(const struct job *job)
{
	const struct op *longest = NULL;

	for (int32_t number = 0; number < job->size; number++) {
		const struct op *op = rank_waiting_op(&job->ranks[number]);
		if (op && job->ranks[number].stop_ns == NEVER &&
		    (!longest || op->start_ns < longest->start_ns))
			longest = op;
	}
	return longest ? &job->ranks[longest->rank] : NULL;
}

void endings_settle(struct job *job)
{
	int64_t over_ns = job->last_ns + job->settings.hang_ms * MS;

	for (int32_t number = 0; number < job->size; number++) {
		struct rank *rank = &job->ranks[number];
		if (rank->is_finished && rank->stop_ns == NEVER)
			rank->stop_ns =
				rank->host_ns + 20 * MS + job_draw(job, 'x', number, 300 * MS);
	}
	if (job->settings.aftermath == AFTERMATH_ERRORS)
		spread_errors(job);
	struct rank *waiter = longest_waiter(job);
	if (waiter && job->settings.aftermath == AFTERMATH_TIMEOUT) {
		end_by(waiter, SIGABRT, over_ns);
		end_the_rest(job, SIGTERM, over_ns + 2 * MS, MONITOR_NS);
	}
	end_the_rest(job, SIGKILL, over_ns, 20 * MS);
}
