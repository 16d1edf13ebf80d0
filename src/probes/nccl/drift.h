/*
 * drift.h - whose sample is this? NCCL's GPU and host each count a channel's units of work. Where
 * only the GPU counts one, every later event brings the times of an earlier unit. We count both
 * ways, to hand each sample to the operation that it belongs to. docs/nccl.md has the details.
 */
#ifndef RS_NCCL_DRIFT_H
#define RS_NCCL_DRIFT_H

#include "probes/nccl/comm.h"

enum rs_sample_verdict {
	RS_SAMPLE_OWN,
	RS_SAMPLE_SHIFTED, /* its own is owed; this one belongs to the owner given, if any */
	RS_SAMPLE_USELESS,
};

/* From the calling or launching thread, before the events that they explain. */
void rs_drift_expect_self_copy(struct rs_comm *comm, rs_ref op, unsigned channels);
void rs_drift_reassign_self_copy(struct rs_comm *comm, rs_ref op);
void rs_drift_expect_replays(struct rs_comm *comm);
void rs_drift_rank_send(struct rs_comm *comm, uint16_t number, bool is_outranked);

/* From the polling thread, for a start sample that came with the task's operation. */
enum rs_sample_verdict rs_drift_judge(struct rs_comm *comm, rs_handle task, struct rs_nccl_op *op,
				      unsigned number, uint64_t start_ns,
				      struct rs_nccl_op **owner);
/* The same, on a channel that is not known to lag. */
enum rs_sample_verdict rs_drift_check(struct rs_comm *comm, const struct rs_nccl_op *op,
				      unsigned channel_number, uint64_t start_ns);
/* An event came for an operation that we no longer have, so we cannot count it. */
void rs_drift_skip(struct rs_comm *comm, unsigned number);

#endif
