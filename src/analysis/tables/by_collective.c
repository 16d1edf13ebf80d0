#include "analysis/tables/by_collective.h"

#include <math.h>

#include "analysis/bandwidth.h"
#include "base/intervals.h"
#include "base/parallel.h"
#include "base/stats.h"
#include "model/ends.h"
#include "model/label.h"

/* What a row needs only while it is being built. */
struct tally {
	const struct rs_rank *rank; /* the one being counted */
	uint64_t ops_of_rank, most_ops_of_a_rank, instances;
	bool has_unmatched;
	double pooled_bytes;
	double *durations_end, *transfers_end;
	uint64_t wait_ns;
};

/* A call's latest operations, which are of one size and have yet to be counted in their row. */
struct shortcut {
	uint64_t bytes;
	uint32_t row, ops, timed_ops, instances;
};

struct builder {
	const struct rs_model *model;
	const struct rs_arrivals *arrivals;
	struct rs_by_collective *section;
	RS_ARRAY(struct tally) tallies; /* beside the rows */
	struct rs_map row_numbers;
	uint32_t *row_of_op;        /* over all ranks, in order */
	uint32_t *row_of_instance;  /* plus one: the first row that counted it */
	uint32_t *kept_from_seq;    /* by group: from where a lower member has every call, or 0 */
	struct rs_map further_rows; /* of instances whose members disagree */
	uint64_t *all_to_all_bytes; /* by instance, plus one, so that unknown is least */
};

static bool has_all_to_all(const struct rs_rank *rank)
{
	RS_EACH(call, rank->calls)
		if (call->kind == RS_ALL_TO_ALL)
			return true;
	return false;
}

/* Members of an uneven all-to-all differ in size, yet it must be counted once. */
static void size_all_to_alls(struct builder *builder, const struct rs_rank *rank)
{
	if (!builder->all_to_all_bytes)
		builder->all_to_all_bytes = RS_NEW(uint64_t, builder->model->instance_count);
	RS_EACH(op, rank->ops) {
		size_t instance = rs_op_instance(rank, op);
		if (instance == RS_NO_INSTANCE || rs_op_call(rank, op)->kind != RS_ALL_TO_ALL)
			continue;
		uint64_t *most = &builder->all_to_all_bytes[instance];
		*most = RS_MAX(*most, op->bytes + 1);
	}
}

static uint64_t row_key(const struct rs_call *call, bool is_pooled, uint64_t size)
{
	return rs_hash_mix(rs_hash_mix(call->group, call->kind * 2U + is_pooled), size);
}

static uint32_t find_row(struct builder *builder, const struct rs_call *call, uint64_t bytes)
{
	uint64_t key = row_key(call, false, bytes);
	const uint64_t *exact = rs_map_find(&builder->row_numbers, key);

	if (exact)
		return (uint32_t)*exact;
	bool is_pooled =
		builder->tallies.count >= RS_MOST_EXACT_ROWS && bytes && bytes != RS_NO_BYTES;
	if (is_pooled)
		key = row_key(call, true, (uint64_t)__builtin_clzll(bytes));
	size_t number = rs_map_number(&builder->row_numbers, key);
	if (number == builder->tallies.count) {
		*RS_PUSH(builder->tallies) = (struct tally){ 0 };
		*RS_PUSH(builder->section->rows) = (struct rs_collective_row){
			.group = &builder->model->groups.items[call->group],
			.kind = call->kind,
			.is_pooled = is_pooled,
			.bytes = bytes,
		};
	}
	return (uint32_t)number;
}

static void flush(struct builder *builder, const struct rs_rank *rank,
		  const struct shortcut *shortcut)
{
	if (!shortcut->ops)
		return;
	struct rs_collective_row *row = &builder->section->rows.items[shortcut->row];
	struct tally *tally = &builder->tallies.items[shortcut->row];

	row->ops += shortcut->ops;
	row->timed_ops += shortcut->timed_ops;
	if (row->is_pooled)
		tally->pooled_bytes += (double)shortcut->bytes * shortcut->ops;
	tally->instances += shortcut->instances;
	tally->ops_of_rank = (tally->rank == rank ? tally->ops_of_rank : 0) + shortcut->ops;
	tally->rank = rank;
	tally->most_ops_of_a_rank = RS_MAX(tally->most_ops_of_a_rank, tally->ops_of_rank);
}

