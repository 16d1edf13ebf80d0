/* A process's names, facts and groups. */
#include <string.h>

#include "base/demangle.h"
#include "import/native/process.h"

static const char *text_or_null(struct rs_process *process, const char *text)
{
	return *text ? rs_model_string(process->model, text) : NULL;
}

static int32_t within(int64_t value, int64_t least, int32_t otherwise)
{
	return value >= least && value < RS_MOST_RANKS ? (int32_t)value : otherwise;
}

static void add_name(struct rs_process *process, const struct rs_catalog_record *record)
{
	if (record->id >= RS_MOST_NAMES)
		return;
	while (process->names.count <= record->id)
		*RS_PUSH(process->names) = NULL;
	char *readable = rs_demangle(record->text);
	process->names.items[record->id] =
		text_or_null(process, readable ? readable : record->text);
	free(readable);
}

/* A later value replaces an earlier one. */
#define SET_FACT(facts, fact)                                                                      \
	do {                                                                                       \
		size_t at = 0;                                                                     \
		while (at < (facts).count && (facts).items[at].key != (fact).key)                  \
			at++;                                                                      \
		*(at < (facts).count ? &(facts).items[at] : RS_PUSH(facts)) = (fact);              \
	} while (0)

static void add_fact(struct rs_process *process, const char *key, const char *text)
{
	struct rs_rank *rank = &process->rank;
	const char *dot = strchr(key, '.');
	int64_t number = strtoll(text, NULL, 10);

	if (strncmp(key, "setting.", 8) == 0 || strncmp(key, "version.", 8) == 0) {
		struct rs_fact fact = { rs_model_string(process->model, dot + 1),
					rs_model_string(process->model, text) };
		if (*key == 's')
			SET_FACT(rank->settings, fact);
		else
			SET_FACT(rank->versions, fact);
	} else if (strcmp(key, "host") == 0) {
		rank->host = text_or_null(process, text);
	} else if (strcmp(key, "boot") == 0) {
		rank->clock = text_or_null(process, text);
	} else if (strcmp(key, "pid") == 0) {
		rank->pid = (int32_t)number;
	} else if (strcmp(key, "rank") == 0) {
		rank->rank = within(number, 0, -1);
		if (!process->open_groups && rank->memberships.count)
			process->start =
				rank->memberships.items[rank->memberships.count - 1].start.number +
				1;
	} else if (strcmp(key, "step.offset") == 0) {
		rank->step_offset = number % ((int64_t)1 << 50);
		rank->knows_step_offset = true;
	} else if (strcmp(key, "step.optimizer_offset") == 0) {
		process->optimizer_offset = rs_model_string(process->model, text);
	} else if (strcmp(key, "world_size") == 0) {
		rank->world_size = within(number, 1, 0);
	} else if (strcmp(key, "restarts") == 0) {
		rank->attempt = within(number, 0, 0);
	} else if (strcmp(key, "gpu.injection") == 0) {
		process->gpu_injection = rs_model_string(process->model, text);
	} else if (strcmp(key, "gpu.stage") == 0) {
		process->gpu_stage = rs_model_string(process->model, text);
	} else if (strncmp(key, "gpu.bus.", 8) == 0) {
		*RS_PUSH(process->gpus) =
			(struct rs_process_gpu){ within(strtoll(key + 8, NULL, 10), 0, -1),
						 text_or_null(process, text) };
	} else if (strcmp(key, "gpu.fault") == 0) {
		rank->samples.gpu_fault = within(number, 0, 0);
	} else if (strcmp(key, "launch") == 0) {
		rank->launch_key = (uint64_t)number;
	}
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
	return rs_hash_mix(hash, rs_hash_bytes(text, strlen(text)));
}

static void add_group(struct rs_process *process, const struct rs_catalog_record *record,
		      struct rs_map *uses)
{
	const struct rs_group_record *group = &record->group;
	uint64_t key = hash_text(group->key, group->backend);

	if (!group->key)
		key = hash_text(hash_text(key, group->name), group->members);
	/* Ids and names come again, after a new start or by collision; members count them alike. */
	uint64_t use = (*rs_map_at(uses, rs_hash_mix(key, (uint32_t)group->index)))++;
	uint64_t use_in_start =
		(*rs_map_at(uses, rs_hash_mix(~key, (uint64_t)process->start << 32 |
							    (uint32_t)group->index)))++;
	*rs_map_at(&process->memberships, record->id) = process->rank.memberships.count;
	*RS_PUSH(process->groups) = (struct rs_process_group){ .served = RS_NONE };
	*RS_PUSH(process->rank.memberships) = (struct rs_membership){
		.key = rs_hash_mix(key, use),
		.name = *group->name ? text_or_null(process, group->name)
				     : rs_model_format(process->model, "0x%llx",
						       (unsigned long long)group->key),
		.description = text_or_null(process, group->description),
		.backend = text_or_null(process, group->backend),
		.members = text_or_null(process, group->members),
		.size = within(group->size, 1, 0),
		.index = within(group->index, 0, -1),
		.device = within(group->device, 0, -1),
		.key_is_unique = !*group->name,
		.closed_ns = RS_NO_TIME,
		.start = { process->start, process->rank.rank, process->rank.world_size,
			   rs_hash_mix(key, use_in_start) },
	};
	process->open_groups++;
}

static void add_group_event(struct rs_process *process, const struct rs_catalog_record *record)
{
	const uint64_t *found = rs_map_find(&process->memberships, record->id);
	const uint64_t *served = rs_map_find(&process->memberships, record->value);
	struct rs_membership *memberships = process->rank.memberships.items;

	if (!found)
		return;
	struct rs_process_group *group = &process->groups.items[*found];
	if (record->event == RS_GROUP_CLOSED) {
		process->open_groups -= !group->closed_ticks && record->value;
		group->closed_ticks = record->value;
	} else if (record->event == RS_GROUP_HIDES_REPLAYS ||
		   record->event == RS_GROUP_MISCOUNTS_REPLAYS) {
		struct rs_membership *hiding =
			&memberships[group->served == RS_NONE ? *found : group->served];
		hiding->hides_replays = true;
		hiding->miscounts_replays |= record->event == RS_GROUP_MISCOUNTS_REPLAYS;
	} else if (record->event == RS_GROUP_SERVES && served) {
		group->served = (uint32_t)*served;
		if (memberships[*served].device < 0)
			memberships[*served].device = memberships[*found].device;
	}
}

void rs_process_read_catalog(struct rs_process *process)
{
	struct rs_cursor in =
		rs_cursor_over(process->stored.catalog.bytes, process->stored.catalog.length);
	struct rs_catalog_record record;
	struct rs_map uses = { 0 };

	while (rs_catalog_decode(&in, &record)) {
		if (record.type == RS_CATALOG_NAME)
			add_name(process, &record);
		else if (record.type == RS_CATALOG_FACT)
			add_fact(process, record.key, record.text);
		else if (record.type == RS_CATALOG_GROUP)
			add_group(process, &record, &uses);
		else if (record.type == RS_CATALOG_GROUP_EVENT)
			add_group_event(process, &record);
		else if (record.type == RS_CATALOG_FRAME)
			rs_process_add_frame(process, &record);
		else if (record.type == RS_CATALOG_WARNING)
			rs_model_warn(process->model, record.key, "while recording: %s",
				      record.text);
	}
	rs_map_fini(&uses);
}
