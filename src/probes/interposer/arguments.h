/* arguments.h - what the arguments of an intercepted call mean. */
#ifndef RS_SHIM_ARGUMENTS_H
#define RS_SHIM_ARGUMENTS_H

#include "probes/interposer/batch.h"
#include "probes/interposer/request.h"

/* For a call that communicates. False unless it is to be recorded. */
bool rs_shim_read_task(const struct rs_shim_request *request, struct rs_shim_task *task);
/* For such a call: its communicator. */
const void *rs_shim_handle_of(const struct rs_shim_request *request);
/* Whether the call ends the kernels of the communicator in its first argument. */
bool rs_shim_aborts(const struct rs_shim_request *request);

/*
 * For a call that makes communicators: what is known beforehand of the one at `index`. False past
 * the last that is to be recorded. Once for each, as it counts splits.
 */
bool rs_shim_read_comm(const struct rs_shim_request *request, int32_t index,
		       struct rs_shim_comm *comm);

#endif
