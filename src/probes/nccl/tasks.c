#include "probes/nccl/tasks.h"

#include "probes/nccl/policy.h"
#include "probes/nccl/settle.h"
#include "probes/nccl/split.h"
#include "probes/nccl/streams.h"
#include "recorder/names.h"

void rs_tasks_begin(struct rs_comm *comm)
{
	struct rs_p2p_launch *p2p = &comm->p2p;

	comm->launch++;
	p2p->self[0] = p2p->self[1] = p2p->first_other = p2p->all_to_all = 0;
	p2p->sent_bytes = 0;
	p2p->has_tasks = false;
	/* Stored only once, as the proxy's thread keeps reading that cache line. */
	if (comm->has_launched)
		return;
	if (comm->size != 1)
		rs_policy_room_taken();
	comm->has_launched = true;
}

struct rs_nccl_op *rs_task_find_op(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	if (rs_handle_type(task->parent) == RS_HANDLE_CALL)
		return rs_nccl_op_find((rs_ref)task->parent);
	if (comm->version >= 5)
		return NULL;
	struct rs_nccl_op *op = rs_calls_join(comm);
	return op ? op : rs_calls_join_returned(comm, task);
}

/* Hands the operation to the witness. False if only NCCL's own events can time it. */
static bool leave_to_witness(struct rs_comm *comm, struct rs_nccl_op *op)
{
	if (rs_streams_add(comm, op)) {
		rs_slot_rehold(op, rs_slot_ref(op), RS_HOLD_LAUNCH, 0);
		return true;
	}
	/* Behind a replay, tasks come from a host function, and the launch takes its batch's. */
	return rs_op_is_witnessed(&op->slot) ||
	       (RS_LOAD(comm->has_graphs) &&
		(RS_LOAD(op->is_pending) || !rs_kind_is_p2p(RS_LOAD(op->slot.shape.kind))));
}

rs_ref rs_task_add(struct rs_comm *comm, struct rs_nccl_op *op, unsigned channels)
{
	rs_ref ref = rs_slot_ref(op);

	RS_STORE(comm->last_launched, ref);
	if (comm->version >= 4 && channels > RS_LOAD(op->slot.shape.channels))
		RS_STORE(op->slot.shape.channels, (uint8_t)channels);
	if (comm->streams.witness && leave_to_witness(comm, op))
		return ref;

	uint32_t expected = RS_LOAD(op->kernels_expected);
	/* Before v4 the channels are only an upper bound, so events are counted as they start. */
	bool expects = RS_LOAD(op->expects_kernels) && !comm->streams.witness &&
		       (comm->version < 4 ? !RS_LOAD(comm->stale_channels) : channels || expected);

	/* Launches come in the order of the stream, which calls and replays need not. */
	rs_calls_number(comm, op);
	RS_STORE(op->lacks_witness, true);
	RS_STORE(op->launch, comm->launch);
	RS_STORE(op->expects_kernels, expects);
	if (expected)
		RS_STORE(op->has_many_tasks, true);
	if (comm->version >= 4 && expects)
		RS_STORE(op->kernels_expected, expected + channels);
	if (!rs_had_links(op) && !RS_LOAD(op->kernels_seen))
		RS_STORE(op->slot.shape.state, expects ? RS_QUEUED : RS_UNVERIFIED);
	rs_slot_pass_hold(op, ref, RS_HOLD_LAUNCH, RS_HOLD_LAUNCH | RS_HOLD_LINGER,
			  expects ? RS_HOLD_WORK : RS_HOLD_LINGER);
	return ref;
}

void rs_task_skip(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	bool is_replay = rs_handle_type(task->parent) == RS_HANDLE_CAPTURED;

	rs_op_skip(rs_comm_group(comm),
		   &(struct rs_op_shape){ .kind = task->kind,
					  .peer = task->peer,
					  .flags = is_replay ? RS_OP_REPLAYED : 0 });
}

static struct rs_nccl_op *op_for(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	struct rs_nccl_op *op = rs_task_find_op(comm, task);

	if (!op && rs_handle_type(task->parent) != RS_HANDLE_CALL)
		op = rs_calls_new_op(comm, task, rs_ticks());
	if (!op) {
		/* With a ref the operation had a slot, and this event is late or doubled. */
		if (rs_handle_type(task->parent) != RS_HANDLE_CALL || !(rs_ref)task->parent)
			rs_task_skip(comm, task);
	}
	return op;
}

rs_handle rs_task_called(struct rs_comm *comm, struct rs_nccl_op *op, uint16_t algorithm,
			 uint16_t protocol, unsigned channels)
{
	RS_STORE(op->slot.shape.algorithm, algorithm);
	RS_STORE(op->slot.shape.protocol, protocol);
	if (comm->streams.witness)
		RS_STORE(op->witnessed.has_true_stops, rs_split_is_ring(algorithm));
	else
		rs_split_check_collective(op, algorithm);
	return rs_handle_make(RS_HANDLE_TASK, 0, rs_task_add(comm, op, channels));
}

RS_HOT RS_RARE rs_handle rs_task_collective(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	if (rs_task_is_phantom(comm, task))
		return 0;
	struct rs_nccl_op *op = op_for(comm, task);
	/* A symmetric kernel in a graph is never stamped. */
	if (op && task->is_symmetric && rs_handle_type(task->parent) == RS_HANDLE_CAPTURED)
		RS_STORE(op->expects_kernels, false);
	return op ? rs_task_called(comm, op, task->algorithm, task->protocol, task->channels)
		  : rs_handle_make(RS_HANDLE_TASK, 0, 0);
}

RS_RARE rs_handle rs_task_interposed(int32_t rank, const struct rs_nccl_task *task, int version)
{
	rs_ref ref = RS_ACQUIRE(rs_nccl_policy.find_interposed)(rank, task);
	struct rs_op_slot *op = rs_op_find(ref);

	if (!op)
		return 0;
	if (task->algorithm) {
		RS_STORE(op->shape.algorithm, task->algorithm);
		RS_STORE(op->shape.protocol, task->protocol);
	}
	if (version >= 4 && task->channels > RS_LOAD(op->shape.channels))
		RS_STORE(op->shape.channels, task->channels);
	return rs_handle_make(RS_HANDLE_TASK, 0, ref);
}

/* A copy-engine collective's events time only its enqueue, and no kernel or proxy follows. */
void rs_task_copy_engine(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	static uint16_t name;

	/* A captured collective's event comes at capture, and never at a replay. */
	if (rs_handle_type(task->parent) == RS_HANDLE_CAPTURED ||
	    rs_handle_type(task->parent) == RS_HANDLE_MARKED)
		return;
	if (!RS_LOAD(name))
		RS_STORE(name, rs_name("COPY_ENGINE"));
	struct rs_nccl_op *op = op_for(comm, task);
	if (!op)
		return;
	RS_STORE(op->slot.shape.algorithm, RS_LOAD(name));
	rs_task_add(comm, op, 0);
}
