#include "probes/nccl/settle.h"

static void conclude(struct rs_nccl_op *op, rs_ref ref, enum rs_state state, enum rs_source source,
		     bool may_learn_more)
{
	RS_STORE(op->slot.shape.source, (uint8_t)source);
	if (RS_LOAD(op->slot.shape.state) != RS_FAILED)
		RS_STORE(op->slot.shape.state, (uint8_t)state);
	rs_slot_rehold(op, ref, RS_HOLD_WORK | RS_HOLD_LINGER, may_learn_more ? RS_HOLD_LINGER : 0);
}

/* The proxy and the GPU's poller may be two threads; one must see the other's last update. */
static bool has_open_links(struct rs_nccl_op *op)
{
	return __atomic_fetch_add(&op->links_open, 0, __ATOMIC_SEQ_CST) > 0;
}

static int version_of(const struct rs_nccl_op *op)
{
	return rs_comms[RS_LOAD(op->comm_slot)]->version;
}

/* With GPU times, end_ticks is when they were seen: readers fit the GPU's clock to that. */
static void conclude_on_stamps(struct rs_nccl_op *op, rs_ref ref, enum rs_source source)
{
	bool is_split = rs_is_split(op);

	if (!rs_source_is_gpu_timer(RS_LOAD(op->slot.shape.source)))
		RS_STORE(op->slot.start_ticks, is_split ? RS_LOAD(op->slot.end_ticks) : 0);
	RS_STORE(op->slot.end_ticks, rs_ticks());
	RS_STORE(op->slot.shape.source, (uint8_t)source);
	/* From v7 on, a kernel's events may come before those of its transfers. */
	if (!is_split || !has_open_links(op))
		conclude(op, ref, RS_DONE, source, is_split && version_of(op) >= 7);
}

void rs_settle_by_links(struct rs_nccl_op *op, rs_ref ref)
{
	unsigned source = RS_LOAD(op->slot.shape.source);

	if (rs_source_is_gpu_timer(source)) {
		if (!rs_is_split(op))
			return;
		RS_STORE(op->slot.start_ticks, rs_ticks());
		conclude(op, ref, RS_DONE, source, version_of(op) >= 7);
		return;
	}
	if (source == RS_SOURCE_NONE || source == RS_SOURCE_PROXY)
		RS_STORE(op->slot.end_ticks, rs_ticks());
	/* Otherwise the kernel's own stamps will settle it. */
	if (rs_relies_on_proxy(op) || source == RS_SOURCE_HOST)
		rs_settle(op, ref);
}

void rs_settle(struct rs_nccl_op *op, rs_ref ref)
{
	bool expects_kernels = RS_LOAD(op->expects_kernels), has_stamps = version_of(op) >= 4;
	uint32_t expected = RS_LOAD(op->kernels_expected);

	if (expects_kernels && (!expected || RS_LOAD(op->kernels_seen) < expected))
		return;
	if (expects_kernels && !has_stamps)
		conclude(op, ref, RS_DONE, RS_SOURCE_HOST, true);
	else if (expects_kernels && !RS_LOAD(op->is_doubted))
		conclude_on_stamps(op, ref, RS_SOURCE_KERNEL);
	else if (has_open_links(op))
		return;
	/* A collective's channels all wait for the same ranks; those of an all-to-all do not. */
	else if (RS_LOAD(op->slot.gpu_end_ns) &&
		 (!RS_LOAD(op->has_many_tasks) ||
		  rs_kind_synchronizes(RS_LOAD(op->slot.shape.kind))))
		conclude_on_stamps(op, ref, RS_SOURCE_CHANNELS);
	else if (rs_had_links(op))
		conclude(op, ref, RS_DONE, RS_SOURCE_PROXY, !has_stamps);
	else
		conclude(op, ref, RS_UNVERIFIED, RS_SOURCE_NONE, version_of(op) >= 7);
}
