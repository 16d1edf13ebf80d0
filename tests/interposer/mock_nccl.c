/*
 * An NCCL that moves no data. Like the real one it calls its own interface, launches at the
 * outermost ncclGroupEnd, and from version 2.23 on calls the plugin. MOCK_VERSION is its version.
 * With MSCCL defined it has that fork's functions, and NCCL's newest.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OPTIONAL
#include "mock_launches.h"

static _Thread_local int depth;
static _Thread_local struct comm *touched[8];
static _Thread_local unsigned touched_count;

int ncclGetVersion(int *version)
{
	*version = mock_setting("MOCK_VERSION", VERSION);
	return 0;
}

int ncclGetUniqueId(struct unique_id *id)
{
	snprintf(id->bytes, sizeof id->bytes, "%127d", getpid());
	return 0;
}

static void *do_work(void *argument)
{
	struct comm *comm = argument;
	void *context = NULL, *earlier = NULL;

	cuCtxGetCurrent(&earlier);
	cuDevicePrimaryCtxRetain(&context, comm->device);
	cuCtxSetCurrent(context);
	if (comm->is_making)
		mock_start_plugin(comm);
	if (comm->child) {
		mock_start_plugin(comm->child);
		*comm->child_place = comm->child;
	}
	mock_launch_tasks(comm);
	cuCtxSetCurrent(earlier);
	comm->is_making = false;
	comm->child = NULL;
	return NULL;
}

int ncclGroupStart(void)
{
	depth++;
	return 0;
}

int ncclGroupEnd(void)
{
	int result = 0;

	if (--depth)
		return 0;
	while (touched_count) {
		struct comm *comm = touched[--touched_count];
		if (comm->is_blocking)
			do_work(comm);
		comm->polls_left = comm->is_blocking ? 0 : 2;
		result = comm->is_blocking ? result : IN_PROGRESS;
	}
	mock_end_group();
	return result;
}

static int submit(struct comm *comm)
{
	unsigned at = 0;

	ncclGroupStart();
	while (at < touched_count && touched[at] != comm)
		at++;
	touched[at] = comm;
	touched_count += at == touched_count;
	return ncclGroupEnd();
}

static struct comm *create(uint64_t id, int size, int rank, bool is_blocking)
{
	struct comm *comm = malloc(sizeof *comm);

	*comm = (struct comm){ { id, .nodes = 1, .size = size, .rank = rank },
			       .is_blocking = is_blocking };
	cuCtxGetDevice(&comm->device);
	return comm;
}

int ncclCommInitRankConfig(struct comm **comm, int size, struct unique_id id, int rank,
			   void *config)
{
	if (id.bytes[0] != ' ' || id.bytes[126] == ' ' || rank >= size)
		return INVALID_ARGUMENT;
	*comm = create(1, size, rank, mock_setting("NCCL_COMM_BLOCKING", 1));
	(*comm)->is_making = true;
	return submit(*comm);
}

int ncclCommInitRank(struct comm **comm, int size, struct unique_id id, int rank)
{
	return ncclCommInitRankConfig(comm, size, id, rank, NULL);
}

int ncclCommInitAll(struct comm **comms, int count, const int *devices)
{
	for (int i = 0; i < count; i++) {
		comms[i] = create(2, count, i, true);
		comms[i]->device = i;
		comms[i]->is_making = true;
		do_work(comms[i]);
	}
	return 0;
}

/* Takes the color to be the rank's parity. As in 2.21, it never says that it is in progress. */
int ncclCommSplit(struct comm *comm, int color, int key, struct comm **child, void *config)
{
	static uint64_t splits;

	*child = NULL;
	comm->child = color < 0 ? NULL
				: create(10 + 2 * splits++ + (unsigned)color,
					 (comm->about.size + 1 - color) / 2, comm->about.rank / 2,
					 comm->is_blocking);
	comm->child_place = child;
	submit(comm);
	return 0;
}

int ncclCommGetAsyncError(struct comm *comm, int *state)
{
	if (comm->polls_left && !--comm->polls_left)
		mock_on_another_thread(do_work, comm);
	*state = comm->polls_left ? IN_PROGRESS : 0;
	return 0;
}

