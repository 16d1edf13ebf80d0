/* Turns each unmarked rank's pattern into steps, and numbers them alike on all ranks. */
#include "base/intervals.h"
#include "base/parallel.h"
#include "base/stats.h"
#include "model/step_period.h"
#include "model/steps.h"

enum {
	SAMPLED_PERIODS = 15
};

struct inference {
	struct rs_rank *rank;
	struct rs_step_period pattern;
	bool runs_ahead;         /* the host does not wait for each operation */
	struct rs_places bounds; /* the first operation of each step, and one past the last's */
	int64_t first_number;
	bool is_numbered;
};

static bool runs_ahead(const struct rs_rank *rank)
{
	const struct rs_op *ops = rank->ops.items;
	size_t early = 0;

	for (size_t i = 1; i < rank->ops.count; i++)
		early += ops[i].enqueue_ns != RS_NO_TIME && ops[i].enqueue_ns < ops[i - 1].end_ns;
	return 4 * early >= rank->ops.count;
}

static double gap_before_ns(const struct inference *inference, size_t index)
{
	if (!index)
		return 0;
	const struct rs_op *op = &inference->rank->ops.items[index], *before = op - 1;
	int64_t from_ns = inference->runs_ahead || before->end_ns == RS_NO_TIME
				  ? rs_op_issued_ns(before)
				  : before->end_ns;

	return from_ns == RS_NO_TIME ? 0 : (double)rs_elapsed_ns(from_ns, rs_op_issued_ns(op));
}

/* The operation after the widest gap between a steady operation and the one before it. */
static uint32_t widest_gap(const struct inference *inference, size_t place)
{
	const uint32_t *steady = inference->pattern.steady.items;
	uint32_t widest = steady[place];

	for (uint32_t i = steady[place - 1] + 1; i < steady[place]; i++)
		if (gap_before_ns(inference, i) > gap_before_ns(inference, widest))
			widest = i;
	return widest;
}

static bool lacks_beginning(const struct rs_rank *rank)
{
	return rank->ops.items[0].seq > 1;
}

/* How many steady operations of a step come before its anchor. */
static uint32_t find_lead(const struct inference *inference)
{
	const struct rs_step_period *pattern = &inference->pattern;
	size_t periods = pattern->anchors.count - 1, samples = RS_MIN(periods, SAMPLED_PERIODS);
	double gaps[SAMPLED_PERIODS], widest_ns = -1;
	uint32_t best = 0;

	/* A whole run of whole periods shows where they begin better than any gap. */
	if (!lacks_beginning(inference->rank) && pattern->steady.count % pattern->period == 0)
		return pattern->anchors.items[0] % pattern->period;
	for (uint32_t lead = 0; lead < pattern->period; lead++) {
		size_t count = 0;
		for (size_t i = 0; i < samples; i++) {
			uint32_t anchor = pattern->anchors.items[1 + i * periods / samples];
			if (anchor > lead && anchor - lead < pattern->steady.count)
				gaps[count++] = gap_before_ns(inference,
							      widest_gap(inference, anchor - lead));
		}
		double gap_ns = rs_median(gaps, count);
		if (gap_ns > widest_ns) {
			widest_ns = gap_ns;
			best = lead;
		}
	}
	return best;
}

/* Where whole steps begin among the steady operations, and where the last of them ends. */
static struct rs_places find_starts(const struct rs_step_period *pattern, uint32_t lead)
{
	struct rs_places starts = { 0 };

	if (pattern->anchors.items[0] >= lead + pattern->period)
		*RS_PUSH(starts) = pattern->anchors.items[0] - lead - pattern->period;
	RS_EACH(anchor, pattern->anchors)
		if (*anchor >= lead)
			*RS_PUSH(starts) = *anchor - lead;
	if (starts.count &&
	    starts.items[starts.count - 1] + pattern->period <= pattern->steady.count) {
		uint32_t end = starts.items[starts.count - 1] + pattern->period;
		*RS_PUSH(starts) = end;
	}
	return starts;
}

