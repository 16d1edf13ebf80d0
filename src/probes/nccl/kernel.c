#include "probes/nccl/kernel.h"

#include "probes/nccl/drift.h"
#include "probes/nccl/gpu_clock.h"
#include "probes/nccl/settle.h"

/* In the extra of a kernel's handle, above the channel. Its ref is then the sample's owner. */
enum {
	IS_SHIFTED = 0x100,
};

static bool is_task(rs_handle handle)
{
	unsigned type = rs_handle_type(handle);

	return type == RS_HANDLE_TASK || type == RS_HANDLE_SEND_TASK || type == RS_HANDLE_FOLLOWER;
}

static void take_start(struct rs_nccl_op *op, uint64_t gpu_ns)
{
	/* Minus one, so that 0, for none yet, compares as the latest. */
	if (gpu_ns - 1 < RS_LOAD(op->slot.gpu_start_ns) - 1)
		RS_STORE(op->slot.gpu_start_ns, gpu_ns);
	if (RS_LOAD(op->slot.shape.state) == RS_QUEUED)
		RS_STORE(op->slot.shape.state, RS_RUNNING);
}

static bool take_end(struct rs_nccl_op *op, uint64_t gpu_ns)
{
	if (gpu_ns < RS_LOAD(op->slot.gpu_start_ns))
		return false;
	if (gpu_ns > RS_LOAD(op->slot.gpu_end_ns))
		RS_STORE(op->slot.gpu_end_ns, gpu_ns);
	return true;
}

/* The event that came with the operation says nothing of it, and no end is worth waiting for. */
RS_RARE static void doubt(struct rs_nccl_op *op, rs_ref ref, bool is_owed)
{
	RS_STORE(op->is_doubted, true);
	if (!is_owed) {
		RS_STORE(op->lacks_sample, true);
		rs_count_loss(RS_LOST_STALE_SAMPLES, 1);
	}
	if (RS_LOAD(op->slot.start_ticks) && RS_LOAD(op->slot.shape.state) == RS_QUEUED)
		RS_STORE(op->slot.shape.state, RS_RUNNING);
	RS_BUMP(op->kernels_seen, 1);
	rs_settle(op, ref);
}

static rs_handle start_shifted(struct rs_comm *comm, struct rs_nccl_op *owner, unsigned channel,
			       uint64_t gpu_ns)
{
	struct rs_nccl_op *partner = rs_nccl_op_find(RS_LOAD(owner->partner));

	rs_gpu_clock_observe(comm, gpu_ns, rs_ticks());
	take_start(owner, gpu_ns);
	if (partner)
		take_start(partner, gpu_ns);
	return rs_handle_make(RS_HANDLE_KERNEL, IS_SHIFTED | channel, rs_slot_ref(owner));
}

static void end_shifted(struct rs_nccl_op *op, uint64_t gpu_ns)
{
	uint64_t known_end_ns = RS_LOAD(op->slot.gpu_end_ns);

	if (!take_end(op, gpu_ns))
		return;
	/* The moment at which the end was seen must stay after the end. */
	if (RS_LOAD(op->slot.shape.source) == RS_SOURCE_CHANNELS && gpu_ns > known_end_ns)
		RS_BUMP(op->slot.end_ticks,
			(uint64_t)((double)(uint32_t)(gpu_ns - known_end_ns) / rs_ns_per_tick()));
	RS_STORE(op->is_doubted, true);
	RS_BUMP(op->works_owed, -1);
	rs_settle(op, rs_slot_ref(op));
}

RS_RARE static void end_shifted_pair(struct rs_nccl_op *op, uint64_t gpu_ns)
{
	struct rs_nccl_op *partner = rs_nccl_op_find(RS_LOAD(op->partner));

	end_shifted(op, gpu_ns);
	if (partner)
		end_shifted(partner, gpu_ns);
}

RS_RARE static rs_handle start_with_drift(struct rs_comm *comm, rs_handle task,
					  struct rs_nccl_op *op, unsigned channel, uint64_t gpu_ns)
{
	struct rs_nccl_op *owner = NULL;
	enum rs_sample_verdict verdict = rs_drift_judge(comm, task, op, channel, gpu_ns, &owner);

