/* From entries and exits to spans. */
#include <inttypes.h>

#include "import/npkit/dump.h"

#define LATEST_NS 4e18L

enum {
	MOST_OPEN = 256,
	FULL_GPU_BUFFER = 1 << 16,
	FULL_CPU_BUFFER = 1 << 21,
};

struct conversion {
	struct rs_model *model;
	const struct rs_npkit_table *table;
	const char *folder;
	int64_t origin_ns; /* of tracks whose times are relative */
	uint64_t gpu_spans, cpu_spans, unpaired, full_files;
	bool has_relative_times, has_syncs;
	const char *missing_file;
};

/* Long doubles, because a double cannot hold an epoch's nanoseconds. */
struct clocks {
	long double cpu_tick_ns, gpu_tick_ns;
	int64_t base_ns;
	uint64_t base_ticks;
	bool has_base_ticks, is_synced;
};

struct opening {
	const struct rs_npkit_event *event;
	int64_t ns;
};

static int64_t bounded(long double ns)
{
	return (int64_t)(RS_MAX(RS_MIN(ns, LATEST_NS), 0) + 0.5L);
}

static struct clocks clocks_of(const struct rs_npkit_files *files, const char **missing_file)
{
	int64_t numbers[RS_NPKIT_GPU_EVENTS] = { 0 };

	RS_EACH(file, *files)
		if (file->part < RS_NPKIT_GPU_EVENTS)
			numbers[file->part] = file->number;
	int64_t numerator = numbers[RS_NPKIT_CPU_NUMERATOR],
		denominator = numbers[RS_NPKIT_CPU_DENOMINATOR];
	int64_t khz = numbers[RS_NPKIT_GPU_KHZ];
	if (!numerator || !denominator || !khz)
		*missing_file = khz ? "cpu_clock_period" : "gpu_clock_rate";
	return (struct clocks){ numerator && denominator ? 1e9L * numerator / denominator : 1,
				khz ? 1e6L / khz : 1 };
}

/* A CPU sync sets the time, and the GPU's next event is taken to be at that time. */
static int64_t gpu_time_ns(struct clocks *clocks, const struct rs_npkit_event *event, unsigned role)
{
	if (role == RS_NPKIT_SYNC_CPU) {
		clocks->base_ns = bounded(event->ticks * clocks->cpu_tick_ns);
		clocks->is_synced = true;
	} else if (!clocks->has_base_ticks) {
		clocks->base_ticks = event->ticks;
	}
	clocks->has_base_ticks = role != RS_NPKIT_SYNC_CPU;
	return bounded(clocks->base_ns +
		       (int64_t)(event->ticks - clocks->base_ticks) * clocks->gpu_tick_ns);
}

/*
 * The latest open span that an exit event can close, counted from 1; or 0. CPU spans overlap, so
 * they must also match by slot.
 */
static size_t find_opening(const struct opening *openings, size_t count,
			   const struct rs_npkit_event *exit, unsigned entry, bool is_gpu)
{
	for (; count; count--) {
		const struct rs_npkit_event *event = openings[count - 1].event;
		if ((!entry || event->id == entry) && (is_gpu || event->slot == exit->slot))
			break;
	}
	return count;
}

static void convert_track(struct conversion *conversion, const struct rs_npkit_file *file,
			  struct clocks clocks, struct rs_rank *rank)
{
	const struct rs_npkit_meaning *ids = conversion->table->ids;
	bool is_gpu = file->part == RS_NPKIT_GPU_EVENTS;
	struct opening openings[MOST_OPEN];
	size_t count = 0, place;

	clocks.base_ns = conversion->origin_ns;
	RS_EACH(event, file->events) {
		unsigned role = ids[event->id].role;
		if (role == RS_NPKIT_UNKNOWN)
			continue;
		int64_t ns = is_gpu ? gpu_time_ns(&clocks, event, role)
				    : bounded(event->ticks * clocks.cpu_tick_ns);
		if (role == RS_NPKIT_ENTRY && count < MOST_OPEN) {
			openings[count++] = (struct opening){ event, ns };
			conversion->has_relative_times |= is_gpu && !clocks.is_synced;
		} else if (role == RS_NPKIT_EXIT &&
			   (place = find_opening(openings, count, event, ids[event->id].entry,
						 is_gpu))) {
			struct opening *opening = &openings[place - 1];
			*RS_PUSH(rank->spans) =
				(struct rs_span){ .start_ns = opening->ns,
						  .end_ns = RS_MAX(ns, opening->ns),
						  .name = ids[opening->event->id].name,
						  .value = event->bytes ? event->bytes
									: opening->event->bytes,
						  .track = file->track,
						  .op = RS_NONE,
						  .peer = is_gpu ? 0 : RS_SET_OF_CHANNELS,
						  .kind = RS_SPAN_DEVICE };
			memmove(opening, opening + 1, (count-- - place) * sizeof *opening);
			++*(is_gpu ? &conversion->gpu_spans : &conversion->cpu_spans);
		} else {
			conversion->unpaired += role == RS_NPKIT_ENTRY || role == RS_NPKIT_EXIT;
		}
	}
	conversion->unpaired += count;
	conversion->has_syncs |= clocks.is_synced;
	conversion->full_files +=
		file->events.count == (is_gpu ? FULL_GPU_BUFFER : FULL_CPU_BUFFER);
}

