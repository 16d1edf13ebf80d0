#include "store/stored.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "format/ring_check.h"
#include "store/machine.h"
#include "store/pending.h"
#include "store/ring_file.h"

/* A state from another node is rewritten twice a second, but the nodes' clocks may differ. */
#define FRESH_STATE_NS 5000000000

static int64_t beat_age_ns(const struct rs_status *status)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (int64_t)((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec -
			 (uint64_t)status->beat.realtime_ns);
}

static bool beat_is_fresh(const struct rs_status *status)
{
	int64_t age_ns = beat_age_ns(status);

	return age_ns < FRESH_STATE_NS && age_ns > -FRESH_STATE_NS;
}

void rs_stored_note_damage(struct rs_stored *stored, enum rs_stored_damage kind, const char *file)
{
	if (!stored->damage)
		snprintf(stored->damaged_file, sizeof stored->damaged_file, "%s", file);
	stored->damage |= kind;
}

static int read_pending(struct rs_stored *stored, const char *ring_path)
{
	struct rs_path folder;
	int err = rs_pending_read(ring_path, &stored->state_file, &folder);

	if (!err)
		err = rs_state_parse(&stored->state_file, &stored->state);
	stored->has_state = stored->from_ring = !err;
	return err;
}

static int read_ring(struct rs_stored *stored, const char *path)
{
	struct rs_ring_file ring;
	int err = *path ? rs_ring_file_open(path, &ring) : -ENOENT;

	if (err)
		return *path && err == -ENOENT ? read_pending(stored, path) : err;
	struct rs_status status = rs_ring_status(ring.view.header);
	stored->beat_age_ns = ring.writer_lives ? beat_age_ns(&status) : 0;
	err = ring.writer_lives || rs_ring_is_sound(&ring.view)
		      ? rs_state_capture(&ring.view, &status, NULL, &stored->state_file)
		      : -EBADMSG;
	if (!err)
		err = rs_state_parse(&stored->state_file, &stored->state);
	stored->has_state = stored->from_ring = !err;
	stored->alive = ring.writer_lives;
	rs_ring_file_close(&ring);
	return err;
}

static int read_state_files(struct rs_stored *stored)
{
	rs_buffer_fini(&stored->state_file);
	stored->state = (struct rs_state_image){ 0 };
	int err = rs_state_read_newest(stored->folder.text, &stored->state_file, &stored->state);
	const struct rs_status *status = &stored->state.status;
	unsigned broken = stored->state.broken_files;

	stored->from_ring = false;
	stored->has_state = !err;
	if (stored->has_state)
		stored->alive = status->ending == RS_ENDING_UNKNOWN && beat_is_fresh(status);
	/*
	 * A state that records the process's end is the last, so damage to the other loses nothing.
	 */
	if (err || (broken && !stored->alive && status->ending == RS_ENDING_UNKNOWN))
		rs_stored_note_damage(stored, RS_DAMAGED_STATE,
				      broken ? rs_path_of(RS_STATE_FILE, !(broken & 1)).text
					     : "state-*");
	return err == -ENOENT ? 0 : err;
}

static int read_state(struct rs_stored *stored, const char *ring_path)
{
	int ring_err = read_ring(stored, ring_path);

	if (!ring_err)
		return 0;
	if (ring_err != -ENOENT && !stored->alive)
		rs_stored_note_damage(stored, RS_DAMAGED_RING, RS_RING_FILE);
	int err = read_state_files(stored);
	return !stored->has_state && ring_err == -EPROTONOSUPPORT ? ring_err : err;
}

static size_t intact_length(const struct rs_buffer *catalog)
{
	struct rs_cursor in = rs_cursor_over(catalog->bytes, catalog->length), payload;

	while (rs_cursor_block(&in, &payload))
		;
	return catalog->length - rs_cursor_left(&in);
}

static int read_catalog_file(struct rs_stored *stored)
{
	struct rs_buffer file = { 0 }, *catalog = &stored->catalog;
	struct rs_file_header header;
	int err = rs_file_read(rs_path_of("%s/" RS_CATALOG_FILE, stored->folder.text).text, &file);
	struct rs_cursor in = rs_cursor_over(file.bytes, file.length);

	if (!err)
		err = rs_file_header_read(&in, RS_FILE_CATALOG, &header);
	if (!err)
		rs_buffer_add(catalog, in.at, rs_cursor_left(&in));
	rs_buffer_fini(&file);
	return err;
}

struct fact {
	const char *key, *text;
};

static void index_facts(struct rs_stored *stored)
{
	struct rs_cursor in = rs_cursor_over(stored->catalog.bytes, stored->catalog.length);

	stored->facts.length = 0;
	for (struct rs_catalog_record record; rs_catalog_decode(&in, &record);)
		if (record.type == RS_CATALOG_FACT)
			rs_buffer_add(&stored->facts, &(struct fact){ record.key, record.text },
				      sizeof(struct fact));
}

/* Adds the records that only the state holds. */
static int complete_catalog(struct rs_stored *stored)
{
	struct rs_buffer *catalog = &stored->catalog;
	struct rs_cursor tail = stored->state.catalog;
	uint64_t offset = stored->state.catalog_offset;

	catalog->length = intact_length(catalog);
	if (catalog->length < offset) {
		rs_stored_note_damage(stored, RS_DAMAGED_CATALOG, RS_CATALOG_FILE);
		offset = catalog->length;
	}
	rs_cursor_part(&tail, catalog->length - offset);
	if (!tail.failed)
		rs_buffer_add(catalog, tail.at, rs_cursor_left(&tail));
	index_facts(stored);
	return catalog->failed || stored->facts.failed ? -ENOMEM : 0;
}

