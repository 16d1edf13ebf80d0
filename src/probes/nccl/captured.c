#include "probes/nccl/captured.h"

#include "probes/nccl/policy.h"
#include "recorder/call.h"
#include "recorder/thread.h"

static uint32_t capture_frameworks_call(struct rs_comm *comm, struct rs_nccl_op *op,
					const struct rs_nccl_task *task)
{
	struct rs_op_shape shape = op->slot.shape;
	uint64_t bytes = op->slot.bytes;

	shape.stream = rs_stream_number(task->stream);
	rs_slot_cancel(op, rs_slot_ref(op));
	return rs_capture_add(comm->streams.witness, &shape, bytes, rs_open_call.group);
}

/* The messages of a batch are counted, as they may turn out to be an all-to-all. */
static void count_message(struct rs_comm *comm, uint32_t number, const struct rs_nccl_task *task)
{
	if (!comm->first_captured_message)
		comm->first_captured_message = number;
	struct rs_captured_op *first = rs_captured_op(comm->first_captured_message);

	rs_captured_op(number)->first_message = comm->first_captured_message;
	first->sends += task->kind == RS_SEND;
	first->recvs += task->kind == RS_RECV;
	first->sent_bytes += task->kind == RS_SEND ? rs_task_bytes(task) : 0;
}

rs_handle rs_captured_call(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	bool is_in_call = RS_LOAD(rs_calls_are_recorded) && rs_open_call.op;

	RS_STORE(comm->has_graphs, true);
	rs_policy_spare_kernel_events();
	/* One call of a framework's may make many of NCCL's. */
	if (is_in_call && rs_open_call.joined)
		return rs_handle_make(RS_HANDLE_MARKED, 0, comm->last_captured);
	struct rs_nccl_op *op = rs_calls_join(comm);
	struct rs_op_shape shape = rs_task_shape(comm, task);
	uint32_t number = op ? capture_frameworks_call(comm, op, task)
			     : rs_capture_add(comm->streams.witness, &shape,
					      rs_task_whole_bytes(comm, task), rs_comm_group(comm));

	if (!number)
		rs_comm_hide_replays(comm);
	else if (!op && rs_kind_is_p2p(task->kind))
		count_message(comm, number, task);
	comm->last_captured = number;
	return rs_handle_make(RS_HANDLE_MARKED, 0, number);
}

/* NCCL reports an all-to-all as a send and a receive for every member, this rank first. */
static void merge_all_to_all(struct rs_captured_op *first)
{
	uint32_t batch = first->first_message;

	for (struct rs_captured_op *op = rs_captured_op(first->next); op;
	     op = rs_captured_op(op->next))
		op->is_merged |= op->first_message == batch;
	first->bytes = first->sent_bytes;
	RS_RELEASE(first->shape.kind, RS_ALL_TO_ALL); /* pairs with awaits_peers() */
}

/* Returns what the message belongs to. */
static struct rs_captured_op *address(const struct rs_comm *comm, struct rs_captured_op *message,
				      const struct rs_nccl_task *task)
{
	struct rs_captured_op *first = rs_captured_op(message->first_message);

	if (first->shape.kind != RS_ALL_TO_ALL && task->peer == comm->rank && comm->size > 1 &&
	    first->sends == first->recvs && first->sends % comm->size == 0)
		merge_all_to_all(first);
	if (first->shape.kind == RS_ALL_TO_ALL)
		return first;
	if (message->shape.peer != task->peer)
		RS_STORE(message->shape.peer, task->peer);
	return message;
}

rs_handle rs_captured_task(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	struct rs_captured_op *op = rs_captured_op((uint32_t)task->parent);

	if (!op)
		return 0;
	if (op->first_message)
		op = address(comm, op, task);
	/* Only the first report changes anything. */
	if (task->channels > op->shape.channels || task->algorithm != op->shape.algorithm) {
		op->shape.channels = task->channels;
		op->shape.algorithm = task->algorithm;
		op->shape.protocol = task->protocol;
	}
	if (RS_LOAD(comm->streams.launcher) == rs_thread_id())
		return 0;
	rs_ref ref = op->announced_in == comm->launch ? op->last_announced : rs_replay_announce(op);
	op->announced_in = comm->launch;
	return rs_handle_make(RS_HANDLE_TASK, 0, ref);
}
