/* The entries of a stored process: its logs in order, then what only its state holds. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "store/stored.h"

struct walk {
	struct rs_stored *stored;
	void (*visit)(void *, const struct rs_entry *);
	void *context;
	struct rs_codec codec;
	struct rs_buffer file;
	/*
	 * An entry is logged before its slot is freed, so both may hold it. These are the sorted
	 * tags of the state's entries; the lowest bit is set once a log has given the entry.
	 */
	struct rs_buffer in_state[RS_TABLE_COUNT];
	uint64_t ops_accounted; /* read, or counted as lost */
	unsigned suspect_log;   /* where operations that turn out to be missing should have been */
	bool read_a_log;
};

static int compare_tags(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left >> 1, b = *(const uint64_t *)right >> 1;

	return (a > b) - (a < b);
}

static void sort_words(struct rs_buffer *words)
{
	if (words->length)
		qsort(words->bytes, words->length / sizeof(uint64_t), sizeof(uint64_t),
		      compare_tags);
}

static uint64_t *find_in_state(struct walk *walk, const struct rs_entry *entry)
{
	struct rs_buffer *tags = &walk->in_state[entry->table];

	if (!tags->length || (entry->slot.tag | 1) < *(uint64_t *)tags->bytes)
		return NULL;
	return bsearch(&entry->slot.tag, tags->bytes, tags->length / sizeof(uint64_t),
		       sizeof(uint64_t), compare_tags);
}

static void index_state(struct walk *walk)
{
	struct rs_cursor in = walk->stored->state.entries;
	struct rs_entry entry;

	while (rs_decode(&walk->codec, &in, &entry))
		rs_buffer_add(&walk->in_state[entry.table], &entry.slot.tag, sizeof entry.slot.tag);
	for (size_t table = 0; table < RS_TABLE_COUNT; table++)
		sort_words(&walk->in_state[table]);
}

static void walk_state(struct walk *walk)
{
	struct rs_stored *stored = walk->stored;
	struct rs_cursor in = stored->state.entries;
	struct rs_entry entry;

	rs_tick_clock_add(&stored->clock, stored->state.status.beat.ticks,
			  stored->state.status.beat.monotonic_ns, 0);
	memset(&walk->codec, 0, sizeof walk->codec);
	while (rs_decode(&walk->codec, &in, &entry)) {
		uint64_t *tag = find_in_state(walk, &entry);
		entry.shape_is_new = true; /* the entry that brought the shape may be skipped */
		if (!tag || !(*tag & 1))
			walk->visit(walk->context, &entry);
	}
}

static void walk_block(struct walk *walk, struct rs_cursor *payload)
{
	uint64_t ticks = rs_cursor_varint(payload);
	bool has_rivals = rs_cursor_left(&walk->stored->state.entries);
	struct rs_entry entry;

	rs_tick_clock_add(&walk->stored->clock, ticks, (int64_t)rs_cursor_varint(payload), 0);
	while (rs_decode(&walk->codec, payload, &entry)) {
		uint64_t *tag = has_rivals ? find_in_state(walk, &entry) : NULL;
		if (tag)
			*tag |= 1;
		walk->ops_accounted += entry.table == RS_OPS;
		walk->visit(walk->context, &entry);
	}
}

static void note_damage(struct walk *walk, unsigned log)
{
	rs_stored_note_damage(walk->stored, RS_DAMAGED_LOG, rs_path_of(RS_LOG_FILE, log).text);
}

/* Counts the operations between those read so far and `total` as lost. */
static void account_up_to(struct walk *walk, uint64_t total)
{
	struct rs_stored *stored = walk->stored;
	uint64_t *lost = stored->state.status.lost;

	if (total <= walk->ops_accounted)
		return;
	uint64_t missing = total - walk->ops_accounted;
	/* The writer counts a log as dropped before it removes it, but we may have read earlier. */
	uint64_t dropped = walk->read_a_log ? 0 : lost[RS_LOST_OPS_DISK_LIMIT];
	if (stored->alive || !stored->has_state || dropped > missing)
		dropped = missing;
	if (!walk->read_a_log)
		lost[RS_LOST_OPS_DISK_LIMIT] = 0;
	lost[RS_LOST_OPS_DISK_LIMIT] += dropped;
	lost[RS_LOST_OPS_DAMAGED] += missing - dropped;
	if (missing > dropped)
		note_damage(walk, walk->suspect_log);
	walk->ops_accounted = total;
}

