/* Calls become operations by the plugin's rules, so that both give the same counts. */
#include "probes/interposer/batch.h"

#include <stdlib.h>

#include "probes/interposer/request.h"
#include "probes/interposer/streams.h"
#include "recorder/call.h"

#define EACH_TASK(task, batch)                                                                     \
	for (struct rs_interposer_task *task = (batch)->tasks;                                     \
	     task < (batch)->tasks + (batch)->count; task++)

/* A framework may also queue a batch's calls, and make them only at its end. */
static struct rs_unjoined frameworks_call(const struct rs_interposer_task *task)
{
	if (!RS_LOAD(rs_calls_are_recorded))
		return (struct rs_unjoined){ 0 };
	if (!rs_open_call.op)
		return rs_call_take_unjoined(
			&(struct rs_library_call){ .served = rs_interposer_comm_served(task->comm),
						   .bytes = task->bytes,
						   .size = task->comm->size,
						   .peer = task->peer,
						   .kind = task->kind });
	rs_open_call.joined = true;
	return (struct rs_unjoined){ rs_open_call.op, rs_open_call.group };
}

static void join(struct rs_interposer_task *task)
{
	struct rs_unjoined call = frameworks_call(task);
	struct rs_op_slot *op = rs_op_find(call.op);

	task->is_joined = call.op;
	task->op = call.op;
	task->group = call.group;
	if (!op)
		return;
	rs_interposer_comm_serve(task->comm, task->group);
	RS_STORE(op->shape.stream, rs_stream_number(task->stream));
	rs_slot_rehold(op, task->op, RS_HOLD_LINGER, RS_HOLD_LAUNCH);
}

static void count_message(const struct rs_interposer_task *task)
{
	struct rs_interposer_share *share = &task->comm->share;
	bool is_to_self = task->peer == task->comm->rank;

	if (task->kind == RS_SEND) {
		share->sends++;
		share->sent_bytes += task->bytes;
		share->sends_to_self |= is_to_self;
	} else {
		share->recvs++;
	}
	if (is_to_self)
		*(task->kind == RS_SEND ? &share->self_source : &share->self_target) = task->buffer;
}

static bool make_room(struct rs_interposer_batch *batch)
{
	size_t capacity = batch->capacity ? 2 * batch->capacity : 8;
	struct rs_interposer_task *tasks = realloc(batch->tasks, capacity * sizeof *tasks);

	if (tasks)
		*batch = (struct rs_interposer_batch){ tasks, batch->count, capacity };
	return tasks;
}

void rs_interposer_batch_add(struct rs_interposer_batch *batch,
			     const struct rs_interposer_task *given)
{
	if (batch->count == batch->capacity && !make_room(batch)) {
		rs_count_loss(RS_LOST_OPS_NO_SLOT, 1);
		return;
	}
	struct rs_interposer_task *task = &batch->tasks[batch->count++];
	*task = *given;
	task->called_kind = task->kind;
	task->called_peer = task->peer;
	task->enqueue_ticks = rs_ticks();
	task->comm->share.bytes += task->bytes;
	join(task);
	if (!task->is_joined && rs_kind_is_p2p(task->kind))
		count_message(task);
	/* MSCCL++ launches its own kernels without waiting for the group's end. */
	if (task->comm->library.is_mscclpp)
		rs_interposer_begin_launch(task->comm, task->stream);
}

/* Returns false if the message has no operation of its own. */
static bool stands_alone(struct rs_interposer_task *task)
{
	const struct rs_interposer_comm *comm = task->comm;
	struct rs_interposer_share *share = &task->comm->share;

	if (!share->sends_to_self || comm->size < 2 || share->sends != share->recvs ||
	    share->sends % comm->size)
		return task->peer != comm->rank || share->self_source != share->self_target;
	if (share->has_all_to_all)
		return false;
	share->has_all_to_all = true;
	task->kind = RS_ALL_TO_ALL;
	task->peer = -1;
	task->bytes = share->sent_bytes;
	return true;
}

static struct rs_op_shape shape_of(const struct rs_interposer_task *task)
{
	return (struct rs_op_shape){ .group = RS_LOAD(task->group->id),
				     .peer = task->peer,
				     .algorithm = task->algorithm,
				     .stream = rs_stream_number(task->stream),
				     .kind = task->kind,
				     .dtype = task->dtype };
}

