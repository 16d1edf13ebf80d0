/* What was planted, as JSON. */
#include <stdio.h>

#include "job.h"

typedef bool rank_test(const struct job *job, int32_t rank);

static void print_ranks(const struct job *job, const char *key, rank_test *test)
{
	const char *separator = "";

	printf(" \"%s\": [", key);
	for (int32_t rank = 0; rank < job->size; rank++)
		if (test(job, rank)) {
			printf("%s%d", separator, rank);
			separator = ", ";
		}
	puts("],");
}

/* Of several absent ranks, one may itself be held up before the call that it would have missed. */
static bool is_awaited_and_idle(const struct job *job, int32_t number)
{
	struct rank *rank = &job->ranks[number];
	struct group stages = job_group(job, number, ROLE_PIPELINE);

	if (!rank->is_halted || rank->main.running || rank->side_open)
		return false;
	for (enum role role = 0; role < ROLE_COUNT; role++)
		if (job_meeting(job, &(struct op){ .rank = number, .role = role })->count)
			return true;
	for (int way = 0; way < 4; way++) {
		struct op op = { .rank = number,
				 .role = ROLE_PIPELINE,
				 .kind = way % 2 ? RS_SEND : RS_RECV,
				 .toward = way / 2 ? 1 : -1 };
		if (stages.index + op.toward >= 0 && stages.index + op.toward < stages.size &&
		    job_meeting(job, &op)->count)
			return true;
	}
	return false;
}

static bool is_culprit(const struct job *job, int32_t rank)
{
	return fault_involves(job, rank) &&
	       (job->settings.fault != FAULT_ABSENT || is_awaited_and_idle(job, rank));
}

static bool is_unrecorded(const struct job *job, int32_t rank)
{
	return rank == job->unrecorded;
}

static void print_fault(const struct job *job)
{
	static const char *const verdicts[] = {
		[FAULT_NONE] = "healthy",
		[FAULT_INTERRUPTED] = "interrupted",
		[FAULT_ABSENT] = "absent",
		[FAULT_DIED_INSIDE] = "died",
		[FAULT_DIED_BETWEEN] = "died",
		[FAULT_OP_MISMATCH] = "op-mismatch",
		[FAULT_SIZE_MISMATCH] = "size-mismatch",
		[FAULT_SIZE_MISMATCH_LATE] = "size-mismatch",
		[FAULT_DEADLOCK] = "deadlock",
		[FAULT_LINK] = "stalled",
		[FAULT_GPU] = "stalled",
		[FAULT_JOINING] = "absent",
		[FAULT_FIRST_CALL] = "absent",
	};
	const struct op *op = &job->planted;

	printf(" \"verdict\": \"%s\",\n", verdicts[job->settings.fault]);
	print_ranks(job, "culprits", is_culprit);
	print_ranks(job, "faulty", fault_involves);
	print_ranks(job, "unrecorded", is_unrecorded);
	if (!op->kind)
		return;
	int32_t size = op->toward ? 2 : job_group(job, op->rank, op->role).size;
	printf(" \"planted\": {\"op\": \"%s\", \"step\": %d, \"parties\": %d},\n",
	       rs_kind_name(op->kind), op->step, size);
}

static int64_t unix_ns(const struct job *job, int32_t rank, int64_t true_ns)
{
	int32_t host = job_host(job, rank);

	return clock_epoch_ns(job, host) + clock_monotonic_ns(job, host, true_ns);
}

static void print_offsets(const struct job *job)
{
	int64_t middle_ns = (RS_MIN(job->first_ns, job->last_ns) + job->last_ns) / 2;
	int32_t lowest = job->unrecorded == 0;

	fputs(" \"clock_offsets_us\": [", stdout);
	for (int32_t rank = 0; rank < job->size; rank++)
		printf("%s%.3f", rank ? ", " : "",
		       (double)(unix_ns(job, rank, middle_ns) - unix_ns(job, lowest, middle_ns)) /
			       1e3);
	puts("],");
}

static double gain_pct(const struct job *job, int32_t rank)
{
	struct job cured = *job;

	cured.cured = rank;
	cured.is_recorded = false;
	cured.runnable = (__typeof__(cured.runnable)){ 0 };
	job_run(&cured);
	job_reset(&cured);
	return 100 - 100 * (double)(cured.done_ns - cured.warm_ns) /
			     (double)(job->done_ns - job->warm_ns);
}

static void print_straggler(const struct job *job, int32_t rank)
{
	static const char *const causes[] = { NULL, "host", "host", "host", "gpu", "network" };
	enum straggler kind = job->settings.straggler;
	const char *separator = "";

	printf("{\"rank\": %d, \"cause\": \"%s\", \"gain_pct\": %.4f, \"steps\": [", rank,
	       causes[kind], gain_pct(job, rank));
	for (int32_t step = 0; step < job->settings.steps; step++)
		if (straggler_strikes(job, kind, rank, step)) {
			printf("%s%d", separator, step);
			separator = ", ";
		}
	fputs("]}", stdout);
}

static bool is_ever_slow(const struct job *job, int32_t rank)
{
	for (int32_t step = 0; step < job->settings.steps; step++)
		if (straggler_strikes(job, job->settings.straggler, rank, step))
			return true;
	return false;
}

void truth_print(const struct job *job)
{
	const char *separator = "";

	printf("{\"ranks\": %d, \"ops\": %llu, \"attempt\": %d, \"run_us\": %.3f,\n", job->size,
	       (unsigned long long)job->op_count, job->attempt,
	       (double)(job->last_ns - RS_MIN(job->first_ns, job->last_ns)) / 1e3);
	printf(" \"steps_us\": %.3f,\n", (double)(job->done_ns - job->warm_ns) / 1e3);
	print_fault(job);
	print_offsets(job);
	fputs(" \"stragglers\": [", stdout);
	for (int32_t rank = 0;
	     job->settings.straggler && job->settings.pattern < PATTERN_STAGE && rank < job->size;
	     rank++)
		if (is_ever_slow(job, rank)) {
			fputs(separator, stdout);
			print_straggler(job, rank);
			separator = ", ";
		}
	puts("]}");
}
