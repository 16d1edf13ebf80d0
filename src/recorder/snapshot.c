/* Snapshots read a recording as any outsider does, so they share nothing with its writers. */
#include "ringside/snapshot.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "recorder/recorder.h"
#include "store/stored.h"

_Static_assert((int)RINGSIDE_STATE_RUNNING == RS_RUNNING &&
		       (int)RINGSIDE_STATE_UNVERIFIED == RS_UNVERIFIED,
	       "the public states are the stored ones");

enum {
	ID_TEXT_BYTES = sizeof "0x0123456789abcdef",
	SPARE_OPS = 1024 /* gathered between two prunings, at least */
};

struct ringside_snapshot {
	struct ringside_snapshot_info info;
	struct rs_buffer ops;
	struct rs_buffer owned; /* pointers to the blocks that hold the strings */
};

struct group {
	uint32_t id;
	struct rs_group_record record;
	char id_text[ID_TEXT_BYTES]; /* what a group with no name is called */
};

struct reading {
	struct rs_stored stored;
	size_t latest, prune_at;
	struct rs_buffer slots, groups;
	const char *names[RS_MOST_NAMES];
};

static int compare_tickets(const void *left, const void *right)
{
	uint64_t a = ((const struct rs_op_slot *)left)->tag >> RS_TICKET_SHIFT;
	uint64_t b = ((const struct rs_op_slot *)right)->tag >> RS_TICKET_SHIFT;

	return (a > b) - (a < b);
}

/* Keeps the operations in flight and the latest finished ones, in the order of issue. */
static void prune(struct reading *reading)
{
	struct rs_op_slot *slots = (void *)reading->slots.bytes;
	size_t count = reading->slots.length / sizeof *slots, over = 0, kept = 0;

	if (count)
		qsort(slots, count, sizeof *slots, compare_tickets);
	for (size_t i = 0; i < count; i++)
		over += !rs_state_in_flight(slots[i].shape.state);
	for (size_t i = 0; i < count; i++)
		if (rs_state_in_flight(slots[i].shape.state) || over-- <= reading->latest)
			slots[kept++] = slots[i];
	reading->slots.length = kept * sizeof *slots;
	reading->prune_at = (2 * kept + SPARE_OPS) * sizeof *slots;
}

static void gather(void *context, const struct rs_entry *entry)
{
	struct reading *reading = context;

	if (entry->table != RS_OPS)
		return;
	rs_buffer_add(&reading->slots, &entry->slot.op, sizeof entry->slot.op);
	if (reading->slots.length >= reading->prune_at)
		prune(reading);
}

