/* Groups, from what each member says of them. */
#include <string.h>

#include "format/members.h"
#include "model/join.h"
#include "model/label.h"

/* Damaged input may claim any size; this bounds the memory that all groups take together. */
#define MOST_MEMBERS ((size_t)1 << 26)

struct draft {
	const char *members;
	bool hides_replays, shows_replays;
};

static const char *distinct_name(struct rs_model *model, struct rs_map *names, int32_t attempt,
				 const struct rs_membership *membership)
{
	const char *name = membership->name ? membership->name : rs_model_string(model, "unnamed");
	uint64_t key = rs_hash_mix(rs_hash_mix((uintptr_t)name, (uintptr_t)membership->backend),
				   (uint64_t)attempt);
	uint64_t uses = ++*rs_map_at(names, key);

	return uses == 1 ? name : rs_model_format(model, "%s#%llu", name, (unsigned long long)uses);
}

static void find_groups(struct rs_model *model)
{
	struct rs_map numbers = { 0 }, names = { 0 };

	RS_EACH(rank, model->ranks)
		RS_EACH(membership, rank->memberships) {
			membership->group = (uint32_t)rs_map_number(
				&numbers, rs_hash_mix(membership->key, (uint64_t)rank->attempt));
			if (membership->group == model->groups.count) {
				*RS_PUSH(model->groups) = (struct rs_group){
					.name = distinct_name(model, &names, rank->attempt,
							      membership),
					.backend = membership->backend,
					.attempt = rank->attempt,
				};
			}
			struct rs_group *group = &model->groups.items[membership->group];
			group->size = RS_MAX(group->size,
					     RS_MAX(membership->size, membership->index + 1));
			group->description =
				group->description ? group->description : membership->description;
		}
	rs_map_fini(&numbers);
	rs_map_fini(&names);
}

/* A draft for each group, in an array to free. */
static struct draft *draft_groups(const struct rs_model *model)
{
	struct draft *drafts = RS_NEW(struct draft, model->groups.count);

	RS_EACH(rank, model->ranks)
		RS_EACH(membership, rank->memberships)
			if (!drafts[membership->group].members)
				drafts[membership->group].members = membership->members;
	return drafts;
}

/* Where an input lists no members and no indexes, a group's members are the ranks that used it. */
static void count_unplaced(struct rs_model *model, const struct draft *drafts)
{
	int32_t *counts = RS_NEW(int32_t, model->groups.count);

	RS_EACH(rank, model->ranks)
		RS_EACH(membership, rank->memberships) {
			struct rs_group *group = &model->groups.items[membership->group];
			if (membership->index >= 0 || drafts[membership->group].members)
				continue;
			membership->index = counts[membership->group]++;
			group->size = RS_MAX(group->size, membership->index + 1);
		}
	free(counts);
}

static void list_members(struct rs_model *model, const struct draft *drafts)
{
	size_t total = 0;

	for (size_t i = 0; i < model->groups.count; i++) {
		struct rs_group *group = &model->groups.items[i];
		const char *listed = drafts[i].members;
		size_t size =
			RS_MAX((size_t)group->size, listed ? rs_members_read(listed, NULL, 0) : 0);
		size = total + size > MOST_MEMBERS ? 0 : size;
		total += size;
		group->size = (int32_t)size;
		group->members = memset(RS_NEW(int32_t, size), 0xff, size * sizeof(int32_t));
		if (listed)
			rs_members_read(listed, group->members, size);
	}
}

static int32_t place_in(const struct rs_group *group, int32_t rank)
{
	if (rs_group_member(group, rank) == rank)
		return rank;
	for (int32_t index = 0; index < group->size; index++)
		if (group->members[index] == rank)
			return index;
	return -1;
}

static void place_ranks(struct rs_model *model)
{
	RS_EACH(rank, model->ranks)
		RS_EACH(membership, rank->memberships) {
			struct rs_group *group = &model->groups.items[membership->group];
			if (membership->index < 0)
				membership->index = place_in(group, rank->rank);
			else if (membership->index < group->size)
				group->members[membership->index] = rank->rank;
			membership->size = group->size;
		}
}

/* A group as large as the job, whose known members stand in their own places, is the job. */
static void complete_if_world(struct rs_group *group, int32_t world_size)
{
	if (group->size != world_size)
		return;
	for (int32_t index = 0; index < group->size; index++)
		if (group->members[index] >= 0 && group->members[index] != index)
			return;
	for (int32_t index = 0; index < group->size; index++)
		group->members[index] = index;
}

