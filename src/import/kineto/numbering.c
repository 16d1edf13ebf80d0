/*
 * Matching operations across ranks. A trace is a window on a job, and the ranks' windows need not
 * open together. So each rank's count on a lane starts where PyTorch's own sequence numbers put it,
 * or else the steps; and a lane whose members then disagree is not matched at all.
 */
#include "import/kineto/trace.h"

/* One rank's operations on one lane. */
struct strand {
	uint64_t lane;
	struct rs_kineto_rank *rank;
	RS_ARRAY(uint32_t) ops;
	int64_t skipped; /* of the lane's operations, before the first of these */
};

typedef RS_ARRAY(struct strand) strands;

/* The strands of one lane. */
struct lane {
	struct strand *items;
	size_t count;
};

static struct rs_op *op_at(const struct strand *strand, size_t index)
{
	return &strand->rank->rank.ops.items[strand->ops.items[index]];
}

static const struct rs_kineto_place *place_at(const struct strand *strand, size_t index)
{
	return &strand->rank->places[strand->ops.items[index]];
}

/* False for a message whose ends are not both known. */
static bool find_lane(const struct rs_rank *rank, const struct rs_call *call, uint64_t *lane)
{
	const struct rs_membership *membership = &rank->memberships.items[call->membership];
	uint32_t own = (uint32_t)membership->index, peer = (uint32_t)call->peer;

	*lane = rs_hash_mix(rank->launch_key, membership->key);
	if (!rs_kind_is_p2p(call->kind))
		return true;
	*lane = rs_hash_mix(*lane, call->kind == RS_SEND ? (uint64_t)own << 32 | peer
							 : (uint64_t)peer << 32 | own);
	return membership->index >= 0 && call->peer >= 0;
}

static void add_strands(strands *all, struct rs_kineto_rank *rank)
{
	struct rs_map numbers = { 0 };
	size_t first = all->count;
	uint64_t lane;

	for (uint32_t i = 0; i < rank->rank.ops.count; i++) {
		const struct rs_call *call = rs_op_call(&rank->rank, &rank->rank.ops.items[i]);
		if (rank->places[i].is_unmatched || !find_lane(&rank->rank, call, &lane))
			continue;
		size_t number = first + rs_map_number(&numbers, lane + (call->kind == RS_RECV));
		while (number >= all->count)
			*RS_PUSH(*all) = (struct strand){ .lane = lane, .rank = rank };
		*RS_PUSH(all->items[number].ops) = i;
	}
	rs_map_fini(&numbers);
}

static bool align_by_seq(struct lane lane)
{
	RS_EACH(strand, lane)
		if (place_at(strand, 0)->seq < 0)
			return false;
	RS_EACH(strand, lane)
		strand->skipped = place_at(strand, 0)->seq;
	return true;
}

/* The first operation of the first step that all have is the same on all. */
static void align_by_step(struct lane lane)
{
	int64_t shared_step = -1;

	RS_EACH(strand, lane) {
		if (strand->rank->first_step < 0)
			return;
		shared_step = RS_MAX(shared_step, strand->rank->first_step);
	}
	RS_EACH(strand, lane) {
		size_t before = 0;
		while (before < strand->ops.count && place_at(strand, before)->step >= 0 &&
		       place_at(strand, before)->step < shared_step)
			before++;
		strand->skipped = -(int64_t)before;
	}
}

static void count_from_1(struct lane lane)
{
	int64_t least = INT64_MAX;

	RS_EACH(strand, lane)
		least = RS_MIN(least, strand->skipped);
	RS_EACH(strand, lane)
		for (size_t i = 0; i < strand->ops.count; i++)
			op_at(strand, i)->seq =
				(uint32_t)(strand->skipped - least + (int64_t)i + 1);
}