/* DDP's first step sends the same gradients in other buckets. Gives its start, or RS_NONE. */
static uint32_t find_odd_first_step(const struct inference *inference, uint32_t start, uint32_t end)
{
	const struct rs_rank *rank = inference->rank;
	const struct rs_op *ops = rank->ops.items, *largest = &ops[start];
	double owed = 0;

	for (uint32_t i = start; i < end; i++)
		if (ops[i].bytes + 1 > largest->bytes + 1)
			largest = &ops[i];
	const struct rs_call *bulk = rs_op_call(rank, largest);
	for (uint32_t i = end; i-- > 0;) {
		const struct rs_call *call = rs_op_call(rank, &ops[i]);
		if (call->kind != bulk->kind || call->membership != bulk->membership)
			continue;
		owed += i >= start ? 0.95 * (double)ops[i].bytes : -(double)ops[i].bytes;
		if (owed < 0)
			return i;
	}
	return RS_NONE;
}

static void find_bounds(struct inference *inference, const struct rs_places *starts)
{
	const uint32_t *steady = inference->pattern.steady.items, *at = starts->items;
	size_t last = starts->count - 1;
	/*
	 * The two ends have no gap to go by, so they take as many small operations as the others.
	 */
	uint32_t second = widest_gap(inference, at[1]), leading = steady[at[1]] - second;
	uint32_t first =
		at[0] ? widest_gap(inference, at[0]) : steady[0] - RS_MIN(leading, steady[0]);
	uint32_t odd = lacks_beginning(inference->rank)
			       ? RS_NONE
			       : find_odd_first_step(inference, first, second);

	if (odd != RS_NONE)
		*RS_PUSH(inference->bounds) = odd;
	*RS_PUSH(inference->bounds) = first;
	for (size_t i = 1; i < last; i++)
		*RS_PUSH(inference->bounds) = widest_gap(inference, at[i]);
	uint32_t trailing = widest_gap(inference, at[last - 1]) - steady[at[last - 1] - 1];
	*RS_PUSH(inference->bounds) = at[last] < inference->pattern.steady.count
					      ? widest_gap(inference, at[last])
					      : (uint32_t)RS_MIN(steady[at[last] - 1] + trailing,
								 inference->rank->ops.count);
}

/* The steps that a wrapped recording has lost, going by how fast one lane counts. */
static int64_t count_lost_steps(const struct inference *inference)
{
	const struct rs_rank *rank = inference->rank;
	const uint32_t *bounds = inference->bounds.items;
	const struct rs_op *first = &rank->ops.items[bounds[0]];
	size_t steps = inference->bounds.count - 1, in_lane = 0;

	if (!lacks_beginning(rank) || !first->seq)
		return 0;
	for (uint32_t i = bounds[0]; i < bounds[steps]; i++)
		in_lane += rs_op_call(rank, &rank->ops.items[i])->lane ==
			   rs_op_call(rank, first)->lane;
	return (int64_t)((first->seq - 1) * steps / RS_MAX(in_lane, 1));
}

static void infer_rank(void *inferences, size_t index)
{
	struct inference *inference = (struct inference *)inferences + index;

	RS_EACH(span, inference->rank->spans)
		if (span->kind == RS_SPAN_STEP)
			return;
	rs_step_period_init(&inference->pattern, inference->rank);
	if (inference->pattern.period) {
		inference->runs_ahead = runs_ahead(inference->rank);
		struct rs_places starts = find_starts(&inference->pattern, find_lead(inference));
		if (starts.count > 2) {
			find_bounds(inference, &starts);
			inference->first_number = count_lost_steps(inference);
		}
		RS_CLEAR(starts);
	}
	rs_step_period_fini(&inference->pattern);
}

struct numbering {
	const struct rs_model *model;
	int32_t *step_of_instance; /* the step less BIAS, so that 0 is none */
	bool *lane_is_numbered;
};

#define BIAS (INT32_MIN / 2)

static bool meets_numbered_rank(const struct numbering *numbering, const struct rs_rank *rank)
{
	RS_EACH(call, rank->calls)
		if (call->lane != RS_NONE && numbering->lane_is_numbered[call->lane])
			return true;
	return false;
}

/* Takes the numbers that most of its operations have on other ranks, and passes them on. */
static void number_rank(struct numbering *numbering, struct inference *inference)
{
	const struct rs_rank *rank = inference->rank;
	const uint32_t *bounds = inference->bounds.items;
	int64_t lead = 0;

	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t i = bounds[0], step = 0; i < bounds[inference->bounds.count - 1];
		     i++) {
			size_t instance = rs_op_instance(rank, &rank->ops.items[i]);
			step += i == bounds[step + 1];
			if (instance == RS_NO_INSTANCE)
				continue;
			int32_t *known = &numbering->step_of_instance[instance];
			int64_t vote = (int64_t)*known + BIAS - step;
			if (pass && !*known)
				*known = (int32_t)(inference->first_number + step - BIAS);
			if (pass || !*known)
				continue;
			inference->first_number = lead ? inference->first_number : vote;
			lead += vote == inference->first_number ? 1 : -1;
		}
	}
	RS_EACH(call, rank->calls)
		if (call->lane != RS_NONE)
			numbering->lane_is_numbered[call->lane] = true;
	inference->is_numbered = true;
}