/* Steps through the ranks' files, starting from no files at the dump's first. */
static bool next_rank(const struct rs_npkit_files *dump, struct rs_npkit_files *files)
{
	files->items += files->count;
	files->count = 0;
	while (files->items + files->count < dump->items + dump->count &&
	       files->items[files->count].rank == files->items->rank)
		files->count++;
	return files->count;
}

/* The dump's first time of day, so that relative tracks stand beside the others; or 0. */
static int64_t find_origin_ns(struct conversion *conversion, const struct rs_npkit_files *dump)
{
	int64_t origin_ns = INT64_MAX;

	for (struct rs_npkit_files files = { dump->items }; next_rank(dump, &files);) {
		struct clocks clocks = clocks_of(&files, &conversion->missing_file);
		RS_EACH(file, files)
			if (file->events.count &&
			    (file->part == RS_NPKIT_CPU_EVENTS ||
			     conversion->table->ids[file->events.items->id].role ==
				     RS_NPKIT_SYNC_CPU))
				origin_ns = RS_MIN(origin_ns, bounded(file->events.items->ticks *
								      clocks.cpu_tick_ns));
	}
	return origin_ns == INT64_MAX ? 0 : origin_ns;
}

static void warn(const struct conversion *conversion)
{
	struct rs_model *model = conversion->model;
	const char *folder = conversion->folder;

	if (!conversion->gpu_spans)
		rs_model_warn(
			model, "npkit-no-gpu-events",
			"%s has no spans from the GPU; build with %sa pair of flags for each event "
			"that the job runs, such as -DENABLE_NPKIT_EVENT_ALL_REDUCE_RING_ENTRY "
			"-DENABLE_NPKIT_EVENT_ALL_REDUCE_RING_EXIT in NPKIT_FLAGS (for MSCCL++, "
			"-DENABLE_NPKIT_EVENT_EXECUTOR_OP_BASE_ENTRY and _EXIT)",
			folder,
			conversion->has_syncs ? ""
					      : "-DENABLE_NPKIT_EVENT_TIME_SYNC_CPU, "
						"-DENABLE_NPKIT_EVENT_TIME_SYNC_GPU and ");
	if (conversion->has_relative_times)
		rs_model_warn(
			model, "npkit-relative-times",
			"%s lacks time-sync events, so each block's times are relative to its "
			"first event and only durations compare; build with "
			"-DENABLE_NPKIT_EVENT_TIME_SYNC_CPU -DENABLE_NPKIT_EVENT_TIME_SYNC_GPU",
			folder);
	if (conversion->missing_file)
		rs_model_warn(model, "npkit-no-clock",
			      "%s: some rank has no readable %s file, so its ticks are shown as "
			      "nanoseconds; give the whole dump",
			      folder, conversion->missing_file);
	if (conversion->full_files)
		rs_model_warn(model, "lost-device-spans",
			      "%s: %" PRIu64 " of NPKit's buffers are full, and later events were "
			      "dropped; run less, or build with fewer events",
			      folder, conversion->full_files);
	if (conversion->unpaired)
		rs_model_warn(model, "lost-device-spans",
			      "%s: %" PRIu64 " entries or exits have no partner and are left out; "
			      "enable each event's _ENTRY and _EXIT together",
			      folder, conversion->unpaired);
}

void rs_npkit_add_ranks(struct rs_model *model, const struct rs_npkit_files *dump,
			const struct rs_npkit_table *table)
{
	struct conversion conversion = { model, table, dump->items->folder };
	struct rs_rank rank;

	conversion.origin_ns = find_origin_ns(&conversion, dump);
	rs_rank_init(&rank);
	for (struct rs_npkit_files files = { dump->items }; next_rank(dump, &files);) {
		struct clocks clocks = clocks_of(&files, &conversion.missing_file);
		RS_EACH(file, files) {
			convert_track(&conversion, file, clocks, &rank);
			RS_CLEAR(file->events);
		}
		rank.rank = (int32_t)files.items->rank;
		rank.path = conversion.folder;
		rank.launch_key = rs_hash_bytes(rank.path, strlen(rank.path));
		rank.began_ns = conversion.origin_ns;
		rs_model_add_rank(model, &rank);
	}
	warn(&conversion);
}
