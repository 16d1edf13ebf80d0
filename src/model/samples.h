/* samples.h - what was sampled of a rank: its stacks, its host and hardware, and its last error. */
#ifndef RS_MODEL_SAMPLES_H
#define RS_MODEL_SAMPLES_H

#include "base/intervals.h"
#include "format/vocabulary.h"

struct rs_model;

/* By when a fault of a host or its hardware has been read. */
#define RS_READING_LAG_NS 5000000000LL

/* A frame with all its callers. The model has each once, so equal stacks are equal pointers. */
struct rs_frame {
	const struct rs_frame *caller; /* or NULL */
	const char *file, *function;   /* either may be NULL */
	uint32_t line;                 /* or 0 */
	uint16_t depth;                /* of its callers */
	bool is_system_call;           /* whose file is what it waits for */
	bool is_users;
};

enum {
	RS_MOST_FRAMES_DEEP = 256
};

/* From the first sample that showed this stack until the first that did not. */
struct rs_stack_sample {
	int64_t start_ns, end_ns; /* the end is RS_NO_TIME for the thread's last */
	const struct rs_frame *frame;
	uint32_t thread;
	uint8_t role;
	bool is_blocked; /* the thread has not run since about a second before the start */
};

/* Likewise, a value for as long as it held. */
struct rs_reading {
	int64_t start_ns, end_ns;
	const char *device; /* a GPU's bus id, a port's name, or NULL */
	double value;
	uint8_t metric;
};

struct rs_exception {
	const char *text;             /* "ValueError: bad batch"; NULL for none */
	const struct rs_frame *frame; /* where it was raised, or NULL */
	int64_t raised_ns;
	bool is_fatal; /* otherwise it was still being handled when the rank was last seen */
};

struct rs_samples {
	RS_ARRAY(struct rs_stack_sample) stacks; /* by start */
	RS_ARRAY(struct rs_reading) readings;    /* likewise */
	struct rs_exception exception;
	const char *gpu;   /* the bus id of the one that it works on, or NULL */
	int32_t gpu_fault; /* CUDA's error after a kernel failed, or 0 */
	bool was_killed_for_memory;
};

/* Any thread. Returns the model's own frame that is equal to this, but for its last two members. */
const struct rs_frame *rs_model_frame(struct rs_model *model, struct rs_frame frame);

void rs_samples_sort(struct rs_samples *samples);
/* Keeps the stacks within a stretch of time. */
void rs_samples_cut(struct rs_samples *samples, struct rs_interval time);
struct rs_samples rs_samples_copy(const struct rs_samples *samples);
void rs_samples_fini(struct rs_samples *samples);

/* Without the system call that it may end in. Accepts NULL, as do the next two. */
static inline const struct rs_frame *rs_frame_in_python(const struct rs_frame *frame)
{
	return frame && frame->is_system_call ? frame->caller : frame;
}

/* The innermost frame of the user's own code, or else of any Python. */
const struct rs_frame *rs_frame_of_user(const struct rs_frame *frame);
/* The innermost frame of that function, or NULL. */
const struct rs_frame *rs_frame_named(const struct rs_frame *frame, const char *function);

#endif
