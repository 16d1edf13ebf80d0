#include "recorder/call.h"

#include <string.h>

_Thread_local struct rs_open_call rs_open_call;
bool rs_calls_are_recorded;

void rs_call_enter(rs_ref op, struct rs_live_group *group, uint16_t site)
{
	struct rs_open_call *call = &rs_open_call;

	if (!RS_LOAD(rs_calls_are_recorded))
		RS_STORE(rs_calls_are_recorded, true);
	call->op = op;
	call->group = group;
	call->site = site;
	call->joined = false;
}

/* A full list drops its oldest quarter, and the operations that have since left the ring. */
static void remember_unjoined(struct rs_open_call *call)
{
	if (call->unjoined_count == RS_MOST_UNJOINED) {
		call->unjoined_count = 0;
		for (size_t i = RS_MOST_UNJOINED / 4; i < RS_MOST_UNJOINED; i++)
			if (rs_op_find(call->unjoined[i].op))
				call->unjoined[call->unjoined_count++] = call->unjoined[i];
	}
	call->unjoined[call->unjoined_count++] = (struct rs_unjoined){ call->op, call->group };
}

/* Calls launch in order, so those before one that has launched never will, as in a capture. */
static void forget_unjoined(struct rs_open_call *call)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < call->unjoined_count; i++)
		if (call->unjoined[i].group != call->group)
			call->unjoined[kept++] = call->unjoined[i];
	call->unjoined_count = kept;
}

static bool is_call_for(const struct rs_unjoined *call, const struct rs_library_call *wanted)
{
	const struct rs_op_slot *op = rs_op_find(call->op);

	if (!op || (wanted->served && wanted->served != call->group) ||
	    RS_LOAD(op->shape.kind) != wanted->kind)
		return false;
	/* A pair's own communicator numbers its two ranks differently. */
	if (rs_kind_is_p2p(wanted->kind))
		return wanted->size == 2 || RS_LOAD(op->shape.peer) == wanted->peer;
	return !wanted->size ||
	       (wanted->size == RS_LOAD(call->group->size) && wanted->bytes == RS_LOAD(op->bytes));
}

struct rs_unjoined rs_call_take_unjoined(const struct rs_library_call *wanted)
{
	struct rs_open_call *call = RS_LOAD(rs_calls_are_recorded) ? &rs_open_call : NULL;

	for (unsigned i = 0; call && i < call->unjoined_count; i++) {
		struct rs_unjoined found = call->unjoined[i];
		if (!is_call_for(&found, wanted))
			continue;
		memmove(&call->unjoined[i], &call->unjoined[i + 1],
			(--call->unjoined_count - i) * sizeof found);
		return found;
	}
	return (struct rs_unjoined){ 0 };
}

void rs_call_leave(rs_ref ref, enum ringside_outcome outcome)
{
	struct rs_open_call *call = &rs_open_call;
	struct rs_op_slot *op = rs_op_find(ref);
	bool is_alone = call->op == ref && !call->joined;

	if (op && outcome == RINGSIDE_FAILED) {
		/*
		 * A call that was refused outright takes no number: the other members never see it.
		 */
		RS_STORE(op->end_ticks, rs_ticks());
		RS_STORE(op->shape.state, RS_FAILED);
		rs_slot_rehold(op, ref, RS_HOLDS, 0);
	} else if (op && is_alone && outcome == RINGSIDE_CAPTURED) {
		rs_slot_cancel(op, ref); /* NCCL reports each replay */
	} else if (op && is_alone) {
		if (!RS_LOAD(call->group->is_numbered_by_stream))
			rs_group_number(call->group, op);
		RS_STORE(op->shape.state, RS_UNVERIFIED);
		remember_unjoined(call);
		rs_slot_rehold(op, ref, RS_HOLD_OWNER, RS_HOLD_LINGER);
	} else if (op) {
		rs_slot_rehold(op, ref, RS_HOLD_OWNER, 0);
	}
	if (call->op == ref && call->joined)
		forget_unjoined(call);
	if (call->op == ref)
		call->op = 0;
}
