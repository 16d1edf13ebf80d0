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

rs_handle rs_proxy_begin(const struct rs_nccl_transfer *transfer)
{
	enum rs_handle_type type = rs_handle_type(transfer->task);
	rs_ref ref = (rs_ref)transfer->task;

	if (type != RS_HANDLE_TASK && type != RS_HANDLE_SEND_TASK && type != RS_HANDLE_FOLLOWER)
		return 0;
	struct rs_nccl_op *op = rs_nccl_op_find(ref);
	if (op) {
		RS_STORE(op->had_links, true);
		__atomic_fetch_add(&op->links_open, 1, __ATOMIC_RELAXED);
		if (RS_LOAD(op->slot.shape.state) == RS_UNVERIFIED)
			RS_STORE(op->slot.shape.state, RS_QUEUED);
		if (!(rs_slot_holds(op) & RS_HOLD_WORK))
			rs_slot_rehold(op, ref, RS_HOLD_LINGER, RS_HOLD_WORK);
	}

	struct rs_link_slot *link = rs_table_claim(RS_LINKS);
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

void rs_proxy_progress(rs_handle handle)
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

void rs_proxy_end(rs_handle handle)
{
	struct rs_link_slot *link = link_of(handle);
	rs_ref ref = op_of(handle, link);
	struct rs_nccl_op *op = rs_nccl_op_find(ref);

	if (link)
		rs_slot_cancel(link, (rs_ref)handle);
	if (op && __atomic_sub_fetch(&op->links_open, 1, __ATOMIC_SEQ_CST) <= 0)
		rs_settle_by_links(op, ref);
}

rs_handle rs_proxy_begin_step(rs_handle link, uint32_t step)
{
	if (rs_handle_type(link) != RS_HANDLE_LINK)
		return 0;
	return rs_handle_make(RS_HANDLE_STEP, step % RS_LINK_WINDOW, (rs_ref)link);
}

static void time_wait(struct step_timer *timer, const struct rs_link_slot *link, unsigned over,
		      unsigned next, uint64_t bytes)
{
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

static struct rs_link_slot *change_wait(rs_handle step, unsigned wait, uint64_t bytes)
{
	struct rs_link_slot *link = rs_table_find(RS_LINKS, (rs_ref)step);
	unsigned place = rs_handle_extra(step) % RS_LINK_WINDOW;

	/* A sender reports that it waits for its peer at every poll. */
	if (!link || RS_LOAD(link->waits[place]) == wait)
		return NULL;
	struct step_timer *all = RS_ACQUIRE(timers);
	if (all)
		time_wait(&all[(rs_ref)step % TIMED_LINKS * RS_LINK_WINDOW + place], link,
			  RS_LOAD(link->waits[place]), wait, bytes);
	RS_STORE(link->waits[place], (uint8_t)wait);
	return link;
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

	if ((unsigned)state < sizeof waits && waits[state])
		change_wait(step, waits[state], bytes);
}

void rs_proxy_end_step(rs_handle step)
{
	struct rs_link_slot *link = change_wait(step, RS_WAIT_NONE, 0);

	if (link) {
		RS_BUMP(link->steps_done, 1);
		RS_STORE(link->progress_ticks, RS_LOAD(rs_clock.coarse_ticks));
	}
}
