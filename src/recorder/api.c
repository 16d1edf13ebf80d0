/* The public recording interface. */
#include <errno.h>
#include <string.h>

#include "format/members.h"
#include "recorder/call.h"
#include "recorder/journal.h"
#include "recorder/names.h"
#include "recorder/recorder.h"
#include "recorder/thread.h"
#include "ringside/ringside.h"
#include "store/files.h"

_Static_assert((int)RINGSIDE_RECV == RS_RECV && (int)RINGSIDE_COMPLEX128 == RS_COMPLEX128 &&
		       (int)RINGSIDE_RANGE_DATA_LOADER == RS_SPAN_DATA_LOADER &&
		       (int)RINGSIDE_RANGE_CONNECT == RS_SPAN_CONNECT &&
		       (int)RINGSIDE_RANGE_WAIT == RS_SPAN_WAIT,
	       "the public numbers are the format's");

/* In an operation's handle, above its ref. */
#define IS_APPROXIMATE ((uint64_t)1 << 32)

static inline bool is_recording(void)
{
	return rs_recording() || rs_recorder_start();
}

int ringside_recording(void)
{
	return is_recording();
}

void ringside_set_rank(int rank, int world_size)
{
	int saved_errno = errno;

	if (is_recording()) {
		rs_journal_fact("rank", "%d", rank);
		rs_journal_fact("world_size", "%d", world_size);
	}
	errno = saved_errno;
}

void ringside_set_version(const char *library, const char *version)
{
	int saved_errno = errno;

	if (library && version && is_recording())
		rs_journal_fact(rs_path_of("version.%.100s", library).text, "%s", version);
	errno = saved_errno;
}

struct rs_step_marks rs_step_marks;

static void end_step(uint8_t detail)
{
	uint64_t now = rs_ticks(),
		 step = __atomic_fetch_add(&rs_step_marks.ended, 1, __ATOMIC_RELAXED);
	void (*listener)(uint64_t) = RS_ACQUIRE(rs_step_marks.listener);
	rs_span_add(&(struct rs_span_slot){ .start = now,
					    .end = now,
					    .value = step,
					    .shape = { .kind = RS_SPAN_STEP, .detail = detail } });
	if (listener)
		listener(step + 1);
}

/* The job's first mark starts the count again, and readers drop the optimizer's before it. */
void ringside_step(void)
{
	if (!is_recording())
		return;
	if (!RS_LOAD(rs_step_marks.are_own)) {
		uint64_t by_optimizer = RS_LOAD(rs_step_marks.ended);
		if (!__atomic_exchange_n(&rs_step_marks.are_own, true, __ATOMIC_RELAXED))
			__atomic_fetch_sub(&rs_step_marks.ended, by_optimizer, __ATOMIC_RELAXED);
	}
	end_step(0);
}

static void number_step(const char *key, uint64_t number, uint64_t ended)
{
	int saved_errno = errno;

	rs_journal_fact(key, "%lld", (long long)(number - ended));
	errno = saved_errno;
}

void ringside_set_step(uint64_t number)
{
	if (is_recording())
		number_step("step.offset", number, RS_LOAD(rs_step_marks.ended));
}

void rs_python_optimizer_resumed(uint64_t number)
{
	if (is_recording() && !RS_LOAD(rs_step_marks.are_own))
		number_step("step.optimizer_offset", number, RS_LOAD(rs_step_marks.ended));
}

void rs_python_optimizer_stepped(void)
{
	if (is_recording() && !RS_LOAD(rs_step_marks.are_own))
		end_step(RS_STEP_BY_OPTIMIZER);
}

ringside_range ringside_range_begin(const char *name, enum ringside_range_kind kind)
{
	bool is_known = (kind >= RINGSIDE_RANGE_DATA_LOADER && kind <= RINGSIDE_RANGE_CONNECT) ||
			kind == RINGSIDE_RANGE_WAIT;

	if (!is_recording())
		return 0;
	struct rs_span_shape shape = { .track = rs_thread_id(),
				       .name = rs_name(name),
				       .kind = is_known ? (uint8_t)kind : RS_SPAN_RANGE };
	return rs_span_add(&(struct rs_span_slot){ .start = rs_ticks(), .shape = shape });
}

void ringside_range_end(ringside_range range)
{
	if (range)
		rs_span_end((rs_ref)range, rs_ticks());
}

/* Callers built against another release pass a shorter or longer structure. */
static void copy_sized(void *to, size_t size, const void *from)
{
	size_t given = *(const size_t *)from;

	memset(to, 0, size);
	memcpy(to, from, given < size ? given : size);
}

ringside_group *ringside_group_open(const struct ringside_group_info *given)
{
	struct rs_buffer members = { 0 };
	struct ringside_group_info info;
	int saved_errno = errno;

	if (!given || !is_recording())
		return NULL;
	copy_sized(&info, sizeof info, given);
	if (info.rank_count < 1 || info.rank_count > RS_MOST_RANKS || info.own_index < 0 ||
	    info.own_index >= info.rank_count)
		return NULL;
	if (info.ranks)
		rs_members_write(&members, info.ranks, (size_t)info.rank_count);
	else
		rs_buffer_add_string(
			&members,
			info.rank_count > 1 ? rs_path_of("0-%d", info.rank_count - 1).text : "0");
	struct rs_live_group *group = rs_group_open(&(struct rs_group_record){
		.size = info.rank_count,
		.index = info.own_index,
		.device = -1,
		.backend = info.backend,
		.name = info.name && *info.name ? info.name : "default",
		.description = info.description,
		.members = members.failed ? NULL : (const char *)members.bytes });
	rs_buffer_fini(&members);
	errno = saved_errno;
	return (ringside_group *)group;
}

