#include "probes/cupti/records.h"

#include <string.h>

#include "format/kernel_names.h"
#include "probes/cupti/library.h"
#include "recorder/entries.h"
#include "recorder/names.h"
#include "recorder/thread.h"

#define LONGEST_WAIT_MS 1000
/* CUPTI fits the GPU's timer to our clock, and may err a little. */
#define SLACK_NS (1000 * RS_MS)
#define MOST_STREAMS 256

static struct rs_name_quota kernel_names = { .most = 30000, .most_bytes = 5 << 19 };

static struct {
	size_t stream_count;
	struct stream {
		uint32_t id;
		uint8_t device;
		bool is_blocked; /* by a record that has not finished */
		uint64_t free_since_ns;
	} streams[MOST_STREAMS];
} seen;

static struct rs_span_slot kernel_span(const struct rs_cupti_kernel *kernel)
{
	const char *name = kernel->name;

	return (struct rs_span_slot){
		.start = kernel->start_ns,
		.end = kernel->end_ns,
		.shape = { .track = kernel->stream,
			   .name = rs_name_within(&kernel_names, name),
			   .kind = rs_kernel_communicates(name) ? RS_SPAN_COMM_KERNEL
								: RS_SPAN_KERNEL,
			   .detail = (uint8_t)kernel->device },
	};
}

static const char *copy_name(const struct rs_cupti_copy *copy)
{
	static const char *const names[] = {
		"copy",
		"copy host to device",
		"copy device to host",
		"copy host to array",
		"copy array to host",
		"copy array to array",
		"copy array to device",
		"copy device to array",
		"copy within device",
		"copy host to host",
		"copy peer to peer",
	};

	if (copy->kind == RS_CUPTI_FILL)
		return "memset";
	return names[copy->direction < sizeof names / sizeof *names ? copy->direction : 0];
}

static struct rs_span_slot copy_span(const struct rs_cupti_copy *copy)
{
	return (struct rs_span_slot){
		.start = copy->start_ns,
		.end = copy->end_ns,
		.value = copy->bytes,
		.shape = { .track = copy->stream,
			   .name = rs_name(copy_name(copy)),
			   .kind = RS_SPAN_COPY,
			   .detail = (uint8_t)copy->device },
	};
}

static bool is_copy(uint32_t kind)
{
	return kind == RS_CUPTI_COPY || kind == RS_CUPTI_PEER_COPY || kind == RS_CUPTI_FILL;
}

static bool decode(const void *record, struct rs_span_slot *span)
{
	uint32_t kind = *(const uint32_t *)record;

	if (kind == RS_CUPTI_KERNEL)
		*span = kernel_span(record);
	else if (is_copy(kind))
		*span = copy_span(record);
	else
		return false;
	span->shape.clock = RS_CLOCK_MONOTONIC;
	return true;
}

static struct stream *stream_of(const struct rs_span_shape *shape)
{
	static struct stream spare;

	for (struct stream *stream = seen.streams; stream < seen.streams + seen.stream_count;
	     stream++)
		if (stream->id == shape->track && stream->device == shape->detail)
			return stream;
	struct stream *added =
		seen.stream_count < MOST_STREAMS ? &seen.streams[seen.stream_count++] : &spare;
	*added = (struct stream){ shape->track, shape->detail };
	return added;
}

void rs_cupti_begin_round(void)
{
	for (size_t i = 0; i < seen.stream_count; i++)
		seen.streams[i].is_blocked = false;
}

static bool is_possible(uint64_t ns, int64_t now_ns)
{
	return ns > 0 && (int64_t)ns >= rs_clock.origin.monotonic_ns - SLACK_NS &&
	       (int64_t)ns <= now_ns + SLACK_NS;
}

enum fate {
	SHOWN,
	NEVER_RAN,
	SPOILT
};

