#include "probes/witness/replay.h"

#include <string.h>

#include "probes/witness/driver.h"
#include "probes/witness/phase.h"

/* About a second. NCCL may never report a message, and a hang behind it must still show. */
#define MOST_POLLS_FOR_PEERS 500

static rs_ref *next_announced(struct rs_op_slot *op)
{
	return &((struct rs_witnessed_op *)op)->next_announced;
}

static struct rs_op_slot *make_op(const struct rs_captured_op *captured)
{
	struct rs_op_slot *op = rs_op_claim(&captured->shape, captured->bytes, rs_ticks());

	if (op)
		rs_slot_commit(op, RS_HOLD_WORK);
	return op;
}

static rs_ref queue_announced(struct rs_captured_op *captured)
{
	struct rs_op_slot *op = make_op(captured);

	if (!op)
		return 0;
	rs_ref ref = rs_slot_ref(op);
	struct rs_op_slot *last =
		captured->first_announced ? rs_op_find(captured->last_announced) : NULL;
	if (last)
		RS_STORE(*next_announced(last), ref);
	else
		captured->first_announced = ref;
	return ref;
}

/* One marker starts a run of launches, so NCCL's report of a later one may come after it. */
rs_ref rs_replay_announce(struct rs_captured_op *captured)
{
	struct rs_witness *witness = rs_witnesses[captured->witness];

	pthread_mutex_lock(&witness->lock);
	rs_ref ref = captured->unannounced ? captured->unannounced : queue_announced(captured);
	captured->unannounced = 0;
	if (ref)
		captured->last_announced = ref;
	pthread_mutex_unlock(&witness->lock);
	return ref;
}

static struct rs_op_slot *take_or_make_op(struct rs_witness *witness,
					  struct rs_captured_op *captured)
{
	pthread_mutex_lock(&witness->lock);
	struct rs_op_slot *op = rs_op_find(captured->first_announced);
	captured->first_announced = op ? RS_LOAD(*next_announced(op)) : 0;
	if (!op && (op = make_op(captured)))
		captured->unannounced = rs_slot_ref(op);
	pthread_mutex_unlock(&witness->lock);
	return op;
}

void rs_replay_conclude(struct rs_witness *witness, enum rs_state state)
{
	struct rs_replay *replay = &witness->replay;

	for (uint32_t i = 0; i < replay->op_count; i++) {
		struct rs_op_slot *op = rs_op_find(replay->ops[i]);
		if (op && !rs_state_in_flight(state))
			RS_STORE(op->shape.state, (uint8_t)state);
		if (op)
			rs_slot_rehold(op, replay->ops[i], RS_HOLD_WORK, 0);
	}
	replay->op_count = 0;
}

static bool makes_op(const struct rs_captured_op *captured)
{
	return !captured->is_merged && RS_LOAD(captured->group->id) == captured->shape.group &&
	       (!rs_kind_is_p2p(captured->shape.kind) || captured->shape.peer >= 0);
}

/*
 * Over the network, NCCL names a captured message's peer from a host function of the first replay,
 * which may run after the start marker. Taken then, the mark would leave the message out.
 */
static bool awaits_peers(const struct rs_witness *witness, struct rs_captured_op *first)
{
	if (!first || first->polls_for_peers >= MOST_POLLS_FOR_PEERS ||
	    RS_LOAD(witness->state) != RS_WITNESS_OPEN ||
	    RS_LOAD(rs_poller_phase) >= RS_POLLER_STOPPING)
		return false;
	for (struct rs_captured_op *op = first; op; op = rs_captured_op(op->next))
		if (!RS_LOAD(op->is_merged) && rs_kind_is_p2p(RS_ACQUIRE(op->shape.kind)) &&
		    RS_LOAD(op->shape.peer) < 0) {
			first->polls_for_peers++;
			return true;
		}
	return false;
}

/* Without an end marker, an operation that has begun may be over for all that we know. */
static void start_ops(struct rs_witness *witness, struct rs_captured_op *first, uint64_t gpu_ns)
{
	struct rs_replay *replay = &witness->replay;
	uint64_t seen_ticks = rs_ticks();

	/* The event may complete between our reading the marks and asking it. */
	replay->has_end_event = first->has_end_event && !first->has_end_marker;
	for (struct rs_captured_op *captured = first; captured;
	     captured = rs_captured_op(captured->next)) {
		gpu_ns = captured->follows_directly ? 0 : gpu_ns;
		if (!makes_op(captured))
			continue;
		struct rs_op_slot *op = take_or_make_op(witness, captured);
		if (!op) {
			rs_op_skip(captured->group, &captured->shape);
			continue;
		}
		rs_group_number(captured->group, op);
		if (gpu_ns) {
			RS_STORE(op->gpu_start_ns, gpu_ns);
			RS_STORE(op->end_ticks, seen_ticks);
		}
		RS_STORE(op->shape.source, gpu_ns ? RS_SOURCE_MARKERS : RS_SOURCE_NONE);
		RS_STORE(op->shape.state, first->has_end_marker ? RS_RUNNING : RS_UNVERIFIED);
		if (rs_grow(&replay->ops, replay->op_count, &replay->op_capacity,
			    sizeof *replay->ops))
			replay->ops[replay->op_count++] = rs_slot_ref(op);
		else
			rs_slot_rehold(op, rs_slot_ref(op), RS_HOLD_WORK, 0);
	}
}

