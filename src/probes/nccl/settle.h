/*
 * settle.h - with no witness: lets go of an operation once NCCL has no more to report of it, and
 * notes whose reports it has. What they are worth is decided in model/own_ends.c.
 */
#ifndef RS_NCCL_SETTLE_H
#define RS_NCCL_SETTLE_H

#include "probes/nccl/comm.h"

/* After each report that may be the last. */
void rs_settle(struct rs_nccl_op *op, rs_ref ref);
/* Its last open transfer has ended. */
void rs_settle_by_links(struct rs_nccl_op *op, rs_ref ref);

/* Whether the proxy's times may be all that the operation will have. */
static inline bool rs_relies_on_proxy(const struct rs_nccl_op *op)
{
	return !RS_LOAD(op->expects_kernels) || RS_LOAD(op->is_doubted);
}

static inline bool rs_is_split(const struct rs_nccl_op *op)
{
	return RS_LOAD(op->slot.shape.flags) & RS_OP_SPLIT;
}

static inline bool rs_had_links(const struct rs_nccl_op *op)
{
	return RS_LOAD(op->slot.shape.flags) & RS_OP_HAD_LINKS;
}

#endif