static struct shortcut shortcut_to(struct builder *builder, const struct rs_call *call,
				   uint64_t bytes)
{
	uint32_t number = find_row(builder, call, bytes);
	struct rs_collective_row *row = &builder->section->rows.items[number];

	rs_label_merge(&row->dtype, rs_dtype_name(call->dtype));
	rs_label_merge(&row->algorithm, call->algorithm);
	rs_label_merge(&row->protocol, call->protocol);
	return (struct shortcut){ bytes, number };
}

static bool is_new_to_row(struct builder *builder, size_t instance, uint32_t row)
{
	uint32_t *first = &builder->row_of_instance[instance];

	if (*first == row + 1 || *first == RS_NONE)
		return false;
	if (*first)
		return !(*rs_map_at(&builder->further_rows, rs_hash_mix(instance, row)))++;
	*first = row + 1;
	return true;
}

/*
 * Ranks may drift further apart than a window's margins. A finished collective that a lower member
 * lacks here was still made by that member, so the window that has its part counts it.
 */
static bool is_counted_elsewhere(const struct builder *builder, const struct rs_call *call,
				 const struct rs_op *op, size_t instance)
{
	uint32_t from_seq = builder->kept_from_seq[call->group];

	return !builder->row_of_instance[instance] && from_seq && op->seq >= from_seq &&
	       op->state == RS_DONE && rs_kind_synchronizes(call->kind);
}

static void note_kept_calls(struct builder *builder, const struct rs_rank *rank)
{
	if (rank->lost[RS_LOST_OPS_OVERWRITTEN] || rank->lost[RS_LOST_OPS_NO_SLOT] ||
	    rank->has_damaged_log || rank->ends_early)
		return;
	bool begins_here = rank->lost[RS_LOST_OPS_DISK_LIMIT] && !rank->unread_ops;
	RS_EACH(membership, rank->memberships)
		if (!begins_here && !membership->hides_replays && !membership->miscounts_replays)
			builder->kept_from_seq[membership->group] = 1;
	for (size_t i = 0; begins_here && i < rank->ops.count; i++) {
		const struct rs_call *call = rs_op_call(rank, &rank->ops.items[i]);
		if (!builder->kept_from_seq[call->group] && !rs_kind_is_p2p(call->kind))
			builder->kept_from_seq[call->group] = rank->ops.items[i].seq;
	}
}

static uint32_t count_op(struct builder *builder, const struct rs_rank *rank,
			 const struct rs_op *op, struct shortcut *shortcut)
{
	const struct rs_call *call = rs_op_call(rank, op);
	size_t instance = rs_op_instance(rank, op);
	bool is_matched = instance != RS_NO_INSTANCE && !rs_kind_is_p2p(call->kind);
	uint64_t bytes = op->bytes;

	if (is_matched && call->kind == RS_ALL_TO_ALL && builder->all_to_all_bytes)
		bytes = builder->all_to_all_bytes[instance] - 1;
	if (!shortcut->ops || shortcut->bytes != bytes) {
		flush(builder, rank, shortcut);
		*shortcut = shortcut_to(builder, call, bytes);
	}
	if (!is_matched)
		builder->tallies.items[shortcut->row].has_unmatched = true;
	shortcut->ops++;
	shortcut->timed_ops += rs_op_has_duration(op);
	shortcut->instances += is_matched && !is_counted_elsewhere(builder, call, op, instance) &&
			       is_new_to_row(builder, instance, shortcut->row);
	return shortcut->row;
}

/* A collective is counted by the window that owns its lowest member's part. */
static void leave_to_neighbour(struct builder *builder, size_t instance)
{
	if (instance != RS_NO_INSTANCE && !builder->row_of_instance[instance])
		builder->row_of_instance[instance] = RS_NONE;
}

static void count_ops(struct builder *builder)
{
	uint32_t *row = builder->row_of_op;

	RS_EACH(rank, builder->model->ranks) {
		if (rank->is_hidden)
			continue;
		struct shortcut *shortcuts = RS_NEW(struct shortcut, rank->calls.count);
		RS_EACH(op, rank->ops)
			if (op->is_margin)
				leave_to_neighbour(builder, rs_op_instance(rank, op));
			else
				*row++ = count_op(builder, rank, op, &shortcuts[op->call]);
		for (size_t call = 0; call < rank->calls.count; call++)
			flush(builder, rank, &shortcuts[call]);
		free(shortcuts);
		if (builder->model->is_window && !builder->model->is_cut)
			note_kept_calls(builder, rank);
	}
}

