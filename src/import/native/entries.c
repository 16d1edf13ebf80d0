/* A process's operations, spans and links: on one clock, and in the order of issue. */
#include "format/kernel_names.h"
#include "import/native/device_times.h"
#include "import/native/excerpt.h"
#include "import/native/gpu_timer.h"
#include "import/native/process.h"
#include "import/native/tail.h"

/* What the network saw of the end of an operation whose GPU end may be early. */
struct split_end {
	uint32_t op; /* its ref, and then its index */
	int64_t network_ns;
};

/* What follows from an operation's shape, for as long as that keeps its place. */
struct known_shape {
	struct rs_gpu_timer *timer; /* NULL for an unknown group */
	struct rs_op blank;
	uint32_t membership;
	bool is_over, ended_on_gpu, is_prompt;
};

struct reading {
	struct rs_process *process;
	struct rs_rank *rank;
	struct known_shape shapes[RS_SHAPE_PLACES];
	RS_ARRAY(uint64_t) tickets; /* beside the operations */
	uint64_t last_ticket;
	bool is_in_order;
	bool is_margin; /* the entry at hand */
	struct rs_map timer_numbers, kernel_kinds;
	RS_ARRAY(struct rs_gpu_timer) timers;
	uint32_t *timer_of; /* by membership and clock */
	uint32_t *least_seqs;
	RS_ARRAY(struct split_end) split_ends;
	struct rs_device_times device_times;
};

static uint32_t call_for(struct reading *reading, const struct rs_op_shape *shape)
{
	struct rs_process *process = reading->process;
	const uint64_t *membership = rs_map_find(&process->memberships, shape->group);

	if (!membership)
		return RS_NONE;
	process->groups.items[*membership].has_ops = true;
	return rs_rank_add_call(
		reading->rank,
		&(struct rs_call){
			.site = rs_process_name(process, shape->site),
			.algorithm = rs_process_name(process, shape->algorithm),
			.protocol = rs_process_name(process, shape->protocol),
			.membership = (uint32_t)*membership,
			.peer = shape->peer >= 0 && shape->peer < RS_MOST_RANKS ? shape->peer : -1,
			.stream = shape->stream,
			.kind = shape->kind < RS_KIND_COUNT ? shape->kind : RS_KIND_UNKNOWN,
			.dtype = shape->dtype < RS_DTYPE_COUNT ? shape->dtype : RS_DTYPE_UNKNOWN,
			.channels = shape->channels,
			.replayed = shape->flags & RS_OP_REPLAYED,
			.is_witnessed = shape->flags & RS_OP_WITNESSED,
			.had_links = shape->flags & RS_OP_HAD_LINKS,
			.is_detached = shape->flags & RS_OP_DETACHED,
			.is_share = shape->flags & RS_OP_PER_RANK,
		});
}

/* A witness's events count from one of their own. Stamps and markers are on the GPU's timer. */
enum {
	GPU_TIMER,
	EVENTS_CLOCK,
	CLOCKS
};

static struct rs_gpu_timer *timer_for(const struct reading *reading, const struct rs_op *op)
{
	const struct rs_call *call = rs_op_call(reading->rank, op);
	unsigned clock = call->is_witnessed && !call->replayed ? EVENTS_CLOCK : GPU_TIMER;

	return &reading->timers.items[reading->timer_of[call->membership * CLOCKS + clock]];
}

static struct known_shape learn_shape(struct reading *reading, const struct rs_op_shape *shape)
{
	uint32_t call = call_for(reading, shape);

	if (call == RS_NONE)
		return (struct known_shape){ 0 };
	uint32_t membership = reading->rank->calls.items[call].membership;
	uint8_t state = shape->state < RS_STATE_COUNT ? shape->state : RS_UNVERIFIED;
	uint8_t source = shape->source < RS_SOURCE_COUNT ? shape->source : RS_SOURCE_NONE;
	bool is_over = state == RS_DONE || state == RS_FAILED;

