/* entries.h - operations and spans as probes make them. All of it is for the hot path. */
#ifndef RS_RECORDER_ENTRIES_H
#define RS_RECORDER_ENTRIES_H

#include "recorder/clock.h"
#include "recorder/group.h"
#include "recorder/table.h"

/* Made in registers: copying words from a shape just written field by field would stall. */
static inline void rs_op_fill_shape(struct rs_op_slot *op, const struct rs_op_shape *shape)
{
	const uint64_t words[] = {
		shape->group | (uint64_t)(uint32_t)shape->peer << 32,
		shape->site | (uint64_t)shape->algorithm << 16 | (uint64_t)shape->protocol << 32 |
			(uint64_t)shape->stream << 48,
		shape->kind | (uint64_t)shape->dtype << 8 | (uint64_t)shape->channels << 16 |
			(uint64_t)shape->flags << 24 | (uint64_t)shape->state << 32 |
			(uint64_t)shape->source << 40,
	};

	rs_slot_fill(&op->shape, words, sizeof words);
}

/* Returns the slot, to number and commit, or NULL. The room after it is zeroed. */
static inline struct rs_op_slot *rs_op_claim(const struct rs_op_shape *shape, uint64_t bytes,
					     uint64_t enqueue_ticks)
{
	struct rs_op_slot *op = rs_table_claim(RS_OPS);

	if (!op)
		return NULL;
	const uint64_t start[] = { enqueue_ticks, 0, 0, 0, 0, bytes, 0 };
	static const char room[RS_STRIDE(RS_OPS) - sizeof *op];
	rs_slot_fill(&op->enqueue_ticks, start, sizeof start);
	rs_op_fill_shape(op, shape);
	rs_slot_fill(op + 1, room, sizeof room);
	return op;
}

/* Keeps the numbering true when an operation got no slot. */
static inline void rs_op_skip(struct rs_live_group *group, const struct rs_op_shape *shape)
{
	rs_group_number(group, &(struct rs_op_slot){ .shape = *shape });
}

static inline struct rs_op_slot *rs_op_find(rs_ref ref)
{
	return rs_table_find(RS_OPS, ref);
}

static inline rs_ref rs_span_add_held(const struct rs_span_slot *span, unsigned holds)
{
	struct rs_span_slot *slot = rs_table_claim(RS_SPANS);

	if (!slot)
		return 0;
	rs_slot_fill(&slot->start, (const char *)span + sizeof span->tag,
		     sizeof *span - sizeof span->tag);
	return rs_slot_commit(slot, holds);
}

/* A span without an end stays open until rs_span_end(). Returns 0 if it was not recorded. */
static inline rs_ref rs_span_add(const struct rs_span_slot *span)
{
	return rs_span_add_held(span, span->end ? 0 : RS_HOLD_OWNER);
}

static inline void rs_span_end(rs_ref ref, uint64_t end)
{
	struct rs_span_slot *span = rs_table_find(RS_SPANS, ref);

	if (span) {
		RS_STORE(span->end, end);
		rs_slot_rehold(span, ref, RS_HOLDS, 0);
	}
}

#endif
