/* dispatch.h - decodes each callback and passes it on. Inlined once for each interface version. */
#ifndef RS_NCCL_DISPATCH_H
#define RS_NCCL_DISPATCH_H

#include "probes/nccl/captured.h"
#include "probes/nccl/kernel.h"
#include "probes/nccl/names.h"
#include "probes/nccl/policy.h"
#include "probes/nccl/proxy.h"
#include "probes/nccl/streams.h"
#include "probes/nccl/tasks.h"

#define RS_GET(field) rs_nccl_get(event, version, field)
#define RS_WORD(field, word_class) rs_nccl_word(event, version, field, word_class)

RS_INLINE rs_handle rs_dispatch_api(struct rs_comm *comm, const void *event, int version,
				    bool is_p2p)
{
	struct rs_nccl_task task = {
		.parent = RS_GET(RS_EVENT_PARENT),
		.count = RS_GET(RS_API_COUNT),
		.peer = is_p2p ? -1 : (int32_t)RS_GET(RS_COLL_API_ROOT),
		.stream =
			rs_handle_pointer(RS_GET(is_p2p ? RS_P2P_API_STREAM : RS_COLL_API_STREAM)),
		.kind = (uint8_t)RS_WORD(RS_API_FUNC, RS_WORD_FUNC),
		.dtype = (uint8_t)RS_WORD(RS_API_DTYPE, RS_WORD_DTYPE),
		.captured = RS_GET(is_p2p ? RS_P2P_API_CAPTURED : RS_COLL_API_CAPTURED),
	};

	rs_calls_enter_batch(comm, &task);
	rs_handle call = task.captured && comm->streams.witness ? rs_captured_call(comm, &task)
			 : is_p2p                               ? rs_calls_p2p(comm, &task)
								: rs_calls_collective(comm, &task);
	if (comm->streams.witness)
		rs_streams_call(comm, &task);
	return call;
}

/* A CeColl shares these fields with a Coll. */
RS_INLINE struct rs_nccl_task rs_decode_collective(const void *event, int version)
{
	return (struct rs_nccl_task){
		.parent = RS_GET(RS_EVENT_PARENT),
		.count = RS_GET(RS_COLL_COUNT),
		.peer = (int32_t)RS_GET(RS_COLL_ROOT),
		.kind = (uint8_t)RS_WORD(RS_COLL_FUNC, RS_WORD_FUNC),
		.dtype = (uint8_t)RS_WORD(RS_COLL_DTYPE, RS_WORD_DTYPE),
	};
}

/* Before v4 it is the first operation that says which communicator this is. */
RS_INLINE bool rs_knows_group(struct rs_comm *comm, const void *event, int version)
{
	if (version < 4 && !comm->group)
		rs_comm_identify(comm, RS_GET(RS_COLL_COMM), (int32_t)RS_GET(RS_EVENT_RANK));
	return comm->group;
}

RS_INLINE rs_handle rs_dispatch_task(struct rs_comm *comm, const struct rs_nccl_task *task,
				     const void *event, int version)
{
	if (version < 5 && comm->is_interposed)
		return rs_task_interposed((int32_t)RS_GET(RS_EVENT_RANK), task, version);
	if (rs_handle_type(task->parent) == RS_HANDLE_MARKED)
		return rs_captured_task(comm, task);
	return rs_nccl_type(event, version) == RS_NCCL_P2P ? rs_task_p2p(comm, task)
							   : rs_task_collective(comm, task);
}

RS_INLINE rs_handle rs_dispatch_coll(struct rs_comm *comm, const void *event, int version)
{
	if (!comm->is_interposed && !rs_knows_group(comm, event, version))
		return 0;
	uint16_t algorithm = RS_WORD(RS_COLL_ALGORITHM, RS_WORD_ALGORITHM);
	uint16_t protocol = RS_WORD(RS_COLL_PROTOCOL, RS_WORD_PROTOCOL);
	uint8_t channels = (uint8_t)RS_GET(RS_COLL_CHANNELS);
	rs_handle parent = RS_GET(RS_EVENT_PARENT);
	bool has_call = version >= 5 && RS_USUALLY(rs_handle_type(parent) == RS_HANDLE_CALL);
	struct rs_nccl_op *called = has_call ? rs_nccl_op_find((rs_ref)parent) : NULL;
	if (called)
		return rs_task_called(comm, called, algorithm, protocol, channels);

	struct rs_nccl_task task = rs_decode_collective(event, version);
	task.algorithm = algorithm;
	task.protocol = protocol;
	task.channels = channels;
	task.is_symmetric = rs_nccl_is_symmetric(event, version);
	return rs_dispatch_task(comm, &task, event, version);
}