static void gather_op(struct tally *tally, const struct rs_op *op, int64_t split_ns)
{
	if (rs_op_has_duration(op))
		*tally->durations_end++ = (double)rs_elapsed_ns(op->start_ns, op->end_ns);
	if (split_ns != RS_NO_TIME) {
		if (rs_op_has_duration(op))
			*tally->transfers_end++ = (double)rs_elapsed_ns(split_ns, op->end_ns);
		tally->wait_ns += rs_elapsed_ns(op->start_ns, split_ns);
	}
}

/* Puts the durations of each row side by side, and after them its transfer times. */
static void gather_durations(struct builder *builder, double *durations)
{
	struct tally *tallies = builder->tallies.items;
	const uint32_t *row = builder->row_of_op;

	for (size_t i = 0; i < builder->tallies.count; i++) {
		tallies[i].durations_end = durations;
		tallies[i].transfers_end = durations + builder->section->rows.items[i].timed_ops;
		durations += 2 * builder->section->rows.items[i].timed_ops;
	}
	RS_EACH(rank, builder->model->ranks) {
		if (rank->is_hidden)
			continue;
		RS_EACH_OWN(op, rank->ops)
			gather_op(&tallies[*row++], op,
				  rs_transfer_start_ns(builder->arrivals, rank, op));
	}
}

static void split_row(struct rs_collective_row *row, const struct tally *tally)
{
	double *transfers = tally->durations_end, transfer_ns = 0;

	row->split_ops = (uint64_t)(tally->transfers_end - transfers);
	for (size_t i = 0; i < row->split_ops; i++)
		transfer_ns += transfers[i];
	row->wait_ns = row->split_ops ? (double)tally->wait_ns : NAN;
	row->transfer_ns = row->split_ops ? transfer_ns : NAN;
}

static void set_bandwidths(struct rs_collective_row *row)
{
	row->algbw_gbs = rs_algorithm_gbs(row->kind, row->bytes, row->p50_ns);
	row->busbw_gbs = row->algbw_gbs * rs_bus_factor(row->kind, row->group->size);
	row->transfer_algbw_gbs = rs_algorithm_gbs(row->kind, row->bytes, row->transfer_p50_ns);
	row->transfer_busbw_gbs =
		row->transfer_algbw_gbs * rs_bus_factor(row->kind, row->group->size);
}

static void finish_row(void *context, size_t index)
{
	const struct builder *builder = context;
	const struct tally *tally = &builder->tallies.items[index];
	struct rs_collective_row *row = &builder->section->rows.items[index];
	double *durations = tally->durations_end - row->timed_ops;
	double total_ns = row->timed_ops ? 0 : NAN, max_ns = total_ns;

	/* Operations that could not be matched still show that so many collectives took place. */
	row->count = rs_kind_is_p2p(row->kind)
			     ? row->ops
			     : RS_MAX(tally->instances,
				      tally->has_unmatched ? tally->most_ops_of_a_rank : 0);
	if (row->is_pooled)
		row->bytes = (uint64_t)fmin(tally->pooled_bytes / (double)row->ops, 0x1p63);
	for (size_t i = 0; i < row->timed_ops; i++) {
		total_ns += durations[i];
		max_ns = RS_MAX(max_ns, durations[i]);
	}
	row->total_ns = total_ns;
	row->max_ns = max_ns;
	split_row(row, tally);
	if (builder->model->is_window) {
		rs_histogram_add_all(&row->durations, durations, row->timed_ops);
		rs_histogram_add_all(&row->transfers, tally->durations_end, row->split_ops);
		return;
	}
	rs_quantile_pair(durations, row->timed_ops, &row->p50_ns, &row->p99_ns);
	row->transfer_p50_ns = rs_quantile(tally->durations_end, row->split_ops, 0.5);
	set_bandwidths(row);
}

static int by_group_kind_and_size(const void *left, const void *right)
{
	const struct rs_collective_row *a = left, *b = right;

	if (a->group != b->group)
		return RS_COMPARE(a->group, b->group);
	if (a->kind != b->kind)
		return RS_COMPARE(a->kind, b->kind);
	return a->bytes != b->bytes ? RS_COMPARE(a->bytes, b->bytes) : a->is_pooled - b->is_pooled;
}

