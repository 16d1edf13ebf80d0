#include "cli/job/progress.h"

#include <dirent.h>
#include <string.h>

#include "base/text.h"
#include "format/files.h"
#include "format/state.h"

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

/* Once known it stays so, as the clock may be stepped back. */
static bool is_of_this_job(const struct rs_progress *progress, const char *folder,
			   const struct rs_status *status)
{
	return status->beat.realtime_ns >= progress->since_ns ||
	       rs_map_find(&progress->places, hash_name(folder));
}

static bool has_moved(struct rs_progress *progress, const char *folder)
{
	struct rs_buffer file = { 0 };
	struct rs_state_image image;
	bool moved = false;

	if (!rs_state_read_newest(folder, &file, &image) &&
	    is_of_this_job(progress, folder, &image.status)) {
		size_t place = rs_map_number(&progress->places, hash_name(folder));

		if (place == progress->marks.count) {
			struct rs_text copy = { 0 };

			rs_text_add(&copy, "%s", folder);
			*RS_PUSH(progress->marks) =
				(struct rs_progress_mark){ rs_text_take(&copy) };
			moved = true;
		}
		moved |= advance(&progress->marks.items[place], &image);
		if (moved)
			progress->last_mover = place;
	}
	rs_buffer_fini(&file);
	return moved;
}

bool rs_progress_poll(struct rs_progress *progress)
{
	bool moved = false;

	if (progress->marks.count &&
	    has_moved(progress, progress->marks.items[progress->last_mover].folder))
		return true;
	DIR *listing = opendir(progress->folder);
	if (!listing)
		return false;
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (entry->d_name[0] != '.')
			moved |= has_moved(
				progress,
				rs_path_of("%s/%s", progress->folder, entry->d_name).text);
	closedir(listing);
	return moved;
}

uint64_t rs_progress_point(const struct rs_progress *progress)
{
	uint64_t point = 0;

	RS_EACH(mark, progress->marks)
		point += rs_hash_mix(hash_name(mark->folder), mark->ops_now);
	return point;
}

void rs_progress_fini(struct rs_progress *progress)
{
	RS_EACH(mark, progress->marks)
		free(mark->folder);
	RS_CLEAR(progress->marks);
	rs_map_fini(&progress->places);
}
