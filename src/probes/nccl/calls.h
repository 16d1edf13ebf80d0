/* calls.h - NCCL's API events (v5 on): an operation begins here, before anything is launched. */
#ifndef RS_NCCL_CALLS_H
#define RS_NCCL_CALLS_H

#include "probes/nccl/comm.h"

/* An API event, Coll or P2p, whatever the version. */
struct rs_nccl_task {
	rs_handle parent;
	uint64_t count;
	int32_t peer; /* or the root */
	void *stream;
	uint16_t algorithm, protocol;
	uint8_t kind, dtype, channels;
	bool captured, is_symmetric;
};

rs_handle rs_calls_begin_batch(const struct rs_comm *comm, int32_t depth);
void rs_calls_end_batch(rs_handle batch);
/* For each API event, before one of the next two. */
void rs_calls_enter_batch(struct rs_comm *comm, const struct rs_nccl_task *task);
rs_handle rs_calls_collective(struct rs_comm *comm, const struct rs_nccl_task *task);
rs_handle rs_calls_p2p(struct rs_comm *comm, const struct rs_nccl_task *task);
/* Settles the last batch's calls for which NCCL launched nothing that it reports. */
void rs_calls_conclude(struct rs_comm *comm);

/* The operation of the framework's call that this thread is in, now ours to finish, or NULL. */
struct rs_nccl_op *rs_calls_join(struct rs_comm *comm);
/* The same for a task that launches after the framework's call has returned. */
struct rs_nccl_op *rs_calls_join_returned(struct rs_comm *comm, const struct rs_nccl_task *task);

/* A new operation for the task, or NULL. It waits for its launch. */
struct rs_nccl_op *rs_calls_new_op(struct rs_comm *comm, const struct rs_nccl_task *task,
				   uint64_t enqueue_ticks);
/* Numbers it, unless that has been done. */
void rs_calls_number(struct rs_comm *comm, struct rs_nccl_op *op);

static inline uint64_t rs_task_bytes(const struct rs_nccl_task *task)
{
	return task->count * rs_dtype_bytes(task->dtype);
}

/* With all members' shares, where their number is known. */
static inline uint64_t rs_task_whole_bytes(const struct rs_comm *comm,
					   const struct rs_nccl_task *task)
{
	return rs_task_bytes(task) *
	       (rs_kind_counts_shares(task->kind) && comm->size ? (uint64_t)comm->size : 1);
}

/* Never 0, which means unknown. */
static inline uint16_t rs_stream_number(const void *stream)
{
	return (uint16_t)((uintptr_t)stream * 0x9e3779b97f4a7c15U >> 48) | 1;
}

struct rs_op_shape rs_task_shape(const struct rs_comm *comm, const struct rs_nccl_task *task);

/* In nested groups NCCL may stop the batch's event before it launches. */
static inline bool rs_batch_is_nested(rs_handle batch)
{
	return !rs_handle_extra(batch);
}

#endif
