/*
 * ringside-chaos INTERFACE LEVEL SEED ROUNDS - callbacks that are late, doubled, out of order or
 * foreign, from several threads. chaos.h lists the levels. The recorder is linked in, so that the
 * sanitizers see it.
 *
 * It prints "KIND BYTES" for each operation. Last comes an orderly communicator, whose broadcasts
 * must be recorded exactly whatever went before.
 */
#include "chaos.h"

#include <errno.h>
#include <pthread.h>
#include <ringside/ringside.h>
#include <stdio.h>

#include "recorder/table.h"

enum {
	LANES = 3,
	MOST_TASKS = 64,
	ORDERLY_OPS = 100
};

extern const struct fake_plugin ncclProfiler_v1, ncclProfiler_v2, ncclProfiler_v3, ncclProfiler_v4,
	ncclProfiler_v5, ncclProfiler_v6, ncclProfiler_v7;

struct batch {
	struct chaos_task tasks[MOST_TASKS];
	int count;
};

/* One communicator. Its application launches a batch while NCCL's threads work on the last. */
struct lane {
	struct fake_comm comm;
	struct chaos_actor application, proxy, poller;
	struct batch launching, running;
	uint64_t elements;
	bool drifts;
	ringside_group *other_backend;
};

static long rounds;

static pthread_t spawn(void *(*run)(void *), struct lane *lane)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, lane))
		fake_fail("cannot start a thread");
	return thread;
}

static void *run_kernels(void *argument)
{
	struct lane *lane = argument;

	for (int i = 0; i < lane->running.count; i++)
		chaos_run_kernel(&lane->poller, &lane->running.tasks[i]);
	return NULL;
}

/* Kernels keep their order. Transfers end in any, before or after their kernels. */
static void *act_as_proxy(void *argument)
{
	struct lane *lane = argument;
	struct batch *batch = &lane->running;
	bool has_poller = fake_version() >= 7;
	int first = (int)chaos_below(&lane->proxy, MOST_TASKS);

	for (int i = 0; i < batch->count; i++)
		chaos_begin_transfers(&lane->proxy, &batch->tasks[i]);
	pthread_t poller = has_poller ? spawn(run_kernels, lane) : 0;
	for (int i = 0; i < batch->count; i++) {
		errno = EDOM;
		if (!has_poller)
			chaos_run_kernel(&lane->proxy, &batch->tasks[i]);
		chaos_end_transfers(&lane->proxy, &batch->tasks[(first + i) % batch->count]);
		if (errno != EDOM)
			fake_fail("a callback changed errno");
	}
	if (has_poller)
		pthread_join(poller, NULL);
	return NULL;
}

static void launch(struct lane *lane, const struct fake_event *calls, int count)
{
	bool has_transfers = chaos_below(&lane->application, 3);
	void *handles[4];

	fake_enqueue(&lane->comm, calls, count, handles);
	for (int i = 0; i < count; i++)
		if (calls[i].type == FAKE_COLL || calls[i].peer)
			lane->launching.tasks[lane->launching.count++] =
				(struct chaos_task){ handles[i], calls[i].channels, has_transfers };
}

static struct fake_event message(struct fake_event like, const char *func, int peer)
{
	like.type = FAKE_P2P;
	like.func = func;
	like.peer = peer;
	return like;
}

/* An all-to-all's copy to itself makes NCCL's counters drift. */
static void launch_any(struct lane *lane)
{
	struct chaos_actor *actor = &lane->application;
	struct fake_event call =
		fake_all_reduce(++lane->elements, 1 + (int)chaos_below(actor, CHAOS_MOST_CHANNELS));
	const struct fake_event messages[] = { message(call, "Send", 0), message(call, "Recv", 0),
					       message(call, "Send", 1), message(call, "Recv", 1) };
	unsigned long bytes = 4 * call.count;
	unsigned choice = chaos_below(actor, 16);

	call.algo = choice % 2 ? "TREE" : call.algo;
	call.captured = chaos_breaks(actor, 300);
	if (choice == 0 && lane->drifts) {
		launch(lane, messages, 4);
		printf("all_to_all %lu\n", 2 * bytes);
	} else if (choice < 3) {
		launch(lane, messages + 2, 2);
		printf("send %lu\nrecv %lu\n", bytes, bytes);
	} else {
		launch(lane, &call, 1);
		printf("all_reduce %lu\n", bytes);
	}
}

