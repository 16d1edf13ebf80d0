/*
 * ringside-api-job INTERFACE SCENE... - a framework that uses the public interface, over the fake
 * NCCL. It is rank 1 of 4. The table at the end lists the scenes.
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "fake_nccl.h"
#include "ringside/ringside.h"

enum {
	RANKS = 4,
	OWN = 1
};

static struct fake_comm comm = { .id = 0x5700, .nodes = 1, .size = RANKS, .rank = OWN };
static ringside_group *world;

static ringside_group *open_group(const char *name, const int32_t *ranks, int32_t count,
				  int32_t own)
{
	return ringside_group_open(&(struct ringside_group_info){
		sizeof(struct ringside_group_info), "demo", name, NULL, ranks, count, own });
}

static ringside_op begin(ringside_group *group, int32_t kind, uint64_t bytes, int32_t peer,
			 uint32_t flags)
{
	return ringside_op_begin(&(struct ringside_op_info){ sizeof(struct ringside_op_info), group,
							     bytes, "train.py:88", kind,
							     RINGSIDE_FLOAT32, peer, flags });
}

static ringside_op delegate(int32_t kind, uint64_t bytes, int32_t peer)
{
	return begin(world, kind, bytes, peer, RINGSIDE_OP_DELEGATED);
}

static struct fake_event message(bool sends, int peer)
{
	return (struct fake_event){ .type = FAKE_P2P,
				    .func = sends ? "Send" : "Recv",
				    .dtype = "ncclFloat32",
				    .count = 10,
				    .peer = peer,
				    .channels = 1 };
}

static void run_all(void **handles, int count)
{
	for (int i = 0; i < count; i++)
		if (handles[i])
			fake_run(&comm, handles[i], 1, true);
}

static void delegate_to(int32_t kind, uint64_t bytes, const struct fake_event *calls, int count)
{
	void *handles[2 * RANKS];
	ringside_op op = delegate(kind, bytes, -1);

	fake_enqueue(&comm, calls, count, handles);
	ringside_op_issued(op, RINGSIDE_DONE);
	run_all(handles, count);
}

static void single(void)
{
	struct fake_event call = fake_all_reduce(25, 1);

	delegate_to(RINGSIDE_ALL_REDUCE, 100, &call, 1);
}

static void coalesced(void)
{
	struct fake_event calls[] = { fake_all_reduce(10, 1), fake_all_reduce(20, 1),
				      fake_all_reduce(30, 1) };

	delegate_to(RINGSIDE_ALL_REDUCE, 240, calls, 3);
}

static void all_to_all(void)
{
	struct fake_event calls[2 * RANKS];

	for (int i = 0; i < 2 * RANKS; i++)
		calls[i] = message(i % 2 == 0, (OWN + (i % 2 ? RANKS - i / 2 : i / 2)) % RANKS);
	delegate_to(RINGSIDE_ALL_TO_ALL, 160, calls, 2 * RANKS);
}

/* Each call returns with nothing launched. Their API events become the tasks' parents. */
static void call_only(struct fake_event *tasks, int count, void *batch)
{
	for (int i = 0; i < count; i++) {
		struct fake_event call = tasks[i];
		int32_t kind = strcmp(call.func, "Send") == 0 ? RINGSIDE_SEND : RINGSIDE_RECV;
		ringside_op op = delegate(call.type == FAKE_P2P ? kind : RINGSIDE_ALL_REDUCE,
					  4 * call.count, call.peer);
		call.type = call.type == FAKE_P2P ? FAKE_P2P_API : FAKE_COLL_API;
		call.parent = batch;
		tasks[i].parent = fake_start(&comm, &call);
		fake_stop(tasks[i].parent);
		ringside_op_issued(op, call.captured ? RINGSIDE_CAPTURED : RINGSIDE_DONE);
	}
}

static void launch(struct fake_event *tasks, int count)
{
	void *handles[RANKS], *group = fake_start(&comm, &(struct fake_event){ FAKE_GROUP });

	for (int i = 0; i < count; i++) {
		tasks[i].group = group;
		handles[i] = fake_start(&comm, &tasks[i]);
		fake_stop(handles[i]);
	}
	fake_stop(group);
	run_all(handles, count);
}

static void batch_of(struct fake_event *tasks, int count, bool launches)
{
	void *batch = fake_start(&comm, &(struct fake_event){ FAKE_GROUP_API, .depth = 2 });

	call_only(tasks, count, batch);
	if (launches)
		launch(tasks, count);
	fake_stop(batch);
}

static void batched_messages(void)
{
	batch_of((struct fake_event[]){ message(true, 2), message(false, 0), message(true, 0),
					message(false, 2) },
		 4, true);
}