	return (struct known_shape){
		.timer = timer_for(reading, &(struct rs_op){ .call = call }),
		.blank = { .call = call, .state = state, .source = source },
		.membership = membership,
		.is_over = is_over,
		.ended_on_gpu = is_over && rs_source_is_gpu_timer(source),
		.is_prompt = source != RS_SOURCE_REPAIRED || shape->flags & RS_OP_ANCHORED,
	};
}

static inline int64_t time_of(struct reading *reading, uint64_t ticks)
{
	return ticks ? rs_stored_ns(&reading->process->stored, ticks) : RS_NO_TIME;
}

/* A replay has no call to follow, and is seen by its last marker. */
static void take_markers(struct reading *reading, struct rs_op *op, const struct rs_op_slot *slot,
			 const struct known_shape *known)
{
	op->start_ns = (int64_t)slot->gpu_start_ns;
	op->end_ns = slot->gpu_end_ns ? (int64_t)slot->gpu_end_ns : RS_NO_TIME;
	rs_gpu_timer_saw(known->timer, slot->gpu_end_ns ? slot->gpu_end_ns : slot->gpu_start_ns,
			 time_of(reading, slot->end_ticks), true);
}

/* GPU times stay as they are until the timer has been fitted. */
static void take_times(struct reading *reading, struct rs_op *op, const struct rs_op_slot *slot,
		       const struct known_shape *known)
{
	if (op->source == RS_SOURCE_MARKERS && slot->gpu_start_ns && slot->end_ticks) {
		take_markers(reading, op, slot, known);
		return;
	}
	if (known->ended_on_gpu && slot->gpu_start_ns && slot->gpu_end_ns && slot->end_ticks) {
		op->start_ns = (int64_t)slot->gpu_start_ns;
		op->end_ns = (int64_t)slot->gpu_end_ns;
		rs_gpu_timer_saw(known->timer, slot->gpu_end_ns, time_of(reading, slot->end_ticks),
				 known->is_prompt);
		if (slot->shape.flags & RS_OP_SPLIT)
			*RS_PUSH(reading->split_ends) =
				(struct split_end){ (uint32_t)(slot->tag >> RS_TICKET_SHIFT),
						    time_of(reading, slot->start_ticks) };
	} else if (op->state == RS_RUNNING && slot->gpu_start_ns) {
		op->start_ns = (int64_t)slot->gpu_start_ns;
		op->end_ns = RS_NO_TIME;
		op->source = rs_source_is_gpu_timer(op->source) ? op->source : RS_SOURCE_KERNEL;
	} else {
		op->source = rs_source_is_gpu_timer(op->source) ? RS_SOURCE_NONE : op->source;
		op->start_ns = known->is_over || op->state == RS_RUNNING
				       ? time_of(reading, slot->start_ticks)
				       : RS_NO_TIME;
		op->end_ns = known->is_over ? time_of(reading, slot->end_ticks) : RS_NO_TIME;
		return;
	}
	rs_gpu_timer_followed(known->timer, slot->gpu_start_ns, op->enqueue_ns);
}

static void add_op(struct reading *reading, const struct rs_entry *entry)
{
	const struct rs_op_slot *slot = &entry->slot.op;
	struct known_shape *known = &reading->shapes[entry->shape_place];
	struct rs_rank *rank = reading->rank;

	if (entry->shape_is_new)
		*known = learn_shape(reading, &slot->shape);
	if (!known->timer) {
		/* A live process may have made the group since we read its catalog. */
		rank->lost[RS_LOST_OPS_DAMAGED] += !reading->process->stored.alive;
		return;
	}
	struct rs_op *op = RS_PUSH(rank->ops);
	*op = known->blank;
	op->enqueue_ns = rs_stored_ns(&reading->process->stored, slot->enqueue_ticks);
	op->bytes = slot->bytes;
	op->seq = slot->seq;
	op->is_margin = reading->is_margin;
	take_times(reading, op, slot, known);
	if (slot->seq - 1 < reading->least_seqs[known->membership] - 1 &&
	    !rs_kind_is_p2p(slot->shape.kind)) {
		reading->least_seqs[known->membership] = slot->seq;
		rank->memberships.items[known->membership].replays_before =
			slot->replays - (slot->shape.flags & RS_OP_REPLAYED);
	}

	uint64_t ticket = slot->tag >> RS_TICKET_SHIFT;
	reading->is_in_order &= ticket >= reading->last_ticket;
	*RS_PUSH(reading->tickets) = reading->last_ticket = ticket;
}

