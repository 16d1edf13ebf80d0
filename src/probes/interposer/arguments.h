/* arguments.h - what the arguments of an intercepted call mean. */
#ifndef RS_INTERPOSER_ARGUMENTS_H
#define RS_INTERPOSER_ARGUMENTS_H

#include "probes/interposer/batch.h"
#include "probes/interposer/request.h"

/* For a call that communicates. False unless it is to be recorded. */
bool rs_interposer_read_task(const struct rs_interposer_request *request,
			     struct rs_interposer_task *task);
/* For such a call: its communicator. */
const void *rs_interposer_handle_of(const struct rs_interposer_request *request);
/* Whether the call ends the kernels of the communicator in its first argument. */
bool rs_interposer_aborts(const struct rs_interposer_request *request);

/*
 * For a call that makes communicators: what is known beforehand of the one at `index`. False past
 * the last that is to be recorded. Once for each, as it counts splits.
 */
bool rs_interposer_read_comm(const struct rs_interposer_request *request, int32_t index,
			     struct rs_interposer_comm *comm);

#endif
