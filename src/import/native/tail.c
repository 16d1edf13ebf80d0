/* A log decodes only from its start, so a tail keeps its decoder and its place in the last one. */
#include "import/native/tail.h"

#include <string.h>
#include <sys/stat.h>

enum {
	PIECE_BYTES = 1 << 20, /* of a log, read at once; far more than a block */
	FEWEST_ENTRIES = 512,
	MOST_ENTRIES = 1 << 15,
	AMPLE_ENTRY_BYTES = 32, /* in a log */
	MOST_READINGS = 1024,
	READING_GAP_NS = 1000000000,
};

/* Each sort of entry has its own queue, so that a flood of one cannot push out the others. */
enum sort {
	OPS,
	HOST_MARKS,
	OTHER_SPANS,
	SAMPLES,
	SORT_COUNT
};

struct reading {
	uint64_t ticks;
	int64_t monotonic_ns;
};

struct rs_tail {
	uint64_t key;
	bool is_used, has_log, has_dropped_spans;
	size_t room; /* of each queue */
	struct queue {
		RS_ARRAY(struct rs_entry) entries;
		size_t oldest;
	} queues[SORT_COUNT];
	RS_ARRAY(struct reading) readings;
	uint64_t logged_ops; /* by all logs, up to the place */
	uint64_t log, offset;
	struct rs_codec codec;
};

struct rs_tails {
	pthread_mutex_t lock;
	size_t entries_of_all;
	RS_ARRAY(struct rs_tail *) all;
	struct rs_map places;
};

static void empty(struct rs_tail *tail)
{
	for (struct queue *queue = tail->queues; queue < tail->queues + SORT_COUNT; queue++) {
		RS_CLEAR(queue->entries);
		queue->oldest = 0;
	}
	RS_CLEAR(tail->readings);
	tail->has_log = false;
}

struct rs_tails *rs_tails_create(size_t entries_of_all)
{
	struct rs_tails *tails = RS_NEW(struct rs_tails, 1);

	tails->entries_of_all = entries_of_all;
	pthread_mutex_init(&tails->lock, NULL);
	return tails;
}

struct rs_tail *rs_tails_find(struct rs_tails *tails, const char *folder, size_t process_count)
{
	uint64_t key = rs_hash_bytes(folder, strlen(folder));
	size_t room = MOST_ENTRIES;

	while (room > FEWEST_ENTRIES && room * process_count > tails->entries_of_all)
		room /= 2;
	pthread_mutex_lock(&tails->lock);
	size_t place = rs_map_number(&tails->places, key);
	if (place == tails->all.count)
		*RS_PUSH(tails->all) = RS_NEW(struct rs_tail, 1);
	struct rs_tail *tail = tails->all.items[place];
	pthread_mutex_unlock(&tails->lock);
	if (tail->room != room)
		empty(tail);
	tail->key = key;
	tail->room = room;
	tail->is_used = true;
	return tail;
}

void rs_tails_forget_unused(struct rs_tails *tails)
{
	rs_map_fini(&tails->places);
	RS_EACH(place, tails->all) {
		struct rs_tail *tail = *place;
		if (tail->is_used) {
			tail->is_used = false;
			tails->all.items[rs_map_number(&tails->places, tail->key)] = tail;
		} else {
			empty(tail);
			free(tail);
		}
	}
	tails->all.count = tails->places.count;
}

void rs_tails_close(struct rs_tails *tails)
{
	RS_EACH(tail, tails->all)
		(*tail)->is_used = false;
	rs_tails_forget_unused(tails);
	RS_CLEAR(tails->all);
	pthread_mutex_destroy(&tails->lock);
	free(tails);
}

static enum sort sort_of(const struct rs_entry *entry)
{
	if (entry->table == RS_OPS)
		return OPS;
	unsigned kind = entry->slot.span.shape.kind;
	if (kind >= RS_SPAN_STACK)
		return SAMPLES;
	return kind >= RS_SPAN_STEP && kind <= RS_SPAN_CONNECT ? HOST_MARKS : OTHER_SPANS;
}

static void keep_entry(struct rs_tail *tail, const struct rs_entry *entry)
{
	struct queue *queue = &tail->queues[sort_of(entry)];

	tail->logged_ops += entry->table == RS_OPS;
	if (queue->entries.count < tail->room) {
		*RS_PUSH(queue->entries) = *entry;
		return;
	}
	tail->has_dropped_spans |= entry->table == RS_SPANS && sort_of(entry) != SAMPLES;
	queue->entries.items[queue->oldest] = *entry;
	queue->oldest = (queue->oldest + 1) & (tail->room - 1);
}

static void keep_reading(struct rs_tail *tail, struct rs_cursor *block)
{
	uint64_t ticks = rs_cursor_varint(block), monotonic_ns = rs_cursor_varint(block);
	struct reading *kept = tail->readings.items;
	size_t count = tail->readings.count;

	if (count && monotonic_ns - (uint64_t)kept[count - 1].monotonic_ns < READING_GAP_NS)
		return;
	if (count == MOST_READINGS) {
		tail->readings.count = count / 2;
		memcpy(kept, kept + count / 2, count / 2 * sizeof *kept);
	}
	*RS_PUSH(tail->readings) = (struct reading){ ticks, (int64_t)monotonic_ns };
}

