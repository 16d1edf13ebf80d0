#include <math.h>

#include "analysis/live_folds.h"

struct folding {
	rs_folds folds;
	struct rs_map places, seen_hosts, seen_groups;
};

/* In a stalled job, how far a rank has come tells it apart; in a running one that is chance. */
static uint64_t likeness(const struct rs_live *live, const struct rs_live_rank *row)
{
	const uint64_t traits[] = {
		row->role,
		row->ending,
		(uint32_t)row->status,
		row->is_stopped,
		row->kind,
		row->is_inside,
		row->is_inside || row->state == RS_FAILED ? row->state : 0,
		row->activity,
		(uintptr_t)row->site,
		(uintptr_t)row->straggler,
		!row->group,
		live->is_stalled ? row->seq : 0,
	};

	return rs_hash_bytes(traits, sizeof traits);
}

static bool is_new(struct rs_map *seen, size_t place, const void *thing)
{
	return thing && !(*rs_map_at(seen, rs_hash_mix(place, (uintptr_t)thing)))++;
}

static void merge(struct rs_fold *fold, const struct rs_live_rank *row)
{
	struct rs_live_rank *all = &fold->all;
	double count = (double)fold->ranks.count;

	all->seq = all->seq == row->seq ? all->seq : 0;
	all->bytes = all->bytes == row->bytes ? all->bytes : RS_NO_BYTES;
	all->age_ns = fmax(all->age_ns, row->age_ns);
	all->step = fmin(all->step, row->step);
	all->comm_share = (all->comm_share * count + row->comm_share) / (count + 1);
	all->wait_share = (all->wait_share * count + row->wait_share) / (count + 1);
	rs_traffic_add(&all->traffic, &row->traffic);
}

static void add_row(struct folding *folding, uint64_t key, const struct rs_live_rank *row)
{
	size_t place = rs_map_number(&folding->places, key);

	if (place == folding->folds.count)
		*RS_PUSH(folding->folds) = (struct rs_fold){ .all = *row };
	else
		merge(&folding->folds.items[place], row);
	struct rs_fold *fold = &folding->folds.items[place];
	*RS_PUSH(fold->ranks) = row->rank;
	fold->host_count += is_new(&folding->seen_hosts, place, row->host);
	fold->group_count += is_new(&folding->seen_groups, place, row->group);
}

static void add_unrecorded(rs_folds *folds, const struct rs_live *live)
{
	struct rs_fold fold = { .all = { .role = RS_ROLE_UNRECORDED,
					 .bytes = RS_NO_BYTES,
					 .age_ns = NAN,
					 .step = NAN,
					 .comm_share = NAN,
					 .wait_share = NAN } };
	size_t next = 0;

	for (int32_t rank = 0; rank < live->world_size; rank++) {
		if (next < live->ranks.count && live->ranks.items[next].rank == rank)
			next++;
		else
			*RS_PUSH(fold.ranks) = rank;
	}
	if (fold.ranks.count)
		*RS_PUSH(*folds) = fold;
}

static int compare_interest(const void *left, const void *right)
{
	const struct rs_live_rank *a = &((const struct rs_fold *)left)->all,
				  *b = &((const struct rs_fold *)right)->all;

	if (a->role != b->role)
		return RS_COMPARE(a->role, b->role);
	if (a->role == RS_ROLE_LATE) /* the blame lists the worst first */
		return RS_COMPARE(a->straggler, b->straggler);
	return RS_COMPARE(a->rank, b->rank);
}

rs_folds rs_live_fold(const struct rs_live *live, bool folds)
{
	struct folding folding = { 0 };

	RS_EACH(row, live->ranks)
		add_row(&folding, folds ? likeness(live, row) : (uint64_t)row->rank, row);
	add_unrecorded(&folding.folds, live);
	RS_SORT(folding.folds, compare_interest);
	rs_map_fini(&folding.places);
	rs_map_fini(&folding.seen_hosts);
	rs_map_fini(&folding.seen_groups);
	return folding.folds;
}

void rs_folds_fini(rs_folds *folds)
{
	RS_EACH(fold, *folds)
		RS_CLEAR(fold->ranks);
	RS_CLEAR(*folds);
}