/* Reads up to the end of the first block, which says how many operations all earlier logs took. */
static int open_log(struct walk *walk, unsigned number, struct rs_cursor *in, uint64_t *earlier_ops)
{
	struct rs_file_header header;
	struct rs_cursor payload;
	int err = rs_file_read(
		rs_path_of("%s/" RS_LOG_FILE, walk->stored->folder.text, number).text, &walk->file);

	*in = rs_cursor_over(walk->file.bytes, walk->file.length);
	if (err == -ENOMEM)
		rs_buffer_fini(&walk->file); /* the others may fit */
	if (err || (err = rs_file_header_read(in, RS_FILE_LOG, &header)))
		return err;
	if (!rs_cursor_block(in, &payload))
		return -EBADMSG;
	*earlier_ops = rs_cursor_varint(&payload);
	if (rs_stored_is_foreign(walk->stored, rs_folder_name_read(&payload)))
		return -EXDEV;
	/* A copy of another log, or one out of its place, would give operations twice. */
	return *earlier_ops < walk->ops_accounted ? -EBADMSG : 0;
}

static void walk_log(struct walk *walk, unsigned number, bool is_last)
{
	struct rs_stored *stored = walk->stored;
	struct rs_cursor in, payload;
	uint64_t earlier_ops;
	/*
	 * A writer that was cut off leaves its last log torn, and its ring still has the entries.
	 */
	bool may_be_torn =
		stored->alive || (is_last && stored->state.status.ending != RS_ENDING_EXITED);

	if (open_log(walk, number, &in, &earlier_ops)) {
		walk->suspect_log = number;
		if (!may_be_torn)
			note_damage(walk, number);
		return;
	}
	if (walk->suspect_log + 1 < number || !walk->read_a_log)
		walk->suspect_log = number - (number > 0);
	account_up_to(walk, earlier_ops);
	if (!walk->read_a_log && !walk->ops_accounted)
		stored->state.status.lost[RS_LOST_OPS_DISK_LIMIT] = 0;
	walk->read_a_log = true;
	walk->suspect_log = number;
	memset(&walk->codec, 0, sizeof walk->codec);
	while (rs_cursor_block(&in, &payload))
		walk_block(walk, &payload);
	if (rs_cursor_left(&in) && !may_be_torn)
		note_damage(walk, number);
}

/* Each number is doubled at first, so that the comparison of tags sorts them too. */
static void add_if_log(void *numbers, const char *name)
{
	unsigned number = strncmp(name, "log-", 4) == 0 ? (unsigned)strtoul(name + 4, NULL, 10) : 0;

	if (strcmp(name, rs_path_of(RS_LOG_FILE, number).text) == 0)
		rs_buffer_add(numbers, &(uint64_t){ (uint64_t)number << 1 }, sizeof(uint64_t));
}

void rs_stored_list_logs(const char *path, struct rs_buffer *numbers)
{
	rs_folder_list(path, add_if_log, numbers);
	sort_words(numbers);
	for (size_t i = 0; i < numbers->length / sizeof(uint64_t); i++)
		((uint64_t *)numbers->bytes)[i] >>= 1;
}

int rs_stored_walk(struct rs_stored *stored, void (*visit)(void *, const struct rs_entry *),
		   void *context)
{
	struct walk *walk = calloc(1, sizeof *walk);
	struct rs_buffer logs = { 0 };

	if (!walk)
		return -ENOMEM;
	walk->stored = stored;
	walk->visit = visit;
	walk->context = context;
	index_state(walk);
	rs_stored_list_logs(stored->folder.text, &logs);
	for (size_t i = 0, count = logs.length / sizeof(uint64_t); i < count; i++)
		walk_log(walk, (unsigned)((uint64_t *)logs.bytes)[i], i + 1 == count);
	stored->lacks_last_ops = walk->ops_accounted < stored->state.status.logged_ops;
	account_up_to(walk, stored->state.status.logged_ops);
	walk_state(walk);

	bool failed = logs.failed || walk->file.failed;
	for (size_t table = 0; table < RS_TABLE_COUNT; table++) {
		failed |= walk->in_state[table].failed;
		rs_buffer_fini(&walk->in_state[table]);
	}
	rs_buffer_fini(&logs);
	rs_buffer_fini(&walk->file);
	free(walk);
	return failed ? -ENOMEM : 0;
}
