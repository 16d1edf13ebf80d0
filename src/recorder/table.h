/*
 * table.h - the hot path: entries claimed, changed and let go in the ring's tables.
 *
 * An entry is born in a slot and updated there, so the ring shows what is in flight at any
 * instant. Any thread may call these; none locks, allocates or enters the kernel.
 */
#ifndef RS_RECORDER_TABLE_H
#define RS_RECORDER_TABLE_H

#include "format/layout.h"

/* The low half of an entry's ticket. Never 0, and harmless once the entry has gone. */
typedef uint32_t rs_ref;

/* A hot function takes in all that it calls, except what is rare and would only crowd it. */
#define RS_HOT __attribute__((flatten))
#define RS_RARE __attribute__((noinline))
#define RS_USUALLY(condition) __builtin_expect(!!(condition), 1)

/* Slots are whole cache lines; an operation's has room after it for its probe's own use. */
#define RS_STRIDE(table) ((table) == RS_OPS ? 128U : 64U)

struct rs_table {
	_Alignas(64) char *slots;
	uint64_t mask;
	_Alignas(64) uint64_t head; /* the next ticket */
	uint64_t scanned;           /* the writer has looked at the slots of all tickets below */
	uint64_t found_full_ticks;
	uint64_t keepable; /* how many more slots may be set aside between uses */
	bool needs_rescan;
};

extern struct rs_table rs_tables[RS_TABLE_COUNT];
/* NULL unless recording. Set last, with release order. */
extern struct rs_ring_header *rs_ring;

static inline bool rs_recording(void)
{
	return RS_USUALLY(RS_ACQUIRE(rs_ring));
}

void rs_tables_attach(struct rs_ring_header *ring);
/* For a forked child: every earlier reference goes stale. */
void rs_tables_detach(void);
void rs_count_loss(enum rs_lost loss, int64_t count);
void *rs_table_claim_slowly(enum rs_table_id id, uint64_t ticket);
/* Leave to keep one more link's slot. Most of the table stays open to all. */
bool rs_link_ask_room(void);
void rs_link_return_room(uint64_t count);
void rs_link_give_up(rs_ref kept);

static inline uint64_t *rs_slot_at(enum rs_table_id id, uint64_t ticket)
{
	char *slot = rs_tables[id].slots + (ticket & rs_tables[id].mask) * RS_STRIDE(id);

	if (!slot)
		__builtin_unreachable(); /* spares a test in each caller of rs_table_find() */
	return (uint64_t *)slot;
}

/* Fetches a slot that another core has, ready to be changed. */
static inline void rs_slot_prefetch(enum rs_table_id id, uint64_t ticket)
{
	for (size_t line = 0; line < RS_STRIDE(id); line += 64) {
		const char *address = (const char *)rs_slot_at(id, ticket) + line;
#ifdef __x86_64__ /* where the built-in, by default, fetches only for reading */
		__asm__ volatile("prefetchw %a0" : : "p"(address));
#else
		__builtin_prefetch(address, 1);
#endif
	}
}

