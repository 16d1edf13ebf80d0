/*
 * Global ranks for processes whose launcher gave none: their places in the group that has them all.
 */
#include <string.h>

#include "base/sets.h"
#include "model/join.h"

struct inference {
	struct rs_model *model;
	struct rs_map sizes; /* of groups, by key */
	size_t *jobs;        /* sets of ranks that share groups */
};

static bool may_be_world(const struct rs_membership *membership)
{
	return membership->key_is_unique && !membership->members && membership->index >= 0;
}

static void survey(struct inference *inference)
{
	struct rs_model *model = inference->model;
	struct rs_map first_members = { 0 };

	for (size_t i = 0; i < model->ranks.count; i++)
		RS_EACH(membership, model->ranks.items[i].memberships) {
			if (!may_be_world(membership))
				continue;
			uint64_t *size = rs_map_at(&inference->sizes, membership->key);
			uint64_t *first = rs_map_at(&first_members, membership->key);
			*size = RS_MAX(*size,
				       (uint64_t)RS_MAX(membership->size, membership->index + 1));
			if (!*first)
				*first = i + 1;
			rs_sets_join(inference->jobs, *first - 1, i);
		}
	rs_map_fini(&first_members);
}

static int32_t size_of(const struct inference *inference, const struct rs_membership *membership)
{
	return (int32_t)*rs_map_find(&inference->sizes, membership->key);
}

static const struct rs_membership *largest_group(const struct inference *inference,
						 const struct rs_rank *rank)
{
	const struct rs_membership *largest = NULL;

	RS_EACH(membership, rank->memberships)
		if (may_be_world(membership) &&
		    (!largest || size_of(inference, membership) > size_of(inference, largest)))
			largest = membership;
	return largest;
}

/* Workers that one task spawned all inherit that task's rank. */
static void distrust_inherited_ranks(struct inference *inference)
{
	struct rs_model *model = inference->model;
	bool *is_wrong = RS_NEW(bool, model->ranks.count); /* by job */
	struct rs_map claims = { 0 };

	for (size_t i = 0; i < model->ranks.count; i++) {
		const struct rs_rank *rank = &model->ranks.items[i];
		const struct rs_membership *largest = largest_group(inference, rank);
		if (!largest || rank->rank < 0)
			continue;
		uint64_t *claim =
			rs_map_at(&claims, rs_hash_mix(largest->key, (uint64_t)rank->rank));
		is_wrong[rs_sets_find(inference->jobs, i)] |=
			*claim && *claim != (uint64_t)largest->index + 1;
		*claim = (uint64_t)largest->index + 1;
	}
	for (size_t i = 0; i < model->ranks.count; i++)
		if (is_wrong[rs_sets_find(inference->jobs, i)]) {
			model->ranks.items[i].rank = -1;
			model->ranks.items[i].world_size = 0;
		}
	rs_map_fini(&claims);
	free(is_wrong);
}

struct job {
	const struct rs_membership *world; /* its largest group */
	int32_t next_spare;
};

static const struct rs_membership *membership_like(const struct rs_rank *rank,
						   const struct rs_membership *like)
{
	RS_EACH(membership, rank->memberships)
		if (like && membership->key == like->key)
			return membership;
	return NULL;
}

static void infer(struct inference *inference, struct job *jobs)
{
	struct rs_model *model = inference->model;
	int32_t next_lone = 0;

	for (size_t i = 0; i < model->ranks.count; i++) {
		struct job *job = &jobs[rs_sets_find(inference->jobs, i)];
		const struct rs_membership *largest =
			largest_group(inference, &model->ranks.items[i]);
		if (largest && (!job->world || size_of(inference, largest) > job->next_spare)) {
			job->world = largest;
			job->next_spare = size_of(inference, largest);
		}
		next_lone = RS_MAX(next_lone, model->ranks.items[i].rank + 1);
		next_lone = RS_MAX(next_lone, job->next_spare);
	}
	for (size_t i = 0; i < model->ranks.count; i++) {
		struct rs_rank *rank = &model->ranks.items[i];
		struct job *job = &jobs[rs_sets_find(inference->jobs, i)];
		const struct rs_membership *world = membership_like(rank, job->world);
		if (rank->rank >= 0)
			continue;
		if (world) {
			rank->rank = world->index;
			rank->world_size = world->size;
			rank->launch_key = rs_hash_mix(rank->launch_key, world->key);
			continue;
		}
		rank->rank = job->world ? job->next_spare++ : next_lone++;
		if (job->world)
			rank->launch_key = rs_hash_mix(rank->launch_key, job->world->key);
		if (model->ranks.count > 1)
			rs_model_warn(model, "rank-guessed",
				      "%s does not say which rank it is, and is shown as rank %d; "
				      "set RANK in each process",
				      rank->path, rank->rank);
	}
}

/* Inputs are read in any order, and the result must not depend on it. */
static int compare_origins(const void *left, const void *right)
{
	const struct rs_rank *a = left, *b = right;
	int order = strverscmp(a->path ? a->path : "", b->path ? b->path : "");

	if (order || a->rank != b->rank)
		return order ? order : RS_COMPARE(a->rank, b->rank);
	if (!a->memberships.count || !b->memberships.count)
		return RS_COMPARE(a->memberships.count, b->memberships.count);
	return RS_COMPARE(a->memberships.items[0].index, b->memberships.items[0].index);
}

void rs_join_ranks(struct rs_model *model)
{
	struct inference inference = { .model = model, .jobs = rs_sets_create(model->ranks.count) };
	struct job *jobs = RS_NEW(struct job, model->ranks.count);

	RS_SORT(model->ranks, compare_origins);
	survey(&inference);
	distrust_inherited_ranks(&inference);
	infer(&inference, jobs);
	rs_map_fini(&inference.sizes);
	free(inference.jobs);
	free(jobs);
}
