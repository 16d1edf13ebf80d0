/* Ringside's own recordings. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "import/importer.h"
#include "import/native/held.h"
#include "import/native/process.h"
#include "import/native/tail.h"
#include "store/finalize.h"
#include "store/pending.h"
#include "store/ring_file.h"

/* Two processes' readings of one machine's clocks agree far better than this. */
#define SAME_CLOCK_NS 10000

static bool starts_with_magic(const char *folder, const char *name)
{
	char magic[sizeof RS_MAGIC - 1];
	int fd = rs_file_open(rs_path_of("%s/%s", folder, name).text, O_RDONLY);

	if (fd < 0)
		return false;
	bool is_ours = read(fd, magic, sizeof magic) == sizeof magic &&
		       memcmp(magic, RS_MAGIC, sizeof magic) == 0;
	close(fd);
	return is_ours;
}

static bool has_our_files(const char *path)
{
	static const char *const names[] = { RS_CATALOG_FILE, RS_RING_FILE, "state-0", "state-1",
					     "log-000000" };

	for (size_t i = 0; i < RS_COUNT_OF(names); i++)
		if (starts_with_magic(path, names[i]))
			return true;
	struct rs_path ring = rs_ring_locate(path);
	return starts_with_magic("", ring.text) ||
	       starts_with_magic("", rs_pending_path(ring.text).text);
}

/* A folder with a name of our form is trusted here, and opened only when it is loaded. */
static bool is_process_folder(const char *path)
{
	return rs_folder_name_of(path).pid || has_our_files(path);
}

static void read_ending(struct rs_process *process)
{
	struct rs_stored *stored = &process->stored;
	const struct rs_status *status = &stored->state.status;
	struct rs_rank *rank = &process->rank;

	rank->began_ns = stored->epoch_ns + rs_stored_number(stored, "clock.monotonic_ns", 0);
	for (size_t loss = 0; loss < RS_LOST_COUNT; loss++)
		rank->lost[loss] += status->lost[loss] >> 56
					    ? 0
					    : status->lost[loss]; /* may be briefly negative */
	rank->ends_early =
		stored->damage & ~RS_DAMAGED_LOG || (stored->damage && stored->lacks_last_ops);
	if (!stored->has_state)
		return;
	rank->last_seen_ns = rs_stored_ns(stored, status->beat.ticks);
	/* A state from another node is as old as its last copy, not as the last heartbeat. */
	if (stored->from_ring || status->ending != RS_ENDING_UNKNOWN)
		rank->last_beat_ns = rank->last_seen_ns;
	rank->beat_age_ns = stored->beat_age_ns;
	rank->status = (int32_t)status->status;
	rank->samples.was_killed_for_memory = status->status == (SIGKILL | RS_STATUS_OUT_OF_MEMORY);
	rank->ending = stored->alive ? RS_ENDING_ALIVE : RS_ENDING_VANISHED;
	if (!stored->alive &&
	    (status->ending == RS_ENDING_EXITED || status->ending == RS_ENDING_SIGNALED))
		rank->ending = (uint8_t)status->ending;
	rank->end_is_exact = !stored->alive && status->ended_realtime_ns;
	if (rank->end_is_exact)
		rank->last_seen_ns +=
			rs_bounded_ns((double)(int64_t)((uint64_t)status->ended_realtime_ns -
							(uint64_t)status->beat.realtime_ns));
}

/* Entries are signs of life too, and may be later than the last heartbeat. */
static void extend_life(struct rs_rank *rank)
{
	int64_t latest_ns = rank->last_seen_ns;

	if (rank->end_is_exact || latest_ns == RS_NO_TIME)
		return;
	for (size_t back = 1; back <= RS_MIN(rank->ops.count, 64); back++) {
		const struct rs_op *op = &rank->ops.items[rank->ops.count - back];
		latest_ns = RS_MAX(latest_ns, RS_MAX(op->enqueue_ns, op->end_ns));
	}
	rank->last_seen_ns = latest_ns;
}

