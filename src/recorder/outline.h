/* outline.h - sums up the steps as their entries are logged, in fixed room. The writer's alone. */
#ifndef RS_RECORDER_OUTLINE_H
#define RS_RECORDER_OUTLINE_H

#include "format/layout.h"
#include "format/outline.h"

enum {
	RS_MOST_OUTLINE_RUNS = 1024,
	RS_OUTLINE_RUN_BYTES = 32, /* in a file, about */
};

struct rs_outline {
	/* The one past the last gathers the step that is under way. */
	struct rs_outline_run runs[RS_MOST_OUTLINE_RUNS + 1];
	size_t count, room;
	size_t at_hand; /* the run that the last entry went to */
	bool has_own_steps;
	/* The clocks, as of the block that is being logged. */
	uint64_t ticks;
	int64_t monotonic_ns;
	double ns_per_tick;
};

/* A step's mark must come before its operations. */
void rs_outline_add_span(struct rs_outline *outline, const struct rs_span_slot *span);
void rs_outline_add_op(struct rs_outline *outline, const struct rs_op_slot *op);
/* Adds a whole file. */
void rs_outline_write(const struct rs_outline *outline, struct rs_buffer *out);

#endif
