/* batch.h - the calls that one thread has made since its outermost ncclGroupStart. */
#ifndef RS_INTERPOSER_BATCH_H
#define RS_INTERPOSER_BATCH_H

#include "probes/interposer/comm.h"
#include "probes/nccl/calls.h"

struct rs_interposer_task {
	struct rs_interposer_comm *comm;
	void *stream;
	const void *buffer;
	uint64_t bytes;
	int32_t peer;
	uint16_t algorithm;
	uint8_t kind, dtype;

	/* The batch's own. */
	uint64_t enqueue_ticks;
	struct rs_live_group *group;
	rs_ref op;
	int32_t called_peer; /* an all-to-all replaces the kind and peer of its first message */
	uint8_t called_kind;
	bool is_reported; /* by the plugin */
	bool is_joined;   /* the operation is a framework's call */
	bool is_merged;   /* it has no operation of its own */
};

/* Zeroed is empty. A call outside any group is a batch of one. */
struct rs_interposer_batch {
	struct rs_interposer_task *tasks;
	size_t count, capacity;
};

void rs_interposer_batch_add(struct rs_interposer_batch *batch,
			     const struct rs_interposer_task *given);
/* Around the call that launches it. Finishing empties it. */
void rs_interposer_batch_begin(struct rs_interposer_batch *batch);
void rs_interposer_batch_finish(struct rs_interposer_batch *batch, int result);
/* Between the two: the operation for a task that the plugin reports of that rank, or 0. */
rs_ref rs_interposer_batch_find(struct rs_interposer_batch *batch, int32_t rank,
				const struct rs_nccl_task *reported);
/* Instead of both, when nothing will run. */
void rs_interposer_batch_drop(struct rs_interposer_batch *batch);

#endif
