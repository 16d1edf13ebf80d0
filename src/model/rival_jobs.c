/*
 * Two jobs that run at once in one folder may look alike to the launcher's variables, and their
 * ranks start in any order. The groups that only one job can have tell them apart.
 */
#include "model/join.h"

static bool has_rank_twice_at_once(const struct rs_rank *ranks, size_t count)
{
	struct rs_map latest = { 0 }; /* one more than the place of each rank's latest coming */
	bool found = false;

	for (size_t i = 0; i < count && !found; i++) {
		uint64_t *place = rs_map_at(&latest, (uint64_t)ranks[i].rank);
		found = *place && ranks[i].began_ns != RS_NO_TIME &&
			ranks[*place - 1].last_seen_ns > ranks[i].began_ns;
		*place = i + 1;
	}
	rs_map_fini(&latest);
	return found;
}

static size_t root_of(size_t *parents, size_t place)
{
	while (parents[place] != place) {
		parents[place] = parents[parents[place]];
		place = parents[place];
	}
	return place;
}

/* Returns false if some rank has no such group, and so cannot be placed. */
static bool join_by_groups(const struct rs_rank *ranks, size_t count, size_t *parents)
{
	struct rs_map members = { 0 }; /* one more than the place of each group's first */
	bool is_placed = true;

	for (size_t i = 0; i < count && is_placed; i++) {
		parents[i] = i;
		is_placed = false;
		RS_EACH(membership, ranks[i].memberships) {
			if (!membership->key_is_unique)
				continue;
			uint64_t *first = rs_map_at(&members, membership->key);
			*first = *first ? *first : i + 1;
			size_t root = root_of(parents, *first - 1);
			parents[root_of(parents, i)] = root;
			is_placed = true;
		}
	}
	rs_map_fini(&members);
	return is_placed;
}

void rs_join_part_rivals(struct rs_rank *ranks, size_t count)
{
	if (!has_rank_twice_at_once(ranks, count))
		return;
	size_t *parents = RS_NEW(size_t, count);
	if (join_by_groups(ranks, count, parents))
		for (size_t i = 0; i < count; i++)
			ranks[i].launch_key = rs_hash_mix(ranks[i].launch_key, root_of(parents, i));
	free(parents);
}
