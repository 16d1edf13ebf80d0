/*
 * With no witness, NCCL's stamps are all there is. A channel whose stamps cannot be its own is left
 * out here; whether the rest agree with the host's times is for the model to judge.
 */
#include "probes/nccl/kernel.h"

#include "probes/nccl/settle.h"

void rs_kernel_expect_self_copy(struct rs_comm *comm, unsigned channels)
{
	/* Before v5 the channels after the first are spread by a count that we are not told. */
	unsigned stale = comm->version < 5 && channels != 1 ? RS_NCCL_MOST_CHANNELS : channels;

	if (comm->version <= 6 && RS_LOAD(comm->stale_channels) < (stale ? stale : 1))
		RS_STORE(comm->stale_channels, (uint16_t)(stale ? stale : 1));
}

/* Drops a stale kernel event, which belongs to another operation, and stops waiting for its end. */
RS_RARE static void doubt(struct rs_nccl_op *op, rs_ref ref)
{
	RS_STORE(op->is_doubted, true);
	rs_count_loss(RS_LOST_STALE_SAMPLES, 1);
	if (RS_LOAD(op->slot.start_ticks) && RS_LOAD(op->slot.shape.state) == RS_QUEUED)
		RS_STORE(op->slot.shape.state, RS_RUNNING);
	RS_BUMP(op->kernels_seen, 1);
	rs_settle(op, ref);
}

/*
 * Whether a channel's start stamp is new. Within one launch stamps may repeat or come out of order;
 * from launch to launch they must rise.
 */
static bool advances(const struct rs_comm *comm, struct rs_channel *channel,
		     const struct rs_nccl_op *op, uint64_t start_ns)
{
	bool is_later = start_ns > channel->last_start_ns;

	if (!is_later && start_ns && (int16_t)(RS_LOAD(op->launch) - channel->last_launch) <= 0)
		return true;
	/* A channel that missed a replay stays out of step. One that was polled late recovers. */
	channel->is_broken = !is_later && (!start_ns || RS_LOAD(comm->has_graphs));
	channel->last_start_ns = start_ns;
	channel->last_launch = RS_LOAD(op->launch);
	return is_later;
}

rs_handle rs_kernel_start(struct rs_comm *comm, rs_handle task, uint8_t number, uint64_t gpu_ns)
{
	if (comm->streams.witness) {
		rs_witness_offer_stamp(comm->streams.witness, gpu_ns, false);
		return rs_handle_make(RS_HANDLE_STAMP, comm->slot, (rs_ref)comm->handle);
	}
	struct rs_nccl_op *op =
		rs_handle_type(task) == RS_HANDLE_TASK ? rs_nccl_op_find((rs_ref)task) : NULL;
	struct rs_channel *channel = &comm->channels[number];

	if (!op || RS_LOAD(op->comm_slot) != comm->slot)
		return 0;
	if (number < RS_LOAD(comm->stale_channels) || channel->is_broken ||
	    !advances(comm, channel, op, gpu_ns)) {
		doubt(op, (rs_ref)task);
		return 0;
	}
	/* Minus one, so that 0, for none yet, compares as the latest. */
	if (gpu_ns - 1 < RS_LOAD(op->slot.gpu_start_ns) - 1)
		RS_STORE(op->slot.gpu_start_ns, gpu_ns);
	if (RS_LOAD(op->slot.shape.state) == RS_QUEUED)
		RS_STORE(op->slot.shape.state, RS_RUNNING);
	return rs_handle_make(RS_HANDLE_KERNEL, number, (rs_ref)task);
}

void rs_kernel_end(rs_handle kernel, uint64_t gpu_ns)
{
	rs_ref ref = (rs_ref)kernel;
	struct rs_nccl_op *op = rs_nccl_op_find(ref);
	unsigned channel = rs_handle_extra(kernel);

	if (!op)
		return;
	if (RS_USUALLY(channel < 32)) {
		uint32_t ended = RS_LOAD(op->ended_channels);
		if (ended & 1U << channel && !RS_LOAD(op->has_many_tasks))
			return;
		RS_STORE(op->ended_channels, ended | 1U << channel);
	}
	if (gpu_ns < RS_LOAD(op->slot.gpu_start_ns)) {
		doubt(op, ref);
		return;
	}
	if (gpu_ns > RS_LOAD(op->slot.gpu_end_ns))
		RS_STORE(op->slot.gpu_end_ns, gpu_ns);
	uint32_t seen = RS_LOAD(op->kernels_seen) + 1;
	RS_STORE(op->kernels_seen, seen);
	if (seen >= RS_LOAD(op->kernels_expected))
		rs_settle(op, ref);
}

rs_handle rs_kernel_start_untimed(rs_handle task)
{
	struct rs_nccl_op *op =
		rs_handle_type(task) == RS_HANDLE_TASK ? rs_nccl_op_find((rs_ref)task) : NULL;

	if (!op || !RS_LOAD(op->expects_kernels))
		return 0;
	if (!RS_LOAD(op->kernels_expected))
		RS_STORE(op->slot.start_ticks, rs_ticks());
	RS_BUMP(op->kernels_expected, 1);
	RS_STORE(op->slot.shape.state, RS_RUNNING);
	rs_slot_rehold(op, (rs_ref)task, RS_HOLD_LINGER, RS_HOLD_WORK);
	return rs_handle_make(RS_HANDLE_KERNEL, 0, (rs_ref)task);
}

void rs_kernel_end_untimed(rs_handle kernel)
{
	struct rs_nccl_op *op = rs_nccl_op_find((rs_ref)kernel);

	if (!op)
		return;
	RS_STORE(op->slot.end_ticks, rs_ticks());
	RS_BUMP(op->kernels_seen, 1);
	rs_settle(op, (rs_ref)kernel);
}
