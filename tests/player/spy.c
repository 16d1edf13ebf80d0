/*
 * A profiler plugin of the one interface SPY_VERSION that logs what it gets to $SPY_LOG.$RANK,
 * asks for $SPY_MASK, and aborts when handed a context or handle that is not its own.
 */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fake_nccl.h"

#define SYMBOL_OF(version) ncclProfiler_v##version
#define SYMBOL(version) SYMBOL_OF(version)

enum {
	CONTEXT = -1,
	MAX_HANDLES = 1 << 20
};

static int types[MAX_HANDLES]; /* a handle is the address of its event's type */
static _Atomic int used;
static FILE *log_file;

static void *make_handle(int type)
{
	int *handle = &types[used++ % MAX_HANDLES];

	*handle = type;
	return handle;
}

static int type_of(const int *handle)
{
	if (handle && (uintptr_t)handle - (uintptr_t)types >= sizeof(types))
		abort();
	return handle ? *handle : 0;
}

static int init_v1(void **context, int *mask)
{
	const char *wanted = getenv("SPY_MASK"), *stem = getenv("SPY_LOG"), *rank = getenv("RANK");
	char path[4096];

	if (!wanted || !stem || !rank)
		abort();
	snprintf(path, sizeof(path), "%s.%s", stem, rank);
	if (!log_file && !(log_file = fopen(path, "w")))
		abort();
	*mask = (int)strtol(wanted, NULL, 0);
	*context = make_handle(CONTEXT);
	return 0;
}

static int init_v4(void **context, int *mask, const char *name, uint64_t id, int nodes, int size,
		   int rank)
{
	(void)name;
	init_v1(context, mask);
	fprintf(log_file, "init %llx %d %d %d\n", (unsigned long long)id, nodes, size, rank);
	return 0;
}

static int init_v5(void **context, uint64_t id, int *mask, const char *name, int nodes, int size,
		   int rank)
{
	return init_v4(context, mask, name, id, nodes, size, rank);
}

static int start(void *context, void **handle, void *descriptor)
{
	const unsigned char *bytes = descriptor;
	uint64_t type = 0, count = 0;
	const int *parent;

	if (type_of(context) != CONTEXT)
		abort();
	memcpy(&type, bytes, SPY_VERSION < 5 ? 1 : 8);
	memcpy((void *)&parent, bytes + 8, sizeof(parent));
	if (type == FAKE_COLL)
		memcpy(&count, bytes + (SPY_VERSION < 4 ? 72 : 56), sizeof(count));
	if (type == FAKE_P2P)
		memcpy(&count, bytes + (SPY_VERSION < 4 ? 64 : 48), sizeof(count));
	fprintf(log_file, "start %d parent %d count %llu\n", (int)type, type_of(parent),
		(unsigned long long)count);
	*handle = make_handle((int)type);
	return 0;
}

static int stop(void *handle)
{
	fprintf(log_file, "stop %d\n", type_of(handle));
	return 0;
}

static int record_state(void *handle, int state, void *arguments)
{
	unsigned long long gpu_ns = state == FAKE_KERNEL_STOP ? *(uint64_t *)arguments : 0;

	fprintf(log_file, "state %d to %d at %llu\n", type_of(handle), state, gpu_ns);
	return 0;
}

static int finalize(void *context)
{
	fprintf(log_file, "finalize %d\n", type_of(context));
	return fflush(log_file);
}

FAKE_EXPORT const struct fake_plugin SYMBOL(SPY_VERSION) = {
	.name = "spy",
	.init = SPY_VERSION < 4    ? (void (*)(void))init_v1
		: SPY_VERSION == 4 ? (void (*)(void))init_v4
				   : (void (*)(void))init_v5,
	.start = start,
	.stop = stop,
	.state = record_state,
	.finalize = finalize,
};
