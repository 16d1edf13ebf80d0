/* stack_slices.h - a thread's samples as slices that nest, as in a flame chart. */
#ifndef RS_EXPORT_TIMELINE_STACK_SLICES_H
#define RS_EXPORT_TIMELINE_STACK_SLICES_H

#include "model/model.h"

struct rs_stack_slice {
	int64_t start_ns, end_ns;
	const struct rs_frame *frame;
	uint32_t thread;
	uint8_t role;
};

/* A thread's come by start, the outer first. */
typedef RS_ARRAY(struct rs_stack_slice) rs_stack_slices;

/* Cut to that time. Release with RS_CLEAR(). */
rs_stack_slices rs_slice_stacks(const struct rs_rank *rank, struct rs_interval time);

#endif
