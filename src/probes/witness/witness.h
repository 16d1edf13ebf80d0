/*
 * witness.h - learns from a communicator's CUDA streams when its operations begin and end.
 *
 * A launch is what NCCL puts on a stream for one call, or one group of calls. An eager launch gets
 * a CUDA event on each side, and a captured one a marker kernel that each replay runs. One thread
 * polls them all. Nothing here waits for the GPU, except where it says so.
 */
#ifndef RS_WITNESS_WITNESS_H
#define RS_WITNESS_WITNESS_H

#include "recorder/entries.h"

struct rs_witness; /* one communicator's; its memory is reused but never freed */
struct rs_launch;

/* How an operation's slot begins. A framework's call may take several launches. */
struct rs_witnessed_op {
	struct rs_op_slot slot;
	rs_ref next_announced; /* of a replay whose mark is yet to come */
	uint16_t launches_open;
	bool has_true_stops; /* the thread that stamps its end has a share of all its work */
};

static inline bool rs_op_is_witnessed(const struct rs_op_slot *op)
{
	return RS_LOAD(op->shape.flags) & RS_OP_WITNESSED;
}

/* What the probe knows of a launch beforehand. */
struct rs_launch_site {
	void *stream;
	uint64_t bytes;
	bool adjoins_kernel; /* NCCL does nothing but launch the kernel between our two calls */
};

/*
 * As a communicator is made, with its context. NULL if nothing can be seen. The first for a context
 * loads the marker kernel, which waits for the GPU as NCCL's loading of its own kernels does.
 */
struct rs_witness *rs_witness_open(void *context);
/* Before NCCL cuts its kernels short, which must not pass for their end. Accepts NULL. */
void rs_witness_abort(struct rs_witness *witness);
/* Waits briefly for the poller's last look. Accepts NULL. */
void rs_witness_close(struct rs_witness *witness);

/* Eager launches, in this order. One thread at a time for each witness. */

/* Before NCCL launches. NULL on a failure. */
struct rs_launch *rs_launch_begin(struct rs_witness *witness, const struct rs_launch_site *site);
/* The launch is nearer than was thought: takes the start again. */
void rs_launch_restart(struct rs_launch *launch, const struct rs_launch_site *site);
/* The kernel has just been launched. May be left out, and is then taken to be at the end. */
void rs_launch_note_kernel(struct rs_launch *launch);
/* After NCCL has launched. */
void rs_launch_end(struct rs_launch *launch);
/* Before or after the end. The operation gets its number in that group, now or as it starts. */
void rs_launch_add(struct rs_launch *launch, struct rs_witnessed_op *op,
		   struct rs_live_group *group);
void *rs_launch_stream(const struct rs_launch *launch);
/* Hands it to the poller. Without an end, its operations are left unverified. */
void rs_launch_submit(struct rs_launch *launch);

/* Whether launches come so fast that only a sample of them is timed. */
bool rs_witness_is_sampling(const struct rs_witness *witness);

/* NCCL's stamps, which show how much of the time between its events a kernel ran. */

bool rs_witness_can_check_stamps(const struct rs_witness *witness);
void rs_witness_expect_stamps(struct rs_witness *witness, bool expects);
/* From the one thread that reports them. The stamp may be of any launch, or of none. */
void rs_witness_offer_stamp(struct rs_witness *witness, uint64_t gpu_ns, bool is_stop);

/* Captured launches. */

/* What each replay makes an operation of. Never freed, as the graph may live to the end. */
struct rs_captured_op {
	struct rs_op_shape shape; /* a message with no peer makes none */
	uint64_t bytes;
	struct rs_live_group *group;
	/* The probe's: the first message of the same group of calls, and in that, their totals. */
	uint32_t first_message;
	uint64_t sent_bytes;
	uint16_t sends, recvs;
	uint16_t announced_in;
	bool is_merged; /* into the first message, which is an all-to-all */
	/* The witness's. */
	uint16_t witness;
	uint32_t next;
	bool follows_directly, has_end_marker, has_end_event;
	uint16_t polls_for_peers; /* for which its first replay's mark has waited */
	rs_ref first_announced, last_announced;
	rs_ref unannounced; /* its last replay, if the start marker came before NCCL's report */
};

/* Returns its number, or 0 if replays cannot be seen. It goes with the next captured launch. */
uint32_t rs_capture_add(struct rs_witness *witness, const struct rs_op_shape *shape, uint64_t bytes,
			struct rs_live_group *group);
/* NULL for 0, and for a number that was never given. */
struct rs_captured_op *rs_captured_op(uint32_t number);
/* Around a captured launch. The first returns false if its replays will not be seen. */
bool rs_capture_begin(struct rs_witness *witness, const struct rs_launch_site *site);
/* With `has_launched` false, a thread of NCCL's may still be at the stream, which is left alone. */
void rs_capture_end(struct rs_witness *witness, bool has_launched);
/* NCCL says that a replay is about to run it. Makes the operation now, for its transfers. */
rs_ref rs_replay_announce(struct rs_captured_op *captured);

#endif
