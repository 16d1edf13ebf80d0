/* ring.h - makes the ring: a preallocated shared mapping, in the safest place that has room. */
#ifndef RS_RECORDER_RING_H
#define RS_RECORDER_RING_H

#include "store/files.h"

struct rs_ring_mapping {
	struct rs_ring_header *header;
	size_t bytes;
	struct rs_path path; /* empty when it is only in memory */
};

/* The most that a file may take under the process's limits. */
uint64_t rs_largest_file_bytes(void);

/* In the process folder, which must be local. -EREMOTE if the ring belongs on the node. */
int rs_ring_create_in_folder(struct rs_ring_mapping *ring, const char *folder, size_t budget_bytes);
/* On this node, or failing that in memory, with a warning. Never touches the process folder. */
int rs_ring_create_on_node(struct rs_ring_mapping *ring, const char *folder, size_t budget_bytes);
/* Unmaps and removes a ring that was never used. */
void rs_ring_discard(struct rs_ring_mapping *ring);

#endif
