#include "probes/nccl/proxy.h"

#include <stdlib.h>

#include "probes/nccl/policy.h"
#include "probes/nccl/settle.h"

/* A link's slot as the probe sees it. */
struct link {
	struct rs_link_slot slot;
	rs_handle comm; /* a transfer may outlive its operation */
};

_Static_assert(sizeof(struct link) <= RS_STRIDE(RS_LINKS), "must fit a slot");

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

RS_HOT RS_RARE static struct link *claim_new_link(void)
{
	return rs_table_claim(RS_LINKS);
}

static struct link *claim_link(struct rs_comm *comm)
{
	unsigned count = RS_LOAD(comm->spare_link_count);
	struct link *link = NULL;

	if (count--) {
		RS_STORE(comm->spare_link_count, (uint16_t)count);
		link = rs_link_reclaim(RS_LOAD(comm->spare_links[count]));
	}
	return link ? link : claim_new_link();
}

RS_RARE static bool widen_spares(struct rs_comm *comm)
{
	unsigned room = RS_LOAD(comm->spare_link_room);

	if (room == sizeof comm->spare_links / sizeof *comm->spare_links || !rs_link_ask_room())
		return false;
	RS_STORE(comm->spare_link_room, (uint16_t)(room + 1));
	return true;
}

/* The count is read once, so that a stray callback from another thread cannot push it too far. */
static bool keep_spare_link(struct rs_comm *comm, struct link *link, rs_ref ref)
{
	unsigned count = RS_LOAD(comm->spare_link_count);

	if (count >= sizeof comm->spare_links / sizeof *comm->spare_links ||
	    (count >= RS_LOAD(comm->spare_link_room) && !widen_spares(comm)))
		return false;
	rs_ref kept = rs_link_keep(link, ref);
	RS_STORE(comm->spare_links[count], kept);
	RS_STORE(comm->spare_link_count, (uint16_t)(count + (kept != 0)));
	return kept;
}

void rs_proxy_give_up_spares(struct rs_comm *comm)
{
	for (unsigned count = RS_LOAD(comm->spare_link_count); count--;)
		rs_link_give_up(RS_LOAD(comm->spare_links[count]));
	rs_link_return_room(RS_LOAD(comm->spare_link_room));
}

/* With a witness, transfers only show how far an operation has got. */
static struct rs_nccl_op *op_without_witness(rs_ref ref)
{
	struct rs_nccl_op *op = rs_nccl_op_find(ref);

	return op && RS_LOAD(op->lacks_witness) ? op : NULL;
}

static void open_link(const struct rs_comm *comm, struct rs_nccl_op *op, rs_ref ref)
{
	unsigned state = RS_LOAD(op->slot.shape.state);

	if (!rs_had_links(op))
		__atomic_fetch_or(&op->slot.shape.flags, RS_OP_HAD_LINKS, __ATOMIC_RELAXED);
	count_links(comm, op, 1);
	if (state == RS_UNVERIFIED || (state == RS_DONE && rs_is_split(op)))
		RS_STORE(op->slot.shape.state, state == RS_DONE ? RS_RUNNING : RS_QUEUED);
	if (!(rs_slot_holds(op) & RS_HOLD_WORK) &&
	    (state != RS_DONE || rs_is_split(op) || comm->version < 4))
		rs_slot_rehold(op, ref, RS_HOLD_LINGER, RS_HOLD_WORK);
}

/* CollNet's transfers, whose peer is the switch, and copies by CUDA start and never stop. */
static bool will_end(const struct rs_comm *comm, const struct rs_nccl_transfer *transfer)
{
	return RS_LOAD(rs_nccl_policy.links_end) && (!comm->size || transfer->peer < comm->size);
}

RS_HOT rs_handle rs_proxy_begin(struct rs_comm *comm, const struct rs_nccl_transfer *transfer)
{
	rs_ref ref = (rs_ref)transfer->task;

	if (rs_handle_type(transfer->task) != RS_HANDLE_TASK || !will_end(comm, transfer))
		return 0;
	struct rs_nccl_op *op = op_without_witness(ref);
	if (op)
		open_link(comm, op, ref);

	struct link *link = claim_link(comm);
	if (!link)
		return rs_handle_make(RS_HANDLE_BARE_LINK, 0, ref);
	/*
	 * As words, with no copy in between: reading a word back from narrower stores would stall.
	 */
	const uint64_t words[] = { 0, ref | (uint64_t)(uint32_t)transfer->peer << 32,
				   transfer->steps, 0,
				   transfer->channel | (uint64_t)transfer->sends << 8 };
	rs_slot_fill(&link->slot.progress_ticks, words, sizeof words);
	RS_STORE(link->comm, RS_LOAD(comm->handle));
	return rs_handle_make(RS_HANDLE_LINK, 0, rs_slot_commit(link, RS_HOLD_OWNER));
}

