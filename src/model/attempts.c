/*
 * Which processes ran together. Restart counts alone do not tell: nodes disagree on them, and one
 * folder may hold several jobs. What is certain is that a rank appears once in an attempt.
 */
#include "model/join.h"

/* Hosts' clocks are not aligned yet. */
#define CLOCK_SLACK_NS 30000000000
#define TOGETHER_NS 2000000000

struct launch {
	size_t first, count; /* of the model's ranks */
	int64_t began_ns, ended_ns;
	int32_t restarts, world_size;
	int32_t attempt;
};

typedef RS_ARRAY(struct launch) launches;

static int compare_starts(const void *left, const void *right)
{
	const struct rs_rank *a = left, *b = right;

	if (a->launch_key != b->launch_key)
		return RS_COMPARE(a->launch_key, b->launch_key);
	if (a->attempt != b->attempt)
		return RS_COMPARE(a->attempt, b->attempt);
	return a->began_ns != b->began_ns ? RS_COMPARE(a->began_ns, b->began_ns)
					  : RS_COMPARE(a->rank, b->rank);
}

static int compare_places(const void *left, const void *right)
{
	const struct rs_rank *a = left, *b = right;

	return a->attempt != b->attempt ? RS_COMPARE(a->attempt, b->attempt)
					: RS_COMPARE(a->rank, b->rank);
}

static int compare_launches(const void *left, const void *right)
{
	const struct launch *a = left, *b = right;

	return a->began_ns != b->began_ns ? RS_COMPARE(a->began_ns, b->began_ns)
					  : RS_COMPARE(a->first, b->first);
}

/* The end of the launch that starts at `first`: at another launch key, or where a rank repeats. */
static size_t end_of_launch(const struct rs_model *model, size_t first)
{
	const struct rs_rank *ranks = model->ranks.items;
	struct rs_map places = { 0 };
	size_t end = first;

	for (; end < model->ranks.count && ranks[end].launch_key == ranks[first].launch_key &&
	       ranks[end].attempt == ranks[first].attempt;
	     end++) {
		size_t earlier = first + rs_map_number(&places, (uint64_t)ranks[end].rank);
		if (earlier == end)
			continue;
		/* A rank that left nothing the first time may have been the first to come back. */
		int64_t over_ns = ranks[earlier].last_seen_ns;
		while (end - 1 > earlier && over_ns != RS_NO_TIME &&
		       ranks[end - 1].began_ns > over_ns &&
		       ranks[end - 1].last_seen_ns > ranks[end].began_ns)
			end--;
		break;
	}
	rs_map_fini(&places);
	return end;
}

static void sort_into_launches(struct rs_model *model)
{
	struct rs_rank *ranks = model->ranks.items;

	RS_SORT(model->ranks, compare_starts);
	for (size_t first = 0, end = 0; first < model->ranks.count; first = end) {
		while (end < model->ranks.count &&
		       ranks[end].launch_key == ranks[first].launch_key &&
		       ranks[end].attempt == ranks[first].attempt)
			end++;
		rs_join_part_rivals(ranks + first, end - first);
	}
	RS_SORT(model->ranks, compare_starts);
}

static launches find_launches(const struct rs_model *model)
{
	launches found = { 0 };

	for (size_t first = 0, end; first < model->ranks.count; first = end) {
		const struct rs_rank *ranks = model->ranks.items;
		end = end_of_launch(model, first);
		struct launch launch = { first, end - first, ranks[first].began_ns, RS_NO_TIME,
					 ranks[first].attempt };
		for (size_t i = first; i < end; i++) {
			launch.ended_ns = RS_MAX(launch.ended_ns, ranks[i].last_seen_ns);
			launch.world_size = RS_MAX(launch.world_size, ranks[i].world_size);
		}
		*RS_PUSH(found) = launch;
	}
	RS_SORT(found, compare_launches);
	return found;
}

static uint64_t group_in(int32_t attempt, const struct rs_membership *membership)
{
	return rs_hash_mix(~(uint64_t)attempt, membership->key);
}

/* Whether a launch has groups with unique keys, none of which is a group of this attempt. */
static bool has_foreign_groups(const struct rs_model *model, const struct launch *part,
			       int32_t attempt, const struct rs_map *taken)
{
	bool has_groups = false;

	for (size_t i = part->first; i < part->first + part->count; i++)
		RS_EACH(membership, model->ranks.items[i].memberships) {
			if (!membership->key_is_unique)
				continue;
			if (rs_map_find(taken, group_in(attempt, membership)))
				return false;
			has_groups = true;
		}
	return has_groups;
}

static bool may_belong(const struct rs_model *model, const struct launch *part,
		       const struct launch *whole, const struct rs_map *taken)
{
	if (part->world_size && whole->world_size && part->world_size != whole->world_size)
		return false;
	if (whole->ended_ns != RS_NO_TIME && part->began_ns != RS_NO_TIME &&
	    part->began_ns > whole->ended_ns &&
	    (part->began_ns - CLOCK_SLACK_NS > whole->ended_ns ||
	     has_foreign_groups(model, part, whole->attempt, taken)))
		return false;
	for (size_t i = part->first; i < part->first + part->count; i++)
		if (rs_map_find(taken, rs_hash_mix((uint64_t)whole->attempt,
						   (uint64_t)model->ranks.items[i].rank)))
			return false;
	return true;
}

