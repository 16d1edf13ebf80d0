#include "probes/cupti/buffers.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "probes/cupti/library.h"
#include "probes/cupti/records.h"
#include "recorder/clock.h"
#include "recorder/table.h"
#include "recorder/thread.h"

/* About 1,200 kernels. */
#define BUFFER_BYTES ((size_t)256 << 10)
#define MOST_WAITING ((256 << 20) / BUFFER_BYTES)
#define MOST_SPARES ((16 << 20) / BUFFER_BYTES)
#define MOST_DRAFTED 32
#define DRAFT_AFTER_NS (500 * RS_MS)

struct buffer {
	struct buffer *next;
	size_t filled;
	int64_t lent_ns;
	bool is_drafted; /* then only the collector may free it */
	struct rs_buffer drafts;
	_Alignas(8) uint8_t bytes[BUFFER_BYTES];
};

struct queue {
	struct buffer *first, *last;
	size_t count;
};

/* Never held across a call of CUPTI, which may hold its own as it calls us. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct queue lent, returned, spares;

static void append(struct queue *queue, struct buffer *buffer)
{
	buffer->next = NULL;
	*(queue->first ? &queue->last->next : &queue->first) = buffer;
	queue->last = buffer;
	queue->count++;
}

/* Removes from the queue the buffer that owns `bytes`, or the first if that is NULL. */
static struct buffer *extract(struct queue *queue, const uint8_t *bytes)
{
	struct buffer *before = NULL, *found = queue->first;

	for (; found && bytes && found->bytes != bytes; found = found->next)
		before = found;
	if (!found)
		return NULL;
	*(before ? &before->next : &queue->first) = found->next;
	if (queue->last == found)
		queue->last = before;
	queue->count--;
	return found;
}

void rs_cupti_lend(uint8_t **bytes, size_t *size, size_t *most_records)
{
	int saved_errno = errno;

	pthread_mutex_lock(&lock);
	struct buffer *buffer = extract(&spares, NULL);
	if (!buffer)
		buffer = calloc(1, sizeof *buffer);
	if (buffer) {
		buffer->lent_ns = rs_system_ns(CLOCK_MONOTONIC);
		append(&lent, buffer);
	}
	pthread_mutex_unlock(&lock);
	*bytes = buffer ? buffer->bytes : NULL;
	*size = buffer ? BUFFER_BYTES : 0;
	*most_records = 0;
	errno = saved_errno;
}

void rs_cupti_take_back(void *context, uint32_t stream, uint8_t *bytes, size_t size, size_t filled)
{
	size_t dropped = 0;

	(void)size;
	rs_cupti.dropped(context, stream, &dropped);
	pthread_mutex_lock(&lock);
	struct buffer *buffer = bytes ? extract(&lent, bytes) : NULL;
	bool is_surplus = buffer && returned.count >= MOST_WAITING && !buffer->is_drafted;
	if (buffer && !is_surplus) {
		buffer->filled = filled;
		append(&returned, buffer);
	}
	pthread_mutex_unlock(&lock);
	if (is_surplus) {
		dropped += rs_cupti_count(bytes, filled);
		free(buffer);
	}
	if (dropped)
		rs_count_loss(RS_LOST_GPU_RECORDS, (int64_t)dropped);
}

static void empty(struct buffer *buffer, bool was_forced)
{
	rs_cupti_withdraw(&buffer->drafts);
	rs_buffer_fini(&buffer->drafts);
	rs_cupti_record(&(struct rs_cupti_batch){ buffer->bytes, buffer->filled, buffer->lent_ns,
						  was_forced });
	memset(buffer, 0, sizeof *buffer);
	pthread_mutex_lock(&lock);
	bool is_kept = spares.count < MOST_SPARES;
	if (is_kept)
		append(&spares, buffer);
	pthread_mutex_unlock(&lock);
	if (!is_kept)
		free(buffer);
}

/* CUPTI may be writing to the buffer, so it is copied a whole word at a time. */
static void draft(struct buffer *buffer)
{
	static uint64_t copy[BUFFER_BYTES / sizeof(uint64_t)];

	for (size_t i = 0; i < sizeof copy / sizeof *copy; i++)
		copy[i] = RS_LOAD(((uint64_t *)buffer->bytes)[i]);
	rs_cupti_withdraw(&buffer->drafts);
	rs_cupti_draft(
		&(struct rs_cupti_batch){ (uint8_t *)copy, sizeof copy, buffer->lent_ns, true },
		&buffer->drafts);
}

/* Drafts cannot be written out, so they may take only a part of the ring. */
static void draft_overdue(void)
{
	int64_t now_ns = rs_system_ns(CLOCK_MONOTONIC);
	struct buffer *overdue[MOST_DRAFTED];
	size_t count = 0, spans = 0;

	pthread_mutex_lock(&lock);
	for (struct buffer *buffer = lent.first;
	     buffer && now_ns - buffer->lent_ns >= DRAFT_AFTER_NS && count < MOST_DRAFTED;
	     buffer = buffer->next) {
		buffer->is_drafted = true;
		overdue[count++] = buffer;
	}
	pthread_mutex_unlock(&lock);
	for (size_t i = 0; i < count && spans <= rs_tables[RS_SPANS].mask / 8; i++) {
		draft(overdue[i]);
		spans += overdue[i]->drafts.length / sizeof(rs_ref);
	}
}

void rs_cupti_empty_buffers(bool was_forced)
{
	rs_cupti_begin_round();
	/*
	 * Takes only the buffers that are there now, or a busy job would keep the collector here.
	 */
	pthread_mutex_lock(&lock);
	for (size_t left = returned.count; left; left--) {
		struct buffer *buffer = extract(&returned, NULL);
		pthread_mutex_unlock(&lock);
		empty(buffer, was_forced);
		pthread_mutex_lock(&lock);
	}
	pthread_mutex_unlock(&lock);
	draft_overdue();
}

bool rs_cupti_has_buffers(void)
{
	pthread_mutex_lock(&lock);
	bool has_any = lent.count || returned.count;
	pthread_mutex_unlock(&lock);
	return has_any;
}