RS_INLINE rs_handle rs_dispatch_p2p(struct rs_comm *comm, const void *event, int version)
{
	struct rs_nccl_task task = {
		.parent = RS_GET(RS_EVENT_PARENT),
		.count = RS_GET(RS_P2P_COUNT),
		.peer = (int32_t)RS_GET(RS_P2P_PEER),
		.kind = (uint8_t)RS_WORD(RS_P2P_FUNC, RS_WORD_FUNC),
		.dtype = (uint8_t)RS_WORD(RS_P2P_DTYPE, RS_WORD_DTYPE),
		.channels = (uint8_t)RS_GET(RS_P2P_CHANNELS),
	};

	return comm->is_interposed || rs_knows_group(comm, event, version)
		       ? rs_dispatch_task(comm, &task, event, version)
		       : 0;
}

RS_INLINE rs_handle rs_dispatch_proxy_op(struct rs_comm *comm, const void *event, int version)
{
	/* This process may carry another's transfer, whose handles mean nothing here. */
	if ((int32_t)RS_GET(RS_PROXY_PID) != RS_LOAD(rs_nccl_policy.pid))
		return 0;
	rs_handle link = rs_proxy_begin(comm, &(struct rs_nccl_transfer){
						      .task = RS_GET(RS_EVENT_PARENT),
						      .peer = (int32_t)RS_GET(RS_PROXY_PEER),
						      .steps = (uint32_t)RS_GET(RS_PROXY_STEPS),
						      .channel = (uint8_t)RS_GET(RS_PROXY_CHANNEL),
						      .sends = RS_GET(RS_PROXY_SENDS),
					      });
	if (link && version < 4)
		rs_proxy_progress(link);
	return link;
}

RS_INLINE rs_handle rs_dispatch_kernel(struct rs_comm *comm, const void *event, int version)
{
	if (version <= 3)
		return version == 3 ? rs_kernel_start_untimed(RS_GET(RS_EVENT_PARENT)) : 0;
	return rs_kernel_start(comm, RS_GET(RS_EVENT_PARENT), (uint8_t)RS_GET(RS_KERNEL_CHANNEL),
			       RS_GET(RS_KERNEL_TIME));
}

/* It needs no communicator: the transfers of another process have no handle of ours. */
RS_INLINE rs_handle rs_dispatch_step(const void *event, int version)
{
	return rs_proxy_begin_step(RS_GET(RS_EVENT_PARENT), (uint32_t)RS_GET(RS_STEP_NUMBER));
}

RS_INLINE rs_handle rs_dispatch_group(struct rs_comm *comm, const void *event, int version)
{
	(void)event;
	rs_tasks_begin(comm);
	/* Old versions report no task without this handle; with none, new ones spare us a call. */
	if (comm->streams.witness)
		return rs_handle_make(RS_HANDLE_GROUP, comm->slot, (rs_ref)comm->handle);
	return version < 5 ? rs_handle_make(RS_HANDLE_GROUP, 0, 0) : 0;
}

RS_INLINE rs_handle rs_dispatch_launch(struct rs_comm *comm, const void *event, int version)
{
	if (version < 5 || !comm->streams.witness || !comm->group)
		return 0;
	rs_streams_begin_kernel(comm, rs_handle_pointer(RS_GET(RS_KERNEL_LAUNCH_STREAM)));
	return rs_handle_make(RS_HANDLE_LAUNCH, comm->slot, (rs_ref)comm->handle);
}

RS_INLINE rs_handle rs_dispatch_batch(const struct rs_comm *comm, const void *event, int version)
{
	return version >= 5 && comm->group
		       ? rs_calls_begin_batch(comm, (int32_t)RS_GET(RS_GROUP_API_DEPTH))
		       : 0;
}

RS_INLINE rs_handle rs_dispatch_call(struct rs_comm *comm, const void *event, int version)
{
	return version >= 5 && comm->group ? rs_dispatch_api(comm, event, version, false) : 0;
}