/* Operations of another probe share the table, and have no communicator. */
static ringside_op begin_other_op(struct lane *lane)
{
	struct ringside_op_info info = { sizeof info, lane->other_backend,
					 .kind = RINGSIDE_BARRIER };

	return lane->other_backend ? ringside_op_begin(&info) : 0;
}

static void abort_and_renew(struct lane *lane)
{
	fake_finalize(&lane->comm);
	fake_finalize(&lane->comm);
	lane->comm.id += LANES;
	fake_init(&lane->comm);
}

static void *act_as_application(void *argument)
{
	struct lane *lane = argument;

	fake_init(&lane->comm);
	for (long round = 0; round <= rounds; round++) {
		pthread_t proxy = spawn(act_as_proxy, lane);
		ringside_op other = begin_other_op(lane);
		unsigned tasks =
			round < rounds ? 1 + chaos_below(&lane->application, MOST_TASKS - 2) : 0;
		for (lane->launching.count = 0; (unsigned)lane->launching.count < tasks;)
			launch_any(lane);
		pthread_join(proxy, NULL);
		ringside_op_end(other, RINGSIDE_DONE);
		lane->running = lane->launching;
		if (chaos_breaks(&lane->application, 8))
			abort_and_renew(lane);
	}
	fake_finalize(&lane->comm);
	return NULL;
}

static void run_orderly(void)
{
	struct fake_comm comm = { .id = 1, .nodes = 2, .size = 2 };

	fake_sleep_ns(150000000); /* for the writer to catch up */
	fake_init(&comm);
	for (uint64_t i = 1; i <= ORDERLY_OPS; i++) {
		struct fake_event call = fake_all_reduce(i, 2);
		void *task;
		call.func = "Broadcast";
		fake_enqueue(&comm, &call, 1, &task);
		void *transfer = fake_begin_transfer(&comm, task, 0);
		fake_run(&comm, task, call.channels, true);
		fake_stop(transfer);
		printf("broadcast %lu\n", 4 * (unsigned long)i);
	}
	fake_finalize(&comm);
}

static void prepare(struct lane *lane, unsigned short number, enum chaos_level level, long seed)
{
	struct chaos_actor *actors[] = { &lane->application, &lane->proxy, &lane->poller };
	struct ringside_group_info group = { sizeof group, "gloo", "other", .rank_count = 2 };

	lane->comm = (struct fake_comm){ .id = 2U + number, .nodes = 2, .size = 2 };
	lane->elements = (uint64_t)number << 24;
	lane->drifts = number == 0;
	lane->other_backend = level == CHAOS_FORGED ? ringside_group_open(&group) : NULL;
	for (unsigned short i = 0; i < 3; i++)
		*actors[i] = (struct chaos_actor){ level,
						   &lane->comm,
						   actors[i] == &lane->poller,
						   { number, i, (unsigned short)seed } };
}

int main(int argc, char **argv)
{
	const struct fake_plugin *plugins[] = { NULL,
						&ncclProfiler_v1,
						&ncclProfiler_v2,
						&ncclProfiler_v3,
						&ncclProfiler_v4,
						&ncclProfiler_v5,
						&ncclProfiler_v6,
						&ncclProfiler_v7 };
	static struct lane lanes[LANES];
	pthread_t threads[LANES];

	if (argc != 5)
		fake_fail("usage: ringside-chaos INTERFACE LEVEL SEED ROUNDS");
	int version = (int)strtol(argv[1], NULL, 10);
	fake_attach(plugins[version & 7], version);
	rounds = strtol(argv[4], NULL, 10);
	/* A handle holds 32 bits of a ticket, which a job of some weeks goes past. */
	for (int table = 0; table < RS_TABLE_COUNT; table++)
		rs_tables[table].head = UINT32_MAX - 500;
	for (int i = 0; i < LANES; i++) {
		prepare(&lanes[i], (unsigned short)i, (enum chaos_level)strtol(argv[2], NULL, 10),
			strtol(argv[3], NULL, 10));
		threads[i] = spawn(act_as_application, &lanes[i]);
	}
	for (int i = 0; i < LANES; i++)
		pthread_join(threads[i], NULL);
	run_orderly();
	return 0;
}