static void start_work(rs_ref ref)
{
	struct rs_nccl_op *op = op_without_witness(ref);

	if (!op || rs_source_is_gpu_timer(RS_LOAD(op->slot.shape.source)))
		return;
	if (rs_relies_on_proxy(op) && RS_LOAD(op->slot.shape.state) != RS_FAILED)
		RS_STORE(op->slot.shape.state, RS_RUNNING);
	if (!RS_LOAD(op->slot.start_ticks))
		RS_STORE(op->slot.start_ticks, rs_ticks());
}

RS_HOT RS_RARE void rs_proxy_progress(rs_handle handle)
{
	rs_ref ref = (rs_ref)handle;

	if (RS_USUALLY(rs_handle_type(handle) == RS_HANDLE_LINK)) {
		struct rs_link_slot *link = rs_table_find(RS_LINKS, ref);
		if (!link)
			return;
		RS_STORE(link->progress_ticks, RS_LOAD(rs_clock.coarse_ticks));
		ref = RS_LOAD(link->op);
	}
	start_work(ref);
}

RS_HOT RS_RARE void rs_proxy_end(rs_handle handle)
{
	rs_ref ref = (rs_ref)handle;

	if (RS_USUALLY(rs_handle_type(handle) == RS_HANDLE_LINK)) {
		struct link *link = rs_table_find(RS_LINKS, ref);
		if (!link)
			return;
		struct rs_comm *owner = rs_comm_find(RS_LOAD(link->comm));
		ref = RS_LOAD(link->slot.op);
		if (!owner || !keep_spare_link(owner, link, (rs_ref)handle))
			rs_slot_cancel(link, (rs_ref)handle);
	}
	struct rs_nccl_op *op = op_without_witness(ref);
	if (op && count_links(rs_comms[RS_LOAD(op->comm_slot)], op, -1) <= 0)
		rs_settle_by_links(op, ref);
}

rs_handle rs_proxy_begin_step(rs_handle link, uint32_t step)
{
	if (rs_handle_type(link) != RS_HANDLE_LINK)
		return 0;
	return rs_handle_make(RS_HANDLE_STEP, step % RS_LINK_WINDOW, (rs_ref)link);
}

static void time_wait(rs_handle step, const struct rs_link_slot *link, unsigned over, unsigned next,
		      uint64_t bytes)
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

static uint8_t *wait_of(rs_handle step, struct rs_link_slot *link)
{
	return &link->waits[rs_handle_extra(step) % RS_LINK_WINDOW];
}

RS_RARE static void change_timed_wait(rs_handle step, struct rs_link_slot *link, const void *size,
				      unsigned wait)
{
	unsigned over = RS_LOAD(*wait_of(step, link));
	uint64_t bytes = 0;

	/* A sender reports that it waits for its peer at every poll. */
	if (over == wait)
		return;
	if (size)
		memcpy(&bytes, size, sizeof bytes);
	RS_STORE(*wait_of(step, link), (uint8_t)wait);
	time_wait(step, link, over, wait, bytes);
}

static void change_wait(rs_handle step, struct rs_link_slot *link, const void *size, unsigned wait)
{
	if (__builtin_expect(RS_ACQUIRE(timers) != NULL, 0))
		change_timed_wait(step, link, size, wait);
	else
		RS_STORE(*wait_of(step, link), (uint8_t)wait);
}

void rs_proxy_step_waits(rs_handle step, int state, const void *size)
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

	if (link && RS_USUALLY((unsigned)state < sizeof waits) && RS_USUALLY(waits[state]))
		change_wait(step, link, size, waits[state]);
}

void rs_proxy_end_step(rs_handle step)
{
	struct rs_link_slot *link = rs_table_find(RS_LINKS, (rs_ref)step);

	if (link) {
		RS_BUMP(link->steps_done, 1);
		RS_STORE(link->progress_ticks, RS_LOAD(rs_clock.coarse_ticks));
		change_wait(step, link, NULL, RS_WAIT_NONE);
	}
}
