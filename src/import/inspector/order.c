/*
 * Inspector counts each function of a communicator apart and leaves operations out, so one count
 * for the group has to come from all its members' logs together.
 */
#include "import/inspector/order.h"

#include <inttypes.h>

/* Operations that touch are taken to have queued, which a plain log does not show. */
#define APART_NS 20000

/* A collective, as all its members share it. */
struct instance {
	uint64_t group;
	int64_t end_ns; /* the earliest that any member gives, on the first rank's clock */
	int64_t longest_ns;
	uint32_t seq;
};

struct ordering {
	struct rs_map numbers;
	RS_ARRAY(struct instance) instances;
	uint64_t unlogged, unmatched;
	uint64_t plain, logged_late;
};

static const struct rs_membership *membership_of(const struct rs_rank *rank, const struct rs_op *op)
{
	return &rank->memberships.items[rs_op_call(rank, op)->membership];
}

static bool is_message(const struct rs_rank *rank, const struct rs_op *op)
{
	return rs_kind_is_p2p(rs_op_call(rank, op)->kind);
}

static uint64_t counter_of(const struct rs_rank *rank, const struct rs_op *op)
{
	return rs_hash_mix(membership_of(rank, op)->key,
			   is_message(rank, op) ? RS_SEND : rs_op_call(rank, op)->kind);
}

static uint64_t key_of(const struct rs_rank *rank, const struct rs_op *op)
{
	return rs_hash_mix(counter_of(rank, op), op->seq);
}

static uint64_t lane_of(const struct rs_call *call)
{
	uint64_t end = (uint64_t)(uint32_t)call->peer << 8 | call->kind;

	return rs_hash_mix(call->membership, rs_kind_is_p2p(call->kind) ? end : 0);
}

