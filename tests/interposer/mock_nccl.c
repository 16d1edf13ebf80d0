/*
 * An NCCL that moves no data. Like the real one it calls its own interface, launches at the
 * outermost ncclGroupEnd, and from version 2.23 on starts the plugin. MOCK_VERSION is its version;
 * MOCK_STUCK_AT is the launch that never ends. With MSCCL defined it has that fork's functions, and
 * NCCL's newest.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define OPTIONAL
#include "vendor.h"

#define KERNEL_NS 3000000

struct comm {
	int size, rank, device;
	bool is_blocking, has_work, is_making;
	int polls_left; /* until what is in progress ends */
	struct stream *stream;
	struct comm *child, **child_place;
};

static _Thread_local int depth;
static _Thread_local struct comm *touched[8];
static _Thread_local unsigned touched_count;

static int setting(const char *name, int otherwise)
{
	const char *text = getenv(name);

	return text ? (int)strtol(text, NULL, 10) : otherwise;
}

int ncclGetVersion(int *version)
{
	*version = setting("MOCK_VERSION", VERSION);
	return 0;
}

int ncclGetUniqueId(struct unique_id *id)
{
	snprintf(id->bytes, sizeof id->bytes, "%127d", getpid());
	return 0;
}

static void start_plugin(const struct comm *comm)
{
	const char *path = getenv("NCCL_PROFILER_PLUGIN");
	void *library =
		path && setting("MOCK_VERSION", VERSION) >= 22300 ? dlopen(path, RTLD_NOW) : NULL;
	void **plugin = library ? dlsym(library, "ncclProfiler_v4") : NULL, *context;
	static int mask;

	if (plugin)
		((int (*)(void **, int *, const char *, uint64_t, int, int, int, void *))plugin[1])(
			&context, &mask, NULL, 1, 1, comm->size, comm->rank, NULL);
}

static void do_work(struct comm *comm)
{
	static int launches;

	if (comm->is_making)
		start_plugin(comm);
	if (comm->child_place)
		*comm->child_place = comm->child;
	if (comm->has_work)
		mock_launch(comm->stream, comm->device,
			    ++launches == setting("MOCK_STUCK_AT", 0) ? -1 : KERNEL_NS);
	comm->has_work = comm->is_making = false;
	comm->child_place = NULL;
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

static struct comm *create(int size, int rank, bool is_blocking)
{
	struct comm *comm = malloc(sizeof *comm);

	*comm = (struct comm){ .size = size, .rank = rank, .is_blocking = is_blocking };
	cuCtxGetDevice(&comm->device);
	return comm;
}

int ncclCommInitRankConfig(struct comm **comm, int size, struct unique_id id, int rank,
			   void *config)
{
	if (id.bytes[0] != ' ' || id.bytes[126] == ' ' || rank >= size)
		return INVALID_ARGUMENT;
	*comm = create(size, rank, setting("NCCL_COMM_BLOCKING", 1));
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
		comms[i] = create(count, i, true);
		comms[i]->device = i;
	}
	return 0;
}

/* Takes the color to be the rank's parity. As in 2.21, it never says that it is in progress. */
int ncclCommSplit(struct comm *comm, int color, int key, struct comm **child, void *config)
{
	*child = NULL;
	comm->child =
		color < 0 ? NULL
			  : create((comm->size + 1 - color) / 2, comm->rank / 2, comm->is_blocking);
	comm->child_place = child;
	submit(comm);
	return 0;
}

int ncclCommGetAsyncError(struct comm *comm, int *state)
{
	if (comm->polls_left && !--comm->polls_left)
		do_work(comm);
	*state = comm->polls_left ? IN_PROGRESS : 0;
	return 0;
}

#define GETTER(name, field)                                                                        \
	int name(struct comm *comm, int *field)                                                    \
	{                                                                                          \
		if (comm->polls_left)                                                              \
			abort(); /* the real one takes this for the job's own mistake */           \
		*field = comm->field;                                                              \
		return 0;                                                                          \
	}

GETTER(ncclCommCount, size)
GETTER(ncclCommUserRank, rank)
GETTER(ncclCommCuDevice, device)

int ncclCommDestroy(struct comm *comm)
{
	free(comm);
	return 0;
}

int ncclCommAbort(struct comm *comm)
{
	mock_end_stuck_kernels();
	usleep(20000);
	return ncclCommDestroy(comm);
}

static int enqueue(int peer, ON_STREAM)
{
	if (peer >= comm->size) {
		errno = EDOM;
		return INVALID_ARGUMENT;
	}
	comm->has_work = true;
	comm->stream = stream;
	return submit(comm);
}

#define CALL(name, peer, ...)                                                                      \
	int name(__VA_ARGS__, ON_STREAM)                                                           \
	{                                                                                          \
		return enqueue(peer, comm, stream);                                                \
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
CALL(ncclAllToAllv, 0, const void *from, const size_t *sent, const size_t *sent_at, void *to,
     const size_t *received, const size_t *received_at, int type)
CALL(mscclRunAlgo, 0, const void *from, const size_t *sent, const size_t *sent_at, void *to,
     const size_t *received, const size_t *received_at, size_t count, int type, int root, int peer,
     int op, int algorithm)

int ncclAllToAll(BUFFERS, ON_STREAM)
{
	ncclGroupStart();
	for (int peer = 0; peer < comm->size; peer++) {
		ncclSend(from, count, type, peer, comm, stream);
		ncclRecv(to, count, type, peer, comm, stream);
	}
	return ncclGroupEnd();
}

/* Takes the excluded ranks to be the last. */
int ncclCommShrink(struct comm *comm, int *excluded, int count, struct comm **child, void *config,
		   int flags)
{
	*child = create(comm->size - count, comm->rank, true);
	return 0;
}

int ncclCommInitRankScalable(struct comm **comm, int size, int rank, int id_count,
			     struct unique_id *ids, void *config)
{
	return ncclCommInitRankConfig(comm, size, *ids, rank, config);
}
#endif