void rs_by_collective_init(struct rs_by_collective *section, const struct rs_arrivals *arrivals)
{
	const struct rs_model *model = arrivals->model;
	struct builder builder = { .model = model, .arrivals = arrivals, .section = section };
	size_t op_count = 0;

	*section = (struct rs_by_collective){ 0 };
	RS_EACH(rank, model->ranks) {
		op_count += rank->ops.count;
		if (has_all_to_all(rank))
			size_all_to_alls(&builder, rank);
	}
	RS_RESERVE(builder.tallies, 1);
	builder.row_of_op = RS_NEW(uint32_t, op_count);
	builder.row_of_instance = RS_NEW(uint32_t, model->instance_count);
	builder.kept_from_seq = RS_NEW(uint32_t, model->groups.count);
	count_ops(&builder);
	free(builder.kept_from_seq);
	free(builder.all_to_all_bytes);
	free(builder.row_of_instance);
	rs_map_fini(&builder.further_rows);
	rs_map_fini(&builder.row_numbers);

	double *durations = RS_NEW(double, 2 * op_count);
	gather_durations(&builder, durations);
	rs_parallel_for(section->rows.count, finish_row, &builder);
	RS_SORT(section->rows, by_group_kind_and_size);
	free(durations);
	free(builder.row_of_op);
	RS_CLEAR(builder.tallies);
}

static uint64_t key_of(const struct rs_collective_row *row, bool is_pooled)
{
	return rs_hash_mix(rs_hash_mix((uintptr_t)row->group, row->kind * 2U + is_pooled),
			   is_pooled ? (uint64_t)__builtin_clzll(row->bytes | 1) : row->bytes);
}

static void add_row(struct rs_collective_row *row, const struct rs_collective_row *own)
{
	if (row->is_pooled)
		row->bytes = (uint64_t)fmin(((double)row->bytes * (double)row->ops +
					     (double)own->bytes * (double)own->ops) /
						    (double)(row->ops + own->ops),
					    0x1p63);
	row->count += own->count;
	row->ops += own->ops;
	row->timed_ops += own->timed_ops;
	row->split_ops += own->split_ops;
	rs_label_merge(&row->dtype, own->dtype);
	rs_label_merge(&row->algorithm, own->algorithm);
	rs_label_merge(&row->protocol, own->protocol);
	rs_add_known(&row->total_ns, own->total_ns);
	rs_add_known(&row->wait_ns, own->wait_ns);
	rs_add_known(&row->transfer_ns, own->transfer_ns);
	row->max_ns = fmax(row->max_ns, own->max_ns);
	rs_histogram_merge(&row->durations, &own->durations);
	rs_histogram_merge(&row->transfers, &own->transfers);
}

void rs_by_collective_merge(struct rs_by_collective *section, struct rs_map *numbers,
			    const struct rs_by_collective *window)
{
	RS_EACH(own, window->rows) {
		bool is_pooled = own->is_pooled || (section->rows.count >= RS_MOST_EXACT_ROWS &&
						    own->bytes && own->bytes != RS_NO_BYTES &&
						    !rs_map_find(numbers, key_of(own, false)));
		size_t number = rs_map_number(numbers, key_of(own, is_pooled));
		while (section->rows.count <= number)
			*RS_PUSH(section->rows) = (struct rs_collective_row){
				own->group,      own->kind,     is_pooled,      own->bytes,
				.total_ns = NAN, .max_ns = NAN, .wait_ns = NAN, .transfer_ns = NAN
			};
		add_row(&section->rows.items[number], own);
	}
}

void rs_by_collective_finish(struct rs_by_collective *section)
{
	RS_EACH(row, section->rows) {
		row->p50_ns = fmin(rs_histogram_quantile(&row->durations, 0.5), row->max_ns);
		row->p99_ns = fmin(rs_histogram_quantile(&row->durations, 0.99), row->max_ns);
		row->transfer_p50_ns = rs_histogram_quantile(&row->transfers, 0.5);
		set_bandwidths(row);
	}
	RS_SORT(section->rows, by_group_kind_and_size);
}

void rs_by_collective_fini(struct rs_by_collective *section)
{
	RS_EACH(row, section->rows) {
		RS_CLEAR(row->durations.counts);
		RS_CLEAR(row->transfers.counts);
	}
	RS_CLEAR(section->rows);
}
