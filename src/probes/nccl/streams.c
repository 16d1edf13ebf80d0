/*
 * Most launches have a KernelLaunch event, which is the best place for the witness. Some have only
 * their API events: broadcasts from 2.29 on, symmetric kernels before 2.31, and copy engines. Those
 * are watched from the call to its return, where it is known that calls launch before they return.
 */
#include "probes/nccl/streams.h"

#include "probes/nccl/policy.h"
#include "recorder/thread.h"

static enum {
	UNKNOWN,
	WITHIN_CALLS,
	AFTER_CALLS, /* some communicator does not block */
} launches_come;

static _Thread_local struct rs_comm *batch_comms;

void rs_streams_note_return(bool has_launched)
{
	if (RS_LOAD(launches_come) == UNKNOWN || !has_launched)
		RS_STORE(launches_come, has_launched ? WITHIN_CALLS : AFTER_CALLS);
}

static struct rs_launch *take_launch(struct rs_comm_streams *streams)
{
	return RS_LOAD(streams->launch)
		       ? __atomic_exchange_n(&streams->launch, NULL, __ATOMIC_ACQ_REL)
		       : NULL;
}

static void add_op(struct rs_comm *comm, struct rs_launch *launch, struct rs_nccl_op *op)
{
	rs_launch_add(launch, &op->witnessed, rs_comm_group_of(comm, op));
}

static void add_unreported(struct rs_comm *comm, struct rs_launch *launch, struct rs_nccl_op *op)
{
	if (!op || !(rs_slot_holds(op) & RS_HOLD_LAUNCH) || rs_op_is_witnessed(&op->slot))
		return;
	add_op(comm, launch, op);
	rs_slot_rehold(op, rs_slot_ref(op), RS_HOLD_LAUNCH, 0);
}

/* Submits a launch with the batch's operations, as NCCL reports its own tasks late or never. */
static void submit_with_batch(struct rs_comm *comm)
{
	struct rs_launch *launch = take_launch(&comm->streams);

	if (!launch)
		return;
	for (struct rs_nccl_op *op = rs_nccl_op_find(comm->first_pending); op;
	     op = rs_nccl_op_find(RS_LOAD(op->next_pending)))
		add_unreported(comm, launch, op);
	struct rs_nccl_op *stand_in = rs_nccl_op_find(comm->stand_in);
	if (stand_in && comm->streams.has_kernel)
		add_op(comm, launch, stand_in);
	rs_launch_submit(launch);
}

static void begin(struct rs_comm *comm, void *stream, bool adjoins_kernel)
{
	struct rs_comm_streams *streams = &comm->streams;
	const struct rs_launch_site site = { stream, streams->bytes, adjoins_kernel };
	struct rs_launch *launch = RS_LOAD(streams->launch);

	RS_STORE(streams->launcher, rs_thread_id());
	if (streams->is_captured) {
		if (!rs_capture_begin(streams->witness, &site))
			rs_comm_hide_replays(comm);
	} else if (launch) {
		rs_launch_restart(launch, &site);
	} else {
		/*
		 * In a stream of small calls, NCCL's kernel events would cost more than all else.
		 */
		if (rs_witness_is_sampling(streams->witness))
			rs_policy_spare_kernel_events();
		rs_witness_expect_stamps(streams->witness, RS_LOAD(rs_nccl_policy.wants_kernels));
		RS_RELEASE(streams->launch, rs_launch_begin(streams->witness, &site));
	}
}

static void join_batch(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	struct rs_comm_streams *streams = &comm->streams;

	streams->is_in_batch = true;
	streams->next_in_batch = batch_comms;
	batch_comms = comm;
	streams->caller = rs_thread_id();
	streams->stream = task->stream;
	streams->is_captured = task->captured;
	streams->is_nested = rs_batch_is_nested(task->parent);
	streams->bytes = streams->is_nested && !streams->has_kernel ? streams->bytes : 0;
	streams->has_kernel = false;
}

static bool may_watch_call(const struct rs_comm_streams *streams)
{
	return !streams->is_nested && RS_LOAD(launches_come) == WITHIN_CALLS;
}

void rs_streams_call(struct rs_comm *comm, const struct rs_nccl_task *task)
{
	struct rs_comm_streams *streams = &comm->streams;

	if (!streams->is_in_batch)
		join_batch(comm, task);
	streams->bytes += rs_task_bytes(task);
	if ((task->kind == RS_BROADCAST || streams->has_silent_launches) &&
	    !RS_LOAD(streams->launch) && may_watch_call(streams))
		begin(comm, task->stream, false);
}

void rs_streams_begin_kernel(struct rs_comm *comm, void *stream)
{
	struct rs_comm_streams *streams = &comm->streams;

	rs_streams_note_return(streams->caller == rs_thread_id());
	if (streams->has_kernel)
		submit_with_batch(comm);
	streams->has_kernel = true;
	begin(comm, stream, true);
}

void rs_streams_end_kernel(struct rs_comm *comm)
{
	struct rs_comm_streams *streams = &comm->streams;
	struct rs_launch *launch = RS_LOAD(streams->launch);

	if (streams->is_captured)
		rs_capture_end(streams->witness, true);
	else if (launch)
		rs_launch_end(launch);
	/* No end of the batch will follow on this thread, and behind a replay no task either. */
	if (RS_LOAD(comm->has_graphs) && streams->caller != streams->launcher && !comm->stand_in)
		submit_with_batch(comm);
}

static bool is_launcher(const struct rs_comm_streams *streams)
{
	return RS_LOAD(streams->launcher) == rs_thread_id();
}

bool rs_streams_add(struct rs_comm *comm, struct rs_nccl_op *op)
{
	struct rs_launch *launch =
		is_launcher(&comm->streams) ? RS_LOAD(comm->streams.launch) : NULL;

	if (launch)
		add_op(comm, launch, op);
	return launch;
}

void rs_streams_end_tasks(struct rs_comm *comm)
{
	struct rs_comm_streams *streams = &comm->streams;
	struct rs_launch *launch =
		is_launcher(streams) && streams->has_kernel ? take_launch(streams) : NULL;

	if (launch)
		rs_launch_submit(launch);
}

static void end_silent_launch(struct rs_comm *comm)
{
	struct rs_comm_streams *streams = &comm->streams;
	struct rs_launch *launch = RS_LOAD(streams->launch);

	if (launch) {
		rs_launch_end(launch);
	} else if (streams->is_captured) {
		begin(comm, streams->stream, false);
		rs_capture_end(streams->witness, true);
	} else {
		streams->has_silent_launches = true; /* the next will be watched */
	}
}

void rs_streams_end_batch(void)
{
	for (struct rs_comm *comm; (comm = batch_comms);) {
		struct rs_comm_streams *streams = &comm->streams;
		batch_comms = streams->next_in_batch;
		streams->is_in_batch = false;
		if (RS_LOAD(launches_come) == AFTER_CALLS && !is_launcher(streams))
			continue;
		if (!streams->has_kernel && (RS_LOAD(streams->launch) || may_watch_call(streams)))
			end_silent_launch(comm);
		submit_with_batch(comm);
	}
}

void rs_streams_close(struct rs_comm *comm)
{
	submit_with_batch(comm);
	rs_witness_close(comm->streams.witness);
}
