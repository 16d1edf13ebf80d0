/* policy.h - which events to ask NCCL for, given its version and the room in /dev/shm. */
#ifndef RS_NCCL_POLICY_H
#define RS_NCCL_POLICY_H

#include "probes/nccl/abi.h"

struct rs_nccl_policy {
	int32_t pid;
	bool has_started;   /* so the interposer lies dormant */
	bool is_replaced;   /* by the interposer, so the plugin records no new communicator */
	bool wants_kernels; /* once off, never on again: that would make NCCL's counters drift */
	bool links_end;     /* those of the proxies that copy with CUDA start and never stop */
};

extern struct rs_nccl_policy rs_nccl_policy;

/* At each init. Records NCCL's version and settings, and returns the mask that we want. */
int rs_policy_greet(const struct rs_nccl_greeting *greeting);
/* A communicator has launched, or is gone: it will take no more shared memory. */
void rs_policy_room_taken(void);

#endif
