/* Which group a call was made on: by its own word, by the trace's table, or else the whole job. */
#include "format/layout.h"
#include "format/members.h"
#include "import/kineto/trace.h"

typedef RS_ARRAY(int32_t) rank_list;

/* Returns no ranks for a list that PyTorch has shortened with "...". */
static rank_list parse_ranks(const char *text)
{
	rank_list ranks = { 0 };

	if (!text || strpbrk(text, ".-"))
		return ranks;
	for (const char *at = text; *at;) {
		at += strcspn(at, "0123456789");
		struct rs_slice digits = { at, strspn(at, "0123456789") };
		int32_t rank = rs_kineto_small_number(digits);
		if (rank >= 0 && ranks.count < RS_MOST_RANKS)
			*RS_PUSH(ranks) = rank;
		at += digits.length;
	}
	return ranks;
}

static const struct rs_kineto_group *listed_as(const struct rs_kineto_trace *trace,
					       const char *name)
{
	RS_EACH(group, trace->groups)
		if (name && group->name == name)
			return group;
	return NULL;
}

/* A list of ranks in the model's notation, or NULL if PyTorch has shortened it. */
static const char *members_in(struct rs_model *model, const char *list)
{
	rank_list members = parse_ranks(list);
	struct rs_buffer text = { 0 };

	rs_members_write(&text, members.items, members.count);
	const char *kept = members.count && !text.failed
				   ? rs_model_string(model, (const char *)text.bytes)
				   : NULL;
	rs_buffer_fini(&text);
	RS_CLEAR(members);
	return kept;
}

static const char *members_of(const struct rs_kineto_trace *trace,
			      const struct rs_kineto_group *group)
{
	struct rs_model *model = trace->input->model;
	const struct rs_kineto_group *listed = listed_as(trace, group->name);
	const char *members = members_in(model, group->ranks);
	bool is_world = group->size == trace->world_size;
	long first = is_world ? 0 : group->first, stride = is_world ? 1 : group->stride;
	long last = first + stride * (group->size - 1);

	if (!members && listed)
		members = members_in(model, listed->ranks);
	if (members || first < 0 || stride < 1 || last < first || last >= RS_MOST_RANKS)
		return members;
	return last == first ? rs_model_format(model, "%ld", first)
	       : stride == 1 ? rs_model_format(model, "%ld-%ld", first, last)
			     : rs_model_format(model, "%ld-%ld:%ld", first, last, stride);
}

int32_t rs_kineto_implied_rank(const struct rs_kineto_trace *trace,
			       const struct rs_kineto_calls *calls)
{
	RS_EACH(call, *calls) {
		const struct rs_kineto_account *told = call->parameters;
		if (!told || told->named_rank < 0 || !rs_kind_synchronizes(call->kind))
			continue;
		const char *members = members_of(trace, &told->group);
		size_t room = (size_t)told->named_rank + 1;
		int32_t *ranks = RS_NEW(int32_t, room);
		int32_t rank = members && rs_members_read(members, ranks, room) >= room
				       ? ranks[room - 1]
				       : -1;
		free(ranks);
		return rank;
	}
	return -1;
}

/* The group of a call that names none: the backend's only group, or else, as a guess, the world. */
static struct rs_kineto_group assume_group(const struct rs_kineto_trace *trace,
					   struct rs_kineto_rank *rank, const char *backend)
{
	struct rs_kineto_group found = { .size = trace->world_size, .first = -1, .stride = -1 };
	const struct rs_kineto_group *candidate = NULL;
	size_t candidates = 0;

	RS_EACH(group, trace->groups)
		if (!group->backends || strstr(group->backends, backend)) {
			candidate = group;
			candidates++;
		}
	if (candidates == 1)
		return *candidate;
	rank->assumes_groups |= trace->world_size != 1;
	found.name = rs_model_string(trace->input->model, "world");
	return found;
}

static struct rs_membership describe(const struct rs_kineto_trace *trace, int32_t rank,
				     const struct rs_kineto_group *group, const char *backend)
{
	const char *members = members_of(trace, group);
	struct rs_membership membership = {
		.members = members,
		.backend = backend,
		.size = members ? (int32_t)rs_members_read(members, NULL, 0)
				: RS_MAX(group->size, 0),
		.device = -1,
		.closed_ns = RS_NO_TIME,
	};

	if (group->description && strcmp(group->description, "undefined") != 0)
		membership.description = group->description;
	membership.name = group->name ? group->name : membership.members;
	membership.index = rs_members_find(members, rank);
	membership.key = rs_hash_mix(rs_hash_mix((uintptr_t)membership.name, (uintptr_t)backend),
				     (uintptr_t)membership.members);
	/* With neither a name nor members, no other rank's group can be told to be the same. */
	if (!membership.name)
		membership.key =
			rs_hash_mix(rs_hash_mix((uintptr_t)trace->input->path, (uint64_t)rank),
				    (uint64_t)membership.size);
	return membership;
}

uint32_t rs_kineto_join(const struct rs_kineto_trace *trace, struct rs_kineto_rank *rank,
			const struct rs_kineto_group *told, const char *backend)
{
	bool is_told = told && (told->name || told->size > 0);
	struct rs_kineto_group group = is_told ? *told : assume_group(trace, rank, backend);
	struct rs_membership membership = describe(trace, rank->rank.rank, &group, backend);
	size_t number = rs_map_number(&rank->membership_numbers, membership.key);

	if (number == rank->rank.memberships.count)
		*RS_PUSH(rank->rank.memberships) = membership;
	return (uint32_t)number;
}
