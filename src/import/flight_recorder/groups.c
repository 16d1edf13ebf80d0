/* The members of each group: as a table lists them, or else the ranks that made calls on it. */
#include "import/flight_recorder/dump.h"

/* What all the dumps together say of the group with one name. */
struct named {
	const char *members, *backend;
	int64_t local_id; /* on the first rank that used it */
	int32_t users, gathered_size;
	uint32_t last_seq;
	bool is_used, is_world;
};

struct survey {
	struct rs_map numbers;
	RS_ARRAY(struct named) names;
	struct rs_map sizes_by_role;
	int32_t world_size;
	bool lacks_dumps;
};

static struct named *named(struct survey *survey, const char *name)
{
	size_t number = rs_map_number(&survey->numbers, (uintptr_t)name);

	if (number == survey->names.count)
		*RS_PUSH(survey->names) = (struct named){ 0 };
	return &survey->names.items[number];
}

static bool is_world(const struct rs_membership *membership)
{
	return membership->description ? strcmp(membership->description, "default_pg") == 0
				       : strcmp(membership->name, "0") == 0;
}

static void survey_dump(struct survey *survey, const struct rs_dump *dump)
{
	survey->world_size =
		RS_MAX(survey->world_size, RS_MAX(dump->listed_ranks, dump->rank.rank + 1));
	RS_EACH(row, dump->listed) {
		struct named *group = named(survey, row->name);
		group->members = group->members ? group->members : row->members;
	}
	for (size_t i = 0; i < dump->uses.count; i++) {
		const struct rs_membership *membership = &dump->rank.memberships.items[i];
		const struct rs_group_use *use = &dump->uses.items[i];
		struct named *group = named(survey, membership->name);
		if (!group->is_used) {
			group->backend = membership->backend;
			group->local_id = use->local_id;
			group->gathered_size = use->gathered_size;
		}
		group->is_used = true;
		group->is_world |= is_world(membership);
		group->users += group->backend == membership->backend;
		group->last_seq = RS_MAX(group->last_seq, use->last_seq);
		/* A rank that passed the wrong shapes must not make the group larger. */
		if (use->gathered_size &&
		    (!group->gathered_size || use->gathered_size < group->gathered_size))
			group->gathered_size = use->gathered_size;
	}
}

/* Ranks make their groups in one order, so groups of one kind have the same place in it. */
static uint64_t *size_of_role(struct survey *survey, const struct rs_membership *membership,
			      const struct rs_group_use *use)
{
	return rs_map_at(&survey->sizes_by_role,
			 rs_hash_mix((uintptr_t)membership->description, (uint64_t)use->local_id));
}

static void survey_roles(struct survey *survey, const struct rs_dump *dump)
{
	for (size_t i = 0; i < dump->uses.count; i++) {
		const struct rs_membership *membership = &dump->rank.memberships.items[i];
		uint64_t users = (uint64_t)named(survey, membership->name)->users;
		uint64_t *size = size_of_role(survey, membership, &dump->uses.items[i]);
		*size = RS_MAX(*size, users);
	}
}

/*
 * Adds a group that other ranks use and this dump has no entry for. Its status is filed under a
 * local id that only entries map to a name, but a group's members mostly share that id.
 */
static void add_unused(struct rs_dump *dump, const struct rs_listed_group *row,
		       const struct named *group)
{
	struct rs_membership membership = { .name = row->name,
					    .description = row->description,
					    .backend = group->backend,
					    .members = row->members };

	RS_EACH(status, dump->statuses)
		if (status->local_id == group->local_id && !status->has_entries &&
		    status->completed > 0 && status->completed == status->enqueued &&
		    status->completed <= group->last_seq)
			membership.finished_before = (uint32_t)status->completed;
	if (membership.finished_before)
		rs_rank_add_call(
			&dump->rank,
			&(struct rs_call){ .membership = (uint32_t)dump->uses.count, .peer = -1 });
	*RS_PUSH(dump->rank.memberships) = membership;
	*RS_PUSH(dump->uses) = (struct rs_group_use){ group->local_id, .own_index = -1 };
}

/* Groups split from one parent may share a name, so a dump's own table comes first. */
static void apply_own_table(struct survey *survey, struct rs_dump *dump)
{
	struct rs_map members = { 0 }, known = { 0 };

	RS_EACH(row, dump->listed)
		*rs_map_at(&members, (uintptr_t)row->name) = (uint64_t)(row - dump->listed.items);
	RS_EACH(membership, dump->rank.memberships) {
		const uint64_t *row = rs_map_find(&members, (uintptr_t)membership->name);
		membership->members = row ? dump->listed.items[*row].members : NULL;
		rs_map_at(&known, (uintptr_t)membership->name);
	}
	RS_EACH(row, dump->listed)
		if (named(survey, row->name)->is_used &&
		    !rs_map_find(&known, (uintptr_t)row->name)) {
			rs_map_at(&known, (uintptr_t)row->name);
			add_unused(dump, row, named(survey, row->name));
		}
	rs_map_fini(&members);
	rs_map_fini(&known);
}

static void settle(struct survey *survey, struct rs_model *model, struct rs_membership *membership,
		   const struct rs_group_use *use)
{
	const struct named *group = named(survey, membership->name);

	membership->members = membership->members ? membership->members : group->members;
	if (!membership->members && group->is_world) {
		membership->members =
			survey->world_size > 1
				? rs_model_format(model, "0-%d", survey->world_size - 1)
				: rs_model_string(model, "0");
	} else if (!membership->members && survey->lacks_dumps) {
		int32_t like_others = RS_MAX((int32_t)*size_of_role(survey, membership, use), 2);
		membership->size = RS_MIN(group->gathered_size ? group->gathered_size : like_others,
					  survey->world_size);
	}
	membership->key = rs_hash_mix(
		rs_hash_mix((uintptr_t)membership->name, (uintptr_t)membership->backend),
		(uintptr_t)membership->members);
	membership->index = membership->device = -1;
	membership->closed_ns = RS_NO_TIME;
	if (membership->description && strcmp(membership->description, "undefined") == 0)
		membership->description = NULL;
}

void rs_dumps_settle_groups(rs_dumps *dumps, struct rs_model *model)
{
	struct survey survey = { 0 };

	RS_EACH(dump, *dumps)
		survey_dump(&survey, dump);
	RS_EACH(group, survey.names)
		if (!group->members)
			survey.world_size = RS_MAX(survey.world_size, group->gathered_size);
	survey.lacks_dumps = dumps->count < (size_t)survey.world_size;
	RS_EACH(dump, *dumps)
		survey_roles(&survey, dump);
	RS_EACH(dump, *dumps) {
		dump->rank.world_size = survey.world_size;
		apply_own_table(&survey, dump);
		for (size_t i = 0; i < dump->uses.count; i++)
			settle(&survey, model, &dump->rank.memberships.items[i],
			       &dump->uses.items[i]);
	}
	rs_map_fini(&survey.numbers);
	rs_map_fini(&survey.sizes_by_role);
	RS_CLEAR(survey.names);
}