static void end_ops(struct rs_witness *witness, uint64_t gpu_ns)
{
	for (uint32_t i = 0; i < witness->replay.op_count; i++) {
		struct rs_op_slot *op = rs_op_find(witness->replay.ops[i]);
		if (op) {
			RS_STORE(op->end_ticks, rs_ticks());
			RS_STORE(op->gpu_end_ns, gpu_ns);
		}
	}
}

/* False while the job's thread has yet to submit that launch. */
static bool start_launch(struct rs_witness *witness, uint16_t serial)
{
	if ((int16_t)(serial - RS_ACQUIRE(witness->submitted_serial)) > 0)
		return false;
	for (struct rs_launch *launch = RS_ACQUIRE(witness->in_flight.first);
	     launch && (int16_t)(serial - launch->progress.serial) >= 0;
	     launch = RS_ACQUIRE(launch->next))
		if (launch->progress.awaits_mark)
			rs_launch_number_ops(launch);
	return true;
}

void rs_replay_take_marks(struct rs_witness *witness)
{
	struct rs_replay *replay = &witness->replay;
	uint32_t taken = 0;

	/* A communicator's launches run in turn, so each mark ends what came before it. */
	for (; taken < replay->mark_count; taken++) {
		const struct rs_mark *mark = &replay->marks[taken];
		unsigned type = mark->id >> RS_MARK_TYPE_SHIFT;
		if (type == RS_MARK_END)
			end_ops(witness, mark->gpu_ns);
		rs_replay_conclude(witness, RS_DONE);
		/* A later mark shows that the kernels have run, and so their host functions. */
		if (type == RS_MARK_START && taken + 1 == replay->mark_count &&
		    awaits_peers(witness, rs_captured_op(mark->id & RS_MARK_NUMBER)))
			break;
		if (type == RS_MARK_START)
			start_ops(witness, rs_captured_op(mark->id & RS_MARK_NUMBER), mark->gpu_ns);
		else if (type == RS_MARK_EAGER && !start_launch(witness, (uint16_t)mark->id))
			break;
	}
	replay->mark_count -= taken;
	if (taken)
		memmove(replay->marks, replay->marks + taken,
			replay->mark_count * sizeof *replay->marks);
	/* The event is that of the last replay launched, which is this one or a later. */
	else if (replay->op_count && replay->has_end_event &&
		 !rs_driver.query_event(witness->capture.end_event))
		rs_replay_conclude(witness, RS_DONE);
}

/* The group's count of replays is wrong from here on, so readers must match without it. */
static void lose_count(struct rs_witness *witness)
{
	struct rs_live_group *group = RS_LOAD(witness->capture.group);

	if (rs_group_is_open(group))
		rs_group_note(group, RS_GROUP_MISCOUNTS_REPLAYS, 0);
	for (struct rs_launch *launch = RS_ACQUIRE(witness->in_flight.first); launch;
	     launch = RS_ACQUIRE(launch->next))
		rs_launch_number_ops(launch);
}

static struct rs_witness *owner_of(const struct rs_mark *mark)
{
	uint32_t number = mark->id & RS_MARK_NUMBER;

	if (mark->id >> RS_MARK_TYPE_SHIFT == RS_MARK_EAGER)
		return RS_ACQUIRE(rs_witnesses[number >> 16]);
	const struct rs_captured_op *captured = rs_captured_op(number);
	return captured ? rs_witnesses[captured->witness] : NULL;
}

static bool is_open_on(const struct rs_witness *witness, const struct rs_gpu *gpu)
{
	return witness && RS_ACQUIRE(witness->state) != RS_WITNESS_CLOSED && witness->gpu == gpu;
}

static void hand_over(struct rs_gpu *gpu, const struct rs_mark *mark)
{
	struct rs_witness *witness = owner_of(mark);

	if (!is_open_on(witness, gpu))
		return;
	struct rs_replay *replay = &witness->replay;
	if (rs_grow(&replay->marks, replay->mark_count, &replay->mark_capacity, sizeof *mark))
		replay->marks[replay->mark_count++] = *mark;
	else
		lose_count(witness);
}

void rs_replay_read_marks(struct rs_gpu *gpu)
{
	struct rs_mark mark;

	for (enum rs_mark_result result; (result = rs_gpu_read_mark(gpu, &mark));) {
		for (size_t i = 0; result == RS_MARKS_LOST && i < RS_MOST_WITNESSES; i++)
			if (is_open_on(RS_ACQUIRE(rs_witnesses[i]), gpu))
				lose_count(rs_witnesses[i]);
		if (result == RS_MARKS_LOST)
			continue;
		if (mark.id >> RS_MARK_TYPE_SHIFT == RS_MARK_ANCHOR)
			gpu->anchor_mark_ns = mark.gpu_ns;
		else
			hand_over(gpu, &mark);
	}
}
