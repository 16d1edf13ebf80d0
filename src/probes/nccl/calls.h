/* calls.h - NCCL's API events (v5 on): an operation begins here, before anything is launched. */
#ifndef RS_NCCL_CALLS_H
#define RS_NCCL_CALLS_H

#include "probes/nccl/comm.h"

/* An API event, Coll or P2p, whatever the version. */
struct rs_nccl_task {
	rs_handle parent;
	uint64_t count;
	int32_t peer; /* or the root */
	uint16_t stream, algorithm, protocol;
	uint8_t kind, dtype, channels;
	bool captured;
};

rs_handle rs_calls_begin_batch(const struct rs_comm *comm, int32_t depth);
void rs_calls_end_batch(rs_handle batch);
rs_handle rs_calls_collective(struct rs_comm *comm, const struct rs_nccl_task *task);
rs_handle rs_calls_p2p(struct rs_comm *comm, const struct rs_nccl_task *task);
/* Settles the last batch's calls for which NCCL launched nothing that it reports. */
void rs_calls_conclude(struct rs_comm *comm);

/* The operation of the framework's call that this thread is in, now ours to finish, or NULL. */
struct rs_nccl_op *rs_calls_join(struct rs_comm *comm);
/* Before v5, the same for a task that launches after its call has returned. */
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

#endif
