/*
 * An entry is logged when it ends, which may be long after it began. It lies before a cut if it was
 * logged before it, or began before it and was logged soon after. Both windows of a cut read that
 * far, so they agree.
 */
#include "import/native/excerpt.h"

#include <string.h>

#include "import/native/blocks.h"

enum {
	SOON_BYTES = 160 << 10 /* more than the entries that a ring holds back */
};

struct cut {
	int64_t ns; /* monotonic */
	bool is_reached;
	uint64_t ticks, bytes_since; /* once it is */
};

struct walk {
	struct rs_stored *stored;
	rs_excerpt_visitor *visit;
	void *context;
	struct cut first, start, end, last; /* of the margins, and between them of what it owns */
	struct rs_bookmark at, *kept;
	double ns_per_tick;
	struct rs_map in_state; /* true once a log has given the entry */
	uint64_t least_state_tags[RS_TABLE_COUNT];
	bool skipped_shapes[RS_SHAPE_PLACES], has_skipped_ops;
};

/* Puts a cut on the process's own clock. A cut after its last heartbeat takes in everything. */
static struct cut cut_at(const struct rs_stored *stored, int64_t ns, int64_t offset_ns)
{
	if (ns == INT64_MIN)
		return (struct cut){ ns, true, 0, SOON_BYTES };
	if (ns != INT64_MAX)
		ns += offset_ns - stored->epoch_ns;
	return (struct cut){ stored->has_state && ns > stored->state.status.beat.monotonic_ns
				     ? INT64_MAX
				     : ns };
}

static void approach(struct cut *cut, const struct rs_block *block, double ns_per_tick)
{
	if (cut->is_reached || block->monotonic_ns < cut->ns)
		return;
	double back = (double)(block->monotonic_ns - cut->ns) / ns_per_tick;
	cut->is_reached = true;
	cut->ticks = back < (double)block->ticks ? block->ticks - (uint64_t)back : 0;
}

/* A GPU's timer is not yet fitted, so its spans go by when they were logged. */
static inline bool begins_before(const struct cut *cut, const struct rs_entry *entry, bool by_end)
{
	if (!cut->is_reached)
		return true;
	if (entry->table == RS_OPS)
		return entry->slot.op.enqueue_ticks < cut->ticks;
	const struct rs_span_slot *span = &entry->slot.span;
	uint64_t time = !by_end ? span->start : span->end ? span->end : INT64_MAX;
	if (span->shape.clock == RS_CLOCK_TICKS)
		return time < cut->ticks;
	return span->shape.clock < RS_CLOCK_GPU && (int64_t)(time & INT64_MAX) < cut->ns;
}

static inline bool lies_before(const struct cut *cut, const struct rs_entry *entry)
{
	return cut->bytes_since < SOON_BYTES && begins_before(cut, entry, false);
}

static inline void offer(struct walk *walk, struct rs_entry *entry)
{
	bool is_own = !lies_before(&walk->start, entry) && lies_before(&walk->end, entry);
	bool is_early = !is_own && begins_before(&walk->first, entry, true);
	bool is_wanted = is_own || (!is_early && begins_before(&walk->last, entry, false));

	if (entry->table == RS_OPS) {
		entry->shape_is_new |= walk->skipped_shapes[entry->shape_place];
		walk->skipped_shapes[entry->shape_place] = entry->shape_is_new && !is_wanted;
		walk->has_skipped_ops |= is_early;
	}
	if (is_wanted)
		walk->visit(walk->context, entry, !is_own);
}

static uint64_t key_of(const struct rs_entry *entry)
{
	return entry->slot.tag | entry->table;
}

static void walk_block(struct walk *walk, struct rs_block *block)
{
	struct cut *cuts[] = { &walk->first, &walk->start, &walk->end, &walk->last };
	struct rs_entry entry;

	for (size_t i = 0; i < RS_COUNT_OF(cuts); i++)
		approach(cuts[i], block, walk->ns_per_tick);
	rs_tick_clock_add(&walk->stored->clock, block->ticks, block->monotonic_ns, 0);
	while (rs_decode(&walk->at.codec, &block->entries, &entry)) {
		uint64_t *is_logged = entry.slot.tag >= walk->least_state_tags[entry.table]
					      ? rs_map_find(&walk->in_state, key_of(&entry))
					      : NULL;
		if (is_logged)
			*is_logged = true;
		walk->at.ops += entry.table == RS_OPS;
		if (entry.table != RS_LINKS)
			offer(walk, &entry);
	}
	for (size_t i = 0; i < RS_COUNT_OF(cuts); i++)
		cuts[i]->bytes_since += cuts[i]->is_reached ? block->bytes : 0;
	walk->at.passed_ns = RS_MAX(walk->at.passed_ns, block->monotonic_ns);
}

/* Walks the current log. Returns false once it is past the window's last margin. */
static bool walk_log(struct walk *walk)
{
	struct rs_block_reader reader = { walk->stored->folder.text, walk->at.log,
					  walk->at.offset };
	struct rs_block block;

	while (walk->last.bytes_since < SOON_BYTES && rs_read_block(&reader, &block)) {
		if (!walk->first.is_reached && block.monotonic_ns >= walk->first.ns)
			*walk->kept = walk->at;
		walk_block(walk, &block);
		walk->at.offset = reader.offset;
	}
	rs_buffer_fini(&reader.piece);
	return walk->last.bytes_since < SOON_BYTES;
}

