/* Which table a dump was written with, from how it uses its ids. */
#include "import/npkit/dump.h"

#define LONGEST_PAUSE_TICKS ((uint64_t)1 << 40)

enum {
	FASTEST_AMD_KHZ =
		200000, /* RCCL reads a constant clock of 25 or 100 MHz, NCCL the cores' */
	MOST_OPEN_IN_A_FILE = 8,
};

struct usage {
	struct {
		uint64_t count, files;
		bool is_on_gpu, is_on_cpu, is_first;
	} ids[RS_NPKIT_IDS];
	uint8_t leading_even; /* a GPU's file begins with this id and then the one before, or 0 */
	bool changes_clocks;  /* between those two, which therefore are time-sync events */
	bool is_amd;
};

static void survey(const struct rs_npkit_file *file, struct usage *usage)
{
	const struct rs_npkit_event *events = file->events.items;
	bool is_seen[RS_NPKIT_IDS] = { 0 }, is_gpu = file->part == RS_NPKIT_GPU_EVENTS;

	usage->is_amd |=
		file->part == RS_NPKIT_GPU_KHZ && file->number && file->number <= FASTEST_AMD_KHZ;
	if (!file->events.count)
		return;
	usage->ids[events->id].is_first = true;
	if (is_gpu && file->events.count > 1 && events->id % 2 == 0 &&
	    events[1].id + 1 == events->id) {
		usage->leading_even = events->id;
		usage->changes_clocks = events[1].ticks - events->ticks > LONGEST_PAUSE_TICKS;
	}
	RS_EACH(event, file->events) {
		usage->ids[event->id].count++;
		usage->ids[event->id].files += !is_seen[event->id];
		usage->ids[event->id].is_on_gpu |= is_gpu;
		usage->ids[event->id].is_on_cpu |= !is_gpu;
		is_seen[event->id] = true;
	}
}

static bool is_used(const struct usage *usage, unsigned id)
{
	return id && usage->ids[id].count;
}

static bool may_be_right(const struct rs_npkit_table *table, const struct usage *usage)
{
	for (unsigned id = 0; id < RS_NPKIT_IDS; id++)
		if (is_used(usage, id) &&
		    (table->ids[id].role == RS_NPKIT_UNKNOWN ||
		     (table->ids[id].role == RS_NPKIT_EXIT && usage->ids[id].is_first)))
			return false;
	return true;
}

static bool is_of_the_cpu(const char *name)
{
	return name && (strncmp(name, "NET_", 4) == 0 || strncmp(name, "CONN_", 5) == 0);
}

/* A built-in table must do more: explain where each id is, and close what it opens. */
static bool fits(const struct rs_npkit_table *table, const struct usage *usage)
{
	if (usage->changes_clocks && table->ids[usage->leading_even].role != RS_NPKIT_SYNC_CPU)
		return false;
	for (unsigned id = 1; id < RS_NPKIT_IDS; id++) {
		const struct rs_npkit_meaning *meaning = &table->ids[id];
		if (is_of_the_cpu(meaning->name) ? usage->ids[id].is_on_gpu
						 : usage->ids[id].is_on_cpu)
			return false;
		if (meaning->role == RS_NPKIT_SYNC_GPU && usage->ids[id].is_first &&
		    is_used(usage, id + 1))
			return false;
		if (meaning->role != RS_NPKIT_EXIT)
			continue;
		uint64_t entries = usage->ids[meaning->entry].count, exits = usage->ids[id].count;
		uint64_t slack = entries / 16 + (exits ? MOST_OPEN_IN_A_FILE : 1) *
							usage->ids[meaning->entry].files;
		if (exits > entries + entries / 16 || entries > exits + slack)
			return false;
	}
	return may_be_right(table, usage);
}

static uint64_t count_unpaired(const struct rs_npkit_table *table, const struct usage *usage)
{
	uint64_t unpaired = 0;

	for (unsigned id = 0; id < RS_NPKIT_IDS; id++) {
		uint64_t entries = usage->ids[table->ids[id].entry].count,
			 exits = usage->ids[id].count;
		if (table->ids[id].role == RS_NPKIT_EXIT)
			unpaired += RS_MAX(entries, exits) - RS_MIN(entries, exits);
	}
	return unpaired;
}

