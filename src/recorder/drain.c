#include "recorder/drain.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "format/state.h"
#include "recorder/clock.h"
#include "recorder/table.h"

/* How long an operation may wait for GPU samples that come late. */
#define LINGER_NS 30e9
#define SLOTS_AHEAD 16

struct pass {
	struct rs_drain *drain;
	struct rs_output *output;
	enum rs_table_id id;
	uint64_t head;
	uint64_t lingered_ticks; /* an operation enqueued before this has lingered enough */
	bool is_crowded;
};

static size_t word_count(enum rs_table_id id)
{
	return (rs_tables[id].mask + 1) / 64;
}

int rs_drain_init(struct rs_drain *drain)
{
	for (enum rs_table_id id = 0; id < RS_TABLE_COUNT; id++) {
		drain->watched[id] = calloc(word_count(id), sizeof(uint64_t));
		if (!drain->watched[id])
			return -ENOMEM;
		drain->drained_heads[id] = RS_LOAD(rs_tables[id].scanned);
	}
	return 0;
}

static void watch_table(uint64_t *watched, enum rs_table_id id)
{
	struct rs_table *table = &rs_tables[id];
	uint64_t ticket = RS_LOAD(table->scanned), head = RS_LOAD(table->head);

	/* Pairs with the claim in rs_slot_take(). */
	__atomic_exchange_n(&table->scanned, head, __ATOMIC_SEQ_CST);
	if (__atomic_exchange_n(&table->needs_rescan, false, __ATOMIC_ACQUIRE) ||
	    head - ticket > table->mask) {
		memset(watched, 0xff, word_count(id) * sizeof *watched);
		return;
	}
	while (ticket < head) {
		uint64_t first = ticket % 64,
			 count = head - ticket < 64 - first ? head - ticket : 64 - first;
		watched[(ticket & table->mask) / 64] |= ~0ULL >> (64 - count) << first;
		ticket += count;
	}
}

uint64_t rs_drain_watch(struct rs_drain *drain)
{
	uint64_t most = 0;

	for (enum rs_table_id id = 0; id < RS_TABLE_COUNT; id++) {
		watch_table(drain->watched[id], id);
		uint64_t begun = RS_LOAD(rs_tables[id].scanned) - drain->drained_heads[id];
		if (id != RS_LINKS && begun > most)
			most = begun;
	}
	return most;
}

static bool is_ready(const struct pass *pass, const union rs_slot *entry)
{
	uint64_t age = pass->head - (entry->tag >> RS_TICKET_SHIFT),
		 slots = rs_tables[pass->id].mask + 1;
	unsigned holds = entry->tag & RS_HOLDS;

	if (!holds)
		return true;
	if ((int64_t)age < 0)
		return false;
	if (holds == RS_HOLD_LINGER)
		return age > slots / 4 || entry->op.enqueue_ticks < pass->lingered_ticks;
	/* Entries that are never ended must not choke the table. They are logged as they stand. */
	return pass->is_crowded && age > 2 * slots;
}

