/* A profiler plugin that asks for $IDLE_MASK and does nothing: the cost of being called at all. */
#include <stdlib.h>

#include "fake_nccl.h"

static char token;

static int init(void **context, uint64_t id, int *mask)
{
	const char *wanted = getenv("IDLE_MASK");

	(void)id;
	*mask = wanted ? (int)strtol(wanted, NULL, 0) : 0xfdf;
	*context = &token;
	return 0;
}

static int start(void *context, void **handle, void *descriptor)
{
	(void)descriptor;
	*handle = context;
	return 0;
}

static int ignore(void *handle)
{
	(void)handle;
	return 0;
}

static int ignore_state(void *handle, int state, void *arguments)
{
	(void)handle, (void)state, (void)arguments;
	return 0;
}

FAKE_EXPORT const struct fake_plugin ncclProfiler_v5 = { "idle", (void (*)(void))init, start,
							 ignore, ignore_state,         ignore };
