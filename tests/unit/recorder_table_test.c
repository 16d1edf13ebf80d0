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

	(void)state;
	for (size_t i = 0; i < STEPS; i++) {
		void *slot =
			i && nrand48(seed) % 3 ? rs_table_reclaim(RS_LINKS, ended[i - 1]) : NULL;
		slot = slot ? slot : rs_table_claim(RS_LINKS);
		ended[i] = rs_slot_commit(slot, RS_HOLD_OWNER);
		assert_ptr_equal(rs_table_find(RS_LINKS, ended[i]), slot);
		assert_null(rs_table_reclaim(RS_LINKS, ended[i]));
		for (size_t earlier = 0; earlier < i; earlier++)
			assert_int_not_equal(ended[earlier], ended[i]);
		rs_slot_pass_hold(slot, ended[i], RS_HOLD_OWNER, RS_HOLDS | RS_TAG_USED, 0);
	}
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
		cmocka_unit_test(passing_a_hold_does_what_reholding_does),
	};

	return cmocka_run_group_tests(tests, attach, NULL);
}
