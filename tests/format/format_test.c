/* The codings that recordings are made of. */
#include <string.h>

#include "format/codec.h"
#include "format/members.h"
#include "unit_support/sketch.h"

/* Near the last value, as in a real job, or absent, or anything at all. */
static uint64_t next_value(uint64_t *last)
{
	switch (sketch_below(8)) {
	case 0:
		return 0;
	case 1:
		return UINT64_MAX - (uint64_t)sketch_below(2);
	case 2:
		return (uint64_t)sketch_below(1 << 30) << 34 | (uint64_t)sketch_below(1 << 30);
	default:
		return *last += (uint64_t)sketch_below(3);
	}
}

static union rs_slot random_slot(enum rs_table_id table)
{
	static uint64_t last[sizeof(union rs_slot) / 8];
	union rs_slot slot = { .words = { 0 } };

	for (size_t i = 0; i < rs_slot_bytes(table) / 8; i++)
		slot.words[i] = next_value(&last[i]);
	slot.tag <<= RS_TICKET_SHIFT;
	/* More shapes than places, so that they evict each other. */
	if (table == RS_OPS) {
		slot.op.shape = (struct rs_op_shape){ .group = (uint32_t)sketch_below(4),
						      .peer = (int32_t)sketch_below(3) - 1,
						      .kind = (uint8_t)sketch_below(RS_KIND_COUNT),
						      .flags = (uint8_t)sketch_below(4) };
	} else if (table == RS_SPANS) {
		slot.span.unused = 0;
		slot.span.shape = (struct rs_span_shape){ .name = (uint16_t)sketch_below(200),
							  .clock = (uint8_t)sketch_below(2) };
	}
	return slot;
}

static void entries_come_back_as_they_were(void **state)
{
	enum {
		COUNT = 20000
	};
	static struct rs_codec encoder, decoder;
	static struct rs_entry given[COUNT];
	struct rs_buffer out = { 0 };
	struct rs_entry entry;

	(void)state;
	for (size_t i = 0; i < COUNT; i++) {
		given[i].table = (enum rs_table_id)sketch_below(RS_TABLE_COUNT);
		given[i].slot = random_slot(given[i].table);
		rs_encode(&encoder, &out, given[i].table, &given[i].slot);
	}
	struct rs_cursor in = rs_cursor_over(out.bytes, out.length);
	for (size_t i = 0; i < COUNT; i++) {
		assert_true(rs_decode(&decoder, &in, &entry));
		assert_int_equal(entry.table, given[i].table);
		assert_memory_equal(&entry.slot, &given[i].slot, rs_slot_bytes(entry.table));
	}
	assert_false(rs_decode(&decoder, &in, &entry) || in.failed);
	rs_buffer_fini(&out);
}

static void an_entry_cut_short_is_malformed(void **state)
{
	static struct rs_codec codec;
	struct rs_entry entry;

	(void)state;
	for (int round = 0; round < 90; round++) {
		union rs_slot slot = random_slot(round % RS_TABLE_COUNT);
		struct rs_buffer out = { 0 };
		rs_encode(&codec, &out, round % RS_TABLE_COUNT, &slot);
		for (size_t length = 1; length < out.length; length++) {
			struct rs_cursor in = rs_cursor_over(out.bytes, length);
			assert_false(rs_decode(&codec, &in, &entry));
			assert_true(in.failed);
		}
		rs_buffer_fini(&out);
	}
}

static void a_block_with_any_bit_flipped_is_refused(void **state)
{
	struct rs_buffer out = { 0 };
	struct rs_cursor payload;
	size_t block = rs_block_begin(&out);

	(void)state;
	rs_buffer_add_string(&out, "twenty-one characters");
	rs_block_end(&out, block);
	for (size_t bit = 0; bit < 8 * out.length; bit++) {
		struct rs_cursor in = rs_cursor_over(out.bytes, out.length);
		out.bytes[bit / 8] ^= 1U << bit % 8;
		assert_false(rs_cursor_block(&in, &payload));
		out.bytes[bit / 8] ^= 1U << bit % 8;
		assert_true(rs_cursor_block(&in, &payload));
	}
	rs_buffer_fini(&out);
}

static void members_come_back_in_their_order(void **state)
{
	int32_t given[40], read[40];

	(void)state;
	for (int round = 0; round < 2000; round++) {
		size_t count = 1 + (size_t)sketch_below(40);
		struct rs_buffer text = { 0 };
		int32_t rank = 1000, stride = 1;
		for (size_t i = 0; i < count; i++) {
			stride = sketch_below(4) ? stride : (int32_t)sketch_below(17) - 8;
			given[i] = rank += stride;
		}
		rs_members_write(&text, given, count);
		assert_int_equal(rs_members_read((char *)text.bytes, read, count), count);
		assert_memory_equal(read, given, count * sizeof *given);
		rs_buffer_fini(&text);
	}
}

static void members_text_is_checked(void **state)
{
	static const char *const malformed[] = { "",
						 "x",
						 "3-1",
						 "0-7:0",
						 "-1",
						 "1,,2",
						 "1;2",
						 "0-99999999999999999999",
						 "0-4000000,0-4000000" };
	int32_t ranks[4] = { 0, 0, 0, -7 };

	(void)state;
	assert_int_equal(rs_members_read("5,16-30:2", ranks, 3), 9);
	assert_memory_equal(ranks, ((int32_t[]){ 5, 16, 18, -7 }), sizeof ranks);
	for (size_t i = 0; i < RS_COUNT_OF(malformed); i++)
		assert_int_equal(rs_members_read(malformed[i], NULL, 0), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(entries_come_back_as_they_were),
		cmocka_unit_test(an_entry_cut_short_is_malformed),
		cmocka_unit_test(a_block_with_any_bit_flipped_is_refused),
		cmocka_unit_test(members_come_back_in_their_order),
		cmocka_unit_test(members_text_is_checked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
