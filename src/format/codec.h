/*
 * codec.h - slots as compact entries. Each entry is coded against those before it, so a stream is
 * decoded from its start with a zeroed codec, as it was encoded.
 */
#ifndef RS_FORMAT_CODEC_H
#define RS_FORMAT_CODEC_H

#include "format/bytes.h"
#include "format/layout.h"

enum {
	RS_SHAPE_PLACES = 256
};

struct rs_codec {
	struct rs_op_memory {
		struct rs_op_shape shape;
		uint64_t bytes;
	} ops[RS_SHAPE_PLACES];
	struct rs_span_memory {
		struct rs_span_shape shape;
		uint64_t value;
	} spans[RS_SHAPE_PLACES];
	struct rs_lane_memory {
		uint32_t seq, replays;
	} lanes[RS_SHAPE_PLACES];
	uint64_t tickets[RS_TABLE_COUNT];
	uint64_t enqueue_ticks, gpu_start_ns, span_starts[RS_CLOCK_COUNT];
	uint32_t span_op;
};

struct rs_entry {
	enum rs_table_id table;
	union rs_slot slot; /* its tag holds only the ticket */
	/* For caching what follows from a shape: it stays in its place until one is new there. */
	uint8_t shape_place;
	bool shape_is_new;
};

void rs_encode(struct rs_codec *codec, struct rs_buffer *out, enum rs_table_id table,
	       const union rs_slot *slot);
/* False at the end of the input, and with in->failed set at a malformed entry. */
bool rs_decode(struct rs_codec *codec, struct rs_cursor *in, struct rs_entry *entry);

#endif
