/* group.h - the groups that this process belongs to, and the counters that number their work. */
#ifndef RS_RECORDER_GROUP_H
#define RS_RECORDER_GROUP_H

#include "format/catalog.h"
#include "recorder/recorder.h"

/* Its memory is reused but never freed, so a late callback cannot fault. */
struct rs_live_group {
	uint32_t id;    /* 0 once closed */
	unsigned forks; /* of the process that opened it */
	int32_t size, index;
	uint32_t collectives, replays;
	bool is_numbered_by_stream; /* it has graphs, so a witness numbers work as that begins */
	uint32_t peer_capacity;
	uint32_t *messages; /* two counters a peer: sent, received */
	struct rs_live_group *next_free;
};

/* Any thread; not for the hot path. NULL when out of memory or of room in the catalog. */
struct rs_live_group *rs_group_open(const struct rs_group_record *record);
/* Accepts NULL. */
void rs_group_close(struct rs_live_group *group);
void rs_group_note(const struct rs_live_group *group, enum rs_group_event event, uint64_t value);

/* False for NULL, once closed, and in a forked child, whose recording has not heard of it. */
static inline bool rs_group_is_open(const struct rs_live_group *group)
{
	return group && RS_LOAD(group->id) && RS_LOAD(group->forks) == rs_recorder_forks();
}

static inline uint32_t *rs_group_counter(struct rs_live_group *group, unsigned kind, int32_t peer)
{
	if (!rs_kind_is_p2p(kind))
		return &group->collectives;
	if ((uint32_t)peer >= group->peer_capacity)
		return NULL;
	return &group->messages[2 * (size_t)peer + (kind == RS_RECV)];
}

/* Whether the job's thread may number it. Otherwise it would race with the witness's poller. */
static inline bool rs_group_may_number(const struct rs_live_group *group,
				       const struct rs_op_slot *op)
{
	return !RS_LOAD(group->is_numbered_by_stream) || rs_kind_is_p2p(RS_LOAD(op->shape.kind));
}

/* Call before changing what a numbered operation is, as a kill may come between two stores. */
static inline void rs_op_drop_check(struct rs_op_slot *op)
{
	RS_STORE(op->shape.check, 0);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static inline void rs_op_add_check(struct rs_op_slot *op)
{
	RS_RELEASE(op->shape.check, rs_op_check(op));
}

/*
 * Gives the operation its seq, or 0 if its peer is unknown. Calls on one group have an order that
 * all members agree on, so they cannot race.
 */
static inline void rs_group_number(struct rs_live_group *group, struct rs_op_slot *op)
{
	unsigned kind = RS_LOAD(op->shape.kind);
	uint32_t *counter = rs_group_counter(group, kind, RS_LOAD(op->shape.peer));

	if (!counter)
		return;
	uint32_t seq = RS_LOAD(*counter) + 1;
	RS_STORE(*counter, seq);
	rs_op_drop_check(op);
	if (!rs_kind_is_p2p(kind)) {
		if (RS_LOAD(op->shape.flags) & RS_OP_REPLAYED)
			RS_BUMP(group->replays, 1);
		RS_STORE(op->replays, RS_LOAD(group->replays));
	}
	RS_STORE(op->seq, seq);
	rs_op_add_check(op);
}

#endif
