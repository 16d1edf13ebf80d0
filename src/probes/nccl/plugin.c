/* The symbols that NCCL looks for. Every callback succeeds: a failure would crash some versions. */
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "probes/nccl/chain.h"
#include "probes/nccl/dispatch.h"
#include "probes/witness/driver.h"
#include "recorder/recorder.h"

uint64_t rs_handle_salt;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Another thread may have held the lock, and the child has no such thread. */
static void in_forked_child(void)
{
	pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void set_up(void)
{
	pthread_atfork(NULL, NULL, in_forked_child);
	rs_handle_salt = (uint64_t)getpid() << 52 & RS_SALT_BITS;
}

/* Only from v5 on does NCCL name the stream. It calls init with the communicator's context set. */
static struct rs_witness *open_witness(const struct rs_nccl_greeting *greeting)
{
	void *context = NULL;

	return greeting->version >= 5 && rs_driver_find() && !rs_driver.get_context(&context)
		       ? rs_witness_open(context)
		       : NULL;
}

static int greet(void **context, const struct rs_nccl_greeting *greeting)
{
	int saved_errno = errno;
	bool is_replaced = RS_LOAD(rs_nccl_policy.is_replaced);
	bool is_recording = !is_replaced && rs_recorder_start();
	struct rs_witness *witness = is_recording ? open_witness(greeting) : NULL;

	/* One mask serves all communicators, so the last decision must be the last stored. */
	pthread_mutex_lock(&lock);
	if (is_recording)
		rs_policy_greet(greeting, witness);
	else
		rs_policy_decline(greeting);
	rs_chain_load(greeting);
	pthread_mutex_unlock(&lock);

	rs_handle handle = is_replaced ? rs_handle_make(RS_HANDLE_COMM, 0, 0)
				       : rs_comm_open(greeting, witness);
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

/* A function of its own for each common event, so that none saves registers for the others. */
#define STARTER(kind, v)                                                                           \
	RS_HOT RS_RARE static int start_##kind##_v##v(void *context, void **handle, void *event)   \
	{                                                                                          \
		struct rs_comm *comm = rs_comm_find((uintptr_t)context);                           \
		*handle = rs_handle_pointer(comm ? rs_dispatch_##kind(comm, event, v) : 0);        \
		return 0;                                                                          \
	}

#define CALLBACKS(v)                                                                               \
	STARTER(kernel, v)                                                                         \
	STARTER(proxy_op, v)                                                                       \
	STARTER(batch, v)                                                                          \
	STARTER(call, v)                                                                           \
	STARTER(launch, v)                                                                         \
	STARTER(group, v)                                                                          \
	STARTER(coll, v)                                                                           \
	RS_RARE static int start_any_v##v(void *context, void **handle, void *event)               \
	{                                                                                          \
		rs_handle ours = rs_chain_is_active()                                              \
					 ? rs_chain_start((uintptr_t)context, event, v)            \
					 : rs_dispatch_start((uintptr_t)context, event, v);        \
		*handle = rs_handle_pointer(ours);                                                 \
		return 0;                                                                          \
	}                                                                                          \
	RS_HOT static int start_v##v(void *context, void **handle, void *event)                    \
	{                                                                                          \
		uint64_t type = event && !rs_chain_is_active() ? rs_nccl_type(event, v) : 0;       \
		if (__builtin_expect(type == RS_NCCL_PROXY_STEP, 1)) {                             \
			*handle = rs_handle_pointer(rs_dispatch_step(event, v));                   \
			return 0;                                                                  \
		}                                                                                  \
		if (__builtin_expect(type == RS_NCCL_KERNEL_CH, 1))                                \
			return start_kernel_v##v(context, handle, event);                          \
		if (type == RS_NCCL_PROXY_OP)                                                      \
			return start_proxy_op_v##v(context, handle, event);                        \
		if (type == RS_NCCL_COLL)                                                          \
			return start_coll_v##v(context, handle, event);                            \
		if (type == RS_NCCL_COLL_API)                                                      \
			return start_call_v##v(context, handle, event);                            \
		if (type == RS_NCCL_GROUP_API)                                                     \
			return start_batch_v##v(context, handle, event);                           \
		if (type == RS_NCCL_KERNEL_LAUNCH)                                                 \
			return start_launch_v##v(context, handle, event);                          \
		if (type == RS_NCCL_GROUP)                                                         \
			return start_group_v##v(context, handle, event);                           \
		return start_any_v##v(context, handle, event);                                     \
	}                                                                                          \
	RS_HOT RS_RARE static int stop_any_v##v(rs_handle handle)                                  \
	{                                                                                          \
		if (rs_handle_type(handle) == RS_HANDLE_CHAINED)                                   \
			rs_chain_stop(handle, v);                                                  \
		else                                                                               \
			rs_dispatch_stop(handle, v);                                               \
		return 0;                                                                          \
	}                                                                                          \
	RS_HOT static int stop_v##v(void *handle)                                                  \
	{                                                                                          \
		if (rs_handle_type((uintptr_t)handle) != RS_HANDLE_STEP)                           \
			return rs_heeds_stop((uintptr_t)handle, v)                                 \
				       ? stop_any_v##v((uintptr_t)handle)                          \
				       : 0;                                                        \
		rs_proxy_end_step((uintptr_t)handle);                                              \
		return 0;                                                                          \
	}                                                                                          \
	RS_HOT RS_RARE static int state_any_v##v(rs_handle handle, int state, void *args)          \
	{                                                                                          \
		if (__builtin_expect(rs_handle_type(handle) == RS_HANDLE_CHAINED, 0))              \
			rs_chain_state(handle, state, args, v);                                    \
		else                                                                               \
			rs_dispatch_state(handle, state, args, v);                                 \
		return 0;                                                                          \
	}                                                                                          \
	RS_HOT static int state_v##v(void *handle, int state, void *args)                          \
	{                                                                                          \
		if (__builtin_expect(rs_handle_type((uintptr_t)handle) != RS_HANDLE_STEP, 0))      \
			return state_any_v##v((uintptr_t)handle, state, args);                     \
		rs_dispatch_state((uintptr_t)handle, state, args, v);                              \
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