static void make_op(struct rs_interposer_task *task)
{
	task->is_merged = rs_kind_is_p2p(task->kind) && !stands_alone(task);
	if (task->is_merged)
		return;
	task->group = rs_interposer_comm_group(task->comm);
	struct rs_op_shape shape = shape_of(task);
	struct rs_op_slot *op = rs_op_claim(&shape, task->bytes, task->enqueue_ticks);
	task->op = op ? rs_slot_commit(op, RS_HOLD_LAUNCH) : 0;
	if (task->kind == RS_ALL_TO_ALL)
		task->comm->share.all_to_all = task->op;
}

static void cancel(struct rs_interposer_task *task)
{
	struct rs_op_slot *op = rs_op_find(task->op);

	if (op)
		rs_slot_cancel(op, task->op);
	task->is_merged = true;
}

/* Nothing runs now. Each replay will make an operation like this one. */
static void capture(struct rs_interposer_task *task)
{
	const struct rs_op_slot *op = task->is_merged ? NULL : rs_op_find(task->op);
	struct rs_witness *witness = RS_ACQUIRE(task->comm->witness);

	if (op && witness && !rs_capture_add(witness, &op->shape, op->bytes, task->group))
		rs_interposer_hide_replays(task->comm);
	cancel(task);
}

void rs_interposer_batch_begin(struct rs_interposer_batch *batch)
{
	EACH_TASK(task, batch)
		if (!task->is_joined && !task->is_merged)
			make_op(task);
	EACH_TASK(task, batch) {
		rs_interposer_begin_launch(task->comm, task->stream);
		if (task->comm->share.is_captured)
			capture(task);
	}
	EACH_TASK(task, batch)
		if (task->comm->share.is_captured)
			rs_interposer_begin_capture(task->comm, task->stream);
}

static bool is_reported_as(const struct rs_interposer_task *task,
			   const struct rs_nccl_task *reported)
{
	uint64_t shares = rs_kind_counts_shares(reported->kind) ? (uint64_t)task->comm->size : 1;

	return !task->is_reported && task->called_kind == reported->kind &&
	       (rs_kind_is_p2p(reported->kind) ? task->called_peer == reported->peer
					       : task->bytes == rs_task_bytes(reported) * shares);
}

rs_ref rs_interposer_batch_find(struct rs_interposer_batch *batch, int32_t rank,
				const struct rs_nccl_task *reported)
{
	EACH_TASK(task, batch) {
		struct rs_interposer_share *share = &task->comm->share;
		if (task->comm->rank != rank || !is_reported_as(task, reported))
			continue;
		task->is_reported = true;
		/* NCCL reports its tasks straight after it has launched their kernel. */
		if (share->launch && !share->has_kernel)
			rs_launch_note_kernel(share->launch);
		share->has_kernel = true;
		return task->is_merged ? share->all_to_all : task->op;
	}
	return 0;
}

static void hand_over(const struct rs_interposer_task *task, bool is_refused)
{
	struct rs_witnessed_op *op = rs_table_find(RS_OPS, task->op);
	struct rs_launch *launch = task->comm->share.launch;

	if (!op) {
		struct rs_op_shape shape = shape_of(task);
		if (!task->op && !is_refused)
			rs_op_skip(task->group, &shape);
		return;
	}
	/* A call that was refused takes no number: the other members never see it. */
	if (is_refused) {
		RS_STORE(op->slot.end_ticks, rs_ticks());
		RS_STORE(op->slot.shape.state, RS_FAILED);
		return;
	}
	if (launch) {
		rs_launch_add(launch, op, task->group);
		return;
	}
	if (!RS_LOAD(op->slot.seq) && rs_group_may_number(task->group, &op->slot))
		rs_group_number(task->group, &op->slot);
	RS_STORE(op->slot.shape.state, RS_UNVERIFIED);
}

static void release(const struct rs_interposer_task *task, int result)
{
	struct rs_interposer_comm *comm = task->comm;
	struct rs_op_slot *op = rs_op_find(task->op);

	rs_interposer_end_launch(comm, result);
	comm->share = (struct rs_interposer_share){ 0 };
	if (op)
		rs_slot_rehold(op, task->op, RS_HOLD_LAUNCH, 0);
}

void rs_interposer_batch_finish(struct rs_interposer_batch *batch, int result)
{
	EACH_TASK(task, batch)
		if (!task->is_merged)
			hand_over(task, result != RS_INTERPOSER_SUCCESS &&
						result != RS_INTERPOSER_IN_PROGRESS);
	EACH_TASK(task, batch)
		release(task, result);
	batch->count = 0;
}

void rs_interposer_batch_drop(struct rs_interposer_batch *batch)
{
	EACH_TASK(task, batch)
		cancel(task);
	rs_interposer_batch_finish(batch, RS_INTERPOSER_SUCCESS);
}
