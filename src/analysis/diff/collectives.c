/* Matches the operations of two runs by what their groups are for, as names differ between runs. */
#include <math.h>
#include <string.h>

#include "analysis/arrivals.h"
#include "analysis/diff/parts.h"
#include "analysis/tables/by_collective.h"
#include "base/intervals.h"
#include "model/ends.h"
#include "model/label.h"

#define LEAST_NOISE 0.05

struct tally {
	struct rs_series durations[2], transfers[2];
};

struct rs_diff_matcher {
	struct rs_diff *diff;
	RS_ARRAY(struct tally) tallies; /* beside the rows */
	struct rs_map row_numbers;
	size_t windows[2], room[2]; /* read so far; and that the series are laid out for */
	/* Of the window being read. */
	int run;
	const struct rs_arrivals *arrivals;
	const char **roles; /* by group */
};

/* Both runs' strings go to one pool, where equal text is an equal pointer. */
static const char *shared(const struct rs_diff_matcher *matcher, const char *text)
{
	return rs_model_string(matcher->diff->models[0], text);
}

static const char *describe(struct rs_model *pool, const struct rs_group *group, int32_t world_size)
{
	const char *text = group->description;
	int32_t first = rs_group_member(group, 0), second = rs_group_member(group, 1);

	if (text && *text && strcmp(text, "undefined") != 0) /* PyTorch's word for none */
		return rs_model_string(pool, text);
	if (group->size == world_size)
		return rs_model_string(pool, "all ranks");
	if (first < 0 || second < 0 || second == first + 1)
		return rs_model_format(pool, "%d ranks", group->size);
	return rs_model_format(pool, "%d ranks, %d apart", group->size, abs(second - first));
}

/* Groups that look alike are told apart by the order in which a rank made them. */
static void name_roles(struct rs_diff_matcher *matcher, const struct rs_model *model)
{
	struct rs_model *pool = matcher->diff->models[0];
	int32_t world_size = rs_model_last_attempt(model).world_size;

	RS_EACH(rank, model->ranks) {
		struct rs_map seen = { 0 };
		RS_EACH(membership, rank->memberships) {
			const struct rs_group *group = &model->groups.items[membership->group];
			const char *looks = describe(pool, group, world_size);
			uint64_t key = rs_hash_mix((uintptr_t)looks, (uintptr_t)group->backend);
			unsigned place = (unsigned)++*rs_map_at(&seen, key);
			if (!matcher->roles[membership->group])
				matcher->roles[membership->group] =
					place > 1 ? rs_model_format(pool, "%s #%u", looks, place)
						  : looks;
		}
		rs_map_fini(&seen);
	}
}

static size_t find_row(struct rs_diff_matcher *matcher, const struct rs_call *call, uint64_t bytes)
{
	const struct rs_group *group = &matcher->arrivals->model->groups.items[call->group];
	const char *role = matcher->roles[call->group], *backend = shared(matcher, group->backend);
	uint64_t key = rs_hash_mix(rs_hash_mix((uintptr_t)role, (uintptr_t)backend), call->kind);

	if (call->kind == RS_ALL_TO_ALL ||
	    (matcher->tallies.count >= RS_MOST_EXACT_ROWS &&
	     !rs_map_find(&matcher->row_numbers, rs_hash_mix(key, bytes))))
		bytes = RS_NO_BYTES;
	size_t number = rs_map_number(&matcher->row_numbers, rs_hash_mix(key, bytes));
	if (number == matcher->tallies.count) {
		/* Durations mix the late rank's with the others', which only a plain mean bears. */
		struct rs_series typical = { .holds_logarithms = true };
		*RS_PUSH(matcher->tallies) = (struct tally){ .transfers = { typical, typical } };
		*RS_PUSH(matcher->diff->rows) =
			(struct rs_diff_row){ role, backend, call->kind, bytes };
	}
	struct rs_diff_row *row = &matcher->diff->rows.items[number];
	rs_label_merge(&row->algorithm[matcher->run], shared(matcher, call->algorithm));
	rs_label_merge(&row->protocol[matcher->run], shared(matcher, call->protocol));
	return number;
}

static void tally_op(struct rs_diff_matcher *matcher, const struct rs_rank *rank,
		     const struct rs_op *op, size_t row, size_t place, size_t count)
{
	struct tally *tally = &matcher->tallies.items[row];
	int64_t split_ns = rs_transfer_start_ns(matcher->arrivals, rank, op);

	place += count * matcher->windows[matcher->run];
	count *= matcher->room[matcher->run];
	matcher->diff->rows.items[row].ops[matcher->run]++;
	if (rs_op_has_duration(op))
		rs_series_add(&tally->durations[matcher->run], place, count,
			      (double)rs_elapsed_ns(op->start_ns, op->end_ns));
	if (split_ns != RS_NO_TIME && rs_op_has_duration(op))
		rs_series_add(&tally->transfers[matcher->run], place, count,
			      (double)rs_elapsed_ns(split_ns, op->end_ns));
}