typedef RS_ARRAY(uint64_t) places;

/*
 * A sort key: the counter that numbers the operation in the upper half, and its seq in the lower.
 */
static uint64_t place_of(const struct rs_call *call, uint32_t seq)
{
	uint64_t counter = rs_kind_is_p2p(call->kind)
				   ? 2 * (uint64_t)(call->peer + 2) + (call->kind == RS_RECV)
				   : 0;

	return counter << 32 | seq;
}

static int compare_places(const void *left, const void *right)
{
	return RS_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static size_t count_below(const places *sorted, uint64_t place)
{
	size_t low = 0;

	for (size_t high = sorted->count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (sorted->items[middle] < place)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Where some member could not see a graph's replays, only eager operations can be matched. */
static void renumber_without_replays(struct rs_rank *rank, uint32_t index)
{
	places replays = { 0 };

	RS_EACH(op, rank->ops) {
		const struct rs_call *call = rs_op_call(rank, op);
		if (call->membership == index && call->replayed && op->seq)
			*RS_PUSH(replays) = place_of(call, op->seq);
	}
	RS_SORT(replays, compare_places);
	/* Only for collectives does a recording say how many replays are among what it has lost. */
	bool may_lack_replays = replays.count && rs_rank_lost_ops(rank);
	RS_EACH(op, rank->ops) {
		const struct rs_call *call = rs_op_call(rank, op);
		if (call->membership != index || !op->seq)
			continue;
		bool is_p2p = rs_kind_is_p2p(call->kind);
		size_t before = count_below(&replays, place_of(call, op->seq)) -
				count_below(&replays, place_of(call, 0)) +
				(is_p2p ? 0 : rank->memberships.items[index].replays_before);
		op->seq = call->replayed || (is_p2p && may_lack_replays)
				  ? 0
				  : op->seq - (uint32_t)before;
	}
	RS_CLEAR(replays);
}

static void scale_shares(const struct rs_model *model, struct rs_rank *rank)
{
	RS_EACH(op, rank->ops) {
		const struct rs_call *call = rs_op_call(rank, op);
		if (call->is_share && op->bytes != RS_NO_BYTES)
			op->bytes *= (uint64_t)model->groups.items[call->group].size;
	}
}

static void link_calls(struct rs_model *model, struct rs_rank *rank, const struct draft *drafts)
{
	bool has_shares = false;

	RS_EACH(call, rank->calls) {
		call->group = rank->memberships.items[call->membership].group;
		has_shares |= call->is_share;
	}
	if (has_shares)
		scale_shares(model, rank);
	for (uint32_t index = 0; index < rank->memberships.count; index++) {
		const struct draft *draft = &drafts[rank->memberships.items[index].group];
		if (draft->hides_replays && draft->shows_replays)
			renumber_without_replays(rank, index);
	}
}

/* With a network even a rank without kernel events sees replays, so go by who saw any. */
static void survey_replays(struct rs_model *model, struct draft *drafts)
{
	RS_EACH(rank, model->ranks) {
		RS_EACH(call, rank->calls) {
			struct rs_membership *membership =
				&rank->memberships.items[call->membership];
			membership->hides_replays &=
				membership->miscounts_replays || !call->replayed;
			drafts[membership->group].shows_replays |= call->replayed;
		}
		RS_EACH(membership, rank->memberships) {
			drafts[membership->group].hides_replays |= membership->hides_replays;
			if (membership->hides_replays)
				rs_model_warn(model, "replays-unseen",
					      "CUDA graph replays are not recorded on some ranks, "
					      "which could neither mark their graphs nor use "
					      "kernel events; "
					      "only eager operations are matched");
		}
	}
}

void rs_join_groups(struct rs_model *model)
{
	find_groups(model);

	struct draft *drafts = draft_groups(model);
	size_t next_group = 0;

	count_unplaced(model, drafts);
	list_members(model, drafts);
	place_ranks(model);
	for (struct rs_attempt attempt = { 0 }; rs_model_next_attempt(model, &attempt);)
		for (; next_group < model->groups.count &&
		       model->groups.items[next_group].attempt == attempt.number;
		     next_group++)
			complete_if_world(&model->groups.items[next_group], attempt.world_size);
	RS_EACH(group, model->groups)
		group->label = rs_model_string(model, rs_group_make_label(group).text);
	survey_replays(model, drafts);
	RS_EACH(rank, model->ranks)
		link_calls(model, rank, drafts);
	free(drafts);
}