/* PyTorch's nccl2 only queues the calls, and reaches NCCL after all have returned. */
static void deferred_messages(void)
{
	struct fake_event calls[] = { message(true, 2), message(false, 0), message(true, 0),
				      message(false, 2) };
	void *handles[4];

	for (int i = 0; i < 4; i++)
		ringside_op_issued(
			delegate(i % 2 ? RINGSIDE_RECV : RINGSIDE_SEND, 40, calls[i].peer),
			RINGSIDE_DONE);
	fake_enqueue(&comm, calls, 4, handles);
	run_all(handles, 4);
}

static void batched_collectives(void)
{
	batch_of((struct fake_event[]){ fake_all_reduce(1, 1), fake_all_reduce(2, 1) }, 2, true);
}

static void *replay(void *task)
{
	launch(task, 1);
	return NULL;
}

/* Replays are reported from a thread of CUDA's. */
static void graph(void)
{
	struct fake_event task = fake_all_reduce(50, 1);
	pthread_t thread;

	task.captured = true;
	batch_of(&task, 1, false);
	for (int i = 0; i < 2; i++)
		if (pthread_create(&thread, NULL, replay, &task) || pthread_join(thread, NULL))
			fake_fail("cannot start a thread");
}

/* NCCL reports nothing for a group of one. */
static void alone(void)
{
	ringside_group *group = open_group("alone", (int32_t[]){ OWN }, 1, 0);

	ringside_op_issued(begin(group, RINGSIDE_ALL_REDUCE, 12, -1, RINGSIDE_OP_DELEGATED),
			   RINGSIDE_DONE);
}

static void refused(void)
{
	ringside_op_issued(delegate(RINGSIDE_BROADCAST, 8, 0), RINGSIDE_FAILED);
}

static void own_operations(void)
{
	ringside_group *pair = open_group("pair", (int32_t[]){ 3, OWN }, 2, 1);
	ringside_op receive = begin(pair, RINGSIDE_RECV, 1, -1, RINGSIDE_OP_APPROXIMATE);

	ringside_op_end(begin(pair, RINGSIDE_ALL_GATHER, 2, -1, 0), RINGSIDE_DONE);
	ringside_op_end(begin(pair, RINGSIDE_SEND, 3, 0, 0), RINGSIDE_UNSEEN);
	ringside_op_end(begin(pair, RINGSIDE_REDUCE, 4, 0, 0), RINGSIDE_FAILED);
	ringside_op_start(begin(pair, RINGSIDE_BARRIER, 5, -1, 0));
	begin(pair, RINGSIDE_BARRIER, 6, -1, 0);
	ringside_op_set_peer(receive, pair, 0);
	ringside_group_close(pair);
	ringside_op_end(receive, RINGSIDE_DONE);
}

static void misuse(void)
{
	ringside_group *closed = open_group(NULL, NULL, 1, 0);
	ringside_op ended = begin(world, 99, 7, 99, 0);

	ringside_group_close(closed);
	ringside_group_close(closed);
	ringside_group_close(NULL);
	if (begin(closed, RINGSIDE_BARRIER, 0, 0, 0) || ringside_op_begin(NULL) ||
	    ringside_op_begin(&(struct ringside_op_info){ 0 }) || ringside_group_open(NULL) ||
	    open_group("empty", NULL, 0, 0) || open_group("outside", NULL, 2, 2))
		fake_fail("a bad call gave a handle");
	ringside_op_end(ended, RINGSIDE_DONE);
	for (int i = 0; i < 3; i++) {
		ringside_op stale = (ringside_op[]){ 0, ended, UINT64_MAX }[i];
		ringside_op_start(stale);
		ringside_op_set_peer(stale, NULL, 0);
		ringside_op_end(stale, RINGSIDE_FAILED);
		ringside_op_issued(stale, RINGSIDE_FAILED);
		ringside_range_end(stale);
	}
	ringside_range_end(ringside_range_begin(NULL, RINGSIDE_RANGE_PLAIN));
	ringside_set_version(NULL, NULL);
}

static const struct {
	const char *name;
	void (*play)(void);
} scenes[] = {
	{ "single", single },
	{ "coalesced", coalesced },
	{ "all-to-all", all_to_all },
	{ "batched-messages", batched_messages },
	{ "deferred-messages", deferred_messages },
	{ "batched-collectives", batched_collectives },
	{ "graph", graph },
	{ "alone", alone },
	{ "refused", refused },
	{ "own", own_operations },
	{ "misuse", misuse },
};

static void play(const char *name)
{
	for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
		if (strcmp(scenes[i].name, name) == 0) {
			scenes[i].play();
			return;
		}
	fake_fail("there is no scene %s; tests/player/api_job.c lists them", name);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		fake_fail("usage: ringside-api-job INTERFACE SCENE...");
	fake_load(NULL, (int)strtol(argv[1], NULL, 10));
	errno = EDOM;
	ringside_set_rank(OWN, RANKS);
	world = open_group("world", NULL, RANKS, OWN);
	fake_init(&comm);
	for (int i = 2; i < argc; i++)
		play(argv[i]);
	fake_finalize(&comm);
	if (errno != EDOM)
		fake_fail("errno was changed");
	return 0;
}
