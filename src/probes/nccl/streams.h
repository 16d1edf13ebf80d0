/* streams.h - shows a communicator's launches to its witness, from interface v5 on. */
#ifndef RS_NCCL_STREAMS_H
#define RS_NCCL_STREAMS_H

#include "probes/nccl/calls.h"

/* All of these need a communicator that has a witness. */

/* After an API event has made its operation. */
void rs_streams_call(struct rs_comm *comm, const struct rs_nccl_task *task);
/* Around the launch of a kernel. */
void rs_streams_begin_kernel(struct rs_comm *comm, void *stream);
void rs_streams_end_kernel(struct rs_comm *comm);
/* A task of the kernel that this thread has just launched. False if there is no such kernel. */
bool rs_streams_add(struct rs_comm *comm, struct rs_nccl_op *op);
/* That kernel's tasks have all been reported. */
void rs_streams_end_tasks(struct rs_comm *comm);
void rs_streams_close(struct rs_comm *comm);

/* This thread's group of calls has returned, on whichever communicators. */
void rs_streams_end_batch(void);
/* A call has returned with its launch done, or with that left to a thread of NCCL's. */
void rs_streams_note_return(bool has_launched);

#endif