static const char *numbered(struct rs_model *model, unsigned id)
{
	return rs_model_format(model, "event 0x%X", id);
}

static void guess(struct rs_model *model, const struct usage *usage, struct rs_npkit_table *table)
{
	*table = (struct rs_npkit_table){ 0 };
	for (unsigned id = 1; id + 1 < RS_NPKIT_IDS; id += 2) {
		bool is_sync = id + 1 == usage->leading_even;
		table->ids[id] =
			(struct rs_npkit_meaning){ numbered(model, id),
						   is_sync ? RS_NPKIT_SYNC_GPU : RS_NPKIT_ENTRY };
		table->ids[id + 1] = (struct rs_npkit_meaning){
			NULL, is_sync ? RS_NPKIT_SYNC_CPU : RS_NPKIT_EXIT, (uint8_t)id
		};
	}
}

enum agreement {
	NO_TABLE,
	AGREED,
	NAMES_DIFFER,
	PAIRS_DIFFER,
};

/* Numbers the spans that the two name differently. */
static enum agreement reconcile(struct rs_model *model, const struct usage *usage,
				struct rs_npkit_table *table, const struct rs_npkit_table *other)
{
	enum agreement agreement = AGREED;

	for (unsigned id = 0; id < RS_NPKIT_IDS; id++) {
		struct rs_npkit_meaning *meaning = &table->ids[id];
		if (!is_used(usage, id))
			continue;
		if (meaning->role != other->ids[id].role || meaning->entry != other->ids[id].entry)
			return PAIRS_DIFFER;
		if (meaning->role == RS_NPKIT_ENTRY && meaning->name != other->ids[id].name) {
			meaning->name = numbered(model, id);
			agreement = NAMES_DIFFER;
		}
	}
	return agreement;
}

static enum agreement try_builtins(struct rs_model *model, const struct usage *usage,
				   struct rs_npkit_table *table)
{
	enum agreement agreement = NO_TABLE;
	uint64_t fewest_unpaired = UINT64_MAX;

	for (size_t number = 0;; number++) {
		struct rs_npkit_table known = { 0 };
		if (!rs_npkit_builtin_table(model, number, usage->is_amd, &known))
			return agreement;
		uint64_t unpaired = count_unpaired(&known, usage);
		if (unpaired > fewest_unpaired || !fits(&known, usage))
			continue;
		if (unpaired < fewest_unpaired) {
			*table = known;
			fewest_unpaired = unpaired;
			agreement = AGREED;
		}
		enum agreement found = reconcile(model, usage, table, &known);
		agreement = RS_MAX(agreement, found);
	}
}

void rs_npkit_choose_table(struct rs_model *model, const struct rs_npkit_files *dump,
			   const struct rs_npkit_table *header, const char *header_path,
			   struct rs_npkit_table *table)
{
	struct usage usage = { 0 };

	RS_EACH(file, *dump)
		survey(file, &usage);
	if (header && may_be_right(header, &usage)) {
		*table = *header;
		return;
	}
	if (header)
		rs_model_warn(
			model, "npkit-header",
			"%s does not fit the events in %s and is not used; give the header of "
			"the build that wrote them",
			header_path, dump->items->folder);
	enum agreement agreement = try_builtins(model, &usage, table);
	bool is_guessed = agreement == NO_TABLE || agreement == PAIRS_DIFFER;
	if (is_guessed)
		guess(model, &usage, table);
	if (agreement != AGREED)
		rs_model_warn(
			model, "npkit-table",
			"%s: its event ids fit %s, so %sspans are named by number; put the build's "
			"npkit_event.h in the folder, or name it beside the folder",
			dump->items->folder,
			agreement == NO_TABLE ? "no known build" : "several builds",
			is_guessed ? "each odd id is paired with the next and " : "doubtful ");
}
