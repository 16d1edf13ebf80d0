#include "recorder/table.h"

#include "recorder/clock.h"

/* Stands in for every table while nothing records, so that look-ups need no test for that. */
static _Alignas(64) char no_slots[RS_STRIDE(RS_OPS)];

struct rs_table rs_tables[RS_TABLE_COUNT] = {
	{ .slots = no_slots, .head = 1 },
	{ .slots = no_slots, .head = 1 },
	{ .slots = no_slots, .head = 1 },
};
struct rs_ring_header *rs_ring;

void rs_tables_attach(struct rs_ring_header *ring)
{
	for (size_t id = 0; id < RS_TABLE_COUNT; id++) {
		rs_tables[id].slots = (char *)ring + ring->tables[id].offset;
		RS_RELEASE(rs_tables[id].mask, ring->tables[id].count - 1);
		rs_tables[id].scanned = rs_tables[id].head;
	}
	RS_STORE(rs_tables[RS_LINKS].keepable, ring->tables[RS_LINKS].count / 4);
	RS_RELEASE(rs_ring, ring);
}

void rs_tables_detach(void)
{
	rs_ring = NULL;
	for (size_t id = 0; id < RS_TABLE_COUNT; id++)
		rs_tables[id] = (struct rs_table){ .slots = no_slots, .head = rs_tables[id].head };
}

void rs_count_loss(enum rs_lost loss, int64_t count)
{
	struct rs_ring_header *ring = RS_ACQUIRE(rs_ring);

	if (ring)
		__atomic_fetch_add(&ring->status.lost[loss], (uint64_t)count, __ATOMIC_RELAXED);
}

RS_RARE bool rs_link_ask_room(void)
{
	uint64_t *keepable = &rs_tables[RS_LINKS].keepable, left = RS_LOAD(*keepable);

	return left && __atomic_compare_exchange_n(keepable, &left, left - 1, false,
						   __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

void rs_link_return_room(uint64_t count)
{
	__atomic_fetch_add(&rs_tables[RS_LINKS].keepable, count, __ATOMIC_RELAXED);
}

void rs_link_give_up(rs_ref kept)
{
	uint64_t *tag = rs_link_reclaim(kept);

	if (tag)
		RS_RELEASE(*tag, RS_LOAD(*tag) & ~(uint64_t)RS_TAG_FILLING);
}

static bool may_overwrite(enum rs_table_id id, const uint64_t *slot, uint64_t tag)
{
	if (tag & RS_TAG_FILLING)
		return false;
	if (!(tag & RS_HOLDS & ~RS_HOLD_LINGER))
		return true;
	/* Some of NCCL's proxies start transfers that they never stop. */
	return id == RS_LINKS && !rs_table_find(RS_OPS, RS_LOAD(((struct rs_link_slot *)slot)->op));
}

RS_RARE void *rs_table_claim_slowly(enum rs_table_id id, uint64_t ticket)
{
	struct rs_table *table = &rs_tables[id];
	uint64_t now = RS_LOAD(rs_clock.coarse_ticks);
	/* A table full of entries in flight is searched once a heartbeat, not at every claim. */
	uint64_t tries = RS_LOAD(table->found_full_ticks) == now ? 1 : table->mask + 1;

	for (;; ticket = __atomic_fetch_add(&table->head, 1, __ATOMIC_RELAXED)) {
		uint64_t *slot = rs_slot_at(id, ticket), old = RS_LOAD(*slot);
		if ((rs_ref)ticket && may_overwrite(id, slot, old) &&
		    rs_slot_take(id, slot, old, ticket)) {
			if (old & RS_TAG_USED && id != RS_LINKS)
				rs_count_loss(
					id == RS_OPS ? RS_LOST_OPS_OVERWRITTEN : RS_LOST_SPANS, 1);
			return slot;
		}
		if (!--tries)
			break;
	}
	RS_STORE(table->found_full_ticks, now);
	if (id != RS_LINKS)
		rs_count_loss(id == RS_OPS ? RS_LOST_OPS_NO_SLOT : RS_LOST_SPANS, 1);
	return NULL;
}
