/*
 * ringside-long-job STEPS OPS [SLOW_FROM [hang]]: two ranks take steps of so many quick calls.
 * From that step on, rank 1 spends 3 ms in its loader, and with it both keep in step. Otherwise
 * neither waits for the other, and the rank that DRIFTING_RANK names falls ever further behind.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ringside/ringside.h"

struct plan {
	long steps, ops, slow_from;
	pthread_barrier_t *barrier; /* or NULL */
	int hangs;
};

static void meet(const struct plan *plan, int rank, long step, const struct ringside_op_info *op)
{
	ringside_range loading = ringside_range_begin("batch", RINGSIDE_RANGE_DATA_LOADER);

	usleep(rank == 1 && step >= plan->slow_from ? 4000 : 1000);
	ringside_range_end(loading);
	ringside_op call = ringside_op_begin(op);
	pthread_barrier_wait(plan->barrier);
	ringside_op_end(call, 0);
}

static void train(const struct plan *plan, int rank)
{
	ringside_set_rank(rank, 2);
	struct ringside_group_info group = { sizeof group, .backend = "test", .rank_count = 2,
					     .own_index = rank };
	struct ringside_op_info op = { sizeof op, .group = ringside_group_open(&group),
				       .kind = RINGSIDE_ALL_REDUCE, .bytes = 8,
				       .site = "train.py:10" };
	const char *drifting = getenv("DRIFTING_RANK");
	int drifts = drifting && *drifting == '0' + rank;

	for (long step = 0; step < plan->steps; step++) {
		if (plan->barrier)
			meet(plan, rank, step, &op);
		else
			usleep(drifts ? 1000 : 500); /* for the writer to keep up */
		for (long i = plan->barrier != NULL; i < plan->ops; i++)
			ringside_op_end(ringside_op_begin(&op), 0);
		ringside_step();
	}
	if (plan->hangs && rank == 0)
		ringside_op_begin(&op);
	if (plan->hangs) {
		sleep(2);
		_exit(1);
	}
	exit(0);
}

static pthread_barrier_t *make_barrier(void)
{
	pthread_barrier_t *barrier = mmap(NULL, sizeof *barrier, PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_barrierattr_t shared;

	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(barrier, &shared, 2);
	return barrier;
}

int main(int count, char **words)
{
	if (count < 3)
		return 2;
	struct plan plan = { strtol(words[1], NULL, 10), strtol(words[2], NULL, 10),
			     count > 3 ? strtol(words[3], NULL, 10) : -1, .hangs = count > 4 };

	plan.barrier = plan.slow_from >= 0 ? make_barrier() : NULL;
	for (int rank = 0; rank < 2; rank++)
		if (!fork())
			train(&plan, rank);
	while (wait(NULL) > 0)
		;
	return 0;
}
