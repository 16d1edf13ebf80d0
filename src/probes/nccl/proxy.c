#include "probes/nccl/proxy.h"

#include <stdlib.h>

#include "probes/nccl/settle.h"

/* For each link's slot, when each open step began its present wait, and what it moves. */
static struct step_timer {
	uint64_t since_ticks, bytes;
} * timers;

enum {
	TIMED_LINKS = 4096
};

void rs_proxy_time_steps(void)
{
	if (!RS_ACQUIRE(timers))
		RS_RELEASE(timers, calloc((size_t)TIMED_LINKS * RS_LINK_WINDOW, sizeof *timers));
}

/* Returns the new count. From v7 on, another thread reads it to settle the operation. */
static int count_links(const struct rs_comm *comm, struct rs_nccl_op *op, int change)
{
	if (comm->version >= 7)
		return __atomic_add_fetch(&op->links_open, change, __ATOMIC_SEQ_CST);
	RS_BUMP(op->links_open, change);
	return RS_LOAD(op->links_open);
}

static struct rs_link_slot *claim_link(struct rs_comm *comm)
{
	uint32_t count = RS_LOAD(comm->spare_link_count);
	struct rs_link_slot *link = NULL;

	if (count--) {
		RS_STORE(comm->spare_link_count, count);
		link = rs_table_reclaim(RS_LINKS, RS_LOAD(comm->spare_links[count]));
	}
	return link ? link : rs_table_claim(RS_LINKS);
}

/* The count is read once, so that a stray callback from another thread cannot push it too far. */
static void keep_spare_link(struct rs_comm *comm, rs_ref link)
{
	uint32_t count = RS_LOAD(comm->spare_link_count);

	if (count < sizeof comm->spare_links / sizeof *comm->spare_links) {
		RS_STORE(comm->spare_links[count], link);
		RS_STORE(comm->spare_link_count, count + 1);
	}
}

RS_HOT rs_handle rs_proxy_begin(struct rs_comm *comm, const struct rs_nccl_transfer *transfer)
{
	unsigned type = rs_handle_type(transfer->task);
	rs_ref ref = (rs_ref)transfer->task;

	if (type != RS_HANDLE_TASK && type != RS_HANDLE_SEND_TASK && type != RS_HANDLE_FOLLOWER)
		return 0;
	struct rs_nccl_op *op = rs_nccl_op_find(ref);
	if (op) {
		RS_STORE(op->had_links, true);
		count_links(comm, op, 1);
		if (RS_LOAD(op->slot.shape.state) == RS_UNVERIFIED)
			RS_STORE(op->slot.shape.state, RS_QUEUED);
		if (!(rs_slot_holds(op) & RS_HOLD_WORK))
			rs_slot_rehold(op, ref, RS_HOLD_LINGER, RS_HOLD_WORK);
	}

	struct rs_link_slot *link = claim_link(comm);
	if (!link)
		return rs_handle_make(RS_HANDLE_BARE_LINK, 0, ref);
	const struct rs_link_slot fresh = {
		.op = ref,
		.peer = transfer->peer,
		.steps = transfer->steps,
		.channel = transfer->channel,
		.sends = transfer->sends,
	};
	rs_slot_fill(&link->progress_ticks, (const char *)&fresh + sizeof fresh.tag,
		     sizeof fresh - sizeof fresh.tag);
	return rs_handle_make(RS_HANDLE_LINK, 0, rs_slot_commit(link, RS_HOLD_OWNER));
}

static struct rs_link_slot *link_of(rs_handle handle)
{
	return rs_handle_type(handle) == RS_HANDLE_BARE_LINK
		       ? NULL
		       : rs_table_find(RS_LINKS, (rs_ref)handle);
}

static rs_ref op_of(rs_handle handle, const struct rs_link_slot *link)
{
	if (link)
		return RS_LOAD(link->op);
	return rs_handle_type(handle) == RS_HANDLE_BARE_LINK ? (rs_ref)handle : 0;
}

RS_HOT RS_RARE void rs_proxy_progress(rs_handle handle)
{
	struct rs_link_slot *link = link_of(handle);
	struct rs_nccl_op *op = rs_nccl_op_find(op_of(handle, link));

	if (link)
		RS_STORE(link->progress_ticks, RS_LOAD(rs_clock.coarse_ticks));
	if (!op || rs_source_is_gpu_timer(RS_LOAD(op->slot.shape.source)))
		return;
	if (!RS_LOAD(op->slot.start_ticks))
		RS_STORE(op->slot.start_ticks, rs_ticks());
	if (rs_relies_on_proxy(op) && RS_LOAD(op->slot.shape.state) != RS_FAILED)
		RS_STORE(op->slot.shape.state, RS_RUNNING);
}