void rs_join_attempts(struct rs_model *model)
{
	enum {
		MOST_LOOKED_BACK = 8
	};
	launches attempts = { 0 };
	struct rs_map taken = { 0 }; /* the ranks and the groups of each attempt */

	sort_into_launches(model);
	launches found = find_launches(model);
	RS_EACH(part, found) {
		struct launch *whole = NULL;
		for (size_t back = 1; !whole && back <= RS_MIN(attempts.count, MOST_LOOKED_BACK);
		     back++)
			if (may_belong(model, part, &attempts.items[attempts.count - back], &taken))
				whole = &attempts.items[attempts.count - back];
		if (!whole) {
			int32_t next =
				attempts.count ? attempts.items[attempts.count - 1].attempt + 1 : 0;
			whole = RS_PUSH(attempts);
			*whole = *part;
			whole->attempt = RS_MAX(next, RS_MIN(part->restarts, 1 << 24));
		}
		whole->ended_ns = RS_MAX(whole->ended_ns, part->ended_ns);
		for (size_t i = part->first; i < part->first + part->count; i++) {
			model->ranks.items[i].attempt = whole->attempt;
			rs_map_at(&taken, rs_hash_mix((uint64_t)whole->attempt,
						      (uint64_t)model->ranks.items[i].rank));
			RS_EACH(membership, model->ranks.items[i].memberships)
				rs_map_at(&taken, group_in(whole->attempt, membership));
		}
	}
	RS_SORT(model->ranks, compare_places);
	rs_map_fini(&taken);
	RS_CLEAR(attempts);
	RS_CLEAR(found);
}

bool rs_model_next_attempt(const struct rs_model *model, struct rs_attempt *attempt)
{
	size_t first =
		attempt->items ? (size_t)(attempt->items - model->ranks.items) + attempt->count : 0;

	if (first == model->ranks.count)
		return false;
	*attempt = (struct rs_attempt){ .number = model->ranks.items[first].attempt,
					.items = model->ranks.items + first };
	for (; first + attempt->count < model->ranks.count; attempt->count++) {
		const struct rs_rank *rank = &attempt->items[attempt->count];
		if (rank->attempt != attempt->number)
			break;
		attempt->world_size =
			RS_MAX(attempt->world_size, RS_MAX(rank->world_size, rank->rank + 1));
		RS_EACH(membership, rank->memberships)
			attempt->world_size = RS_MAX(attempt->world_size, membership->size);
	}
	return true;
}

static int64_t last_sign(const struct rs_attempt *attempt)
{
	int64_t last_ns = RS_NO_TIME;

	RS_EACH(rank, *attempt)
		last_ns = RS_MAX(last_ns, rank->last_seen_ns);
	return last_ns;
}

/* A helper that a rank forked begins later than the job, and is a smaller attempt inside it. */
struct rs_attempt rs_model_last_attempt(const struct rs_model *model)
{
	struct rs_attempt last = { 0 };

	for (struct rs_attempt next = { 0 }; rs_model_next_attempt(model, &next);) {
		int64_t last_ns = last_sign(&last), next_ns = last_sign(&next);
		bool is_inside = last_ns != RS_NO_TIME && next.items[0].began_ns < last_ns &&
				 next_ns < last_ns + TOGETHER_NS && next.count < last.count;
		if (!is_inside)
			last = next;
	}
	return last;
}

static uint64_t most_ops(const struct rs_attempt *attempt, bool is_part)
{
	uint64_t most = 0;

	RS_EACH(rank, *attempt) {
		uint64_t count =
			rank->unread_ops + rank->lost[RS_LOST_OPS_DISK_LIMIT] + rank->ops.count;
		if (is_part) {
			count = 0;
			RS_EACH_OWN(op, rank->ops)
				count++;
		}
		most = RS_MAX(most, count);
	}
	return most;
}

struct rs_attempt rs_model_main_attempt(const struct rs_model *model)
{
	struct rs_attempt best = rs_model_last_attempt(model);
	bool is_part = model->is_window || model->is_cut;

	if (best.count == model->ranks.count)
		return best;
	uint64_t least_ops = 2 * most_ops(&best, is_part);
	for (struct rs_attempt next = { 0 }; rs_model_next_attempt(model, &next);)
		if (most_ops(&next, is_part) > least_ops) {
			best = next;
			least_ops = most_ops(&next, is_part);
		}
	return best;
}

struct rs_rank *rs_attempt_rank(const struct rs_attempt *attempt, int32_t rank)
{
	struct rs_rank key = { .attempt = attempt->number, .rank = rank };

	if (rank >= 0 && (size_t)rank < attempt->count && attempt->items[rank].rank == rank)
		return &attempt->items[rank];
	return attempt->count
		       ? bsearch(&key, attempt->items, attempt->count, sizeof key, compare_places)
		       : NULL;
}