static int64_t span_time(struct reading *reading, const struct rs_span_slot *slot, uint64_t time)
{
	if (slot->shape.clock == RS_CLOCK_TICKS)
		return rs_stored_ns(&reading->process->stored, time);
	return reading->process->stored.epoch_ns + (int64_t)(time & INT64_MAX >> 3);
}

/* The recorder that named its kind may have known fewer libraries. */
static bool communicates(struct reading *reading, uint16_t name)
{
	uint64_t *known = rs_map_at(&reading->kernel_kinds, name);

	if (!*known)
		*known = rs_kernel_communicates(rs_process_name(reading->process, name))
				 ? RS_SPAN_COMM_KERNEL
				 : RS_SPAN_KERNEL;
	return *known == RS_SPAN_COMM_KERNEL;
}

static void add_span(struct reading *reading, const struct rs_span_slot *slot)
{
	struct rs_span span = {
		.start_ns = span_time(reading, slot, slot->start),
		.end_ns = slot->end ? span_time(reading, slot, slot->end) : RS_NO_TIME,
		.name = rs_process_name(reading->process, slot->shape.name),
		.value = slot->value,
		.track = slot->shape.track,
		.op = slot->op,
		.peer = slot->shape.peer,
		.kind = slot->shape.kind,
		.detail = slot->shape.detail,
		.is_margin = reading->is_margin,
	};

	if (span.kind == RS_SPAN_KERNEL && communicates(reading, slot->shape.name))
		span.kind = RS_SPAN_COMM_KERNEL;
	if (span.kind == RS_SPAN_NET)
		span.name = rs_wait_name(span.detail);
	if (span.end_ns != RS_NO_TIME && span.end_ns < span.start_ns)
		span.end_ns = span.start_ns;
	if (span.kind < RS_SPAN_KIND_COUNT)
		*RS_PUSH(reading->rank->spans) = span;
	else
		rs_process_add_sample(reading->process, &span);
}

static void add_device_span(struct reading *reading, const struct rs_span_slot *slot)
{
	if (slot->shape.clock == RS_CLOCK_READING)
		rs_device_times_saw(&reading->device_times, slot->shape.detail, slot->value,
				    rs_stored_ns(&reading->process->stored, slot->start));
	else if (slot->shape.clock == RS_CLOCK_GPU)
		*RS_PUSH(reading->device_times.spans) = (struct rs_span){
			.start_ns = (int64_t)slot->start,
			.end_ns = (int64_t)slot->end,
			.name = rs_process_name(reading->process, slot->shape.name),
			.value = slot->value,
			.track = slot->shape.track,
			.op = RS_NONE,
			.peer = slot->shape.peer,
			.kind = RS_SPAN_DEVICE,
			.detail = slot->shape.detail,
			.is_margin = reading->is_margin,
		};
}

static void add_link(struct reading *reading, const struct rs_link_slot *slot)
{
	uint8_t wait = slot->waits[slot->steps_done % RS_LINK_WINDOW];

	*RS_PUSH(reading->rank->links) = (struct rs_link){
		.op = slot->op,
		.peer = slot->peer,
		.steps = slot->steps,
		.steps_done = slot->steps_done,
		.progress_ns = time_of(reading, slot->progress_ticks),
		.channel = slot->channel,
		.wait = wait < RS_WAIT_COUNT ? wait : RS_WAIT_NONE,
		.sends = slot->sends,
	};
}

static void add_entry(void *context, const struct rs_entry *entry)
{
	if (entry->table == RS_OPS)
		add_op(context, entry);
	else if (entry->table == RS_SPANS && entry->slot.span.shape.clock >= RS_CLOCK_GPU)
		add_device_span(context, &entry->slot.span);
	else if (entry->table == RS_SPANS)
		add_span(context, &entry->slot.span);
	else
		add_link(context, &entry->slot.link);
}