/* Frees the slots of the block just written. Their holds may have changed since it was made. */
static void free_taken(const struct pass *pass)
{
	const struct rs_buffer *taken = &pass->drain->taken;
	const uint64_t *tags = (const uint64_t *)taken->bytes;

	for (size_t i = 0; i < taken->length / sizeof *tags; i++) {
		uint64_t tag = tags[i], ticket = tag >> RS_TICKET_SHIFT;
		uint64_t *slot = rs_slot_at(pass->id, ticket),
			 index = ticket & rs_tables[pass->id].mask;
		rs_slot_prefetch(pass->id, ticket + SLOTS_AHEAD);
		while (tag >> RS_TICKET_SHIFT == ticket &&
		       !__atomic_compare_exchange_n(slot, &tag, ticket << RS_TICKET_SHIFT, true,
						    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
			;
		if (tag >> RS_TICKET_SHIFT == ticket)
			pass->drain->watched[pass->id][index / 64] &= ~(1ULL << index % 64);
		else /* overwritten and counted as lost, but we had it already */
			rs_count_loss(pass->id == RS_OPS ? RS_LOST_OPS_OVERWRITTEN : RS_LOST_SPANS,
				      -1);
	}
}

RS_RARE static int write_block(const struct pass *pass)
{
	struct rs_drain *drain = pass->drain;
	size_t count = drain->taken.length / sizeof(uint64_t);

	if (!drain->block.length)
		return 0;
	rs_block_end(&drain->block, 0);
	drain->block.failed |= drain->taken.failed;
	int err = rs_output_block(pass->output, &drain->block, pass->id == RS_OPS ? count : 0,
				  pass->id == RS_OPS ? 0 : count);
	if (!err)
		free_taken(pass);
	drain->block.length = drain->taken.length = 0;
	drain->block.failed = drain->taken.failed = false;
	return err;
}

RS_RARE static int begin_block(const struct pass *pass)
{
	struct rs_buffer *block = &pass->drain->block;
	int err = rs_output_prepare_log(pass->output);

	if (err)
		return err;
	struct rs_beat now = rs_clock_read();
	pass->output->outline.ticks = now.ticks;
	pass->output->outline.monotonic_ns = now.monotonic_ns;
	pass->output->outline.ns_per_tick = rs_ns_per_tick();
	rs_block_begin(block);
	rs_buffer_add_varint(block, now.ticks);
	rs_buffer_add_varint(block, (uint64_t)now.monotonic_ns);
	return 0;
}

static inline int visit_slot(const struct pass *pass, enum rs_table_id id, size_t index)
{
	struct rs_drain *drain = pass->drain;
	const uint64_t *slot = rs_slot_at(id, index);
	union rs_slot entry;

	rs_slot_prefetch(id, index + SLOTS_AHEAD);
	if (!rs_slot_copy(slot, id, &entry)) {
		if (!(RS_LOAD(*slot) & (RS_TAG_USED | RS_TAG_FILLING)))
			drain->watched[id][index / 64] &= ~(1ULL << index % 64);
		return 0;
	}
	if (!is_ready(pass, &entry)) {
		drain->held[id]++;
		return 0;
	}
	int err = drain->block.length ? 0 : begin_block(pass);
	if (err)
		return err;
	rs_encode(&pass->output->codec, &drain->block, id, &entry);
	if (id == RS_OPS)
		rs_outline_add_op(&pass->output->outline, &entry.op);
	else
		rs_outline_add_span(&pass->output->outline, &entry.span);
	rs_buffer_add(&drain->taken, &entry.tag, sizeof entry.tag);
	return drain->block.length < rs_output_block_bytes(pass->output) ? 0 : write_block(pass);
}

/* Goes from the oldest slot to the newest, so that a log's tickets mostly rise by one. */
static inline int drain_table(struct pass *pass, enum rs_table_id id)
{
	struct rs_drain *drain = pass->drain;
	size_t words = word_count(id);

	pass->id = id;
	pass->head = drain->drained_heads[id] = RS_LOAD(rs_tables[id].scanned);
	pass->is_crowded = drain->held[id] > words * 32;
	drain->held[id] = 0;
	for (size_t step = 0; step <= words; step++) {
		size_t word = (pass->head / 64 + step) & (words - 1);
		uint64_t bits = drain->watched[id][word], from_head = ~0ULL << pass->head % 64;
		if (step == 0 || step == words)
			bits &= step ? ~from_head : from_head;
		for (; bits; bits &= bits - 1) {
			int err = visit_slot(pass, id, word * 64 + (size_t)__builtin_ctzll(bits));
			if (err)
				return err;
		}
	}
	return write_block(pass);
}

RS_HOT int rs_drain_pass(struct rs_drain *drain, struct rs_output *output, bool is_last)
{
	struct pass pass = { .drain = drain, .output = output, .lingered_ticks = UINT64_MAX };
	uint64_t now = rs_ticks(), linger_ticks = (uint64_t)(LINGER_NS / rs_ns_per_tick());

	if (!is_last)
		pass.lingered_ticks = now > linger_ticks ? now - linger_ticks : 0;
	/* The outline must know a step's end before its operations. */
	int err = drain_table(&pass, RS_SPANS);
	return err ? err : drain_table(&pass, RS_OPS);
}
