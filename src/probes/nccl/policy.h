/* policy.h - which events to ask NCCL for, given its version and what else can see its work. */
#ifndef RS_NCCL_POLICY_H
#define RS_NCCL_POLICY_H

#include "probes/nccl/abi.h"
#include "probes/witness/witness.h"

struct rs_nccl_task;

struct rs_nccl_policy {
	int32_t pid;
	bool has_started;   /* NCCL has started the plugin */
	bool is_replaced;   /* by the interposer, so the plugin records no new communicator */
	bool wants_kernels; /* once off, never on again: that would make NCCL's counters drift */
	bool links_end;     /* those of the proxies that copy with CUDA start and never stop */

	/* The interposer's. Before v5 it records the communicators that it sees made. */
	unsigned interposed_inits; /* under way */
	uint64_t last_declined_id; /* of the communicator that the plugin last left to it */
	/* The operation of the call that this thread is launching, for that rank's task; or 0. */
	rs_ref (*find_interposed)(int32_t rank, const struct rs_nccl_task *task);
};

extern struct rs_nccl_policy rs_nccl_policy;

/* At each init, one at a time. Records NCCL's version and settings, and sets the mask. */
void rs_policy_greet(const struct rs_nccl_greeting *greeting, const struct rs_witness *witness);
/* Instead of that, when we will not record. */
void rs_policy_decline(const struct rs_nccl_greeting *greeting);
/* Asks for these too, for the next plugin. */
void rs_policy_add_events(int events);
/* From now on kernel events would slow the job. They stop, unless the user has chosen them. */
void rs_policy_spare_kernel_events(void);
/* A communicator has launched, or is gone: it will take no more shared memory. */
void rs_policy_room_taken(void);

static inline bool rs_policy_is_interposed(const struct rs_nccl_greeting *greeting)
{
	return greeting->version < 5 && RS_ACQUIRE(rs_nccl_policy.interposed_inits);
}

/* For the PyTorch probe: it will tell of each capture before it begins, and one does begin. */
RINGSIDE_API void rs_python_watches_captures(void);
RINGSIDE_API void rs_python_capture_begins(void);

#endif