static void add_excerpted(void *context, const struct rs_entry *entry, bool is_margin)
{
	((struct reading *)context)->is_margin = is_margin;
	add_entry(context, entry);
}

struct late_op {
	uint64_t ticket;
	struct rs_op op;
};

static int compare_tickets(const void *left, const void *right)
{
	return RS_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Operations are logged as they finish, so a few come late. Those are merged back in. */
static void restore_order(struct reading *reading)
{
	RS_ARRAY(struct late_op) late = { 0 };
	struct rs_op *ops = reading->rank->ops.items;
	uint64_t *tickets = reading->tickets.items;
	size_t count = reading->tickets.count, kept = 0;

	for (size_t i = 0; i < count; i++) {
		if (kept && tickets[i] < tickets[kept - 1]) {
			*RS_PUSH(late) = (struct late_op){ tickets[i], ops[i] };
		} else {
			tickets[kept] = tickets[i];
			ops[kept++] = ops[i];
		}
	}
	RS_SORT(late, compare_tickets);
	while (late.count) {
		const struct late_op *last = &late.items[late.count - 1];
		bool is_latest = !kept || last->ticket >= tickets[kept - 1];
		tickets[--count] = is_latest ? last->ticket : tickets[kept - 1];
		ops[count] = is_latest ? last->op : ops[kept - 1];
		late.count -= is_latest;
		kept -= !is_latest;
	}
	RS_CLEAR(late);
}

static uint32_t index_of(const struct reading *reading, uint32_t ref)
{
	const uint64_t *tickets = reading->tickets.items;

	if (!ref || !reading->tickets.count)
		return RS_NONE;
	uint64_t last = tickets[reading->tickets.count - 1], ticket = last - (uint32_t)(last - ref);
	const uint64_t *found =
		bsearch(&ticket, tickets, reading->tickets.count, sizeof ticket, compare_tickets);
	return found ? (uint32_t)(found - tickets) : RS_NONE;
}

static void resolve_refs(struct reading *reading)
{
	struct rs_rank *rank = reading->rank;
	size_t kept = 0;

	RS_EACH(span, rank->spans)
		span->op = index_of(reading, span->op);
	RS_EACH(end, reading->split_ends)
		end->op = index_of(reading, end->op);
	RS_EACH(link, rank->links) {
		link->op = index_of(reading, link->op);
		if (link->op != RS_NONE)
			rank->links.items[kept++] = *link;
	}
	rank->links.count = kept;
}

/* Most processes drive one GPU, and a group with few operations is fitted poorly alone. */
static void pool_unknown_gpus(struct reading *reading, unsigned clock)
{
	enum {
		MOST_POOLED = 256
	};
	struct rs_gpu_timer *timers = reading->timers.items;
	uint32_t pool = RS_NONE, tried = 0;

	for (size_t i = 0; i < reading->rank->memberships.count && tried < MOST_POOLED; i++) {
		uint32_t *own = &reading->timer_of[i * CLOCKS + clock];
		if (reading->rank->memberships.items[i].device >= 0 || !timers[*own].windows.count)
			continue;
		if (!tried++ || rs_gpu_timer_absorb(&timers[pool], &timers[*own]))
			*own = pool = pool == RS_NONE ? *own : pool;
	}
}

static void convert_gpu_times(struct reading *reading)
{
	RS_EACH(timer, reading->timers)
		rs_gpu_timer_find_tick(timer);
	for (unsigned clock = 0; clock < CLOCKS; clock++)
		pool_unknown_gpus(reading, clock);
	RS_EACH(timer, reading->timers)
		rs_gpu_timer_fit(timer);
	RS_EACH(op, reading->rank->ops) {
		if (!rs_source_is_gpu_timer(op->source))
			continue;
		struct rs_gpu_timer *timer = timer_for(reading, op);
		uint64_t start = (uint64_t)op->start_ns;
		op->start_ns = rs_gpu_timer_host_ns(timer, start, start);
		if (op->end_ns != RS_NO_TIME)
			op->end_ns = rs_gpu_timer_host_ns(timer, (uint64_t)op->end_ns, start);
		else if (op->source == RS_SOURCE_MARKERS && op->state != RS_RUNNING)
			op->source = RS_SOURCE_START_MARKER;
		reading->rank->has_early_ends |= op->source == RS_SOURCE_START_MARKER;
	}
}

/* Names the source of each split kernel's end. */
static void take_split_ends(struct reading *reading)
{
	RS_EACH(end, reading->split_ends) {
		if (end->op == RS_NONE)
			continue;
		struct rs_op *op = &reading->rank->ops.items[end->op];
		if (end->network_ns == RS_NO_TIME) {
			op->source = RS_SOURCE_FIRST_THREAD;
			reading->rank->has_early_ends = true;
		} else if (end->network_ns > op->end_ns) {
			op->source = RS_SOURCE_PROXY_END;
			op->end_ns = end->network_ns;
		}
	}
	RS_CLEAR(reading->split_ends);
}

/* Groups on one GPU share its timer. A group whose GPU is unknown gets its own at first. */
static void assign_timers(struct reading *reading)
{
	for (size_t i = 0; i < reading->rank->memberships.count * CLOCKS; i++) {
		int32_t device = reading->rank->memberships.items[i / CLOCKS].device;
		reading->timer_of[i] = (uint32_t)rs_map_number(
			&reading->timer_numbers,
			device >= 0 ? (uint64_t)device * CLOCKS + i % CLOCKS : ~i);
		if (reading->timer_of[i] == reading->timers.count)
			*RS_PUSH(reading->timers) = (struct rs_gpu_timer){ 0 };
	}
}

/* Spares the copying of arrays that grow. The count may be damaged, and a tail has far fewer. */
static void expect_ops(struct reading *reading)
{
	const struct rs_status *status = &reading->process->stored.state.status;
	size_t count = RS_MIN(status->logged_ops - status->lost[RS_LOST_OPS_DISK_LIMIT],
			      reading->process->excerpt ? 1U << 10
			      : reading->process->tail  ? 1U << 14
							: 1U << 21);

	RS_RESERVE(reading->rank->ops, count);
	RS_RESERVE(reading->tickets, count);
}

int rs_process_read_entries(struct rs_process *process)
{
	struct reading reading = {
		.process = process,
		.rank = &process->rank,
		.is_in_order = true,
		.timer_of = RS_NEW(uint32_t, process->rank.memberships.count * CLOCKS),
		.least_seqs = RS_NEW(uint32_t, process->rank.memberships.count),
	};

	assign_timers(&reading);
	expect_ops(&reading);
	int err = 0;
	if (process->tail)
		process->rank.unread_ops =
			rs_tail_walk(process->tail, &process->stored, add_entry, &reading);
	else if (process->excerpt)
		process->rank.unread_ops = rs_excerpt_walk(process->excerpt, &process->stored,
							   add_excerpted, &reading);
	else
		err = rs_stored_walk(&process->stored, add_entry, &reading);
	process->rank.has_unread_spans = process->tail && rs_tail_has_dropped_spans(process->tail);
	process->rank.has_damaged_log = process->stored.damage & RS_DAMAGED_LOG;
	if (!reading.is_in_order)
		restore_order(&reading);
	resolve_refs(&reading);
	RS_CLEAR(reading.tickets);
	convert_gpu_times(&reading);
	take_split_ends(&reading);
	process->rank.has_probes_reports = true;
	rs_device_times_finish(&reading.device_times, &process->rank);
	RS_EACH(timer, reading.timers)
		RS_CLEAR(timer->windows);
	RS_CLEAR(reading.timers);
	rs_map_fini(&reading.timer_numbers);
	rs_map_fini(&reading.kernel_kinds);
	free(reading.timer_of);
	free(reading.least_seqs);
	return err;
}