static bool begin_log(struct rs_tail *tail, uint64_t number, struct rs_cursor *in)
{
	struct rs_file_header header;
	struct rs_cursor block;

	if (rs_file_header_read(in, RS_FILE_LOG, &header) || !rs_cursor_block(in, &block))
		return false;
	uint64_t earlier_ops = rs_cursor_varint(&block);
	/* Some were skipped or are damaged, and a tail has no holes. */
	if (earlier_ops != tail->logged_ops)
		empty(tail);
	tail->logged_ops = earlier_ops;
	tail->has_log = true;
	tail->log = number;
	tail->offset = 0;
	memset(&tail->codec, 0, sizeof tail->codec);
	return true;
}

static struct rs_path log_path(const struct rs_stored *stored, uint64_t number)
{
	return rs_path_of("%s/" RS_LOG_FILE, stored->folder.text, (unsigned)number);
}

/* Returns whether there may be more. A block that is still being written is left for later. */
static bool read_piece(struct rs_tail *tail, const struct rs_stored *stored, uint64_t number,
		       struct rs_buffer *file)
{
	bool goes_on = tail->has_log && number == tail->log;

	if (rs_file_read_part(log_path(stored, number).text, goes_on ? tail->offset : 0,
			      PIECE_BYTES, file) ||
	    !file->length)
		return false;
	struct rs_cursor in = rs_cursor_over(file->bytes, file->length), block;
	if (!goes_on && !begin_log(tail, number, &in))
		return false;
	while (rs_cursor_block(&in, &block)) {
		keep_reading(tail, &block);
		for (struct rs_entry entry; rs_decode(&tail->codec, &block, &entry);)
			keep_entry(tail, &entry);
	}
	tail->offset += file->length - rs_cursor_left(&in);
	return file->length == PIECE_BYTES && rs_cursor_left(&in) < PIECE_BYTES;
}

/* Reads on from where the tail stopped, skipping logs older than it needs to fill its queues. */
static void catch_up(struct rs_tail *tail, const struct rs_stored *stored)
{
	struct rs_buffer list = { 0 }, file = { 0 };
	struct stat about;

	rs_stored_list_logs(stored->folder.text, &list);
	const uint64_t *logs = (const void *)list.bytes;
	size_t count = list.length / sizeof *logs, first = count;
	for (uint64_t bytes = 0; first && bytes < tail->room * AMPLE_ENTRY_BYTES &&
				 !(tail->has_log && logs[first - 1] < tail->log);)
		bytes += stat(log_path(stored, logs[--first]).text, &about)
				 ? 0
				 : (uint64_t)about.st_size;
	for (size_t i = first; i < count; i++)
		while (read_piece(tail, stored, logs[i], &file))
			;
	rs_buffer_fini(&file);
	rs_buffer_fini(&list);
}

static uint64_t key_of(const struct rs_entry *entry)
{
	return entry->slot.tag | entry->table;
}

static void set_clock(const struct rs_tail *tail, struct rs_stored *stored)
{
	RS_EACH(reading, tail->readings)
		rs_tick_clock_add(&stored->clock, reading->ticks, reading->monotonic_ns, 0);
	rs_tick_clock_add(&stored->clock, stored->state.status.beat.ticks,
			  stored->state.status.beat.monotonic_ns, 0);
}

/* An entry is logged before its slot is freed, so both may hold it, and the log's is the later. */
static void visit_all(const struct rs_tail *tail, struct rs_cursor state,
		      void (*visit)(void *, const struct rs_entry *), void *context)
{
	struct rs_codec *codec = RS_NEW(struct rs_codec, 2);
	struct rs_map is_logged = { 0 };
	struct rs_entry entry;

	for (struct rs_cursor in = state; rs_decode(codec, &in, &entry);)
		rs_map_at(&is_logged, key_of(&entry));
	for (const struct queue *queue = tail->queues; queue < tail->queues + SORT_COUNT; queue++)
		for (size_t i = 0; i < queue->entries.count; i++) {
			entry = queue->entries.items[(queue->oldest + i) & (tail->room - 1)];
			entry.shape_is_new = true;
			uint64_t *mark = rs_map_find(&is_logged, key_of(&entry));
			if (mark)
				*mark = true;
			visit(context, &entry);
		}
	while (rs_decode(codec + 1, &state, &entry)) {
		entry.shape_is_new = true;
		if (!*rs_map_at(&is_logged, key_of(&entry)))
			visit(context, &entry);
	}
	rs_map_fini(&is_logged);
	free(codec);
}

bool rs_tail_has_dropped_spans(const struct rs_tail *tail)
{
	return tail->has_dropped_spans;
}

uint64_t rs_tail_walk(struct rs_tail *tail, struct rs_stored *stored,
		      void (*visit)(void *, const struct rs_entry *), void *context)
{
	struct rs_status *status = &stored->state.status;

	catch_up(tail, stored);
	set_clock(tail, stored);
	uint64_t earlier_ops = tail->logged_ops - tail->queues[OPS].entries.count;
	/* A state that the whole tail has overtaken would show old operations as in flight. */
	bool is_overtaken = status->logged_ops < earlier_ops;
	visit_all(tail, is_overtaken ? (struct rs_cursor){ 0 } : stored->state.entries, visit,
		  context);
	if (status->logged_ops > tail->logged_ops) {
		earlier_ops += status->logged_ops - tail->logged_ops;
		stored->damage |= stored->alive ? 0 : RS_DAMAGED_LOG;
	}
	uint64_t *dropped = &status->lost[RS_LOST_OPS_DISK_LIMIT];
	*dropped = RS_MIN(*dropped, earlier_ops);
	return earlier_ops - *dropped;
}