static void close_groups(struct rs_process *process)
{
	struct rs_membership *memberships = process->rank.memberships.items;

	for (size_t i = 0; i < process->groups.count; i++) {
		const struct rs_process_group *group = &process->groups.items[i];
		if (!group->closed_ticks)
			continue;
		memberships[i].closed_ns = rs_stored_ns(&process->stored, group->closed_ticks);
		if (group->served != RS_NONE)
			memberships[group->served].closed_ns = memberships[i].closed_ns;
	}
}

static int compare_ends(const void *left, const void *right)
{
	return RS_COMPARE((*(struct rs_span *const *)left)->end_ns,
			  (*(struct rs_span *const *)right)->end_ns);
}

static void prefer_own_steps(struct rs_process *process)
{
	struct rs_rank *rank = &process->rank;
	bool has_own = false;
	size_t kept = 0;

	RS_EACH(span, rank->spans)
		has_own |= span->kind == RS_SPAN_STEP && span->detail != RS_STEP_BY_OPTIMIZER;
	if (!has_own && !rank->knows_step_offset && process->optimizer_offset) {
		rank->step_offset =
			strtoll(process->optimizer_offset, NULL, 10) % ((int64_t)1 << 50);
		rank->knows_step_offset = true;
	}
	if (!has_own)
		return;
	RS_EACH(span, rank->spans)
		if (span->kind != RS_SPAN_STEP || span->detail != RS_STEP_BY_OPTIMIZER)
			rank->spans.items[kept++] = *span;
	rank->spans.count = kept;
}

/* Only steps' ends are stored. Each starts at the last one's end, the first at the first entry. */
static void stretch_steps(struct rs_rank *rank)
{
	RS_ARRAY(struct rs_span *) steps = { 0 };
	int64_t start_ns = rank->ops.count ? rank->ops.items[0].enqueue_ns : INT64_MAX;

	RS_EACH(span, rank->spans) {
		if (span->kind == RS_SPAN_STEP && span->end_ns != RS_NO_TIME)
			*RS_PUSH(steps) = span;
		if (span->kind != RS_SPAN_CONNECT && span->kind != RS_SPAN_WAIT)
			start_ns = RS_MIN(start_ns, span->start_ns);
	}
	rs_sort(steps.items, steps.count, sizeof(void *), compare_ends);
	RS_EACH(step, steps) {
		(*step)->start_ns = start_ns;
		start_ns = (*step)->end_ns;
	}
	RS_CLEAR(steps);
}

static void warn_of_damage(const struct rs_process *process)
{
	const struct rs_stored *stored = &process->stored;
	const char *path = process->rank.path;

	if (stored->damage)
		rs_model_warn(
			process->model, "damaged",
			"%s/%s: this file%s is cut short, damaged, missing or out of place, so "
			"only the intact part is used; copy the whole folder again",
			path, *stored->damaged_file ? stored->damaged_file : "log-*",
			stored->damage & RS_DAMAGED_LOG ? ", or a later log," : "");
	else if (!stored->from_ring && !stored->alive &&
		 stored->state.status.ending == RS_ENDING_UNKNOWN)
		rs_model_warn(process->model, "tail-missing",
			      "the last second of the processes on %s may be missing, as their "
			      "rings were on that node; "
			      "if it is still up, run any ringside command there to collect them",
			      process->rank.host ? process->rank.host : path);
	if (stored->state.status.clock_steps)
		rs_model_warn(process->model, "clock-stepped",
			      "the clock of %s was stepped during the run; times go on from before "
			      "the step",
			      process->rank.host ? process->rank.host : path);
}

