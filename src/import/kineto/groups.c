/* Which group a call was made on: by its own word, by the trace's table, or else the whole job. */
#include "format/layout.h"
#include "format/members.h"
#include "import/kineto/trace.h"

typedef RS_ARRAY(int32_t) rank_list;

/* Empty unless the list is whole. */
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

static rank_list members_of(const struct rs_kineto_trace *trace,
			    const struct rs_kineto_group *group)
{
	const struct rs_kineto_group *listed = listed_as(trace, group->name);
	rank_list ranks = parse_ranks(group->ranks);
	bool is_world = group->size == trace->world_size;
	int64_t first = is_world ? 0 : group->first, stride = is_world ? 1 : group->stride;

	if (!ranks.count && listed) {
		RS_CLEAR(ranks);
		ranks = parse_ranks(listed->ranks);
	}
	if (!ranks.count && first >= 0 && stride > 0 &&
	    first + stride * (group->size - 1) < RS_MOST_RANKS)
		for (int32_t index = 0; index < group->size; index++)
			*RS_PUSH(ranks) = (int32_t)(first + stride * index);
	return ranks;
}

int32_t rs_kineto_implied_rank(const struct rs_kineto_trace *trace,
			       const struct rs_kineto_calls *calls)
{
	RS_EACH(call, *calls) {
		const struct rs_kineto_account *told = call->parameters;
		if (!told || told->named_rank < 0 || !rs_kind_synchronizes(call->kind))
			continue;
		rank_list members = members_of(trace, &told->group);
		int32_t rank = (size_t)told->named_rank < members.count
				       ? members.items[told->named_rank]
				       : -1;
		RS_CLEAR(members);
		return rank;
	}
	return -1;
}

int32_t rs_kineto_index_in(const struct rs_membership *membership, int32_t rank)
{
	if (!membership->members || rank < 0)
		return -1;
	int32_t *members = RS_NEW(int32_t, (size_t)membership->size), index = membership->size;
	rs_members_read(membership->members, members, (size_t)membership->size);
	while (--index >= 0 && members[index] != rank)
		;
	free(members);
	return index;
}

/* The only group of the backend, if the table has one; or else the job, which is then a guess. */
static struct rs_kineto_group assume_group(const struct rs_kineto_trace *trace,
					   struct rs_kineto_rank *rank, const char *backend)
{
	struct rs_kineto_group found = { .size = trace->world_size, .first = -1, .stride = -1 };
	size_t candidates = 0;

	RS_EACH(group, trace->groups)
		if (!group->backends || strstr(group->backends, backend))
			candidates++;
	RS_EACH(group, trace->groups)
		if (candidates == 1 && (!group->backends || strstr(group->backends, backend)))
			return *group;
	rank->assumes_groups |= trace->world_size != 1;
	found.name = rs_model_string(trace->input->model, "world");
	return found;
}

static const char *members_text(struct rs_model *model, const rank_list *members)
{
	struct rs_buffer text = { 0 };

	rs_members_write(&text, members->items, members->count);
	const char *kept = members->count && !text.failed
				   ? rs_model_string(model, (const char *)text.bytes)
				   : NULL;
	rs_buffer_fini(&text);
	return kept;
}

static struct rs_membership describe(const struct rs_kineto_trace *trace, int32_t rank,
				     const struct rs_kineto_group *group, const char *backend)
{
	struct rs_model *model = trace->input->model;
	rank_list members = members_of(trace, group);
	struct rs_membership membership = {
		.members = members_text(model, &members),
		.backend = backend,
		.size = members.count ? (int32_t)members.count : RS_MAX(group->size, 0),
		.device = -1,
		.closed_ns = RS_NO_TIME,
	};

	RS_CLEAR(members);
	if (group->description && strcmp(group->description, "undefined") != 0)
		membership.description = group->description;
	membership.name = group->name ? group->name : membership.members;
	membership.index = rs_kineto_index_in(&membership, rank);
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

	RS_EACH(known, rank->rank.memberships)
		if (known->key == membership.key)
			return (uint32_t)(known - rank->rank.memberships.items);
	*RS_PUSH(rank->rank.memberships) = membership;
	return (uint32_t)rank->rank.memberships.count - 1;
}