void ringside_group_close(ringside_group *group)
{
	int saved_errno = errno;

	if (rs_group_is_open((struct rs_live_group *)group))
		rs_group_close((struct rs_live_group *)group);
	errno = saved_errno;
}

static struct rs_op_shape shape_of(const struct ringside_op_info *info,
				   const struct rs_live_group *group)
{
	uint8_t kind = info->kind > 0 && info->kind < RS_KIND_COUNT ? (uint8_t)info->kind
								    : RS_KIND_UNKNOWN;

	return (struct rs_op_shape){
		.group = RS_LOAD(group->id),
		.peer = rs_kind_has_peer(kind) && info->peer < RS_LOAD(group->size) ? info->peer
										    : -1,
		.site = rs_name(info->site),
		.kind = kind,
		.dtype = info->dtype > 0 && info->dtype < RS_DTYPE_COUNT ? (uint8_t)info->dtype
									 : RS_DTYPE_UNKNOWN,
		.state = info->flags & RINGSIDE_OP_DELEGATED ? RS_CALLED : RS_QUEUED,
	};
}

/* The thread's latest operation that was not delegated, in case it is refused. */
static _Thread_local struct {
	rs_ref op;
	struct rs_live_group *group;
} numbered;

ringside_op ringside_op_begin(const struct ringside_op_info *given)
{
	struct ringside_op_info info;

	if (!given)
		return 0;
	copy_sized(&info, sizeof info, given);
	struct rs_live_group *group = (struct rs_live_group *)info.group;
	if (!rs_group_is_open(group))
		return 0;
	struct rs_op_shape shape = shape_of(&info, group);
	struct rs_op_slot *op = rs_op_claim(&shape, info.bytes, rs_ticks());
	bool is_delegated = info.flags & RINGSIDE_OP_DELEGATED;

	/*
	 * The probe below numbers a delegated one: it alone knows the order of replays and calls.
	 */
	if (!op) {
		if (!is_delegated)
			rs_op_skip(group, &shape);
		return 0;
	}
	if (!is_delegated)
		rs_group_number(group, op);
	rs_ref ref = rs_slot_commit(op, RS_HOLD_OWNER);
	if (is_delegated) {
		rs_call_enter(ref, group, shape.site);
	} else {
		numbered.op = ref;
		numbered.group = group;
	}
	return ref | (info.flags & RINGSIDE_OP_APPROXIMATE ? IS_APPROXIMATE : 0);
}

void ringside_op_start(ringside_op handle)
{
	struct rs_op_slot *op = rs_op_find((rs_ref)handle);

	if (op && !RS_LOAD(op->start_ticks)) {
		RS_STORE(op->start_ticks, rs_ticks());
		RS_STORE(op->shape.state, RS_RUNNING);
	}
}

void ringside_op_detach(ringside_op handle)
{
	struct rs_op_slot *op = rs_op_find((rs_ref)handle);

	if (op && rs_state_in_flight(RS_LOAD(op->shape.state)))
		__atomic_fetch_or(&op->shape.flags, RS_OP_DETACHED, __ATOMIC_RELAXED);
}

void ringside_op_set_peer(ringside_op handle, ringside_group *given, int32_t peer)
{
	struct rs_live_group *group = (struct rs_live_group *)given;
	struct rs_op_slot *op = rs_op_find((rs_ref)handle);

	if (op && rs_group_is_open(group) && RS_LOAD(op->shape.kind) == RS_RECV &&
	    !RS_LOAD(op->seq) && peer < RS_LOAD(group->size)) {
		RS_STORE(op->shape.peer, peer);
		rs_group_number(group, op);
	}
}

void ringside_op_end(ringside_op handle, enum ringside_outcome outcome)
{
	struct rs_op_slot *op = rs_op_find((rs_ref)handle);

	if (!op)
		return;
	if (outcome == RINGSIDE_UNSEEN || outcome == RINGSIDE_CAPTURED) {
		RS_STORE(op->shape.state, RS_UNVERIFIED);
	} else {
		if (!RS_LOAD(op->start_ticks))
			RS_STORE(op->start_ticks, RS_LOAD(op->enqueue_ticks));
		RS_STORE(op->end_ticks, rs_ticks());
		RS_STORE(op->shape.source,
			 handle & IS_APPROXIMATE ? RS_SOURCE_APPROXIMATE : RS_SOURCE_HOST);
		RS_STORE(op->shape.state, outcome == RINGSIDE_DONE ? RS_DONE : RS_FAILED);
	}
	/* A receive from anyone may learn its sender only afterwards. */
	rs_slot_rehold(op, (rs_ref)handle, RS_HOLD_OWNER, RS_LOAD(op->seq) ? 0 : RS_HOLD_LINGER);
}

static void take_back_number(rs_ref ref, struct rs_live_group *group)
{
	struct rs_op_slot *op = rs_op_find(ref);

	if (!op || !rs_group_is_open(group))
		return;
	uint32_t *counter =
		rs_group_counter(group, RS_LOAD(op->shape.kind), RS_LOAD(op->shape.peer));
	if (counter && RS_LOAD(op->seq) && RS_LOAD(*counter) == RS_LOAD(op->seq)) {
		RS_STORE(*counter, RS_LOAD(op->seq) - 1);
		rs_op_drop_check(op);
		RS_STORE(op->seq, 0);
	}
}

void ringside_op_issued(ringside_op handle, enum ringside_outcome outcome)
{
	if (outcome == RINGSIDE_FAILED && numbered.op == (rs_ref)handle)
		take_back_number(numbered.op, numbered.group);
	if (handle)
		rs_call_leave((rs_ref)handle, outcome);
}