	if (verdict == RS_SAMPLE_OWN) {
		comm->prompt_gpu_ns = gpu_ns;
		rs_gpu_clock_observe(comm, gpu_ns, rs_ticks());
		take_start(op, gpu_ns);
		return rs_handle_make(RS_HANDLE_KERNEL, channel, (rs_ref)task);
	}
	rs_handle handle = owner ? start_shifted(comm, owner, channel, gpu_ns) : 0;
	doubt(op, (rs_ref)task, verdict == RS_SAMPLE_SHIFTED);
	return handle;
}

RS_HOT RS_RARE static rs_handle start_checked(struct rs_comm *comm, rs_handle task,
					      unsigned channel, uint64_t gpu_ns)
{
	if (!is_task(task) || channel >= RS_NCCL_MOST_CHANNELS)
		return 0;
	struct rs_nccl_op *op = rs_nccl_op_find((rs_ref)task);
	bool is_counting = RS_ACQUIRE(comm->drift); /* pairs with the release that starts it */

	if (!op || RS_LOAD(op->comm_slot) != comm->slot) {
		if (is_counting)
			rs_drift_skip(comm, channel);
		return 0;
	}
	if (is_counting)
		return start_with_drift(comm, task, op, channel, gpu_ns);
	if (rs_drift_check(comm, op, channel, gpu_ns) != RS_SAMPLE_OWN) {
		doubt(op, (rs_ref)task, false);
		return 0;
	}
	take_start(op, gpu_ns);
	comm->trusted_task = task;
	return rs_handle_make(RS_HANDLE_KERNEL, channel, (rs_ref)task);
}

/* A sample that has passed vouches for those of the other channels, unless they are earlier. */
rs_handle rs_kernel_start(struct rs_comm *comm, rs_handle task, unsigned number, uint64_t gpu_ns)
{
	struct rs_nccl_op *op = task == comm->trusted_task ? rs_nccl_op_find((rs_ref)task) : NULL;

	if (!op || number >= RS_NCCL_MOST_CHANNELS || RS_LOAD(comm->drift))
		return start_checked(comm, task, number, gpu_ns);
	struct rs_channel *channel = &comm->channels[number];
	if (channel->is_broken || gpu_ns <= channel->last_start_ns ||
	    gpu_ns < RS_LOAD(op->slot.gpu_start_ns))
		return start_checked(comm, task, number, gpu_ns);
	channel->last_start_ns = gpu_ns;
	channel->last_launch = RS_LOAD(op->launch);
	return rs_handle_make(RS_HANDLE_KERNEL, number, (rs_ref)task);
}

RS_HOT RS_RARE static void end_last(struct rs_nccl_op *op, rs_ref ref)
{
	if (RS_LOAD(op->is_doubted) || RS_LOAD(op->works_owed) > 0)
		rs_settle(op, ref);
	else
		rs_settle_by_kernel(op, ref);
}

void rs_kernel_end(rs_handle kernel, uint64_t gpu_ns)
{
	rs_ref ref = (rs_ref)kernel;
	struct rs_nccl_op *op = rs_nccl_op_find(ref);
	unsigned extra = rs_handle_extra(kernel);

	if (!op)
		return;
	if (__builtin_expect(extra < 32, 1)) {
		uint32_t ended = RS_LOAD(op->ended_channels);
		if (ended & 1U << extra && !RS_LOAD(op->has_many_tasks))
			return;
		RS_STORE(op->ended_channels, ended | 1U << extra);
	} else if (extra & IS_SHIFTED) {
		end_shifted_pair(op, gpu_ns);
		return;
	}
	if (!take_end(op, gpu_ns)) {
		doubt(op, ref, false);
		return;
	}
	uint32_t seen = RS_LOAD(op->kernels_seen);
	RS_STORE(op->has_own_sample, true);
	RS_STORE(op->kernels_seen, seen + 1);
	if (seen >= RS_LOAD(op->kernels_expected) - 1) /* never, while none is expected */
		end_last(op, ref);
}

rs_handle rs_kernel_start_untimed(rs_handle task)
{
	struct rs_nccl_op *op = is_task(task) ? rs_nccl_op_find((rs_ref)task) : NULL;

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
