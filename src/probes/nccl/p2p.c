/*
 * Sends and receives. NCCL reports an all-to-all as one of each for every member, this rank first,
 * and we make it one operation again.
 */
#include "probes/nccl/kernel.h"
#include "probes/nccl/split.h"
#include "probes/nccl/tasks.h"

static bool is_to_self(const struct rs_comm *comm, const struct rs_nccl_task *task)
{
	return task->peer == comm->rank;
}

static void make_all_to_all(struct rs_nccl_op *op)
{
	if (RS_LOAD(op->slot.shape.kind) == RS_ALL_TO_ALL && RS_LOAD(op->slot.shape.peer) == -1)
		return;
	rs_op_drop_check(&op->slot);
	RS_STORE(op->slot.shape.kind, RS_ALL_TO_ALL);
	RS_STORE(op->slot.shape.peer, -1);
}

static void drop_stand_in(struct rs_comm *comm, rs_ref ref)
{
	struct rs_nccl_op *op = rs_nccl_op_find(ref);

	if (!op)
		return;
	comm->p2p.stand_in = ref;
	comm->p2p.stream = RS_LOAD(op->slot.shape.stream);
	comm->p2p.enqueue_ticks = RS_LOAD(op->slot.enqueue_ticks);
	rs_slot_cancel(op, ref);
}

/* From v5 on, the calls were counted, so a batch's first event settles what the batch is. */
static struct rs_nccl_op *resolve_stand_in(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	rs_ref ref = (rs_ref)task->parent;
	struct rs_nccl_op *op = rs_nccl_op_find(ref);

	if (!op)
		return NULL;
	int32_t sends = RS_LOAD(op->called_sends);
	if (is_to_self(comm, task) && comm->size > 1 && sends == RS_LOAD(op->called_recvs) &&
	    sends % comm->size == 0)
		make_all_to_all(op);
	if (RS_LOAD(op->slot.shape.kind) == RS_ALL_TO_ALL) {
		make_all_to_all(op);
		return op;
	}
	drop_stand_in(comm, ref);
	return NULL;
}

static void take_back_number(struct rs_comm *comm, struct rs_nccl_op *op)
{
	uint32_t *counter = rs_group_counter(rs_comm_group(comm), RS_LOAD(op->slot.shape.kind),
					     RS_LOAD(op->slot.shape.peer));

	if (counter && RS_LOAD(op->slot.seq))
		RS_BUMP(*counter, -1);
	rs_op_drop_check(&op->slot);
	RS_STORE(op->slot.seq, 0);
}

/*
 * With no calls to count, as before v5 and in replays, it is an all-to-all once this rank has sent
 * to itself and both sent to and received from others. A gather or scatter does only one of those.
 */
static struct rs_nccl_op *merge_if_all_to_all(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	struct rs_p2p_launch *p2p = &comm->p2p;

	if (p2p->all_to_all)
		return rs_nccl_op_find(p2p->all_to_all);
	struct rs_nccl_op *op =
		p2p->self[0] && p2p->self[1] ? rs_nccl_op_find(p2p->first_other) : NULL;
	if (!op || RS_LOAD(op->slot.shape.kind) == task->kind)
		return NULL;
	for (size_t i = 0; i < 2; i++) {
		struct rs_nccl_op *self = rs_nccl_op_find(p2p->self[i]);
		if (self) {
			take_back_number(comm, self);
			rs_slot_cancel(self, p2p->self[i]);
		}
	}
	take_back_number(comm, op);
	make_all_to_all(op);
	p2p->all_to_all = p2p->first_other;
	return op;
}

static struct rs_nccl_op *new_op(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	struct rs_p2p_launch *p2p = &comm->p2p;
	bool was_called = rs_handle_type(task->parent) == RS_HANDLE_P2P_CALLS && p2p->stand_in &&
			  p2p->stand_in == (rs_ref)task->parent;

	struct rs_nccl_op *op =
		rs_calls_new_op(comm, task, was_called ? p2p->enqueue_ticks : rs_ticks());

	if (op && was_called)
		RS_STORE(op->slot.shape.stream, p2p->stream);
	if (!op)
		rs_task_skip(comm, task);
	else if (is_to_self(comm, task))
		p2p->self[task->kind == RS_RECV] = rs_slot_ref(op);
	else if (!p2p->first_other)
		p2p->first_other = rs_slot_ref(op);
	return op;
}

static struct rs_nccl_op *op_for(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	struct rs_nccl_op *op;

	if (rs_handle_type(task->parent) == RS_HANDLE_P2P_CALLS) {
		/* A framework may queue a batch's messages, and call NCCL only at its end. */
		if ((op = rs_calls_join_returned(comm, task))) {
			drop_stand_in(comm, (rs_ref)task->parent);
			RS_STORE(op->slot.shape.stream, comm->p2p.stream);
			return op;
		}
		op = resolve_stand_in(comm, task);
		return op ? op : new_op(comm, task);
	}
	op = rs_task_find_op(comm, task);
	if (op || rs_handle_type(task->parent) == RS_HANDLE_CALL)
		return op;
	if (task->kind == RS_SEND)
		comm->p2p.sent_bytes += rs_task_bytes(task);
	op = merge_if_all_to_all(comm, task);
	if (!op)
		return new_op(comm, task);
	rs_op_drop_check(&op->slot);
	RS_STORE(op->slot.bytes, comm->p2p.sent_bytes);
	if (RS_LOAD(op->slot.seq))
		rs_op_add_check(&op->slot);
	return op;
}

/* A copy to oneself has no events that can be relied on, but the GPU counts it. */
static void launch_self_copy(struct rs_comm *comm, const struct rs_nccl_task *task,
			     struct rs_nccl_op *op)
{
	bool is_whole = op && (rs_kind_is_p2p(RS_LOAD(op->slot.shape.kind)) || comm->size == 1);

	if (task->kind == RS_SEND)
		rs_kernel_expect_self_copy(comm, task->channels);
	if (is_whole)
		rs_task_add(comm, op, 0);
}

rs_handle rs_task_p2p(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	if (!rs_kind_is_p2p(task->kind) || rs_task_is_phantom(comm, task))
		return 0;
	struct rs_nccl_op *op = op_for(comm, task);
	if (!comm->streams.witness)
		rs_split_check_message(comm, op);
	if (is_to_self(comm, task)) {
		launch_self_copy(comm, task, op);
		return 0;
	}
	return rs_handle_make(RS_HANDLE_TASK, 0, op ? rs_task_add(comm, op, task->channels) : 0);
}
