/* dispatch.h - decodes each callback and passes it on. Inlined once for each interface version. */
#ifndef RS_NCCL_DISPATCH_H
#define RS_NCCL_DISPATCH_H

#include "probes/nccl/kernel.h"
#include "probes/nccl/launch.h"
#include "probes/nccl/policy.h"
#include "probes/nccl/proxy.h"
#include "probes/nccl/words.h"

#define RS_GET(field) rs_nccl_get(event, version, field)
#define RS_WORD(field, word_class) rs_nccl_word(event, version, field, word_class)

/* Never 0, which means unknown. */
RS_INLINE uint16_t rs_stream_number(uint64_t stream)
{
	return (uint16_t)(stream * 0x9e3779b97f4a7c15U >> 48) | 1;
}

RS_INLINE rs_handle rs_dispatch_api(struct rs_comm *comm, const void *event, int version,
				    bool is_p2p)
{
	struct rs_nccl_task task = {
		.parent = RS_GET(RS_EVENT_PARENT),
		.count = RS_GET(RS_API_COUNT),
		.peer = is_p2p ? -1 : (int32_t)RS_GET(RS_COLL_API_ROOT),
		.stream = rs_stream_number(RS_GET(is_p2p ? RS_P2P_API_STREAM : RS_COLL_API_STREAM)),
		.kind = (uint8_t)RS_WORD(RS_API_FUNC, RS_WORD_FUNC),
		.dtype = (uint8_t)RS_WORD(RS_API_DTYPE, RS_WORD_DTYPE),
		.captured = RS_GET(is_p2p ? RS_P2P_API_CAPTURED : RS_COLL_API_CAPTURED),
	};

	return is_p2p ? rs_calls_p2p(comm, &task) : rs_calls_collective(comm, &task);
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

RS_INLINE rs_handle rs_dispatch_coll(struct rs_comm *comm, const void *event, int version)
{
	struct rs_nccl_task task = rs_decode_collective(event, version);

	task.algorithm = RS_WORD(RS_COLL_ALGORITHM, RS_WORD_ALGORITHM);
	task.protocol = RS_WORD(RS_COLL_PROTOCOL, RS_WORD_PROTOCOL);
	task.channels = (uint8_t)RS_GET(RS_COLL_CHANNELS);
	return rs_launch_collective(comm, &task);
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

	return rs_launch_p2p(comm, &task);
}

RS_INLINE rs_handle rs_dispatch_proxy_op(const void *event, int version)
{
	/* This process may carry another's transfer, whose handles mean nothing here. */
	if ((int32_t)RS_GET(RS_PROXY_PID) != RS_LOAD(rs_nccl_policy.pid))
		return 0;
	rs_handle link = rs_proxy_begin(&(struct rs_nccl_transfer){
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

/* The events that come once for each channel or step. */
RS_INLINE bool rs_is_frequent(const void *event, int version)
{
	uint64_t type = event ? rs_nccl_type(event, version) : 0;

	return type == RS_NCCL_KERNEL_CH || type == RS_NCCL_PROXY_STEP;
}

RS_INLINE rs_handle rs_dispatch_frequent(rs_handle context, const void *event, int version)
{
	struct rs_comm *comm = rs_comm_find(context);

	if (!comm)
		return 0;
	if (rs_nccl_type(event, version) == RS_NCCL_PROXY_STEP)
		return rs_proxy_begin_step(RS_GET(RS_EVENT_PARENT),
					   (uint32_t)RS_GET(RS_STEP_NUMBER));
	if (version <= 3)
		return version == 3 ? rs_kernel_start_untimed(RS_GET(RS_EVENT_PARENT)) : 0;
	return rs_kernel_start(comm, RS_GET(RS_EVENT_PARENT), (unsigned)RS_GET(RS_KERNEL_CHANNEL),
			       RS_GET(RS_KERNEL_TIME));
}

RS_INLINE rs_handle rs_dispatch_start(rs_handle context, const void *event, int version)
{
	if (rs_is_frequent(event, version))
		return rs_dispatch_frequent(context, event, version);
	struct rs_comm *comm = rs_comm_find(context);
	if (!comm || !event)
		return 0;
	uint64_t type = rs_nccl_type(event, version);
	if (type == RS_NCCL_PROXY_OP)
		return rs_dispatch_proxy_op(event, version);
	if (type == RS_NCCL_GROUP) {
		rs_launch_begin(comm);
		/* Old versions report no task without this handle; with none, new ones spare us a
		 * call. */
		return version < 5 ? rs_handle_make(RS_HANDLE_GROUP, 0, 0) : 0;
	}
	if (version < 4 && !comm->group && (type == RS_NCCL_COLL || type == RS_NCCL_P2P))
		rs_comm_identify(comm, RS_GET(RS_COLL_COMM), (int32_t)RS_GET(RS_EVENT_RANK));
	if (!comm->group)
		return 0;
	if (type == RS_NCCL_COLL)
		return rs_dispatch_coll(comm, event, version);
	if (type == RS_NCCL_COLL_API)
		return rs_dispatch_api(comm, event, version, false);
	if (type == RS_NCCL_GROUP_API)
		return rs_calls_begin_batch(comm, (int32_t)RS_GET(RS_GROUP_API_DEPTH));
	if (type == RS_NCCL_P2P)
		return rs_dispatch_p2p(comm, event, version);
	if (type == RS_NCCL_P2P_API)
		return rs_dispatch_api(comm, event, version, true);
	if (type == RS_NCCL_CE_COLL) {
		struct rs_nccl_task task = rs_decode_collective(event, version);
		rs_launch_copy_engine(comm, &task);
	}
	return 0;
}

RS_INLINE void rs_dispatch_stop(rs_handle handle, int version)
{
	enum rs_handle_type type = rs_handle_type(handle);

	if (type == RS_HANDLE_STEP)
		rs_proxy_end_step(handle);
	else if (type == RS_HANDLE_BATCH)
		rs_calls_end_batch(handle);
	else if (type == RS_HANDLE_LINK || type == RS_HANDLE_BARE_LINK)
		rs_proxy_end(handle);
	else if (type == RS_HANDLE_KERNEL && version == 3)
		rs_kernel_end_untimed(handle);
}

RS_INLINE void rs_dispatch_state(rs_handle handle, int state, const void *args, int version)
{
	enum rs_handle_type type = rs_handle_type(handle);
	uint64_t value = 0;

	if (version >= 4 && args)
		memcpy(&value, args, sizeof value);
	if (type == RS_HANDLE_KERNEL && state == RS_NCCL_KERNEL_STOP && version >= 4)
		rs_kernel_end(handle, value);
	else if (type == RS_HANDLE_STEP)
		rs_proxy_step_waits(handle, state, value);
	else if ((type == RS_HANDLE_LINK || type == RS_HANDLE_BARE_LINK) &&
		 state == RS_NCCL_PROXY_IN_PROGRESS)
		rs_proxy_progress(handle);
}

#undef RS_GET
#undef RS_WORD

#endif
