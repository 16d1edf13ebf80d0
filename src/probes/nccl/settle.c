#include "probes/nccl/settle.h"

#include "probes/nccl/gpu_clock.h"

#define NEAR_NS UINT64_C(1000000000)

static void conclude(struct rs_nccl_op *op, rs_ref ref, enum rs_state state, enum rs_source source,
		     bool may_learn_more)
{
	unsigned drop = RS_HOLD_WORK | RS_HOLD_LINGER, take = may_learn_more ? RS_HOLD_LINGER : 0;

	RS_STORE(op->slot.shape.source, (uint8_t)source);
	if (RS_LOAD(op->slot.shape.state) != RS_FAILED)
		RS_STORE(op->slot.shape.state, (uint8_t)state);
	/* Where transfers have a say, the proxy and the GPU's poller may both get here. */
	if (source == RS_SOURCE_KERNEL && !RS_LOAD(op->awaits_links))
		rs_slot_pass_hold(op, ref, RS_HOLD_WORK, drop, take);
	else
		rs_slot_rehold(op, ref, drop, take);
}

/* The proxy and the GPU's poller may be two threads; one must see the other's last word. */
static bool has_open_links(struct rs_nccl_op *op)
{
	return __atomic_fetch_add(&op->links_open, 0, __ATOMIC_SEQ_CST) > 0;
}

/* With GPU times, end_ticks is when they were seen: readers fit the GPU's clock to that. */
static void conclude_on_gpu_times(struct rs_nccl_op *op, rs_ref ref, enum rs_source source,
				  bool may_learn_more, uint64_t now)
{
	unsigned earlier_source = RS_LOAD(op->slot.shape.source);
	bool awaits_links = RS_LOAD(op->awaits_links);

	if (!rs_source_is_gpu_timer(earlier_source))
		RS_STORE(op->slot.start_ticks, awaits_links ? RS_LOAD(op->slot.end_ticks) : 0);
	if (earlier_source != RS_SOURCE_CHANNELS)
		RS_STORE(op->slot.end_ticks, now);
	if (awaits_links) {
		RS_STORE(op->slot.shape.source, (uint8_t)source);
		if (has_open_links(op))
			return;
	}
	conclude(op, ref, RS_DONE, source, may_learn_more);
}

void rs_settle_by_kernel(struct rs_nccl_op *op, rs_ref ref)
{
	uint64_t now = rs_ticks();

	rs_gpu_clock_observe(rs_comms[RS_LOAD(op->comm_slot)], RS_LOAD(op->slot.gpu_end_ns), now);
	conclude_on_gpu_times(op, ref, RS_SOURCE_KERNEL, false, now);
}

void rs_settle_by_links(struct rs_nccl_op *op, rs_ref ref)
{
	unsigned source = RS_LOAD(op->slot.shape.source);
	bool ends_split_kernel = RS_LOAD(op->awaits_links) && rs_source_is_gpu_timer(source);

	if (ends_split_kernel)
		RS_STORE(op->slot.start_ticks, rs_ticks());
	else if (source == RS_SOURCE_NONE || source == RS_SOURCE_PROXY)
		RS_STORE(op->slot.end_ticks, rs_ticks());
	/* Otherwise a kernel that has given all its own times has settled it, or soon will. */
	if (rs_relies_on_proxy(op) || RS_LOAD(op->works_owed) > 0 || source == RS_SOURCE_HOST)
		rs_settle(op, ref);
	else if (ends_split_kernel)
		conclude(op, ref, RS_DONE, source, false);
}

/* Repaired samples are seen late, and would be no guide to the GPU's clock without a good channel.
 */
static void conclude_as_repaired(struct rs_nccl_op *op, rs_ref ref)
{
	const struct rs_comm *comm = rs_comms[RS_LOAD(op->comm_slot)];
	uint64_t now = rs_ticks(), end_ns = RS_LOAD(op->slot.gpu_end_ns);
	bool is_anchored =
		comm->anchor.ticks && end_ns - comm->prompt_gpu_ns + NEAR_NS < 2 * NEAR_NS;

	if (is_anchored)
		RS_STORE(op->slot.shape.flags, RS_LOAD(op->slot.shape.flags) | RS_OP_ANCHORED);
	conclude_on_gpu_times(op, ref, RS_SOURCE_REPAIRED, false,
			      is_anchored ? rs_gpu_latest_ticks(comm, end_ns) : now);
}

RS_RARE void rs_settle(struct rs_nccl_op *op, rs_ref ref)
{
	bool is_transferring = has_open_links(op);
	bool expects_kernels = RS_LOAD(op->expects_kernels);
	uint32_t expected = RS_LOAD(op->kernels_expected);
	bool is_counted = rs_comms[RS_LOAD(op->comm_slot)]->version >= 4;
	bool is_owed = RS_LOAD(op->works_owed) > 0;
	unsigned kind = RS_LOAD(op->slot.shape.kind);

	if (expects_kernels && (!expected || RS_LOAD(op->kernels_seen) < expected))
		return;
	if (expects_kernels && !is_counted)
		conclude(op, ref, RS_DONE, RS_SOURCE_HOST, true);
	else if (RS_LOAD(op->is_doubted) && !is_owed && !RS_LOAD(op->lacks_sample) &&
		 RS_LOAD(op->slot.gpu_end_ns))
		conclude_as_repaired(op, ref);
	else if (is_transferring)
		return;
	/* A collective's channels all wait for the same ranks; those of an all-to-all do not. */
	else if (RS_LOAD(op->has_own_sample) &&
		 (!RS_LOAD(op->has_many_tasks) || rs_kind_synchronizes(kind)))
		conclude_on_gpu_times(op, ref, RS_SOURCE_CHANNELS, is_owed, rs_ticks());
	else if (RS_LOAD(op->had_links))
		conclude(op, ref, RS_DONE, RS_SOURCE_PROXY, is_owed || !is_counted);
	else
		conclude(op, ref, RS_UNVERIFIED, RS_SOURCE_NONE, is_owed);
}