static int compare_times(const void *left, const void *right)
{
	return RS_COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* Estimates a rank's clock offset from the collectives that it shares with earlier ranks. */
static int64_t offset_of(const struct ordering *ordering, const struct rs_rank *rank)
{
	static const int64_t most_ns = (int64_t)1 << 58;
	RS_ARRAY(int64_t) offsets = { 0 };

	RS_EACH(op, rank->ops) {
		const uint64_t *number = rs_map_find(&ordering->numbers, key_of(rank, op));
		if (number && *number - 1 < ordering->instances.count)
			*RS_PUSH(offsets) =
				op->end_ns - ordering->instances.items[*number - 1].end_ns;
	}
	RS_SORT(offsets, compare_times);
	int64_t median_ns = offsets.count ? offsets.items[offsets.count / 2] : 0;
	RS_CLEAR(offsets);
	return median_ns > -most_ns && median_ns < most_ns ? median_ns : 0;
}

static void add_instances(struct ordering *ordering, const struct rs_rank *rank, int64_t offset_ns)
{
	RS_EACH(op, rank->ops) {
		if (is_message(rank, op))
			continue;
		uint64_t *number = rs_map_at(&ordering->numbers, key_of(rank, op));
		if (!*number) {
			*RS_PUSH(ordering->instances) =
				(struct instance){ membership_of(rank, op)->key, INT64_MAX };
			*number = ordering->instances.count;
		}
		struct instance *instance = &ordering->instances.items[*number - 1];
		instance->end_ns = RS_MIN(instance->end_ns, op->end_ns - offset_ns);
		if (rs_op_is_timed(op))
			instance->longest_ns =
				RS_MAX(instance->longest_ns, op->end_ns - op->start_ns);
	}
}

static int compare_instances(const void *left, const void *right)
{
	const struct instance *a = *(struct instance *const *)left;
	const struct instance *b = *(struct instance *const *)right;

	if (a->group != b->group)
		return RS_COMPARE(a->group, b->group);
	return a->end_ns != b->end_ns ? RS_COMPARE(a->end_ns, b->end_ns) : RS_COMPARE(a, b);
}

/* A plain line is written some time after its operation, which ended before the next began. */
static int64_t end_before(int64_t end_ns, int64_t next_start_ns)
{
	return RS_MAX(RS_MIN(end_ns, next_start_ns - APART_NS), 0);
}

static void number_instances(struct ordering *ordering)
{
	size_t count = ordering->instances.count;
	struct instance **sorted = RS_NEW(struct instance *, count);

	for (size_t i = 0; i < count; i++)
		sorted[i] = &ordering->instances.items[i];
	rs_sort((void *)sorted, count, sizeof *sorted, compare_instances);
	for (size_t i = 0; i < count; i++)
		sorted[i]->seq =
			i && sorted[i - 1]->group == sorted[i]->group ? sorted[i - 1]->seq + 1 : 1;
	for (size_t i = count; i-- > 1;)
		if (sorted[i]->seq > 1)
			sorted[i - 1]->end_ns = end_before(
				sorted[i - 1]->end_ns, sorted[i]->end_ns - sorted[i]->longest_ns);
	free((void *)sorted);
}

static void move_end(struct rs_op *op, int64_t end_ns)
{
	op->start_ns = end_ns - (op->end_ns - op->start_ns);
	op->end_ns = end_ns;
}

/* Moves each plain operation to before the next of its lane. Notes how many moved far. */
static void place_plain_ops(struct ordering *ordering, struct rs_rank *rank)
{
	struct rs_map next_starts = { 0 };

	for (size_t i = rank->ops.count; i--;) {
		struct rs_op *op = &rank->ops.items[i];
		if (op->source != RS_SOURCE_APPROXIMATE)
			continue;
		uint64_t *next_ns = rs_map_at(&next_starts, lane_of(rs_op_call(rank, op)));
		int64_t end_ns = *next_ns ? end_before(op->end_ns, (int64_t)*next_ns) : op->end_ns;
		ordering->plain++;
		ordering->logged_late += op->end_ns - end_ns > (op->end_ns - op->start_ns) / 2;
		move_end(op, end_ns);
		*next_ns = (uint64_t)op->start_ns;
	}
	rs_map_fini(&next_starts);
}

/* Counts the operations that Inspector numbered but did not log. */
static uint64_t count_unlogged(const struct rs_rank *rank)
{
	struct rs_map highest = { 0 };
	uint64_t numbered = 0;

	RS_EACH(op, rank->ops) {
		uint64_t *seq = rs_map_at(&highest, counter_of(rank, op));
		numbered += op->seq > *seq ? op->seq - *seq : 0;
		*seq = RS_MAX(*seq, op->seq);
	}
	rs_map_fini(&highest);
	return numbered > rank->ops.count ? numbered - rank->ops.count : 0;
}

/* Messages are counted by peer and direction, which holds only up to the first that is missing. */
static void number_messages(struct ordering *ordering, struct rs_rank *rank)
{
	uint32_t *unbroken = RS_NEW(uint32_t, rank->memberships.count);
	struct rs_map present = { 0 }, counts = { 0 };

	RS_EACH(op, rank->ops)
		if (is_message(rank, op))
			rs_map_at(&present, rs_hash_mix(rs_op_call(rank, op)->membership, op->seq));
	for (size_t i = 0; i < rank->memberships.count; i++)
		while (rs_map_find(&present, rs_hash_mix(i, unbroken[i] + 1)))
			unbroken[i]++;
	RS_EACH(op, rank->ops) {
		const struct rs_call *call = rs_op_call(rank, op);
		if (!is_message(rank, op))
			continue;
		op->seq = op->seq <= unbroken[call->membership]
				  ? (uint32_t)++ * rs_map_at(&counts, lane_of(call))
				  : 0;
		ordering->unmatched += !op->seq;
	}
	rs_map_fini(&present);
	rs_map_fini(&counts);
	free(unbroken);
}

static int compare_ops(const void *left, const void *right)
{
	const struct rs_op *a = left, *b = right;
	int64_t a_ns = rs_op_issued_ns(a) == RS_NO_TIME ? a->end_ns : rs_op_issued_ns(a);
	int64_t b_ns = rs_op_issued_ns(b) == RS_NO_TIME ? b->end_ns : rs_op_issued_ns(b);

	return a_ns != b_ns ? RS_COMPARE(a_ns, b_ns) : RS_COMPARE(a->seq, b->seq);
}

/* Gives a rank's operations their final numbers and times. True if any came from plain lines. */
static bool settle(struct ordering *ordering, struct rs_rank *rank, int64_t offset_ns)
{
	bool is_plain = false;

	ordering->unlogged += count_unlogged(rank);
	number_messages(ordering, rank);
	RS_EACH(op, rank->ops) {
		is_plain |= op->source == RS_SOURCE_APPROXIMATE;
		if (is_message(rank, op))
			continue;
		const struct instance *instance =
			&ordering->instances
				 .items[*rs_map_at(&ordering->numbers, key_of(rank, op)) - 1];
		op->seq = instance->seq;
		/* Lines that were written in batches say nothing of ends, so all end together. */
		if (op->source == RS_SOURCE_APPROXIMATE &&
		    ordering->logged_late > ordering->plain / 4)
			move_end(op, instance->end_ns + offset_ns);
	}
	RS_SORT(rank->ops, compare_ops);
	RS_EACH(op, rank->ops)
		op->end_ns = op->start_ns == RS_NO_TIME ? RS_NO_TIME : op->end_ns;
	return is_plain;
}

static void warn(struct rs_model *model, const struct ordering *ordering)
{
	if (ordering->plain)
		rs_model_warn(
			model, "times-approximate",
			"plain Inspector logs say how long operations took, not when: each "
			"is placed just before it was logged, so timelines, clock offsets and "
			"gains are rough; set NCCL_INSPECTOR_DUMP_VERBOSE=1");
	if (ordering->unlogged)
		rs_model_warn(
			model, "ops-unlogged",
			"Inspector left out at least %" PRIu64 " operations, as too small or "
			"overwritten between dumps%s; lower NCCL_INSPECTOR_DUMP_MIN_SIZE_BYTES "
			"and NCCL_INSPECTOR_DUMP_THREAD_INTERVAL_MICROSECONDS to keep more",
			ordering->unlogged,
			ordering->unmatched ? ", and later sends and receives are not matched"
					    : "");
}

void rs_inspector_order(struct rs_model *model, struct rs_rank *const *ranks, size_t count)
{
	struct ordering ordering = { 0 };
	int64_t *offsets_ns = RS_NEW(int64_t, count);

	for (size_t i = 0; i < count; i++) {
		offsets_ns[i] = offset_of(&ordering, ranks[i]);
		add_instances(&ordering, ranks[i], offsets_ns[i]);
		place_plain_ops(&ordering, ranks[i]);
	}
	number_instances(&ordering);
	for (size_t i = 0; i < count; i++)
		if (settle(&ordering, ranks[i], offsets_ns[i])) {
			/* Its times carry its own delay in logging, as if its clock were apart. */
			ranks[i]->clock = rs_model_format(model, "inspector %zu", i);
		}
	warn(model, &ordering);
	rs_map_fini(&ordering.numbers);
	RS_CLEAR(ordering.instances);
	free(offsets_ns);
}