static int explain(int err, const char *path, struct rs_error *error)
{
	if (err == -EPROTONOSUPPORT)
		return rs_fail(error, err,
			       "%s: made by a newer Ringside (this one reads format %d); upgrade "
			       "to read it",
			       path, RS_FORMAT_VERSION);
	if (err == -ENODATA)
		return rs_fail(error, err,
			       "%s/" RS_CATALOG_FILE
			       ": this file is damaged or missing, and nothing "
			       "can be read without it; copy the whole folder again",
			       path);
	if (err == -EXDEV)
		return rs_fail(error, err,
			       "%s/" RS_CATALOG_FILE ": this file is not of the process that the "
			       "folder is named after; copy the whole folder again",
			       path);
	return rs_fail(error, err, "%s: %s; %s", path, strerror(-err),
		       err == -ENOMEM ? "read fewer ranks at a time or use a larger machine"
				      : "a recording is private to the user who made it");
}

static int load(const struct rs_input *input, struct rs_error *error)
{
	const char *path = input->path;
	struct rs_model *model = input->model;
	struct rs_process *process = RS_NEW(struct rs_process, 1);
	struct rs_path ring = rs_folder_is_held(path) ? rs_path_of("%s/" RS_RING_FILE, path)
						      : rs_ring_locate(path);

	if (ring.text[0] && strcmp(ring.text, rs_path_of("%s/" RS_RING_FILE, path).text) != 0)
		rs_finalize(path, NULL);
	process->model = model;
	process->excerpt = input->excerpt;
	if (input->tails)
		process->tail = rs_tails_find(input->tails, path, input->count);
	rs_rank_init(&process->rank);
	process->rank.path = rs_model_string(model, path);
	int err = rs_stored_open_with(&process->stored, path, ring.text);
	if (!err) {
		rs_process_read_catalog(process);
		err = rs_process_read_entries(process);
	}
	if (!err) {
		read_ending(process);
		extend_life(&process->rank);
		rs_process_settle_samples(process);
		close_groups(process);
		prefer_own_steps(process);
		if (input->reads_outlines && process->rank.lost[RS_LOST_OPS_DISK_LIMIT])
			rs_process_read_outline(process);
		stretch_steps(&process->rank);
		warn_of_damage(process);
		rs_process_check_gpu_trace(process);
		process->rank.clock_epoch_ns = process->stored.epoch_ns;
		rs_process_add_ranks(process);
	}
	rs_stored_close(&process->stored);
	rs_rank_fini(&process->rank);
	rs_map_fini(&process->memberships);
	RS_CLEAR(process->names);
	RS_CLEAR(process->frames);
	RS_CLEAR(process->gpus);
	RS_CLEAR(process->groups);
	free(process);
	return !err ? 0 : has_our_files(path) ? explain(err, path, error) : -ENOMSG;
}

static int compare_clocks(const void *left, const void *right)
{
	const struct rs_rank *a = left, *b = right;

	if (a->clock != b->clock)
		return RS_COMPARE((uintptr_t)a->clock, (uintptr_t)b->clock);
	return RS_COMPARE(a->clock_epoch_ns, b->clock_epoch_ns);
}

/* One boot of one machine has one clock, unless a namespace or a step set the processes apart. */
static void share_clocks(struct rs_model *model)
{
	const char *boot = NULL, *clock = NULL;
	int64_t epoch_ns = 0;

	RS_SORT(model->ranks, compare_clocks);
	RS_EACH(rank, model->ranks) {
		if (!rank->clock || !rank->clock_epoch_ns)
			continue;
		if (rank->clock != boot || rank->clock_epoch_ns - epoch_ns > SAME_CLOCK_NS) {
			boot = rank->clock;
			epoch_ns = rank->clock_epoch_ns;
			clock = rs_model_format(model, "%s@%lld", boot, (long long)epoch_ns);
		}
		rank->clock = clock;
	}
}

static void finish(struct rs_model *model, void *shared)
{
	(void)shared;
	rs_native_share_readings(model);
	if (!model->is_window)
		rs_native_drop_helpers(model);
	rs_native_split_restarts(model);
	share_clocks(model);
}

/* A recording has a folder for each process. */
const struct rs_importer rs_importer_native = {
	.id = "native",
	.name = "Ringside's recordings",
	.worth_for_timing = 100,
	.worth_for_hangs = 100,
	.claims_folder = is_process_folder,
	.load = load,
	.finish = finish,
};
