/* arguments.h - what the arguments of an intercepted call mean. */
#ifndef RS_SHIM_ARGUMENTS_H
#define RS_SHIM_ARGUMENTS_H

#include "probes/nccl_shim/batch.h"
#include "probes/nccl_shim/request.h"

/* For a call that communicates. False unless it is to be recorded. */
bool rs_shim_read_task(const struct rs_shim_request *request, struct rs_shim_task *task);

/*
 * For a call that makes communicators: what is known beforehand of the one at `index`. False past
 * the last that is to be recorded. Once for each, as it counts splits.
 */
bool rs_shim_read_comm(const struct rs_shim_request *request, int32_t index,
		       struct rs_shim_comm *comm);

#endif
