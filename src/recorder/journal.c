#include "recorder/journal.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "recorder/table.h"

/* What may wait in memory while the ring's part is full or there is no ring yet. */
#define MOST_WAITING_BYTES ((size_t)2 << 20)

pthread_mutex_t rs_catalog_lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
	struct rs_ring_header *ring;
	struct rs_buffer waiting;
	uint64_t total_bytes, limit_bytes;
} journal;

static uint8_t *byte_at(uint64_t offset)
{
	const struct rs_extent *extent = &journal.ring->catalog;

	return (uint8_t *)journal.ring + extent->offset + (offset & (extent->count - 1));
}

static void move_into_ring(void)
{
	struct rs_ring_header *ring = journal.ring;
	struct rs_buffer *waiting = &journal.waiting;

	if (!ring || !waiting->length)
		return;
	uint64_t head = RS_LOAD(ring->catalog_head);
	size_t length = ring->catalog.count - (head - RS_LOAD(ring->catalog_tail));
	if (length > waiting->length)
		length = waiting->length;
	for (size_t i = 0; i < length; i++)
		RS_STORE(*byte_at(head + i), waiting->bytes[i]);
	RS_RELEASE(ring->catalog_head, head + length); /* pairs with the acquire in a capture */
	waiting->length -= length;
	if (length)
		memmove(waiting->bytes, waiting->bytes + length, waiting->length);
}

bool rs_journal_add_locked(const struct rs_catalog_record *record)
{
	size_t before = journal.waiting.length;

	if (before < MOST_WAITING_BYTES &&
	    (!journal.ring || journal.total_bytes < journal.limit_bytes))
		rs_catalog_encode(&journal.waiting, record);
	if (journal.waiting.failed || journal.waiting.length == before) {
		journal.waiting.length = before;
		journal.waiting.failed = false;
		rs_count_loss(RS_LOST_NAMES, 1);
		return false;
	}
	journal.total_bytes += journal.waiting.length - before;
	move_into_ring();
	return true;
}

bool rs_journal_add(const struct rs_catalog_record *record)
{
	pthread_mutex_lock(&rs_catalog_lock);
	bool added = rs_journal_add_locked(record);
	pthread_mutex_unlock(&rs_catalog_lock);
	return added;
}

void rs_journal_fact(const char *key, const char *format, ...)
{
	char value[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(value, sizeof value, format, args);
	va_end(args);
	rs_journal_add(
		&(struct rs_catalog_record){ .type = RS_CATALOG_FACT, .key = key, .text = value });
}

double rs_journal_used_share(void)
{
	pthread_mutex_lock(&rs_catalog_lock);
	double share = (double)journal.total_bytes / (double)journal.limit_bytes;
	pthread_mutex_unlock(&rs_catalog_lock);
	return share;
}

void rs_journal_attach(struct rs_ring_header *ring, uint64_t limit_bytes)
{
	pthread_mutex_lock(&rs_catalog_lock);
	journal.ring = ring;
	journal.limit_bytes = limit_bytes;
	move_into_ring();
	pthread_mutex_unlock(&rs_catalog_lock);
}

void rs_journal_reset_locked(void)
{
	journal.ring = NULL;
	journal.waiting.length = journal.total_bytes = 0;
}

struct rs_cursor rs_journal_unwritten(uint64_t *offset)
{
	struct rs_ring_header *ring = journal.ring;

	*offset = RS_LOAD(ring->catalog_tail);
	uint64_t length = RS_ACQUIRE(ring->catalog_head) - *offset;
	uint64_t before_wrap = ring->catalog.count - (*offset & (ring->catalog.count - 1));
	return rs_cursor_over(byte_at(*offset), length < before_wrap ? length : before_wrap);
}

void rs_journal_mark_written(size_t length)
{
	pthread_mutex_lock(&rs_catalog_lock);
	RS_RELEASE(journal.ring->catalog_tail, RS_LOAD(journal.ring->catalog_tail) + length);
	move_into_ring();
	pthread_mutex_unlock(&rs_catalog_lock);
}