static inline bool rs_slot_take(enum rs_table_id id, uint64_t *slot, uint64_t old, uint64_t ticket)
{
	/* Reclaiming takes a slot's tickets ahead of the table's, and none may come twice. */
	if (id == RS_LINKS && old >> RS_TICKET_SHIFT >= ticket)
		ticket = (old >> RS_TICKET_SHIFT) + rs_tables[id].mask + 1;
	if (!__atomic_compare_exchange_n(slot, &old, ticket << RS_TICKET_SHIFT | RS_TAG_FILLING,
					 false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		return false;
	/* The writer sets `scanned` and then looks, so either it sees the claim or we see this. */
	if (__builtin_expect(ticket < __atomic_load_n(&rs_tables[id].scanned, __ATOMIC_SEQ_CST), 0))
		RS_RELEASE(rs_tables[id].needs_rescan, true);
	return true;
}

/* Returns a slot to fill in whole and commit, or NULL, with the loss counted. */
static inline void *rs_table_claim(enum rs_table_id id)
{
	if (!rs_recording())
		return NULL;
	uint64_t ticket = __atomic_fetch_add(&rs_tables[id].head, 1, __ATOMIC_RELAXED);
	uint64_t *slot = rs_slot_at(id, ticket), old = RS_LOAD(*slot);

	rs_slot_prefetch(id, ticket + 4); /* the writer touched it last */
	if (RS_USUALLY(!(old & (RS_TAG_USED | RS_TAG_FILLING))) && RS_USUALLY((rs_ref)ticket) &&
	    RS_USUALLY(rs_slot_take(id, slot, old, ticket)))
		return slot;
	return rs_table_claim_slowly(id, ticket);
}

/*
 * Cancels a link, but keeps its slot claimed under a new ticket, so that the next link needs no
 * locked instruction. Returns the ref to reclaim or give it up by, or 0 if it is not kept.
 */
static inline rs_ref rs_link_keep(void *slot, rs_ref ref)
{
	uint64_t *tag = slot, old = RS_LOAD(*tag);
	uint64_t ticket = (old >> RS_TICKET_SHIFT) + rs_tables[RS_LINKS].mask + 1;

	if ((rs_ref)(old >> RS_TICKET_SHIFT) != ref || !(rs_ref)ticket)
		return 0;
	RS_RELEASE(*tag, ticket << RS_TICKET_SHIFT | RS_TAG_FILLING);
	return (rs_ref)ticket;
}

/* The kept slot, to fill in and commit; NULL if that has been done. */
static inline void *rs_link_reclaim(rs_ref kept)
{
	uint64_t *slot = rs_slot_at(RS_LINKS, kept), tag = RS_ACQUIRE(*slot);

	return RS_USUALLY((rs_ref)(tag >> RS_TICKET_SHIFT) == kept) &&
			       RS_USUALLY(tag & RS_TAG_FILLING)
		       ? slot
		       : NULL;
}

static inline rs_ref rs_slot_ref(const void *slot)
{
	return (rs_ref)(RS_LOAD(*(const uint64_t *)slot) >> RS_TICKET_SHIFT);
}

/* Copies words into a slot that a reader may be looking at. */
static inline void rs_slot_fill(void *place, const void *from, size_t size)
{
#pragma GCC unroll 16
	for (size_t i = 0; i < size / sizeof(uint64_t); i++) {
		uint64_t word;
		__builtin_memcpy(&word, (const char *)from + i * sizeof word, sizeof word);
		RS_STORE(((uint64_t *)place)[i], word);
	}
}

/* With no holds the entry is finished at once. Pairs with the acquire in rs_slot_copy(). */
static inline rs_ref rs_slot_commit(void *slot, unsigned holds)
{
	uint64_t *tag = slot, ticket = RS_LOAD(*tag) >> RS_TICKET_SHIFT;

	RS_RELEASE(*tag, ticket << RS_TICKET_SHIFT | RS_TAG_USED | holds);
	return (rs_ref)ticket;
}

static inline bool rs_tag_holds(uint64_t tag, rs_ref ref)
{
	return RS_USUALLY((rs_ref)(tag >> RS_TICKET_SHIFT) == ref) && RS_USUALLY(tag & RS_HOLDS);
}

/* Lends the entry if something still holds it, or returns NULL. */
static inline void *rs_table_find(enum rs_table_id id, rs_ref ref)
{
	uint64_t *slot = rs_slot_at(id, ref);

	return rs_tag_holds(RS_ACQUIRE(*slot), ref) ? slot : NULL;
}

static inline unsigned rs_slot_holds(const void *slot)
{
	return RS_LOAD(*(const uint64_t *)slot) & RS_HOLDS;
}

/* Drops some holds and takes others. Does nothing to an entry that has finished or gone. */
static inline void rs_slot_rehold(void *slot, rs_ref ref, unsigned drop, unsigned take)
{
	uint64_t *tag = slot, old = RS_LOAD(*tag);

	while (rs_tag_holds(old, ref) &&
	       !__atomic_compare_exchange_n(tag, &old, (old & ~(uint64_t)drop) | take, true,
					    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		;
}

/* The same, and cheaper, for a hold that only the calling thread would drop. */
static inline void rs_slot_pass_hold(void *slot, rs_ref ref, unsigned own, unsigned drop,
				     unsigned take)
{
	uint64_t *tag = slot, old = RS_LOAD(*tag);

	if (RS_USUALLY((rs_ref)(old >> RS_TICKET_SHIFT) == ref) &&
	    RS_USUALLY((old & RS_HOLDS) == own))
		RS_RELEASE(*tag, (old & ~(uint64_t)drop) | take);
	else
		rs_slot_rehold(slot, ref, drop, take);
}

/* Frees the slot, and the entry is never logged. */
static inline void rs_slot_cancel(void *slot, rs_ref ref)
{
	rs_slot_rehold(slot, ref, RS_HOLDS | RS_TAG_USED, 0);
}

#endif
