#include "probes/nccl/calls.h"

#include "probes/nccl/policy.h"
#include "recorder/call.h"

/* In the ref of a batch's handle, below its serial number. */
enum {
	BATCH_IS_ONE_CALL = 1,
	BATCH_SERIAL_STEP = 2,
};

rs_handle rs_calls_begin_batch(const struct rs_comm *comm, int32_t depth)
{
	static uint32_t serial; /* a lost update only makes two threads' batches look alike */
	uint32_t ref = RS_LOAD(serial) + BATCH_SERIAL_STEP;

	RS_STORE(serial, ref);
	return rs_handle_make(RS_HANDLE_BATCH, depth <= 2 ? comm->slot : 0, ref | (depth == 1));
}

/* The call has returned, so what has not launched is not stuck connecting. */
void rs_calls_end_batch(rs_handle batch)
{
	struct rs_comm *comm = RS_LOAD(rs_comms[rs_handle_extra(batch)]);

	if (!comm || RS_LOAD(comm->batch) != batch)
		return;
	RS_STORE(comm->is_capturing, false);
	/* The usual case, in which the slot is the proxy's by now and would be a cache miss. */
	if (comm->first_pending == comm->last_pending &&
	    comm->first_pending == RS_LOAD(comm->last_launched))
		return;
	for (struct rs_nccl_op *op = rs_nccl_op_find(comm->first_pending); op;
	     op = rs_nccl_op_find(RS_LOAD(op->next_pending))) {
		uint8_t called = RS_CALLED;
		if (RS_LOAD(op->slot.shape.state) == RS_CALLED)
			__atomic_compare_exchange_n(&op->slot.shape.state, &called, RS_UNVERIFIED,
						    false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	}
}

void rs_calls_number(struct rs_comm *comm, struct rs_nccl_op *op)
{
	struct rs_live_group *group = rs_comm_group_of(comm, op);

	if (!RS_LOAD(op->slot.seq) && rs_group_may_number(group, &op->slot))
		rs_group_number(group, &op->slot);
}

/* Symmetric-memory kernels, and broadcasts in some versions, have an API event and no other. */
void rs_calls_conclude(struct rs_comm *comm)
{
	struct rs_nccl_op *op;

	/* Behind a graph's replay a launch comes later, from another thread. */
	if (RS_LOAD(comm->has_graphs) && !comm->streams.witness)
		return;
	for (rs_ref ref = comm->first_pending; (op = rs_nccl_op_find(ref));) {
		rs_ref next = RS_LOAD(op->next_pending);
		if (rs_slot_holds(op) & RS_HOLD_LAUNCH &&
		    RS_LOAD(op->slot.shape.state) == RS_UNVERIFIED) {
			rs_calls_number(comm, op);
			/* Within nested groups, its launch may be yet to come. */
			rs_slot_rehold(op, ref, RS_HOLD_LAUNCH, RS_HOLD_LINGER);
		}
		ref = next;
	}
}

/* A new batch has begun, so all calls of the last one have returned. */
RS_RARE static void leave_batch(struct rs_comm *comm)
{
	struct rs_nccl_op *stand_in = rs_nccl_op_find(comm->stand_in);

	if (stand_in && !RS_LOAD(comm->has_graphs) &&
	    rs_kind_is_p2p(RS_LOAD(stand_in->slot.shape.kind)))
		rs_slot_cancel(stand_in, comm->stand_in); /* nothing but a copy in place */
	for (struct rs_nccl_op *op = rs_nccl_op_find(comm->first_pending); op;
	     op = rs_nccl_op_find(RS_LOAD(op->next_pending)))
		if (!RS_LOAD(comm->has_graphs) && RS_LOAD(op->slot.shape.state) == RS_CALLED)
			RS_STORE(op->slot.shape.state, RS_UNVERIFIED);
	rs_calls_conclude(comm);
}

void rs_calls_enter_batch(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	if (RS_LOAD(comm->batch) == task->parent && task->parent)
		return;
	if (comm->stand_in || comm->first_pending != RS_LOAD(comm->last_launched))
		leave_batch(comm);
	RS_STORE(comm->batch, task->parent);
	RS_STORE(comm->is_capturing, false);
	comm->first_pending = comm->last_pending = comm->stand_in = 0;
	comm->first_captured_message = 0;
	if (!RS_LOAD(comm->nccl_handle))
		RS_STORE(comm->nccl_handle, rs_called_nccl_handle);
}

static struct rs_nccl_op *adopt(struct rs_comm *comm, rs_ref ref, struct rs_live_group *group)
{
	struct rs_nccl_op *op = rs_nccl_op_find(ref);

	if (!op)
		return NULL;
	if (rs_comm_served(comm) != group)
		rs_comm_serve(comm, group);
	RS_STORE(op->comm_slot, comm->slot);
	RS_STORE(op->expects_kernels, RS_LOAD(rs_nccl_policy.wants_kernels));
	rs_slot_rehold(op, ref, 0, RS_HOLD_LAUNCH);
	return op;
}

struct rs_nccl_op *rs_calls_join(struct rs_comm *comm)
{
	if (!RS_LOAD(rs_calls_are_recorded))
		return NULL;
	struct rs_open_call *call = &rs_open_call;
	struct rs_nccl_op *op = adopt(comm, call->op, call->group);
	call->joined |= op != NULL;
	return op;
}

struct rs_nccl_op *rs_calls_join_returned(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	struct rs_unjoined call = rs_call_take_unjoined(&(struct rs_library_call){
		.served = rs_comm_served(comm),
		.bytes = rs_task_whole_bytes(comm, task),
		.size = comm->size,
		.peer = task->peer,
		.kind = task->kind,
	});

	return call.op ? adopt(comm, call.op, call.group) : NULL;
}

struct rs_op_shape rs_task_shape(const struct rs_comm *comm, const struct rs_nccl_task *task)
{
	bool is_replay = rs_handle_type(task->parent) == RS_HANDLE_CAPTURED;
	bool is_api = rs_handle_type(task->parent) == RS_HANDLE_BATCH;

	return (struct rs_op_shape){
		.group = RS_LOAD(rs_comm_group(comm)->id),
		.peer = rs_kind_has_peer(task->kind) ? task->peer : -1,
		.site = is_replay ? rs_handle_extra(task->parent) : 0,
		.stream = is_replay ? (uint16_t)task->parent
			  : is_api  ? rs_stream_number(task->stream)
				    : 0,
		.kind = task->kind,
		.dtype = task->dtype,
		.flags = (is_replay ? RS_OP_REPLAYED : 0) |
			 (rs_kind_counts_shares(task->kind) && !comm->size ? RS_OP_PER_RANK : 0),
	};
}

struct rs_nccl_op *rs_calls_new_op(struct rs_comm *comm, const struct rs_nccl_task *task,
				   uint64_t enqueue_ticks)
{
	struct rs_op_shape shape = rs_task_shape(comm, task);
	struct rs_nccl_op *op = (struct rs_nccl_op *)rs_op_claim(
		&shape, rs_task_whole_bytes(comm, task), enqueue_ticks);

	if (!op)
		return NULL;
	RS_STORE(op->comm_slot, comm->slot);
	RS_STORE(op->expects_kernels, shape.flags & RS_OP_REPLAYED
					      ? task->parent >> 16 & 1
					      : RS_LOAD(rs_nccl_policy.wants_kernels));
	rs_slot_commit(op, RS_HOLD_LAUNCH);
	return op;
}

/* Nothing runs now. Each replay names this handle as its parent, for as long as the graph lives. */
RS_RARE static rs_handle capture(struct rs_comm *comm, uint16_t stream)
{
	struct rs_nccl_op *op = rs_calls_join(comm);
	uint16_t site = RS_LOAD(rs_calls_are_recorded) && rs_open_call.op ? rs_open_call.site : 0;
	bool has_kernels = RS_LOAD(rs_nccl_policy.wants_kernels);

	if (op)
		rs_slot_cancel(op, rs_slot_ref(op));
	if (!has_kernels)
		rs_comm_hide_replays(comm);
	RS_STORE(comm->has_graphs, true);
	RS_STORE(comm->is_capturing, !has_kernels);
	return rs_handle_make(RS_HANDLE_CAPTURED, site, (uint32_t)has_kernels << 16 | stream);
}

static void add_pending(struct rs_comm *comm, struct rs_nccl_op *op)
{
	struct rs_nccl_op *last = comm->last_pending ? rs_nccl_op_find(comm->last_pending) : NULL;

	if (RS_LOAD(op->is_pending))
		return;
	RS_STORE(op->is_pending, true);
	comm->last_pending = rs_slot_ref(op);
	if (last)
		RS_STORE(last->next_pending, comm->last_pending);
	else
		comm->first_pending = comm->last_pending;
}

RS_HOT rs_handle rs_calls_collective(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	if (task->captured)
		return capture(comm, rs_stream_number(task->stream));
	struct rs_nccl_op *op = rs_calls_join(comm);
	if (op || (op = rs_calls_join_returned(comm, task)))
		RS_STORE(op->slot.shape.stream, rs_stream_number(task->stream));
	else
		op = rs_calls_new_op(comm, task, rs_ticks());
	if (!op)
		return rs_handle_make(RS_HANDLE_CALL, 0, 0);
	add_pending(comm, op);
	return rs_handle_make(RS_HANDLE_CALL, 0, rs_slot_ref(op));
}

/* NCCL's API events name no peer, so one operation stands in for the batch until it launches. */
static rs_handle add_to_stand_in(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	struct rs_nccl_op *op = rs_nccl_op_find(comm->stand_in);

	if (op)
		rs_op_drop_check(&op->slot);
	if (!op) {
		op = rs_calls_new_op(comm, task, rs_ticks());
		if (!op)
			return rs_handle_make(RS_HANDLE_P2P_CALLS, 0, 0);
		comm->stand_in = rs_slot_ref(op);
	} else if (task->kind == RS_SEND) {
		RS_STORE(op->slot.bytes,
			 rs_task_bytes(task) +
				 (RS_LOAD(op->called_sends) ? RS_LOAD(op->slot.bytes) : 0));
	}
	if (task->kind == RS_SEND)
		RS_BUMP(op->called_sends, 1);
	else
		RS_BUMP(op->called_recvs, 1);
	/* Only ncclAlltoAll makes this many in one call. */
	if (task->parent & BATCH_IS_ONE_CALL && RS_LOAD(op->called_sends) == comm->size &&
	    RS_LOAD(op->called_recvs) == comm->size && comm->size > 1)
		RS_STORE(op->slot.shape.kind, RS_ALL_TO_ALL);
	return rs_handle_make(RS_HANDLE_P2P_CALLS, 0, comm->stand_in);
}

rs_handle rs_calls_p2p(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	if (task->captured)
		return capture(comm, rs_stream_number(task->stream));
	struct rs_nccl_op *op = rs_calls_join(comm);
	if (!op)
		return add_to_stand_in(comm, task);
	RS_STORE(op->slot.shape.stream, rs_stream_number(task->stream));
	if ((!rs_kind_is_p2p(RS_LOAD(op->slot.shape.kind)) && comm->size == 1) ||
	    (RS_LOAD(comm->has_graphs) && comm->streams.witness))
		add_pending(comm, op);
	return rs_handle_make(RS_HANDLE_CALL, 0, rs_slot_ref(op));
}
