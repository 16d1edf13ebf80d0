/* gpu.h - what the witnesses of one CUDA context share: its clock, and the markers' ring. */
#ifndef RS_WITNESS_GPU_H
#define RS_WITNESS_GPU_H

#include <stdbool.h>
#include <stdint.h>

/* What a marker kernel writes to host memory, in one store. */
struct rs_mark {
	uint64_t gpu_ns; /* on the GPU's timer, as NCCL's stamps are */
	uint32_t id;     /* an rs_mark_type above a number */
	uint32_t count;  /* of the marks so far, with this one */
};

enum rs_mark_type {
	RS_MARK_ANCHOR, /* ties the GPU's timer to the events' clock */
	RS_MARK_EAGER,  /* a witness's index, above 16 bits of a launch's serial */
	RS_MARK_START,  /* a captured operation's number */
	RS_MARK_END,
};

enum {
	RS_MARK_TYPE_SHIFT = 30,
	RS_MARK_NUMBER = (1 << RS_MARK_TYPE_SHIFT) - 1,
};

/* Never freed. */
struct rs_gpu {
	void *context;
	unsigned long long context_id;
	unsigned users;
	bool has_faulted;
	bool is_lost; /* the context has gone, and its events with it */
	struct rs_gpu *next;

	void *marker; /* the kernel, or NULL */
	bool overlaps_launches;
	struct rs_mark *marks;
	uint64_t marks_on_device;

	/* Set by the poller, for the job's threads. */
	uint64_t prompt_until_ticks; /* so long, prompt_start stays accurate with no query */
	uint64_t anchor_due_ticks;

	/* The poller's. CUDA only tells the time between two events, so all count from a base. */
	uint32_t marks_read;
	uint64_t round; /* the last in which it was looked at */
	void *base;
	int64_t base_ns;
	struct rs_clock_pair {
		int64_t event_ns;
		uint64_t other;
	} prompt_start, /* the start event that came soonest after the host's ticks */
		anchor; /* the events' clock and the GPU's timer at one moment */
	uint64_t anchor_mark_ns;
	int64_t anchor_retry_ns;
};

/* One thread at a time. NULL when out of memory. */
struct rs_gpu *rs_gpu_open(void *context);
/* Any thread. */
void rs_gpu_close(struct rs_gpu *gpu);
void rs_gpus_forget(void); /* in a forked child */
/* False once the context has been destroyed or reset. */
bool rs_gpu_is_alive(struct rs_gpu *gpu);

/* Any thread. A call has shown that a kernel failed. */
void rs_gpu_note_fault(struct rs_gpu *gpu, int err);

/* Launches a marker in the current context. */
bool rs_gpu_mark(const struct rs_gpu *gpu, void *stream, enum rs_mark_type type, uint32_t number);

enum rs_mark_result {
	RS_NO_MARK,
	RS_HAS_MARK,
	RS_MARKS_LOST, /* the ring has wrapped past the poller */
};

enum rs_mark_result rs_gpu_read_mark(struct rs_gpu *gpu, struct rs_mark *mark);

#endif
