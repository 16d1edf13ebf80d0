/* captured.h - calls under graph capture, on a communicator whose witness will see the replays. */
#ifndef RS_NCCL_CAPTURED_H
#define RS_NCCL_CAPTURED_H

#include "probes/nccl/calls.h"

/* For an API event. Returns the parent of its tasks, at capture and at each replay. */
rs_handle rs_captured_call(struct rs_comm *comm, const struct rs_nccl_task *task);
/* For a Coll or P2p with that parent. NCCL reports it at capture, or at each replay, or never. */
rs_handle rs_captured_task(struct rs_comm *comm, const struct rs_nccl_task *task);

#endif
