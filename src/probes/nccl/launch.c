#include "probes/nccl/launch.h"

#include "probes/nccl/policy.h"
#include "probes/nccl/split.h"
#include "recorder/names.h"

void rs_launch_begin(struct rs_comm *comm)
{
	struct rs_p2p_launch *p2p = &comm->p2p;

	comm->launch++;
	p2p->self[0] = p2p->self[1] = p2p->first_other = p2p->all_to_all = 0;
	p2p->sent_bytes = 0;
	p2p->send.is_last = p2p->has_tasks = false;
	/* Stored only once, as the proxy's thread keeps reading that cache line. */
	if (comm->has_launched)
		return;
	if (comm->size != 1)
		rs_policy_room_taken();
	comm->has_launched = true;
}

struct rs_nccl_op *rs_launch_find_op(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	if (rs_handle_type(task->parent) == RS_HANDLE_CALL)
		return rs_nccl_op_find((rs_ref)task->parent);
	if (comm->version >= 5)
		return NULL;
	struct rs_nccl_op *op = rs_calls_join(comm);
	return op ? op : rs_calls_join_returned(comm, task);
}

/* Launches come in the order of the stream, which calls and replays need not. */
static void number_in_order(struct rs_comm *comm, struct rs_nccl_op *op)
{
	rs_calls_number(comm, op);
	RS_STORE(comm->last_launched, rs_slot_ref(op));
}

rs_ref rs_launch_add_task(struct rs_comm *comm, struct rs_nccl_op *op, unsigned channels)
{
	rs_ref ref = rs_slot_ref(op);
	uint32_t expected = RS_LOAD(op->kernels_expected);
	/* Before v4 the channels are only an upper bound, so the events are counted as they start.
	 */
	bool expects = RS_LOAD(op->expects_kernels) &&
		       (comm->version < 4 ? !comm->kernels_are_stale : channels || expected);

	number_in_order(comm, op);
	RS_STORE(op->launch, comm->launch);
	RS_STORE(op->expects_kernels, expects);
	if (expected)
		RS_STORE(op->has_many_tasks, true);
	if (comm->version >= 4 && expects)
		RS_STORE(op->kernels_expected, expected + channels);
	if (comm->version >= 4 && channels > RS_LOAD(op->slot.shape.channels))
		RS_STORE(op->slot.shape.channels, (uint8_t)channels);
	if (!RS_LOAD(op->had_links) && !RS_LOAD(op->kernels_seen))
		RS_STORE(op->slot.shape.state, expects ? RS_QUEUED : RS_UNVERIFIED);
	rs_slot_pass_hold(op, ref, RS_HOLD_LAUNCH, RS_HOLD_LAUNCH | RS_HOLD_LINGER,
			  expects ? RS_HOLD_WORK : RS_HOLD_LINGER);
	return ref;
}

void rs_launch_skip(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	bool is_replay = rs_handle_type(task->parent) == RS_HANDLE_CAPTURED;

	rs_op_skip(rs_comm_group(comm),
		   &(struct rs_op_shape){ .kind = task->kind,
					  .peer = task->peer,
					  .flags = is_replay ? RS_OP_REPLAYED : 0 });
}

static struct rs_nccl_op *op_for(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	struct rs_nccl_op *op = rs_launch_find_op(comm, task);

	if (!op && rs_handle_type(task->parent) != RS_HANDLE_CALL)
		op = rs_calls_new_op(comm, task, rs_ticks());
	if (!op) {
		/* With a ref the operation had a slot, and this event is late or doubled. */
		if (rs_handle_type(task->parent) != RS_HANDLE_CALL || !(rs_ref)task->parent)
			rs_launch_skip(comm, task);
	}
	return op;
}

rs_handle rs_launch_called(struct rs_comm *comm, struct rs_nccl_op *op, uint16_t algorithm,
			   uint16_t protocol, unsigned channels)
{
	RS_STORE(op->slot.shape.algorithm, algorithm);
	RS_STORE(op->slot.shape.protocol, protocol);
	rs_split_check_collective(op, algorithm);
	return rs_handle_make(RS_HANDLE_TASK, 0, rs_launch_add_task(comm, op, channels));
}

RS_HOT RS_RARE rs_handle rs_launch_collective(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	if (rs_launch_is_phantom(comm, task))
		return 0;
	struct rs_nccl_op *op = op_for(comm, task);
	return op ? rs_launch_called(comm, op, task->algorithm, task->protocol, task->channels)
		  : rs_handle_make(RS_HANDLE_TASK, 0, 0);
}

/* Its events time only the enqueue, and no kernel or proxy follows. */
void rs_launch_copy_engine(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	static uint16_t name;

	/* The event of a captured one comes now and never again. */
	if (rs_handle_type(task->parent) == RS_HANDLE_CAPTURED)
		return;
	if (!RS_LOAD(name))
		RS_STORE(name, rs_name("COPY_ENGINE"));
	struct rs_nccl_op *op = op_for(comm, task);
	if (!op)
		return;
	RS_STORE(op->slot.shape.algorithm, RS_LOAD(name));
	number_in_order(comm, op);
	RS_STORE(op->slot.shape.state, RS_UNVERIFIED);
	rs_slot_rehold(op, rs_slot_ref(op), RS_HOLD_LAUNCH, 0);
}
