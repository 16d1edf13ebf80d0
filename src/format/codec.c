#include "format/codec.h"

#include <string.h>

/* The first byte of an entry: its table, and which fields could not be predicted. */
enum {
	TABLE_BITS = 0x03,
	HAS_TICKET = 0x04,
	HAS_SHAPE = 0x08,
	HAS_SIZE = 0x10,
	HAS_COUNTS = 0x20, /* of an operation */
	HAS_OP = 0x20,     /* of a span */
	HAS_END = 0x40,    /* of a span */
	LONGEST_ENTRY = 160,
};

/* Which times an operation has. In a stream this is part of its shape. */
enum {
	HAS_START_TICKS = 1,
	HAS_END_TICKS = 2,
	HAS_GPU_START = 4,
	HAS_GPU_END = 8,
};

static uint8_t place_of(const void *shape, size_t size)
{
	uint64_t words[3] = { 0 };

	memcpy(words, shape, size);
	return (uint8_t)((words[0] * 0x9e3779b97f4a7c15U + words[1] * 0xc2b2ae3d27d4eb4fU +
			  words[2] * 0xd6e8feb86659fd93U) >>
			 56);
}

static struct rs_lane_memory *lane_of(struct rs_codec *codec, const struct rs_op_shape *shape)
{
	uint32_t lane = shape->group;

	if (rs_kind_is_p2p(shape->kind))
		lane += 64 + 2 * (uint32_t)shape->peer + shape->kind;
	return &codec->lanes[lane % RS_SHAPE_PLACES];
}

static uint8_t *put_difference(uint8_t *at, uint64_t value, uint64_t from)
{
	return rs_put_varint(at, rs_zigzag(value - from));
}

static inline uint64_t get_difference(struct rs_cursor *in, uint64_t from)
{
	return from + rs_unzigzag(rs_cursor_varint(in));
}

/* On a copy of the cursor, whose own address would keep it out of registers. */
static inline void get_raw(struct rs_cursor *in, void *out, size_t size)
{
	struct rs_cursor copy = *in;

	rs_cursor_copy(&copy, out, size);
	*in = copy;
}

/* Puts the shape's place, and the shape itself unless it is there already. */
static inline uint8_t *put_shape(uint8_t *at, uint8_t *head, uint8_t place, void *known,
				 const void *shape, size_t size)
{
	*at++ = place;
	if (memcmp(known, shape, size) == 0)
		return at;
	*head |= HAS_SHAPE;
	memcpy(known, shape, size);
	return mempcpy(at, shape, size);
}

static uint8_t *put_size(uint8_t *at, uint8_t *head, uint64_t *known, uint64_t size)
{
	if (*known == size)
		return at;
	*head |= HAS_SIZE;
	*known = size;
	return rs_put_varint(at, size + 1); /* all ones, for unknown, takes one byte */
}

static uint8_t *put_op(struct rs_codec *codec, uint8_t *at, uint8_t *head,
		       const struct rs_op_slot *op)
{
	struct rs_op_shape shape = op->shape;
	uint64_t third_word;
	uint64_t times =
		(op->start_ticks ? HAS_START_TICKS : 0) | (op->end_ticks ? HAS_END_TICKS : 0) |
		(op->gpu_start_ns ? HAS_GPU_START : 0) | (op->gpu_end_ns ? HAS_GPU_END : 0);

	/* Set as a whole word: reading one back just after a byte store would stall. */
	memcpy(&third_word, (char *)&shape + offsetof(struct rs_op_shape, kind), sizeof third_word);
	third_word = (third_word & 0xffffffffffffU) | times << 48;
	memcpy((char *)&shape + offsetof(struct rs_op_shape, kind), &third_word, sizeof third_word);

	uint8_t place = place_of(&shape, sizeof shape);
	at = put_shape(at, head, place, &codec->ops[place].shape, &shape, sizeof shape);
	at = put_size(at, head, &codec->ops[place].bytes, op->bytes);

	struct rs_lane_memory *lane = lane_of(codec, &op->shape);
	if (op->seq != lane->seq + 1 ||
	    op->replays != lane->replays + (shape.flags & RS_OP_REPLAYED)) {
		*head |= HAS_COUNTS;
		at = rs_put_varint(rs_put_varint(at, op->seq), op->replays);
	}
	*lane = (struct rs_lane_memory){ op->seq, op->replays };

	at = put_difference(at, op->enqueue_ticks, codec->enqueue_ticks);
	codec->enqueue_ticks = op->enqueue_ticks;
	if (op->start_ticks)
		at = put_difference(at, op->start_ticks, op->enqueue_ticks);
	if (op->end_ticks)
		at = put_difference(at, op->end_ticks, op->enqueue_ticks);
	if (op->gpu_start_ns) {
		at = put_difference(at, op->gpu_start_ns, codec->gpu_start_ns);
		codec->gpu_start_ns = op->gpu_start_ns;
	}
	return op->gpu_end_ns ? put_difference(at, op->gpu_end_ns, codec->gpu_start_ns) : at;
}

static void get_op(struct rs_codec *codec, struct rs_cursor *in, unsigned head,
		   struct rs_entry *entry)
{
	struct rs_op_slot *op = &entry->slot.op;
	struct rs_op_memory *known = &codec->ops[entry->shape_place];

	if (head & HAS_SHAPE)
		get_raw(in, &known->shape, sizeof known->shape);
	if (head & HAS_SIZE)
		known->bytes = rs_cursor_varint(in) - 1;
	op->shape = known->shape;
	op->shape.check = 0;
	op->bytes = known->bytes;

