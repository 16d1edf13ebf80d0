#include "supervisor/progress.h"

#include <dirent.h>
#include <string.h>

#include "base/text.h"
#include "store/ring_file.h"
#include "store/stored.h"

static uint64_t latest_ticks_of(const struct rs_entry *entry)
{
	const union rs_slot *slot = &entry->slot;

	if (entry->table == RS_OPS)
		return RS_MAX(slot->op.enqueue_ticks,
			      RS_MAX(slot->op.start_ticks, slot->op.end_ticks));
	if (entry->table == RS_LINKS)
		return slot->link.progress_ticks;
	if (slot->span.shape.kind == RS_SPAN_CONNECT && slot->span.shape.clock == RS_CLOCK_TICKS)
		return RS_MAX(slot->span.start, slot->span.end);
	return 0;
}

/* Old operations also leave a quiet state for the log, so not every change is progress. */
static bool advance(struct rs_progress_mark *mark, struct rs_state_image *image)
{
	struct rs_codec *codec = RS_NEW(struct rs_codec, 1);
	uint64_t earlier_ticks = mark->latest_ticks;
	bool logged_unseen_ops = image->status.logged_ops > mark->ops;

	mark->ops_now = image->status.logged_ops;
	for (struct rs_entry entry; rs_decode(codec, &image->entries, &entry);) {
		uint64_t ticks = latest_ticks_of(&entry);

		mark->latest_ticks = RS_MAX(mark->latest_ticks, ticks);
		mark->ops_now += entry.table == RS_OPS;
	}
	mark->ops = RS_MAX(mark->ops, mark->ops_now);
	free(codec);
	return logged_unseen_ops || mark->latest_ticks > earlier_ticks;
}

static uint64_t hash_name(const char *folder)
{
	const char *name = basename(folder);

	return rs_hash_bytes(name, strlen(name));
}

static void read_origin(struct rs_progress *progress, struct rs_progress_mark *mark)
{
	struct rs_stored stored;

	if (!rs_stored_open(&stored, mark->folder)) {
		const char *watchers = rs_stored_fact(&stored, "watcher");
		mark->is_own |= rs_setup_is_this_run(progress->setup, watchers);
		mark->is_unclaimed = !watchers;
		mark->launch = (uint64_t)rs_stored_number(&stored, "launch", 0);
		mark->has_origin = true;
		if (mark->is_own)
			rs_map_at(&progress->own_launches, mark->launch);
	}
	rs_stored_close(&stored);
}

static struct rs_progress_mark *mark_for(struct rs_progress *progress, const char *folder)
{
	size_t place = rs_map_number(&progress->places, hash_name(folder));

	if (place == progress->marks.count) {
		struct rs_text copy = { 0 };

		rs_text_add(&copy, "%s", folder);
		*RS_PUSH(progress->marks) = (struct rs_progress_mark){ rs_text_take(&copy) };
	}
	return &progress->marks.items[place];
}

void rs_progress_add(struct rs_progress *progress, const char *folder)
{
	mark_for(progress, folder)->is_own = true;
}

bool rs_progress_includes(const struct rs_progress *progress, const struct rs_progress_mark *mark)
{
	const struct rs_launch *launch = &progress->setup->launch;

	if (!mark->has_origin || mark->is_own)
		return mark->has_origin;
	if (!launch->has_siblings && !(launch->spreader && mark->is_unclaimed))
		return false;
	return progress->own_launches.count
		       ? rs_map_find(&progress->own_launches, mark->launch) != NULL
		       : launch->spreader != NULL;
}

static bool has_moved(struct rs_progress *progress, size_t place)
{
	struct rs_progress_mark *mark = &progress->marks.items[place];
	struct rs_buffer file = { 0 };
	struct rs_state_image image;
	bool is_new = !mark->has_origin;

	if (is_new)
		read_origin(progress, mark);
	if (!rs_progress_includes(progress, mark))
		return false;
	bool moved =
		(!rs_state_read_newest(mark->folder, &file, &image) && advance(mark, &image)) ||
		is_new;
	rs_buffer_fini(&file);
	progress->last_mover = moved ? place : progress->last_mover;
	return moved;
}

/* Processes on other nodes cannot announce themselves. */
static void find_processes(struct rs_progress *progress)
{
	DIR *listing = opendir(progress->setup->folder);
	struct rs_buffer file = { 0 };
	struct rs_state_image image;

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		struct rs_path folder = rs_path_of("%s/%s", progress->setup->folder, entry->d_name);
		if (entry->d_name[0] != '.' &&
		    !rs_map_find(&progress->places, hash_name(folder.text)) &&
		    !rs_state_read_newest(folder.text, &file, &image) &&
		    image.status.beat.realtime_ns >= progress->since_ns)
			mark_for(progress, folder.text);
	}
	rs_buffer_fini(&file);
	if (listing)
		closedir(listing);
}

bool rs_progress_poll(struct rs_progress *progress)
{
	bool moved = false;

	if (progress->marks.count && has_moved(progress, progress->last_mover))
		return true;
	find_processes(progress);
	for (size_t place = 0; place < progress->marks.count; place++)
		moved |= has_moved(progress, place);
	return moved;
}

uint64_t rs_progress_point(const struct rs_progress *progress)
{
	uint64_t point = 0;

	RS_EACH(mark, progress->marks)
		if (rs_progress_includes(progress, mark))
			point += rs_hash_mix(hash_name(mark->folder), mark->ops_now);
	return point;
}

void rs_progress_fini(struct rs_progress *progress)
{
	RS_EACH(mark, progress->marks)
		free(mark->folder);
	RS_CLEAR(progress->marks);
	rs_map_fini(&progress->places);
	rs_map_fini(&progress->own_launches);
}