RS_INLINE rs_handle rs_dispatch_start(rs_handle context, const void *event, int version)
{
	struct rs_comm *comm = rs_comm_find(context);
	struct rs_nccl_task task;

	switch (comm && event ? rs_nccl_type(event, version) : 0) {
	case RS_NCCL_KERNEL_CH:
		return rs_dispatch_kernel(comm, event, version);
	case RS_NCCL_PROXY_STEP:
		return rs_dispatch_step(event, version);
	case RS_NCCL_PROXY_OP:
		return rs_dispatch_proxy_op(comm, event, version);
	case RS_NCCL_GROUP:
		return rs_dispatch_group(comm, event, version);
	case RS_NCCL_KERNEL_LAUNCH:
		return rs_dispatch_launch(comm, event, version);
	case RS_NCCL_COLL:
		return rs_dispatch_coll(comm, event, version);
	case RS_NCCL_COLL_API:
		return rs_dispatch_call(comm, event, version);
	case RS_NCCL_GROUP_API:
		return rs_dispatch_batch(comm, event, version);
	case RS_NCCL_P2P:
		return rs_dispatch_p2p(comm, event, version);
	case RS_NCCL_P2P_API:
		return comm->group ? rs_dispatch_api(comm, event, version, true) : 0;
	case RS_NCCL_CE_COLL:
		task = rs_decode_collective(event, version);
		if (comm->group)
			rs_task_copy_engine(comm, &task);
		return 0;
	default:
		return 0;
	}
}

/*
 * Most stops say nothing. This may let through one of another process, but turns none of ours away.
 */
RS_INLINE bool rs_heeds_stop(rs_handle handle, int version)
{
	unsigned heeded = 1U << RS_HANDLE_STEP | 1U << RS_HANDLE_BATCH | 1U << RS_HANDLE_LINK |
			  1U << RS_HANDLE_BARE_LINK | 1U << RS_HANDLE_CHAINED |
			  1U << RS_HANDLE_LAUNCH | (unsigned)(version >= 5) << RS_HANDLE_GROUP |
			  (unsigned)(version == 3) << RS_HANDLE_KERNEL;

	return (heeded | heeded << 16) >> (handle >> 48 & 31) & 1;
}

/* The handles of a kernel's launch, its stamps and its tasks' group name their communicator. */
RS_INLINE struct rs_comm *rs_witnessed_comm(rs_handle handle)
{
	struct rs_comm *comm = rs_comm_find(
		rs_handle_make(RS_HANDLE_COMM, rs_handle_extra(handle), (rs_ref)handle));

	return comm && comm->streams.witness ? comm : NULL;
}

RS_INLINE void rs_dispatch_launch_stop(rs_handle handle)
{
	struct rs_comm *comm = rs_witnessed_comm(handle);

	if (!comm)
		return;
	if (rs_handle_type(handle) == RS_HANDLE_LAUNCH)
		rs_streams_end_kernel(comm);
	else
		rs_streams_end_tasks(comm);
}

RS_INLINE void rs_dispatch_batch_stop(rs_handle handle)
{
	rs_streams_end_batch();
	rs_calls_end_batch(handle);
}

RS_INLINE void rs_dispatch_stop(rs_handle handle, int version)
{
	unsigned type = rs_handle_type(handle);

	if (type == RS_HANDLE_STEP)
		rs_proxy_end_step(handle);
	else if (type == RS_HANDLE_BATCH)
		rs_dispatch_batch_stop(handle);
	else if (type == RS_HANDLE_LAUNCH || type == RS_HANDLE_GROUP)
		rs_dispatch_launch_stop(handle);
	else if (type == RS_HANDLE_LINK || type == RS_HANDLE_BARE_LINK)
		rs_proxy_end(handle);
	else if (type == RS_HANDLE_KERNEL && version == 3)
		rs_kernel_end_untimed(handle);
}

RS_INLINE void rs_dispatch_kernel_stop(rs_handle handle, const void *args)
{
	unsigned type = rs_handle_type(handle);
	struct rs_comm *comm = type == RS_HANDLE_STAMP ? rs_witnessed_comm(handle) : NULL;
	uint64_t gpu_ns = 0;

	if (args)
		memcpy(&gpu_ns, args, sizeof gpu_ns);
	if (comm)
		rs_witness_offer_stamp(comm->streams.witness, gpu_ns, true);
	else if (type == RS_HANDLE_KERNEL)
		rs_kernel_end(handle, gpu_ns);
}

RS_INLINE void rs_dispatch_state(rs_handle handle, int state, const void *args, int version)
{
	unsigned type = rs_handle_type(handle);

	if (type == RS_HANDLE_STEP) {
		rs_proxy_step_waits(handle, state, version >= 4 ? args : NULL);
	} else if (state == RS_NCCL_KERNEL_STOP && version >= 4) {
		rs_dispatch_kernel_stop(handle, args);
	} else if ((type == RS_HANDLE_LINK || type == RS_HANDLE_BARE_LINK) &&
		   state == RS_NCCL_PROXY_IN_PROGRESS) {
		rs_proxy_progress(handle);
	}
}

#undef RS_GET
#undef RS_WORD

#endif