static void read_rank(struct rs_diff_matcher *matcher, const struct rs_rank *rank)
{
	struct shortcut {
		uint64_t bytes;
		size_t row_plus_one;
	} *shortcuts = RS_NEW(struct shortcut, rank->calls.count);
	const struct rs_step *steps = rank->steps.items;
	size_t first = rank->steps.count > 1 && !steps->number ? steps->end_op : 0;
	size_t end = rank->ops.count, step = 0, step_count = rank->steps.count;

	while (first < end && rank->ops.items[first].is_margin)
		first++;
	while (first < end && rank->ops.items[end - 1].is_margin)
		end--;
	for (; step_count && steps->is_margin; step_count--)
		steps++;
	while (step_count && steps[step_count - 1].is_margin)
		step_count--;
	/*
	 * A batch holds whole steps where possible, or a step's own pattern would pass for noise.
	 */
	bool by_step = step_count > RS_LEAST_BATCHES;

	for (size_t i = first; i < end; i++) {
		const struct rs_op *op = &rank->ops.items[i];
		struct shortcut *known = &shortcuts[op->call];
		if (op->is_margin)
			continue;
		if (!known->row_plus_one || known->bytes != op->bytes)
			*known = (struct shortcut){
				op->bytes, 1 + find_row(matcher, rs_op_call(rank, op), op->bytes)
			};
		while (step + 1 < step_count && i >= steps[step].end_op)
			step++;
		tally_op(matcher, rank, op, known->row_plus_one - 1, by_step ? step : i - first,
			 by_step ? step_count : end - first);
	}
	free(shortcuts);
}

static void make_room(struct rs_diff_matcher *matcher, int run, size_t windows)
{
	RS_EACH(tally, matcher->tallies) {
		rs_series_resize(&tally->durations[run], matcher->room[run], windows);
		rs_series_resize(&tally->transfers[run], matcher->room[run], windows);
	}
	matcher->room[run] = windows;
}

static bool has_own_ops(const struct rs_model *model)
{
	RS_EACH(rank, model->ranks)
		RS_EACH_OWN(op, rank->ops)
			return true;
	return false;
}

void rs_diff_add_ops(struct rs_diff *diff, int run, const struct rs_arrivals *arrivals)
{
	struct rs_diff_matcher *matcher = diff->matcher;
	const struct rs_model *model = arrivals->model;

	if (!has_own_ops(model))
		return;
	if (matcher->windows[run] == matcher->room[run])
		make_room(matcher, run, 2 * matcher->room[run]);
	matcher->run = run;
	matcher->arrivals = arrivals;
	matcher->roles = RS_NEW(const char *, model->groups.count);
	name_roles(matcher, model);
	RS_EACH(rank, model->ranks)
		if (!rank->is_hidden)
			read_rank(matcher, rank);
	free((void *)matcher->roles);
	matcher->windows[run]++;
}

struct rs_diff_matcher *rs_diff_matcher_create(struct rs_diff *diff)
{
	struct rs_diff_matcher *matcher = RS_NEW(struct rs_diff_matcher, 1);

	*matcher = (struct rs_diff_matcher){ diff, .room = { 1, 1 } };
	return matcher;
}

void rs_diff_matcher_close(struct rs_diff_matcher *matcher)
{
	RS_CLEAR(matcher->tallies);
	rs_map_fini(&matcher->row_numbers);
	free(matcher);
}

static bool labels_differ(const char *const labels[2])
{
	return labels[0] && labels[1] && strcmp(labels[0], labels[1]) != 0;
}

bool rs_diff_row_changed_method(const struct rs_diff_row *row)
{
	return labels_differ(row->algorithm) || labels_differ(row->protocol);
}

/* Waiting only follows from a change elsewhere, so it comes second. */
static int precedence(const struct rs_diff_row *row)
{
	bool is_cause = rs_change_is_real(&row->transfer) || rs_diff_row_changed_method(row) ||
			!row->ops[0] || !row->ops[1];

	return is_cause ? 2 : rs_change_is_real(&row->duration);
}

bool rs_diff_row_differs(const struct rs_diff_row *row)
{
	return precedence(row) > 0;
}

static int weightiest_first(const void *left, const void *right)
{
	const struct rs_diff_row *a = left, *b = right;
	int order = precedence(b) - precedence(a);

	order = order ? order : RS_COMPARE(b->weight_ns, a->weight_ns);
	order = order ? order : strcmp(a->role, b->role);
	return order ? order : RS_COMPARE(b->bytes, a->bytes);
}

void rs_diff_collectives(struct rs_diff *diff)
{
	struct rs_diff_matcher *matcher = diff->matcher;
	size_t comparisons = 0;

	for (int run = 0; run < 2; run++)
		make_room(matcher, run, RS_MAX(matcher->windows[run], 1));
	RS_EACH(row, diff->rows)
		comparisons += row->ops[0] && row->ops[1] ? 2 : 0;
	RS_EACH(tally, matcher->tallies) {
		struct rs_diff_row *row = &diff->rows.items[tally - matcher->tallies.items];
		row->duration = rs_change_between(tally->durations, LEAST_NOISE, comparisons);
		row->transfer = rs_change_between(tally->transfers, LEAST_NOISE, comparisons);
		row->weight_ns = fabs(fmax(row->duration.ns[1], 0) - fmax(row->duration.ns[0], 0)) *
				 (double)RS_MAX(row->ops[0], row->ops[1]);
	}
	RS_SORT(diff->rows, weightiest_first);
}
