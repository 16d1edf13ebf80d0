/* ringside-watchdog - a thread hangs, and another prints snapshots. Arguments: LATEST [PATH]. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ringside/snapshot.h"

#define REQUIRE(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), abort()))

static sem_t is_stuck;

/* The receive stays in flight while thousands of all-reduces pass it. */
static void *work(void *unused)
{
	struct ringside_group_info group = { sizeof group, "mylib", "tp", .rank_count = 4,
					     .own_index = 1 };
	struct ringside_op_info op = { sizeof op,
				       ringside_group_open(&group),
				       64,
				       "train.py:88",
				       RINGSIDE_RECV,
				       RINGSIDE_FLOAT32,
				       .peer = 3 };

	ringside_set_rank(1, 4);
	ringside_op_begin(&op);
	op.kind = RINGSIDE_ALL_REDUCE;
	for (int i = 0; i < 5000; i++)
		ringside_op_end(ringside_op_begin(&op), RINGSIDE_DONE);
	ringside_op_start(ringside_op_begin(&op));
	sem_post(&is_stuck);
	pause();
	return unused;
}

static void check_sizes(const ringside_snapshot *snapshot)
{
	struct ringside_snapshot_op unset = { 0 };
	struct ringside_snapshot_op older = { offsetof(struct ringside_snapshot_op, rank),
					      .rank = 77 };
	struct {
		struct ringside_snapshot_op known;
		uint64_t added;
	} newer = { { sizeof newer }, 77 };

	REQUIRE(ringside_snapshot_get_op(NULL, 0, &older) == -EINVAL);
	if (ringside_snapshot_get_op(snapshot, 0, &older) == -ERANGE)
		return;
	REQUIRE(ringside_snapshot_get_op(snapshot, 0, &unset) == -EINVAL);
	REQUIRE(!ringside_snapshot_get_op(snapshot, 0, &older) && older.pid && older.rank == 77);
	REQUIRE(!ringside_snapshot_get_op(snapshot, 0, (void *)&newer) && !newer.added);
}

static void print(const ringside_snapshot *snapshot)
{
	struct ringside_snapshot_info info = { sizeof info };
	struct ringside_snapshot_op op = { sizeof op };

	REQUIRE(!ringside_snapshot_get_info(snapshot, &info));
	printf("%u %u %" PRIu64 " %" PRIu64 "\n", info.version, info.processes, info.unreadable,
	       info.lost);
	for (size_t i = 0; i < info.ops; i++) {
		REQUIRE(!ringside_snapshot_get_op(snapshot, i, &op));
		printf("%d,%d,%s,%" PRIu64 ",%d,%d,%" PRIu64 ",%d,%s,%" PRId64 ",%" PRId64 "\n",
		       op.rank, op.alive, op.group, op.seq, op.kind, op.peer, op.bytes, op.state,
		       op.site, op.enqueue_ns, op.end_ns);
	}
	REQUIRE(ringside_snapshot_get_op(snapshot, info.ops, &op) == -ERANGE);
}

int main(int argc, char **argv)
{
	ringside_snapshot *snapshot = NULL;
	pthread_t worker;

	REQUIRE(argc > 1);
	if (argc == 2) {
		sem_init(&is_stuck, 0, 0);
		REQUIRE(!pthread_create(&worker, NULL, work, NULL));
		sem_wait(&is_stuck);
	}
	size_t latest = strtoul(argv[1], NULL, 10);
	errno = EDOM;
	int err = ringside_snapshot_take(argv[2], latest, &snapshot);
	REQUIRE(errno == EDOM);
	if (err)
		return -err;
	check_sizes(snapshot);
	print(snapshot);
	ringside_snapshot_free(snapshot);
	return 0;
}