static bool differ(const struct strand *a, size_t in_a, const struct strand *b, size_t in_b)
{
	const struct rs_op *left = op_at(a, in_a), *right = op_at(b, in_b);
	unsigned kind = rs_op_call(&a->rank->rank, left)->kind;
	unsigned other_kind = rs_op_call(&b->rank->rank, right)->kind;

	if (kind != other_kind && !rs_kind_is_p2p(kind))
		return true;
	return kind != RS_ALL_TO_ALL && kind != RS_KIND_UNKNOWN && left->bytes != right->bytes &&
	       left->bytes != RS_NO_BYTES && right->bytes != RS_NO_BYTES;
}

static bool disagrees(struct lane lane)
{
	const struct strand *longest = lane.items;

	RS_EACH(strand, lane)
		longest = strand->ops.count > longest->ops.count ? strand : longest;
	RS_EACH(strand, lane)
		for (size_t i = 0; i < strand->ops.count; i++) {
			size_t same = (size_t)(strand->skipped - longest->skipped) + i;
			if (same < longest->ops.count && differ(strand, i, longest, same))
				return true;
		}
	return false;
}

/* That a rank's window closed before it made a call does not mean that the others waited for it. */
static void unmatch_open_ends(struct lane lane)
{
	uint32_t reached_by_all = UINT32_MAX;

	RS_EACH(strand, lane)
		reached_by_all = RS_MIN(reached_by_all, op_at(strand, strand->ops.count - 1)->seq);
	RS_EACH(strand, lane)
		for (size_t i = 0; i < strand->ops.count; i++) {
			struct rs_op *op = op_at(strand, i);
			if (op->state != RS_DONE && (op->seq > reached_by_all || lane.count == 1))
				op->seq = 0;
		}
}

static void unmatch(struct rs_model *model, struct lane lane)
{
	const struct rs_rank *rank = &lane.items->rank->rank;
	const struct rs_call *call = rs_op_call(rank, op_at(lane.items, 0));

	rs_model_warn(model, "calls-unmatched",
		      "the ranks' traces show different calls on group %s, so those are not "
		      "matched, and nobody is blamed for them; profile the same steps on all "
		      "ranks, or record the job with `ringside run`",
		      rank->memberships.items[call->membership].name);
	RS_EACH(strand, lane)
		for (size_t i = 0; i < strand->ops.count; i++)
			op_at(strand, i)->seq = 0;
}

static void number_lane(struct rs_model *model, struct lane lane)
{
	bool is_certain = align_by_seq(lane);

	if (!is_certain)
		align_by_step(lane);
	count_from_1(lane);
	if (!is_certain && disagrees(lane))
		unmatch(model, lane);
	unmatch_open_ends(lane);
}

static int compare_strands(const void *left, const void *right)
{
	const struct strand *a = left, *b = right;

	return a->lane != b->lane ? RS_COMPARE(a->lane, b->lane) : RS_COMPARE(a->rank, b->rank);
}

/* A schedule that repeats writes several traces for each rank. Each round becomes an attempt. */
static void tell_rounds_apart(struct rs_kineto_rank *ranks, size_t count)
{
	struct rs_map seen = { 0 };
	bool repeats = false;

	for (size_t i = 0; i < count; i++)
		repeats |= ranks[i].rank.rank >= 0 &&
			   (*rs_map_at(&seen, (uint64_t)ranks[i].rank.rank))++;
	for (size_t i = 0; i < count && repeats; i++)
		ranks[i].rank.launch_key = rs_hash_mix((uint64_t)ranks[i].rank.world_size,
						       (uint64_t)ranks[i].first_step);
	rs_map_fini(&seen);
}

void rs_kineto_number(struct rs_model *model, struct rs_kineto_rank *ranks, size_t count)
{
	strands all = { 0 };

	tell_rounds_apart(ranks, count);
	for (size_t i = 0; i < count; i++)
		add_strands(&all, &ranks[i]);
	RS_SORT(all, compare_strands);
	for (size_t first = 0, end = 0; first < all.count; first = end) {
		while (end < all.count && all.items[end].lane == all.items[first].lane)
			end++;
		number_lane(model, (struct lane){ all.items + first, end - first });
	}
	RS_EACH(strand, all)
		RS_CLEAR(strand->ops);
	RS_CLEAR(all);
}
