/*
 * tasks.h - Group, Coll and P2p events: operations get their numbers, in the order they will run.
 */
#ifndef RS_NCCL_TASKS_H
#define RS_NCCL_TASKS_H

#include "probes/nccl/calls.h"

/* A kernel's launch begins. */
void rs_tasks_begin(struct rs_comm *comm);
rs_handle rs_task_collective(struct rs_comm *comm, const struct rs_nccl_task *task);
/* The same, when the collective's API event has made the operation already. */
rs_handle rs_task_called(struct rs_comm *comm, struct rs_nccl_op *op, uint16_t algorithm,
			 uint16_t protocol, unsigned channels);
rs_handle rs_task_p2p(struct rs_comm *comm, const struct rs_nccl_task *task);
/* Adds what only the plugin knows to the operation that the interposer has made for the task. */
rs_handle rs_task_interposed(int32_t rank, const struct rs_nccl_task *task, int version);
void rs_task_copy_engine(struct rs_comm *comm, const struct rs_nccl_task *task);

/* For tasks.c and p2p.c. */

/* Whether NCCL reports this task as it captures it, though nothing runs. */
static inline bool rs_task_is_phantom(const struct rs_comm *comm, const struct rs_nccl_task *task)
{
	return RS_LOAD(comm->is_capturing) && rs_handle_type(task->parent) == RS_HANDLE_CAPTURED;
}

/* The operation that an API event or a framework's call has begun for the task, or NULL. */
struct rs_nccl_op *rs_task_find_op(struct rs_comm *comm, const struct rs_nccl_task *task);
/* Adds a task on that many channels to the operation. Returns its ref. */
rs_ref rs_task_add(struct rs_comm *comm, struct rs_nccl_op *op, unsigned channels);
/* Keeps the numbering true when there is no slot for the task. */
void rs_task_skip(struct rs_comm *comm, const struct rs_nccl_task *task);

#endif