/* CUPTI gives an unfinished record no start, so it gets the earliest that is possible. */
static enum fate settle_times(struct rs_span_slot *span, const struct rs_cupti_batch *batch,
			      int64_t now_ns)
{
	struct stream *stream = stream_of(&span->shape);

	if (is_possible(span->start, now_ns) && is_possible(span->end, now_ns) &&
	    span->end >= span->start) {
		if (span->end > stream->free_since_ns)
			stream->free_since_ns = span->end;
		return SHOWN;
	}
	if (span->end || !batch->may_be_running)
		return SPOILT;
	if (stream->is_blocked)
		return NEVER_RAN;
	stream->is_blocked = true;
	span->start = (int64_t)stream->free_since_ns > batch->lent_ns ? stream->free_since_ns
								      : (uint64_t)batch->lent_ns;
	return SHOWN;
}

static bool advance(const struct rs_cupti_batch *batch, void **record)
{
	return batch->filled && !rs_cupti.next_record(batch->bytes, batch->filled, record);
}

/* Records come in bursts larger than the ring, and this thread, unlike the job's, can wait. */
static void wait_for_room(void)
{
	static uint64_t gave_up_at;
	const struct rs_table *table = &rs_tables[RS_SPANS];

	for (int waited_ms = 0;; waited_ms++) {
		uint64_t scanned = RS_LOAD(table->scanned);
		if (RS_LOAD(table->head) - scanned <= table->mask / 3 + 1 || scanned == gave_up_at)
			return;
		if (waited_ms == LONGEST_WAIT_MS)
			gave_up_at = scanned;
		rs_sleep(RS_MS);
	}
}

void rs_cupti_record(const struct rs_cupti_batch *batch)
{
	int64_t now_ns = rs_system_ns(CLOCK_MONOTONIC);
	struct rs_span_slot span;

	for (void *record = NULL; advance(batch, &record);) {
		if (!decode(record, &span))
			continue;
		enum fate fate = settle_times(&span, batch, now_ns);
		if (fate == SPOILT)
			rs_count_loss(RS_LOST_GPU_RECORDS, 1);
		if (fate == SHOWN) {
			wait_for_room();
			rs_span_add(&span);
		}
	}
}

/*
 * Clears the mark of unfinished records in our copy, as CUPTI's walk would stop at the first. Only
 * CUPTI knows where records begin, so every word is tried.
 */
static void unmark_unfinished(const struct rs_cupti_batch *copy)
{
	for (size_t at = 0; at + sizeof(uint32_t) <= copy->filled; at += sizeof(uint64_t)) {
		uint32_t *word = (uint32_t *)(copy->bytes + at), kind = *word ^ RS_CUPTI_UNFINISHED;
		if (kind == RS_CUPTI_KERNEL || is_copy(kind))
			*word = kind;
	}
}

void rs_cupti_draft(const struct rs_cupti_batch *copy, struct rs_buffer *drafts)
{
	int64_t now_ns = rs_system_ns(CLOCK_MONOTONIC);
	struct rs_span_slot span;

	unmark_unfinished(copy);
	for (void *record = NULL; advance(copy, &record);) {
		if (!decode(record, &span) || settle_times(&span, copy, now_ns) != SHOWN)
			continue;
		rs_ref ref = rs_span_add_held(&span, RS_HOLD_OWNER);
		rs_buffer_add(drafts, &ref, sizeof ref);
	}
}

void rs_cupti_withdraw(struct rs_buffer *drafts)
{
	const rs_ref *refs = (const rs_ref *)drafts->bytes;

	for (size_t i = 0; i < drafts->length / sizeof *refs; i++)
		rs_slot_cancel(rs_slot_at(RS_SPANS, refs[i]), refs[i]);
	drafts->length = 0;
}

size_t rs_cupti_count(uint8_t *bytes, size_t filled)
{
	size_t count = 0;

	for (void *record = NULL; advance(&(struct rs_cupti_batch){ bytes, filled }, &record);)
		count++;
	return count;
}