RS_HOT RS_RARE void rs_proxy_end(rs_handle handle)
{
	struct rs_link_slot *link = link_of(handle);
	rs_ref ref = op_of(handle, link);
	struct rs_nccl_op *op = rs_nccl_op_find(ref);
	struct rs_comm *comm = op ? rs_comms[RS_LOAD(op->comm_slot)] : NULL;

	if (link)
		rs_slot_pass_hold(link, (rs_ref)handle, RS_HOLD_OWNER, RS_HOLDS | RS_TAG_USED, 0);
	if (!comm)
		return;
	if (link)
		keep_spare_link(comm, (rs_ref)handle);
	if (count_links(comm, op, -1) <= 0)
		rs_settle_by_links(op, ref);
}

rs_handle rs_proxy_begin_step(rs_handle link, uint32_t step)
{
	if (rs_handle_type(link) != RS_HANDLE_LINK)
		return 0;
	return rs_handle_make(RS_HANDLE_STEP, step % RS_LINK_WINDOW, (rs_ref)link);
}

RS_RARE static void time_wait(rs_handle step, const struct rs_link_slot *link, unsigned over,
			      unsigned next, uint64_t bytes)
{
	struct step_timer *timer = &timers[(rs_ref)step % TIMED_LINKS * RS_LINK_WINDOW +
					   rs_handle_extra(step) % RS_LINK_WINDOW];
	uint64_t now = rs_ticks(), since = RS_LOAD(timer->since_ticks);

	/* NCCL gives a step's size as it goes on the wire, or as it has come off. */
	if (next == RS_WAIT_SEND_WIRE || next == RS_WAIT_RECV_FLUSH)
		RS_STORE(timer->bytes, bytes);
	if (over && since && since <= now)
		rs_span_add(&(struct rs_span_slot){
			.start = since,
			.end = now,
			.value = over == RS_WAIT_SEND_WIRE || over == RS_WAIT_RECV_WIRE
					 ? RS_LOAD(timer->bytes)
					 : 0,
			.op = RS_LOAD(link->op),
			.shape = { .track = RS_LOAD(link->channel),
				   .peer = RS_LOAD(link->peer),
				   .kind = RS_SPAN_NET,
				   .detail = (uint8_t)over },
		});
	RS_STORE(timer->since_ticks, now);
}

static void change_wait(rs_handle step, struct rs_link_slot *link, unsigned wait, uint64_t bytes)
{
	uint8_t *current = &link->waits[rs_handle_extra(step) % RS_LINK_WINDOW];
	unsigned over = RS_LOAD(*current);

	/* A sender reports that it waits for its peer at every poll. */
	if (over == wait)
		return;
	RS_STORE(*current, (uint8_t)wait);
	if (RS_ACQUIRE(timers))
		time_wait(step, link, over, wait, bytes);
}

void rs_proxy_step_waits(rs_handle step, int state, uint64_t bytes)
{
	static const uint8_t waits[] = {
		[RS_NCCL_SEND_GPU_WAIT] = RS_WAIT_SEND_GPU,
		[RS_NCCL_SEND_PEER_WAIT] = RS_WAIT_SEND_PEER,
		[RS_NCCL_SEND_WAIT] = RS_WAIT_SEND_WIRE,
		[RS_NCCL_RECV_WAIT] = RS_WAIT_RECV_WIRE,
		[RS_NCCL_RECV_FLUSH_WAIT] = RS_WAIT_RECV_FLUSH,
		[RS_NCCL_RECV_GPU_WAIT] = RS_WAIT_RECV_GPU,
	};
	struct rs_link_slot *link = rs_table_find(RS_LINKS, (rs_ref)step);

	if (link && (unsigned)state < sizeof waits && waits[state])
		change_wait(step, link, waits[state], bytes);
}

RS_HOT void rs_proxy_end_step(rs_handle step)
{
	struct rs_link_slot *link = rs_table_find(RS_LINKS, (rs_ref)step);

	if (link) {
		RS_BUMP(link->steps_done, 1);
		RS_STORE(link->progress_ticks, RS_LOAD(rs_clock.coarse_ticks));
		change_wait(step, link, RS_WAIT_NONE, 0);
	}
}