/* Notes operations missing from the logs. Only the window that owns the hole counts them. */
static void count_hole(struct walk *walk, uint64_t promised_ops, bool is_owned)
{
	struct rs_stored *stored = walk->stored;

	if (promised_ops <= walk->at.ops || stored->alive)
		return;
	stored->state.status.lost[RS_LOST_OPS_DAMAGED] +=
		is_owned ? promised_ops - walk->at.ops : 0;
	rs_stored_note_damage(stored, RS_DAMAGED_LOG, rs_path_of(RS_LOG_FILE, walk->at.log).text);
}

static bool owns_end(const struct walk *walk)
{
	return walk->start.ns != INT64_MAX && walk->end.ns == INT64_MAX;
}

static void walk_logs(struct walk *walk)
{
	rs_log_heads heads = rs_read_log_heads(walk->stored->folder.text);
	size_t at = 0;
	bool goes_on = true;

	while (at + 1 < heads.count && heads.items[at + 1].first_ns < walk->first.ns)
		at++;
	for (size_t first = at; goes_on && at < heads.count; at++) {
		const struct rs_log_head *head = &heads.items[at];
		if (at > first)
			count_hole(walk, head->earlier_ops,
				   walk->start.is_reached && !walk->end.is_reached);
		if (at == first && walk->kept->offset && walk->kept->log == head->number &&
		    walk->kept->passed_ns < walk->first.ns)
			walk->at = *walk->kept;
		else
			walk->at = (struct rs_bookmark){ head->number, head->first_offset,
							 head->earlier_ops };
		walk->has_skipped_ops |= at == first && walk->at.ops > heads.items->earlier_ops;
		goes_on = walk_log(walk);
	}
	walk->stored->lacks_last_ops =
		goes_on && walk->at.ops < walk->stored->state.status.logged_ops;
	if (goes_on)
		count_hole(walk, walk->stored->state.status.logged_ops, owns_end(walk));
	RS_CLEAR(heads);
}

static void index_state(struct walk *walk)
{
	struct rs_cursor in = walk->stored->state.entries;
	struct rs_entry entry;

	memset(walk->least_state_tags, 0xff, sizeof walk->least_state_tags);
	while (walk->last.ns == INT64_MAX && rs_decode(&walk->at.codec, &in, &entry)) {
		rs_map_at(&walk->in_state, key_of(&entry));
		walk->least_state_tags[entry.table] =
			RS_MIN(walk->least_state_tags[entry.table], entry.slot.tag);
	}
}

/*
 * Walks the state's entries. A sample that is still open is in no log, and belongs to every window
 * since it began.
 */
static void walk_state(struct walk *walk)
{
	struct rs_stored *stored = walk->stored;
	struct rs_cursor in = stored->state.entries;
	struct rs_entry entry;

	rs_tick_clock_add(&stored->clock, stored->state.status.beat.ticks,
			  stored->state.status.beat.monotonic_ns, 0);
	memset(&walk->at.codec, 0, sizeof walk->at.codec);
	while (rs_decode(&walk->at.codec, &in, &entry)) {
		const uint64_t *is_logged = rs_map_find(&walk->in_state, key_of(&entry));
		bool is_open_sample =
			entry.table == RS_SPANS && entry.slot.span.shape.kind >= RS_SPAN_STACK &&
			!entry.slot.span.end && begins_before(&walk->last, &entry, false);
		entry.shape_is_new = true;
		if (is_logged ? !*is_logged : is_open_sample)
			walk->visit(walk->context, &entry, !owns_end(walk));
	}
}

bool rs_excerpt_walk(const struct rs_excerpt *excerpt, struct rs_stored *stored,
		     rs_excerpt_visitor *visit, void *context)
{
	const struct rs_plan *plan = excerpt->plan;
	const uint64_t *place = rs_map_find(
		&plan->places, rs_hash_bytes(stored->folder.text, strlen(stored->folder.text)));
	int64_t offset_ns = place ? plan->offsets_ns.items[*place] : 0;
	struct walk *walk = RS_NEW(struct walk, 1);

	*walk = (struct walk){
		stored,
		visit,
		context,
		cut_at(stored, excerpt->with_margins.start_ns, offset_ns),
		cut_at(stored, excerpt->own.start_ns, offset_ns),
		cut_at(stored, excerpt->own.end_ns, offset_ns),
		cut_at(stored, excerpt->with_margins.end_ns, offset_ns),
		.kept = place ? &plan->bookmarks[*place] : &walk->at,
		.ns_per_tick =
			1e9 /
			(double)RS_MAX(rs_stored_number(stored, "clock.ticks_per_second", 0), 1)
	};
	memset(walk->skipped_shapes, true, sizeof walk->skipped_shapes);
	if (walk->start.ns != INT64_MAX) {
		index_state(walk);
		walk_logs(walk);
		walk_state(walk);
	} else {
		walk->has_skipped_ops = stored->state.status.logged_ops > 0;
	}
	bool has_skipped_ops = walk->has_skipped_ops;
	rs_map_fini(&walk->in_state);
	free(walk);
	return has_skipped_ops;
}