static int compare_ids(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

static void index_catalog(struct reading *reading)
{
	const struct rs_buffer *catalog = &reading->stored.catalog;
	struct rs_cursor in = rs_cursor_over(catalog->bytes, catalog->length);

	for (struct rs_catalog_record record; rs_catalog_decode(&in, &record);) {
		if (record.type == RS_CATALOG_NAME && record.id < RS_MOST_NAMES)
			reading->names[record.id] = record.text;
		if (record.type != RS_CATALOG_GROUP)
			continue;
		struct group group = { record.id, record.group };
		snprintf(group.id_text, sizeof group.id_text, "0x%" PRIx64, record.group.key);
		rs_buffer_add(&reading->groups, &group, sizeof group);
	}
	if (reading->groups.length)
		qsort(reading->groups.bytes, reading->groups.length / sizeof(struct group),
		      sizeof(struct group), compare_ids);
}

static int64_t time_of(struct reading *reading, uint64_t ticks)
{
	return ticks ? rs_stored_ns(&reading->stored, ticks) : 0;
}

/* False if its group is unknown: a live process may have made it since we read the catalog. */
static bool describe(struct reading *reading, const struct rs_op_slot *slot,
		     struct ringside_snapshot_op *op)
{
	const struct rs_op_shape *shape = &slot->shape;
	size_t count = reading->groups.length / sizeof(struct group);
	const struct group *group = count ? bsearch(&shape->group, reading->groups.bytes, count,
						    sizeof *group, compare_ids)
					  : NULL;

	if (!group)
		return false;
	op->backend = group->record.backend;
	op->group = *group->record.name ? group->record.name : group->id_text;
	op->group_size = group->record.size;
	op->group_index = group->record.index;
	op->seq = slot->seq;
	op->kind = shape->kind < RS_KIND_COUNT ? shape->kind : RS_KIND_UNKNOWN;
	op->dtype = shape->dtype < RS_DTYPE_COUNT ? shape->dtype : RS_DTYPE_UNKNOWN;
	op->peer = rs_kind_has_peer(shape->kind) ? shape->peer : -1;
	op->state = shape->state < RS_STATE_COUNT ? shape->state : RS_UNVERIFIED;
	op->bytes = slot->bytes == UINT64_MAX ? 0 : slot->bytes;
	if (shape->flags & RS_OP_PER_RANK)
		op->bytes *= (uint32_t)op->group_size;
	op->enqueue_ns = time_of(reading, slot->enqueue_ticks);
	op->start_ns = op->state >= RS_RUNNING && !rs_source_is_gpu_timer(shape->source)
			       ? time_of(reading, slot->start_ticks)
			       : 0;
	op->end_ns = op->state > RS_RUNNING ? time_of(reading, slot->end_ticks) : 0;
	op->site = reading->names[shape->site] ? reading->names[shape->site] : "";
	return true;
}

static void add_ops(struct ringside_snapshot *snapshot, struct reading *reading)
{
	const struct rs_stored *stored = &reading->stored;
	const struct rs_op_slot *slots = (void *)reading->slots.bytes;
	const char *host = rs_stored_fact(stored, "host");
	struct ringside_snapshot_op op = {
		.host = host ? host : "",
		.pid = (int32_t)rs_stored_number(stored, "pid", 0),
		.alive = stored->alive,
		.rank = (int32_t)rs_stored_number(stored, "rank", -1),
		.restarts = (int32_t)rs_stored_number(stored, "restarts", 0),
	};

	for (size_t i = 0; i < reading->slots.length / sizeof *slots; i++)
		if (describe(reading, &slots[i], &op))
			rs_buffer_add(&snapshot->ops, &op, sizeof op);
	snapshot->info.processes++;
	/* A count may be briefly negative. */
	for (size_t loss = RS_LOST_OPS_OVERWRITTEN; loss <= RS_LOST_OPS_DAMAGED; loss++)
		if ((int64_t)stored->state.status.lost[loss] > 0)
			snapshot->info.lost += stored->state.status.lost[loss];
}

static void take_over(struct ringside_snapshot *snapshot, struct rs_buffer *block)
{
	rs_buffer_add(&snapshot->owned, &block->bytes, sizeof block->bytes);
	if (!snapshot->owned.failed)
		*block = (struct rs_buffer){ 0 };
}

static int add_process(struct ringside_snapshot *snapshot, const char *folder, size_t latest)
{
	struct reading *reading = calloc(1, sizeof *reading);

	if (!reading)
		return -ENOMEM;
	reading->latest = latest;
	int err = rs_stored_open(&reading->stored, folder);
	if (!err)
		err = rs_stored_walk(&reading->stored, gather, reading);
	if (!err) {
		prune(reading);
		index_catalog(reading);
		add_ops(snapshot, reading);
		if (reading->slots.failed || reading->groups.failed)
			err = -ENOMEM;
		take_over(snapshot, &reading->stored.catalog);
		take_over(snapshot, &reading->groups);
	}
	rs_stored_close(&reading->stored);
	rs_buffer_fini(&reading->slots);
	rs_buffer_fini(&reading->groups);
	free(reading);
	return snapshot->ops.failed || snapshot->owned.failed ? -ENOMEM : err;
}

static int add_job(struct ringside_snapshot *snapshot, const char *folder, size_t latest)
{
	DIR *listing = opendir(folder);
	int last_failure = -ENODATA;

	if (!listing)
		return -errno;
	for (const struct dirent *entry; last_failure != -ENOMEM && (entry = readdir(listing));) {
		if (entry->d_name[0] == '.')
			continue;
		int err = add_process(snapshot, rs_path_of("%s/%s", folder, entry->d_name).text,
				      latest);
		if (err && (err != -ENODATA || entry->d_type == DT_DIR)) {
			snapshot->info.unreadable++;
			last_failure = err;
		}
	}
	closedir(listing);
	return snapshot->info.processes && last_failure != -ENOMEM ? 0 : last_failure;
}

static int fill(struct ringside_snapshot *snapshot, const char *path, size_t latest)
{
	const char *folder = path ? path : rs_recorder_folder();
	int err = folder ? add_process(snapshot, folder, latest) : -ENODATA;

	if (err == -ENODATA && path)
		err = add_job(snapshot, path, latest);
	snapshot->info.version = RINGSIDE_SNAPSHOT_VERSION;
	snapshot->info.ops = snapshot->ops.length / sizeof(struct ringside_snapshot_op);
	return err;
}

int ringside_snapshot_take(const char *path, size_t latest, ringside_snapshot **out)
{
	if (!out)
		return -EINVAL;
	int callers_errno = errno;
	struct ringside_snapshot *snapshot = calloc(1, sizeof *snapshot);
	int err = snapshot ? fill(snapshot, path, latest) : -ENOMEM;

	if (err)
		ringside_snapshot_free(snapshot);
	else
		*out = snapshot;
	errno = callers_errno;
	return err;
}

void ringside_snapshot_free(ringside_snapshot *snapshot)
{
	if (!snapshot)
		return;
	for (size_t i = 0; i < snapshot->owned.length / sizeof(void *); i++)
		free(((void **)snapshot->owned.bytes)[i]);
	rs_buffer_fini(&snapshot->owned);
	rs_buffer_fini(&snapshot->ops);
	free(snapshot);
}

/* Both structures start with their size. The caller's may be of an older or a newer version. */
static int copy_out(void *theirs, const void *ours, size_t our_size)
{
	size_t size = theirs ? *(size_t *)theirs : 0;

	if (size <= sizeof size)
		return -EINVAL;
	memset(theirs, 0, size);
	memcpy(theirs, ours, size < our_size ? size : our_size);
	*(size_t *)theirs = size;
	return 0;
}

int ringside_snapshot_get_info(const ringside_snapshot *snapshot,
			       struct ringside_snapshot_info *info)
{
	return snapshot ? copy_out(info, &snapshot->info, sizeof *info) : -EINVAL;
}

int ringside_snapshot_get_op(const ringside_snapshot *snapshot, size_t index,
			     struct ringside_snapshot_op *op)
{
	if (!snapshot)
		return -EINVAL;
	if (index >= snapshot->info.ops)
		return -ERANGE;
	return copy_out(op, snapshot->ops.bytes + index * sizeof *op, sizeof *op);
}
