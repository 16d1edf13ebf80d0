/* settle.h - decides from the kernel's and the proxy's evidence whether an operation is over. */
#ifndef RS_NCCL_SETTLE_H
#define RS_NCCL_SETTLE_H

#include "probes/nccl/comm.h"

/* After each piece of evidence that may be the last. Sets the state and source, and lets go. */
void rs_settle(struct rs_nccl_op *op, rs_ref ref);
/* The usual case: every channel has given its own times. */
void rs_settle_by_kernel(struct rs_nccl_op *op, rs_ref ref);
/* Its last open transfer has ended. */
void rs_settle_by_links(struct rs_nccl_op *op, rs_ref ref);

/* Whether the proxy's times may be all that the operation will have. */
static inline bool rs_relies_on_proxy(const struct rs_nccl_op *op)
{
	return !RS_LOAD(op->expects_kernels) || RS_LOAD(op->is_doubted);
}

#endif