/* The next rank to number, preferably one whose first step was kept. NULL when all are numbered. */
static struct inference *choose_reference(struct inference *all, size_t count)
{
	struct inference *best = NULL;

	for (struct inference *one = all; one < all + count; one++)
		if (one->bounds.count && !one->is_numbered &&
		    (!best || lacks_beginning(one->rank) < lacks_beginning(best->rank)))
			best = one;
	return best;
}

static void number_alike(const struct rs_model *model, struct inference *all)
{
	struct numbering numbering = { model, RS_NEW(int32_t, model->instance_count),
				       RS_NEW(bool, model->lanes.count) };

	for (struct inference *first; (first = choose_reference(all, model->ranks.count));) {
		number_rank(&numbering, first);
		for (bool spreads = true; spreads;) {
			spreads = false;
			for (struct inference *one = all; one < all + model->ranks.count; one++) {
				if (!one->bounds.count || one->is_numbered ||
				    !meets_numbered_rank(&numbering, one->rank))
					continue;
				number_rank(&numbering, one);
				spreads = true;
			}
		}
	}
	free(numbering.step_of_instance);
	free(numbering.lane_is_numbered);
}

/* When the operations up to `end` were over, but no later than the next was issued. */
static int64_t boundary_ns(const struct rs_rank *rank, uint32_t start, uint32_t end)
{
	int64_t ns = RS_NO_TIME;
	int64_t next_ns =
		end < rank->ops.count ? rs_op_issued_ns(&rank->ops.items[end]) : RS_NO_TIME;

	for (const struct rs_op *op = rank->ops.items + start; op < rank->ops.items + end; op++) {
		if (rs_state_in_flight(op->state))
			return RS_NO_TIME;
		ns = RS_MAX(ns, op->end_ns);
	}
	bool is_timed = end && rank->ops.items[end - 1].end_ns != RS_NO_TIME;
	return next_ns != RS_NO_TIME && (!is_timed || next_ns < ns) ? next_ns : ns;
}

static void add_spans(void *inferences, size_t index)
{
	struct inference *inference = (struct inference *)inferences + index;
	struct rs_rank *rank = inference->rank;
	const uint32_t *bounds = inference->bounds.items;

	if (!inference->bounds.count)
		return;
	int64_t start_ns = boundary_ns(rank, bounds[0] - (bounds[0] > 0), bounds[0]);
	for (size_t i = 1; i < inference->bounds.count; i++) {
		int64_t end_ns = boundary_ns(rank, bounds[i - 1], bounds[i]);
		int64_t number = inference->first_number + (int64_t)i - 1;
		if (start_ns != RS_NO_TIME && end_ns > start_ns && number >= 0)
			*RS_PUSH(rank->spans) = (struct rs_span){
				.start_ns = start_ns,
				.end_ns = end_ns,
				.value = (uint64_t)number,
				.op = RS_NONE,
				.kind = RS_SPAN_STEP,
				.is_margin = rank->ops.items[bounds[i] - 1].is_margin,
			};
		start_ns = end_ns;
	}
	rank->steps_are_inferred = true;
	rs_rank_sort_spans(rank);
	RS_CLEAR(inference->bounds);
}

void rs_model_infer_step_spans(struct rs_model *model)
{
	struct inference *all = RS_NEW(struct inference, model->ranks.count);
	bool may_differ = false;

	for (size_t i = 0; i < model->ranks.count; i++)
		all[i].rank = &model->ranks.items[i];
	rs_parallel_for(model->ranks.count, infer_rank, all);
	for (size_t i = 0; i < model->ranks.count; i++)
		may_differ |= all[i].bounds.count && (all[i].bounds.count != all[0].bounds.count ||
						      lacks_beginning(all[i].rank));
	if (may_differ)
		number_alike(model, all);
	rs_parallel_for(model->ranks.count, add_spans, all);
	free(all);
}
