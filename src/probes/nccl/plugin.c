/* The symbols that NCCL looks for. Every callback succeeds: a failure would crash some versions. */
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "probes/nccl/chain.h"
#include "probes/nccl/dispatch.h"
#include "recorder/recorder.h"

uint64_t rs_handle_salt;

__attribute__((constructor)) static void choose_salt(void)
{
	rs_handle_salt = (uint64_t)getpid() << 48 & RS_SALT_BITS;
}

static int greet(void **context, const struct rs_nccl_greeting *greeting)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int saved_errno = errno;
	bool is_replaced = RS_LOAD(rs_nccl_policy.is_replaced);
	bool is_recording = !is_replaced && rs_recorder_start();

	/* One mask serves all communicators, so the last decision must be the last stored. */
	pthread_mutex_lock(&lock);
	int mask = is_recording ? rs_policy_greet(greeting) : 0;
	if (!rs_chain_load(greeting, mask) && greeting->mask)
		RS_STORE(*greeting->mask, mask);
	pthread_mutex_unlock(&lock);

	rs_handle handle =
		is_replaced ? rs_handle_make(RS_HANDLE_COMM, 0, 0) : rs_comm_open(greeting);
	*context =
		rs_handle_pointer(rs_chain_is_active() ? rs_chain_greet(greeting, handle) : handle);
	errno = saved_errno;
	return 0;
}

static int finalize(void *context)
{
	int saved_errno = errno;

	rs_comm_close(rs_chain_is_active() ? rs_chain_finalize((uintptr_t)context)
					   : (uintptr_t)context);
	errno = saved_errno;
	return 0;
}

#define CALLBACKS(v)                                                                               \
	RS_RARE static int start_any_v##v(void *context, void **handle, void *event)               \
	{                                                                                          \
		rs_handle ours = rs_chain_is_active()                                              \
					 ? rs_chain_start((uintptr_t)context, event, v)            \
					 : rs_dispatch_start((uintptr_t)context, event, v);        \
		*handle = rs_handle_pointer(ours);                                                 \
		return 0;                                                                          \
	}                                                                                          \
	/* Apart from the rest, so that it saves no registers for them. */                         \
	static int start_v##v(void *context, void **handle, void *event)                           \
	{                                                                                          \
		if (!rs_is_frequent(event, v) || rs_chain_is_active())                             \
			return start_any_v##v(context, handle, event);                             \
		*handle = rs_handle_pointer(rs_dispatch_frequent((uintptr_t)context, event, v));   \
		return 0;                                                                          \
	}                                                                                          \
	static int stop_v##v(void *handle)                                                         \
	{                                                                                          \
		if ((uintptr_t)handle >> 60 == RS_HANDLE_CHAINED)                                  \
			rs_chain_stop((uintptr_t)handle, v);                                       \
		else                                                                               \
			rs_dispatch_stop((uintptr_t)handle, v);                                    \
		return 0;                                                                          \
	}                                                                                          \
	static int state_v##v(void *handle, int state, void *args)                                 \
	{                                                                                          \
		if ((uintptr_t)handle >> 60 == RS_HANDLE_CHAINED)                                  \
			rs_chain_state((uintptr_t)handle, state, args, v);                         \
		else                                                                               \
			rs_dispatch_state((uintptr_t)handle, state, args, v);                      \
		return 0;                                                                          \
	}

#define EXPORT(v, signature)                                                                       \
	CALLBACKS(v)                                                                               \
	__attribute__((visibility("default")))                                                     \
	const struct rs_nccl_plugin ncclProfiler_v##v = { "ringside", { .signature = init_v##v },  \
							  start_v##v, stop_v##v,                   \
							  state_v##v, finalize }

#define ANONYMOUS_PLUGIN(v)                                                                        \
	static int init_v##v(void **context, int *mask)                                            \
	{                                                                                          \
		return greet(context,                                                              \
			     &(struct rs_nccl_greeting){ .version = (v),                           \
							 .mask = mask,                             \
							 .caller = __builtin_return_address(0) }); \
	}                                                                                          \
	EXPORT(v, v1)

#define PLUGIN(v)                                                                                  \
	static int init_v##v(void **context, uint64_t id, int *mask, const char *name, int nodes,  \
			     int size, int rank, void *logger)                                     \
	{                                                                                          \
		return greet(context, &(struct rs_nccl_greeting){ v, mask, name, id, nodes, size,  \
								  rank, logger });                 \
	}                                                                                          \
	EXPORT(v, v5)

static int init_v4(void **context, int *mask, const char *name, uint64_t id, int nodes, int size,
		   int rank, void *logger)
{
	return greet(context,
		     &(struct rs_nccl_greeting){ 4, mask, name, id, nodes, size, rank, logger });
}

ANONYMOUS_PLUGIN(1);
ANONYMOUS_PLUGIN(2);
ANONYMOUS_PLUGIN(3);
EXPORT(4, v4);
PLUGIN(5);
PLUGIN(6);
PLUGIN(7);
