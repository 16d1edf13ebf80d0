/* Calls become operations by the plugin's rules, so that both give the same counts. */
#include "probes/nccl_shim/batch.h"

#include <stdlib.h>

#include "probes/nccl/dispatch.h"
#include "probes/nccl_shim/request.h"
#include "recorder/call.h"

#define EACH_TASK(task, batch)                                                                     \
	for (struct rs_shim_task *task = (batch)->tasks; task < (batch)->tasks + (batch)->count;   \
	     task++)

static void join(struct rs_shim_task *task)
{
	struct rs_op_slot *op = RS_LOAD(rs_calls_are_recorded) ? rs_op_find(rs_open_call.op) : NULL;

	if (!op)
		return;
	rs_open_call.joined = task->is_joined = true;
	task->op = rs_open_call.op;
	task->group = rs_open_call.group;
	rs_shim_comm_serve(task->comm, task->group);
	RS_STORE(op->shape.stream, rs_stream_number((uintptr_t)task->stream));
	rs_slot_rehold(op, task->op, 0, RS_HOLD_LAUNCH);
}

static void count_message(const struct rs_shim_task *task)
{
	struct rs_shim_share *share = &task->comm->share;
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

static void begin_launch(const struct rs_shim_task *task)
{
	struct rs_shim_comm *comm = task->comm;
	struct rs_shim_share *share = &comm->share;

	if (share->has_begun)
		return;
	share->has_begun = true;
	struct rs_shim_queue *queue = RS_ACQUIRE(comm->queue);
	if (!queue && RS_LOAD(comm->is_open)) {
		queue = rs_shim_queue_open(task->stream, comm->device);
		RS_RELEASE(comm->queue, queue);
	}
	if (queue)
		share->launch = rs_shim_launch_begin(queue, task->stream, &share->is_captured);
	if (share->is_captured && !comm->hides_replays)
		rs_group_note(comm->group, RS_GROUP_HIDES_REPLAYS, 0);
	comm->hides_replays |= share->is_captured;
}

static bool make_room(struct rs_shim_batch *batch)
{
	size_t capacity = batch->capacity ? 2 * batch->capacity : 8;
	struct rs_shim_task *tasks = realloc(batch->tasks, capacity * sizeof *tasks);

	if (tasks)
		*batch = (struct rs_shim_batch){ tasks, batch->count, capacity };
	return tasks;
}

void rs_shim_batch_add(struct rs_shim_batch *batch, const struct rs_shim_task *given)
{
	if (batch->count == batch->capacity && !make_room(batch)) {
		rs_count_loss(RS_LOST_OPS_NO_SLOT, 1);
		return;
	}
	struct rs_shim_task *task = &batch->tasks[batch->count++];
	*task = *given;
	task->enqueue_ticks = rs_ticks();
	join(task);
	if (!task->is_joined && rs_kind_is_p2p(task->kind))
		count_message(task);
	/* MSCCL++ launches its own kernels without waiting for the group's end. */
	if (task->comm->library.is_mscclpp)
		begin_launch(task);
}

/* Returns false if the message has no operation of its own. */
static bool stands_alone(struct rs_shim_task *task)
{
	const struct rs_shim_comm *comm = task->comm;
	struct rs_shim_share *share = &task->comm->share;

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

static struct rs_op_shape shape_of(const struct rs_shim_task *task)
{
	return (struct rs_op_shape){ .group = RS_LOAD(task->group->id),
				     .peer = task->peer,
				     .algorithm = task->algorithm,
				     .stream = rs_stream_number((uintptr_t)task->stream),
				     .kind = task->kind,
				     .dtype = task->dtype };
}

static void make_op(struct rs_shim_task *task)
{
	task->is_merged = rs_kind_is_p2p(task->kind) && !stands_alone(task);
	if (task->is_merged)
		return;
	task->group = rs_shim_comm_group(task->comm);
	struct rs_op_shape shape = shape_of(task);
	struct rs_op_slot *op = rs_op_claim(&shape, task->bytes, task->enqueue_ticks);
	task->op = op ? rs_slot_commit(op, RS_HOLD_LAUNCH) : 0;
}

static void cancel(struct rs_shim_task *task)
{
	struct rs_op_slot *op = rs_op_find(task->op);

	if (op)
		rs_slot_cancel(op, task->op);
	task->is_merged = true;
}

void rs_shim_batch_begin(struct rs_shim_batch *batch)
{
	EACH_TASK(task, batch) {
		begin_launch(task);
		if (task->comm->share.is_captured)
			cancel(task);
		else if (!task->is_joined)
			make_op(task);
	}
}

static void hand_over(const struct rs_shim_task *task, bool is_refused)
{
	struct rs_shim_op *op = rs_table_find(RS_OPS, task->op);
	struct rs_shim_launch *launch = task->comm->share.launch;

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
	if (!RS_LOAD(op->slot.seq))
		rs_group_number(task->group, &op->slot);
	if (!launch || !rs_shim_launch_add(launch, op))
		RS_STORE(op->slot.shape.state, RS_UNVERIFIED);
}

static void release(const struct rs_shim_task *task, int result)
{
	struct rs_shim_comm *comm = task->comm;
	struct rs_op_slot *op = rs_op_find(task->op);
	struct rs_shim_queue *queue = RS_ACQUIRE(comm->queue);

	if (comm->share.launch && queue)
		rs_shim_launch_end(queue, comm->share.launch, result);
	comm->share = (struct rs_shim_share){ 0 };
	if (op)
		rs_slot_rehold(op, task->op, RS_HOLD_LAUNCH, 0);
}

void rs_shim_batch_finish(struct rs_shim_batch *batch, int result)
{
	EACH_TASK(task, batch)
		if (!task->is_merged)
			hand_over(task, result != RS_SHIM_SUCCESS && result != RS_SHIM_IN_PROGRESS);
	EACH_TASK(task, batch)
		release(task, result);
	batch->count = 0;
}

void rs_shim_batch_drop(struct rs_shim_batch *batch)
{
	EACH_TASK(task, batch)
		cancel(task);
	rs_shim_batch_finish(batch, RS_SHIM_SUCCESS);
}
