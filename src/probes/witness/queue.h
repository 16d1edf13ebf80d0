/* queue.h - a witness's launches on their way from the job's threads to the poller. */
#ifndef RS_WITNESS_QUEUE_H
#define RS_WITNESS_QUEUE_H

#include <pthread.h>

#include "probes/witness/gpu.h"
#include "probes/witness/witness.h"

/* Work on this much takes tens of microseconds on any link, so timing it costs little. */
#define RS_LONG_LAUNCH_BYTES ((uint64_t)4 << 20)

enum {
	RS_MOST_WITNESSES = 1 << 14,
	RS_STAMP_QUEUE = 4096,
};

struct rs_launch {
	struct rs_launch *next;
	struct rs_witness *witness;
	void *stream;
	struct rs_event_pair {
		void *start, *end;
	} untimed, timed;
	void *anchor_event;
	struct rs_launched_op {
		rs_ref ref;
		bool begins_here;
		struct rs_live_group *group;
	} * ops;
	uint32_t op_count, op_capacity;

	/* Cleared for each use. */
	struct rs_launch_progress {
		uint16_t serial;
		bool is_timed, adjoins_kernel, has_start, has_end, has_anchor;
		bool is_marked,
			awaits_mark; /* its operations are numbered when its marker is seen */
		bool may_be_prompt;  /* the stream may have been idle while NCCL launched */
		bool is_first;       /* of its communicator that is timed */
		bool was_asked;      /* and the driver has said so */
		bool has_started, has_stamp;
		long preemptions; /* of the thread before the launch; then, during it */
		uint64_t start_ticks, kernel_ticks, end_ticks, asked_ticks, seen_ticks;
		/* On the events' clock. The kernel ran within the window, and about from start. */
		int64_t window_start_ns, start_ns, stop_stamp_ns, end_ns;
		int64_t start_doubt_ns, end_doubt_ns;
	} progress;
};

struct rs_launch_list {
	struct rs_launch *first, *last;
	unsigned count;
};

enum rs_witness_state {
	RS_WITNESS_CLOSED,
	RS_WITNESS_OPEN,
	RS_WITNESS_ABORTING,
	RS_WITNESS_ABORTED,
	RS_WITNESS_CLOSING,
};

struct rs_witness {
	pthread_mutex_t
		lock; /* of the queue, the spares and the announcements; never held for long */
	uint16_t index;
	uint32_t state;

	/* From here on it is cleared for each use. */
	struct rs_gpu *gpu;
	struct rs_launch_list in_flight;
	struct rs_launch *spare;
	unsigned launch_count;
	bool has_graphs, expects_stamps;
	bool is_cut_short; /* by an abort: its launches stay as they stood */

	/* The launching thread's. */
	uint16_t last_serial, submitted_serial;
	bool is_sampling;
	uint64_t budget_ticks;
	uint32_t collectives;
	struct rs_capture {
		uint32_t first_op, last_op; /* that wait for their launch */
		uint32_t marked_op, last_marked_op;
		uint64_t id;
		void *stream, *last_node, *end_node, *end_event;
		struct rs_live_group *group;
		bool is_open, ends_with_marker, has_event_nodes;
	} capture;

	/* The poller's. */
	struct rs_launch_list finished; /* kept for stamps that come with later operations */
	int64_t last_end_ns, usual_span_ns[2];
	unsigned closing_polls;
	struct rs_replay {
		struct rs_mark *marks;
		uint32_t mark_count, mark_capacity;
		rs_ref *ops; /* since the last start marker, until known to be over */
		uint32_t op_count, op_capacity;
		bool has_end_event;
	} replay;

	uint32_t stamps_offered, stamps_taken;
	uint64_t stamps[RS_STAMP_QUEUE]; /* odd for a stop */
};

/* By index. An entry never changes once it is set. */
extern struct rs_witness *rs_witnesses[RS_MOST_WITNESSES];

static inline void rs_launch_list_add(struct rs_launch_list *list, struct rs_launch *launch)
{
	launch->next = NULL;
	if (list->first)
		RS_RELEASE(list->last->next, launch);
	else
		RS_RELEASE(list->first, launch);
	list->last = launch;
	list->count++;
}

static inline struct rs_launch *rs_launch_list_take(struct rs_launch_list *list)
{
	struct rs_launch *launch = list->first;

	RS_STORE(list->first, launch->next);
	list->count--;
	return launch;
}

/* Doubles an array that is full. False when out of memory. */
bool rs_grow(void *items, uint32_t count, uint32_t *capacity, size_t item_bytes);

/* For any thread that has the launch to itself. */

void rs_launch_number_ops(struct rs_launch *launch);
/* Lets go of its operations. A state in flight leaves them as they stand. */
void rs_launch_release_ops(struct rs_launch *launch, enum rs_state state, unsigned holds);
void rs_launch_recycle(struct rs_launch *launch);

/* Any thread, after adding work. Enters the kernel only if the poller is asleep. */
void rs_poller_wake(void);

#endif
