/*
 * launch.h - a launch is what one call, or one group of calls, puts on a communicator's stream.
 * A CUDA event goes before it and another after; a thread of ours polls them.
 */
#ifndef RS_SHIM_LAUNCH_H
#define RS_SHIM_LAUNCH_H

#include <pthread.h>

#include "recorder/entries.h"

/* An operation's slot. A framework's call may take several launches. */
struct rs_shim_op {
	struct rs_op_slot slot;
	uint32_t launches_open;
};

enum rs_shim_ending {
	RS_SHIM_OPEN,
	RS_SHIM_DESTROYED, /* its work has been done */
	RS_SHIM_ABORTED,   /* its work is about to be cut short, and stays as it stands */
	RS_SHIM_CLOSED,
};

struct rs_shim_launch {
	struct rs_shim_launch *next;
	void *stream, *start, *end;
	uint64_t start_ns; /* on the GPU's clock; 0 until it has started */
	rs_ref *ops;
	uint32_t op_count, op_capacity;
};

/* One communicator's launches. Its memory is reused but never freed. */
struct rs_shim_queue {
	pthread_mutex_t lock;                /* never held while calling the driver */
	struct rs_shim_launch *first, *last; /* in flight, in order */
	struct rs_shim_launch *spare;
	struct rs_shim_launch *deferred; /* NCCL's own thread has yet to launch it */
	unsigned launch_count;
	void *context;
	uint32_t ending;
	/* The poller's. */
	struct rs_shim_clock *clock;
	uint64_t last_end_ns;
	unsigned closing_polls;
	struct rs_shim_queue *next;
};

/* For the job's threads. */

/* NULL if nothing can be timed. */
struct rs_shim_queue *rs_shim_queue_open(void *stream, int device);
/* Waits briefly for the last times. Accepts NULL. */
void rs_shim_queue_close(struct rs_shim_queue *queue, enum rs_shim_ending ending);

/* Before NCCL's call. NULL if the stream is being captured, which it notes, or on a failure. */
struct rs_shim_launch *rs_shim_launch_begin(struct rs_shim_queue *queue, void *stream,
					    bool *is_captured);
/* False when out of memory. */
bool rs_shim_launch_add(struct rs_shim_launch *launch, struct rs_shim_op *op);
/* After NCCL's call, with its result. */
void rs_shim_launch_end(struct rs_shim_queue *queue, struct rs_shim_launch *launch, int result);
/* With the state of a communicator that does not block. Accepts NULL. */
void rs_shim_launch_end_deferred(struct rs_shim_queue *queue, int result);

/* For any thread that has the launch to itself. */

/* Lets go of its operations; a state in flight leaves them as they stand. Keeps it for reuse. */
void rs_shim_launch_retire(struct rs_shim_queue *queue, struct rs_shim_launch *launch,
			   enum rs_state state);

#endif
