/* outline.h - what stays of a process's steps when their logs are dropped for space. */
#ifndef RS_FORMAT_OUTLINE_H
#define RS_FORMAT_OUTLINE_H

#include "format/bytes.h"

#define RS_OUTLINE_FILE "outline-%u"

enum rs_outline_part {
	RS_OUTLINE_IN_OPS,
	RS_OUTLINE_LOADER,
	RS_OUTLINE_GC,
	/* In the order of their metrics. */
	RS_OUTLINE_CPU_WAIT,
	RS_OUTLINE_CPU_THROTTLED,
	RS_OUTLINE_STORAGE_WAIT,
	RS_OUTLINE_PART_COUNT
};

/* Steps in a row. It begins where the run before it ends, in steps and in time. */
struct rs_outline_run {
	uint64_t end_step; /* one past its last */
	int64_t end_ns;    /* monotonic; in the model, Unix time */
	float longest_ns;  /* of one step */
	float parts_ns[RS_OUTLINE_PART_COUNT];
	uint32_t troubles; /* a bit for each metric of the node that showed a fault */
};

/* `last` is the run before, or zeroed. */
void rs_outline_encode(struct rs_buffer *out, const struct rs_outline_run *run,
		       const struct rs_outline_run *last);
/* Replaces the run before with the next. False at the end. */
bool rs_outline_decode(struct rs_cursor *in, struct rs_outline_run *run);

#endif