#define GETTER(name, field)                                                                        \
	int name(struct comm *comm, int *value)                                                    \
	{                                                                                          \
		if (comm->polls_left)                                                              \
			abort(); /* the real one takes this for the job's own mistake */           \
		*value = comm->field;                                                              \
		return 0;                                                                          \
	}

GETTER(ncclCommCount, about.size)
GETTER(ncclCommUserRank, about.rank)
GETTER(ncclCommCuDevice, device)

int ncclCommDestroy(struct comm *comm)
{
	mock_stop_plugin(comm);
	free(comm);
	return 0;
}

int ncclCommAbort(struct comm *comm)
{
	mock_end_stuck_kernels();
	usleep(20000);
	return ncclCommDestroy(comm);
}

static int enqueue(const char *func, size_t count, int type, int peer, ON_STREAM)
{
	struct fake_event task = fake_all_reduce(count, 1);

	if (peer >= comm->about.size) {
		errno = EDOM;
		return INVALID_ARGUMENT;
	}
	task.type = strcmp(func, "Send") == 0 || strcmp(func, "Recv") == 0 ? FAKE_P2P : FAKE_COLL;
	task.func = func;
	task.dtype = type == INT8 ? "ncclInt8" : type == INT64 ? "ncclInt64" : "ncclFloat32";
	task.peer = peer;
	comm->stream = stream;
	if (count)
		mock_add_task(comm, task, depth + 1);
	return submit(comm);
}

#define CALL(name, peer, ...)                                                                      \
	int name(__VA_ARGS__, ON_STREAM)                                                           \
	{                                                                                          \
		return enqueue(&#name[4], count, type, peer, comm, stream);                        \
	}

CALL(ncclAllReduce, 0, BUFFERS, int op)
CALL(ncclAllGather, 0, BUFFERS)
CALL(ncclReduceScatter, 0, BUFFERS, int op)
CALL(ncclBroadcast, root, BUFFERS, int root)
CALL(ncclReduce, root, BUFFERS, int op, int root)
CALL(ncclSend, peer, const void *from, size_t count, int type, int peer)
CALL(ncclRecv, peer, void *to, size_t count, int type, int peer)

int ncclBcast(void *buffer, size_t count, int type, int root, ON_STREAM)
{
	return ncclBroadcast(buffer, buffer, count, type, root, comm, stream);
}

#ifdef MSCCL
CALL(ncclAlltoAll, 0, BUFFERS)
CALL(ncclGather, root, BUFFERS, int root)
CALL(ncclScatter, root, BUFFERS, int root)
CALL(ncclCustomCollective, 0, BUFFERS, int algorithm)
CALL(mscclRunAlgo, 0, const void *from, const size_t *sent, const size_t *sent_at, void *to,
     const size_t *received, const size_t *received_at, size_t count, int type, int root, int peer,
     int op, int algorithm)

int ncclAllToAllv(const void *from, const size_t *sent, const size_t *sent_at, void *to,
		  const size_t *received, const size_t *received_at, int type, ON_STREAM)
{
	return enqueue("AllToAllv", *sent, type, 0, comm, stream);
}

int ncclAllReduceConfig(BUFFERS, int op, ON_STREAM, const void *config)
{
	return ncclAllReduce(from, to, count, type, op, comm, stream);
}

int ncclCommGrow(struct comm *comm, int size, const struct unique_id *id, int rank,
		 struct comm **grown, void *config)
{
	*grown = create(3, size, comm ? comm->about.rank : rank, true);
	(*grown)->is_making = true;
	return submit(*grown);
}

int ncclAllToAll(BUFFERS, ON_STREAM)
{
	ncclGroupStart();
	for (int peer = 0; peer < comm->about.size; peer++) {
		ncclSend(from, count, type, peer, comm, stream);
		ncclRecv(to, count, type, peer, comm, stream);
	}
	return ncclGroupEnd();
}

/* Takes the excluded ranks to be the last. */
int ncclCommShrink(struct comm *comm, int *excluded, int count, struct comm **child, void *config,
		   int flags)
{
	*child = create(4, comm->about.size - count, comm->about.rank, true);
	return 0;
}

int ncclCommInitRankScalable(struct comm **comm, int size, int rank, int id_count,
			     struct unique_id *ids, void *config)
{
	return ncclCommInitRankConfig(comm, size, *ids, rank, config);
}
#endif
