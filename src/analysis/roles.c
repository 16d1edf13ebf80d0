#include "analysis/roles.h"

/* By the first two members that are known. */
static int32_t stride_of(const struct rs_group *group)
{
	int32_t first = -1;

	for (int32_t index = 0; index < group->size; index++) {
		if (group->members[index] < 0)
			continue;
		if (first >= 0)
			return (group->members[index] - group->members[first]) / (index - first);
		first = index;
	}
	return 0;
}

/* Without its digits, which number the groups of one role: dp0, dp1. */
static uint64_t hash_description(const char *text)
{
	uint64_t hash = 0;

	for (; text && *text; text++)
		hash = *text >= '0' && *text <= '9' ? hash : rs_hash_mix(hash, (uint8_t)*text);
	return hash;
}

/* Groups that look alike are told apart by the order in which a rank made them. */
static uint64_t *group_roles(const struct rs_model *model)
{
	uint64_t *roles = RS_NEW(uint64_t, model->groups.count);

	RS_EACH(rank, model->ranks) {
		struct rs_map seen = { 0 };
		RS_EACH(membership, rank->memberships) {
			const struct rs_group *group = &model->groups.items[membership->group];
			int32_t stride = stride_of(group);
			uint64_t looks = rs_hash_mix(hash_description(group->description),
						     (uintptr_t)group->backend);
			looks = rs_hash_mix(looks, (uint64_t)group->size << 32 | (uint32_t)stride);
			uint64_t role =
				rs_hash_mix(rs_hash_mix(looks, (*rs_map_at(&seen, looks))++),
					    (uint64_t)group->attempt);
			if (!roles[membership->group])
				roles[membership->group] = role;
		}
		rs_map_fini(&seen);
	}
	return roles;
}

uint64_t *rs_lane_roles(const struct rs_model *model)
{
	uint64_t *roles = RS_NEW(uint64_t, model->lanes.count), *by_group = group_roles(model);

	for (size_t i = 0; i < model->lanes.count; i++) {
		const struct rs_lane *lane = &model->lanes.items[i];
		const struct rs_group *group = &model->groups.items[lane->group];
		int32_t distance = rs_group_member(group, lane->receiver) -
				   rs_group_member(group, lane->sender);
		/*
		 * Each pair of neighbours may have a group of its own, so messages go by direction.
		 */
		roles[i] = lane->sender < 0
				   ? by_group[lane->group]
				   : rs_hash_mix((uint64_t)group->attempt, (uint64_t)distance);
	}
	free(by_group);
	return roles;
}
