/* The tables' shortcuts: whatever the order, a stale reference never reaches a newer entry. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "recorder/clock.h"
#include "recorder/table.h"

enum {
	SLOTS = 64,
	STEPS = 3000
};

static struct {
	struct rs_ring_header header;
	_Alignas(64) char slots[RS_TABLE_COUNT][SLOTS * RS_STRIDE(RS_OPS)];
} ring;

static int attach(void **state)
{
	(void)state;
	for (size_t id = 0; id < RS_TABLE_COUNT; id++) {
		ring.header.tables[id] =
			(struct rs_extent){ (uint64_t)(ring.slots[id] - (char *)&ring), SLOTS,
					    RS_STRIDE(id) };
		rs_tables[id].head = UINT32_MAX - SLOTS;
	}
	rs_clock_start();
	rs_tables_attach(&ring.header);
	return 0;
}

static void no_link_gets_the_reference_of_an_earlier_one(void **state)
{
	static rs_ref ended[STEPS];
	unsigned short seed[3] = { 1, 2, 3 };
	rs_ref kept = 0;

	(void)state;
	for (size_t i = 0; i < STEPS; i++) {
		void *slot = kept ? rs_link_reclaim(kept) : rs_table_claim(RS_LINKS);
		assert_non_null(slot);
		ended[i] = rs_slot_commit(slot, RS_HOLD_OWNER);
		assert_ptr_equal(rs_table_find(RS_LINKS, ended[i]), slot);
		assert_null(rs_link_reclaim(ended[i]));
		for (size_t earlier = 0; earlier < i; earlier++)
			assert_int_not_equal(ended[earlier], ended[i]);
		kept = nrand48(seed) % 3 && i + 1 < STEPS ? rs_link_keep(slot, ended[i]) : 0;
		if (!kept)
			rs_slot_cancel(slot, ended[i]);
		assert_null(rs_table_find(RS_LINKS, ended[i]));
	}
}

static bool is_claimed_in_a_lap(const void *wanted)
{
	bool is_claimed = false;

	for (size_t i = 0; i < SLOTS; i++) {
		void *slot = rs_table_claim(RS_LINKS);
		is_claimed |= slot == wanted;
		rs_slot_cancel(slot, rs_slot_commit(slot, RS_HOLD_OWNER));
	}
	return is_claimed;
}

static void a_kept_slot_is_its_keepers_until_given_up(void **state)
{
	void *slot = rs_table_claim(RS_LINKS);
	rs_ref ref = rs_slot_commit(slot, RS_HOLD_OWNER), kept = rs_link_keep(slot, ref);

	(void)state;
	assert_int_not_equal(kept, 0);
	assert_int_equal(rs_link_keep(slot, ref), 0);
	assert_false(is_claimed_in_a_lap(slot));
	rs_link_give_up(kept);
	assert_null(rs_link_reclaim(kept));
	assert_true(is_claimed_in_a_lap(slot));
}

static void a_quarter_of_the_links_may_be_kept(void **state)
{
	size_t granted = 0;

	(void)state;
	while (rs_link_ask_room())
		granted++;
	assert_int_equal(granted, SLOTS / 4);
	rs_link_return_room(1);
	assert_true(rs_link_ask_room());
	assert_false(rs_link_ask_room());
}

static void passing_a_hold_does_what_reholding_does(void **state)
{
	(void)state;
	for (uint64_t bits = 0; bits <= (RS_HOLDS | RS_TAG_USED | RS_TAG_FILLING); bits++)
		for (unsigned own = RS_HOLD_OWNER; own <= RS_HOLD_WORK; own *= 2)
			for (rs_ref ref = 7; ref <= 8; ref++) {
				uint64_t passed = 7 << RS_TICKET_SHIFT | bits, reheld = passed;
				rs_slot_pass_hold(&passed, ref, own, own, RS_HOLD_LINGER);
				rs_slot_rehold(&reheld, ref, own, RS_HOLD_LINGER);
				assert_int_equal(passed, reheld);
			}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_link_gets_the_reference_of_an_earlier_one),
		cmocka_unit_test(a_kept_slot_is_its_keepers_until_given_up),
		cmocka_unit_test(a_quarter_of_the_links_may_be_kept),
		cmocka_unit_test(passing_a_hold_does_what_reholding_does),
	};

	return cmocka_run_group_tests(tests, attach, NULL);
}