	struct rs_lane_memory *lane = lane_of(codec, &known->shape);
	if (head & HAS_COUNTS) {
		lane->seq = (uint32_t)rs_cursor_varint(in);
		lane->replays = (uint32_t)rs_cursor_varint(in);
	} else {
		lane->seq++;
		lane->replays += known->shape.flags & RS_OP_REPLAYED;
	}
	op->seq = lane->seq;
	op->replays = lane->replays;

	unsigned times = known->shape.check;
	op->enqueue_ticks = codec->enqueue_ticks = get_difference(in, codec->enqueue_ticks);
	op->start_ticks = times & HAS_START_TICKS ? get_difference(in, op->enqueue_ticks) : 0;
	op->end_ticks = times & HAS_END_TICKS ? get_difference(in, op->enqueue_ticks) : 0;
	op->gpu_start_ns = 0;
	if (times & HAS_GPU_START)
		op->gpu_start_ns = codec->gpu_start_ns = get_difference(in, codec->gpu_start_ns);
	op->gpu_end_ns = times & HAS_GPU_END ? get_difference(in, codec->gpu_start_ns) : 0;
}

static uint8_t *put_span(struct rs_codec *codec, uint8_t *at, uint8_t *head,
			 const struct rs_span_slot *span)
{
	uint8_t place = place_of(&span->shape, sizeof span->shape);
	uint64_t *previous_start = &codec->span_starts[span->shape.clock % RS_CLOCK_COUNT];

	at = put_shape(at, head, place, &codec->spans[place].shape, &span->shape,
		       sizeof span->shape);
	at = put_size(at, head, &codec->spans[place].value, span->value);
	if (span->op) {
		*head |= HAS_OP;
		at = put_difference(at, span->op, codec->span_op);
		codec->span_op = span->op;
	}
	at = put_difference(at, span->start, *previous_start);
	*previous_start = span->start;
	if (!span->end)
		return at;
	*head |= HAS_END;
	return put_difference(at, span->end, span->start);
}

static void get_span(struct rs_codec *codec, struct rs_cursor *in, unsigned head,
		     struct rs_entry *entry)
{
	struct rs_span_slot *span = &entry->slot.span;
	struct rs_span_memory *known = &codec->spans[entry->shape_place];

	if (head & HAS_SHAPE)
		get_raw(in, &known->shape, sizeof known->shape);
	if (head & HAS_SIZE)
		known->value = rs_cursor_varint(in) - 1;
	span->shape = known->shape;
	span->value = known->value;
	span->op = span->unused = 0;
	if (head & HAS_OP)
		span->op = codec->span_op = (uint32_t)get_difference(in, codec->span_op);

	uint64_t *previous_start = &codec->span_starts[span->shape.clock % RS_CLOCK_COUNT];
	span->start = *previous_start = get_difference(in, *previous_start);
	span->end = head & HAS_END ? get_difference(in, span->start) : 0;
}

/* Links appear only in states, and there are few, so they are stored as they are. */
#define LINK_BODY_BYTES (sizeof(struct rs_link_slot) - sizeof(uint64_t))

void rs_encode(struct rs_codec *codec, struct rs_buffer *out, enum rs_table_id table,
	       const union rs_slot *slot)
{
	uint8_t *first = rs_buffer_room(out, LONGEST_ENTRY), head = (uint8_t)table;
	uint64_t ticket = slot->tag >> RS_TICKET_SHIFT;

	if (!first)
		return;
	uint8_t *at = first + 1;
	if (ticket != codec->tickets[table] + 1) {
		head |= HAS_TICKET;
		at = put_difference(at, ticket, codec->tickets[table]);
	}
	codec->tickets[table] = ticket;
	if (table == RS_OPS)
		at = put_op(codec, at, &head, &slot->op);
	else if (table == RS_SPANS)
		at = put_span(codec, at, &head, &slot->span);
	else
		at = mempcpy(at, &slot->words[1], LINK_BODY_BYTES);
	*first = head;
	out->length += (size_t)(at - first);
}

static void get_entry(struct rs_codec *codec, struct rs_cursor *in, struct rs_entry *entry)
{
	unsigned head = *in->at++;

	entry->table = head & TABLE_BITS;
	if (entry->table == RS_TABLE_COUNT) {
		in->failed = true;
		return;
	}
	uint64_t *ticket = &codec->tickets[entry->table];
	*ticket = head & HAS_TICKET ? get_difference(in, *ticket) : *ticket + 1;
	entry->slot.tag = *ticket << RS_TICKET_SHIFT;
	if (entry->table == RS_LINKS) {
		get_raw(in, &entry->slot.words[1], LINK_BODY_BYTES);
	} else if (in->at == in->end) {
		in->failed = true;
	} else {
		entry->shape_place = *in->at++;
		entry->shape_is_new = head & HAS_SHAPE;
		if (entry->table == RS_OPS)
			get_op(codec, in, head, entry);
		else
			get_span(codec, in, head, entry);
	}
}

__attribute__((flatten)) bool rs_decode(struct rs_codec *restrict codec, struct rs_cursor *in,
					struct rs_entry *restrict entry)
{
	struct rs_cursor rest = *in;

	if (rest.at == rest.end || rest.failed)
		return false;
	get_entry(codec, &rest, entry);
	in->at = rest.at;
	in->failed = rest.failed;
	return !rest.failed;
}