static int read_files(struct rs_stored *stored, const char *ring_path)
{
	/* The state comes first: what leaves the ring after this is in the files read later. */
	int state_err = read_state(stored, ring_path), catalog_err = read_catalog_file(stored);

	if (state_err == -EACCES || catalog_err == -EACCES)
		return -EACCES;
	/* A process writes one version, so a newer file beside one that we can read is damaged. */
	if ((state_err == -EPROTONOSUPPORT && catalog_err) ||
	    (catalog_err == -EPROTONOSUPPORT && !stored->has_state))
		return -EPROTONOSUPPORT;
	return complete_catalog(stored);
}

bool rs_stored_is_foreign(const struct rs_stored *stored, struct rs_folder_name name)
{
	return rs_folder_name_contradicts(
		name, rs_stored_number(stored, "pid", name.pid),
		stored->epoch_ns + ((const struct rs_tick_clock_piece *)stored->clock.pieces.bytes)
					   ->monotonic_ns);
}

static int read_catalog_again(struct rs_stored *stored)
{
	stored->alive = false;
	stored->catalog.length = 0;
	read_catalog_file(stored);
	return complete_catalog(stored);
}

/* A dead process's ring has only parities, and was never synced. Its states are safer. */
static int check_ring(struct rs_stored *stored)
{
	struct rs_buffer file = { 0 };
	struct rs_state_image image;
	bool has_image = !rs_state_read_newest(stored->folder.text, &file, &image) &&
			 !rs_stored_is_foreign(stored, image.owner);
	bool is_outdated =
		has_image && rs_state_outdates_ring(&image.status, &stored->state.status);
	bool is_damaged = rs_stored_is_foreign(stored, stored->state.owner) ||
			  (has_image && !is_outdated &&
			   rs_ring_contradicts_state(&stored->state, &image, &stored->clock));

	rs_buffer_fini(&file);
	if (is_damaged)
		rs_stored_note_damage(stored, RS_DAMAGED_RING, RS_RING_FILE);
	if (!is_damaged && !is_outdated)
		return 0;
	read_state_files(stored);
	return read_catalog_again(stored);
}

static int disown_state(struct rs_stored *stored)
{
	rs_stored_note_damage(stored, RS_DAMAGED_STATE, "state-*");
	stored->state = (struct rs_state_image){ 0 };
	stored->has_state = false;
	return read_catalog_again(stored);
}

/* With no ring to tell, a fresh state may still be that of a process which has just been killed. */
static bool is_known_dead(const struct rs_stored *stored)
{
	int64_t pid = rs_stored_number(stored, "pid", 0), space = rs_machine_pid_space();

	return space && space == rs_stored_number(stored, "pid_space", 0) && pid > 0 &&
	       pid <= INT_MAX && access(rs_path_of("/proc/%d", (int)pid).text, F_OK) &&
	       errno == ENOENT;
}

static bool start_tick_clock(struct rs_stored *stored)
{
	int64_t ticks_per_second = rs_stored_number(stored, "clock.ticks_per_second", 0);

	stored->epoch_ns = rs_stored_number(stored, "clock.epoch_ns", 0);
	if (ticks_per_second <= 0 || stored->epoch_ns < -((int64_t)1 << 61) ||
	    stored->epoch_ns > (int64_t)1 << 62)
		return false;
	rs_tick_clock_add(&stored->clock, (uint64_t)rs_stored_number(stored, "clock.ticks", 0),
			  rs_stored_number(stored, "clock.monotonic_ns", 0),
			  1e9 / (double)ticks_per_second);
	return stored->clock.count;
}

int rs_stored_open(struct rs_stored *stored, const char *process_folder)
{
	return rs_stored_open_with(stored, process_folder, rs_ring_locate(process_folder).text);
}

int rs_stored_open_with(struct rs_stored *stored, const char *process_folder, const char *ring_path)
{
	*stored = (struct rs_stored){ .folder = rs_path_of("%s", process_folder) };
	int err = read_files(stored, ring_path);

	if (err)
		return err;
	/* If the catalog has lost the rank, its operations might be shown as another rank's. */
	if (!start_tick_clock(stored) ||
	    (stored->damage & RS_DAMAGED_CATALOG && !rs_stored_fact(stored, "rank")))
		return -ENODATA;
	if (rs_stored_is_foreign(stored, rs_folder_name_of(process_folder)))
		return -EXDEV;
	if (stored->from_ring && !stored->alive)
		err = check_ring(stored);
	if (!err && !stored->from_ring && rs_stored_is_foreign(stored, stored->state.owner))
		err = disown_state(stored);
	if (stored->alive && !stored->from_ring && is_known_dead(stored))
		stored->alive = false;
	return err;
}

void rs_stored_close(struct rs_stored *stored)
{
	rs_buffer_fini(&stored->catalog);
	rs_buffer_fini(&stored->facts);
	rs_buffer_fini(&stored->state_file);
	rs_tick_clock_fini(&stored->clock);
}

const char *rs_stored_fact(const struct rs_stored *stored, const char *key)
{
	const struct fact *facts = (const void *)stored->facts.bytes;

	for (size_t i = stored->facts.length / sizeof *facts; i--;)
		if (*facts[i].key == *key && strcmp(facts[i].key, key) == 0)
			return facts[i].text;
	return NULL;
}

int64_t rs_stored_number(const struct rs_stored *stored, const char *key, int64_t otherwise)
{
	const char *text = rs_stored_fact(stored, key);

	return text ? strtoll(text, NULL, 10) : otherwise;
}
