/*
 * Says when a delay strikes and what goes with it. The steps that it hits are held against steps
 * that it spares, a peer's or the rank's own: what is there in the one and not in the other.
 */
#include <math.h>

#include "analysis/losses/candidates.h"
#include "base/stats.h"

enum {
	MOST_COMPARED = 64,     /* of the steps that it hits */
	MOST_SAMPLED = 1 << 14, /* likewise: a short step seldom holds a sample */
};

struct rank_step {
	uint32_t place; /* RS_NONE for none */
	size_t step;
};

struct range {
	const char *name;
	uint8_t kind;
	double hit_ns, spared_ns;
};

struct delayed_call {
	const struct rs_call *call;
	double ns;
};

struct evidence {
	const struct rs_candidates *found;
	double delay_ns;
	double judged_ns, host_ns; /* of that, what shows the host's part; and that part */
	RS_ARRAY(struct range) ranges;
	struct rs_map range_numbers;
	struct rs_map call_numbers;
	RS_ARRAY(struct delayed_call) calls;
};

/*
 * The step at which a delay sets in: the one that maximizes the sum, over all steps from there on,
 * of the cost less half of the mean cost. For costs of 0, 0, 9, 9, that is the third.
 */
static size_t find_onset(const float *costs_ns, size_t count, double total_ns)
{
	double sum_ns = 0, least_ns = 0;
	size_t onset = 0;

	for (size_t step = 0; step + 1 < count; step++) {
		sum_ns += costs_ns[step] - total_ns / (double)count / 2;
		if (sum_ns < least_ns) {
			least_ns = sum_ns;
			onset = step + 1;
		}
	}
	return onset;
}

/*
 * Lists, counting from 0, the steps whose delay is over a quarter of the time-weighted mean delay.
 */
static void find_hits(const float *costs_ns, size_t count, struct rs_delay *delay)
{
	double *hits_ns = RS_NEW(double, count), total_ns = 0, squares = 0;

	for (size_t step = 0; step < count; step++) {
		total_ns += costs_ns[step];
		squares += (double)costs_ns[step] * costs_ns[step];
	}
	for (size_t step = 0; step < count; step++)
		if (costs_ns[step] > squares / total_ns / 4) {
			hits_ns[delay->steps.count] = costs_ns[step];
			*RS_PUSH(delay->steps) = step;
		}
	delay->each_ns = rs_median(hits_ns, delay->steps.count);
	delay->from_step = find_onset(costs_ns, count, total_ns);
	free(hits_ns);
}

static size_t first_span_from(const struct rs_rank *rank, int64_t ns)
{
	size_t low = 0, high = rank->spans.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (rank->spans.items[middle].start_ns < ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool names_host_work(const struct rs_span *span)
{
	return span->kind == RS_SPAN_RANGE || span->kind == RS_SPAN_NVTX ||
	       span->kind == RS_SPAN_GC || span->kind == RS_SPAN_DATA_LOADER ||
	       span->kind == RS_SPAN_CONNECT;
}

/* A step's work begins after the last call of the step before. */
static struct rs_interval host_time(const struct rs_graph *graph, struct rank_step at)
{
	const struct rs_graph_rank *own = &graph->ranks.items[at.place];
	const struct rs_op *ops = own->rank->ops.items;
	uint32_t first = own->first_ops[at.step], end = own->first_ops[at.step + 1];

	return (struct rs_interval){ first ? rs_op_issued_ns(&ops[first - 1])
					   : own->bounds_ns[at.step],
				     end ? rs_op_issued_ns(&ops[end - 1]) : RS_NO_TIME };
}

static void add_ranges(struct evidence *evidence, struct rank_step at, bool is_hit)
{
	const struct rs_rank *rank = evidence->found->graph->ranks.items[at.place].rank;
	struct rs_interval time = host_time(evidence->found->graph, at);
	int64_t from_ns = time.start_ns, to_ns = time.end_ns;

	for (size_t i = first_span_from(rank, from_ns);
	     from_ns != RS_NO_TIME && i < rank->spans.count &&
	     rank->spans.items[i].start_ns < to_ns;
	     i++) {
		const struct rs_span *span = &rank->spans.items[i];
		if (!names_host_work(span))
			continue;
		size_t number = rs_map_number(&evidence->range_numbers,
					      rs_hash_mix((uintptr_t)span->name, span->kind));
		if (number >= evidence->ranges.count)
			*RS_PUSH(evidence->ranges) = (struct range){ span->name, span->kind };
		struct range *range = &evidence->ranges.items[number];
		*(is_hit ? &range->hit_ns : &range->spared_ns) +=
			(double)rs_elapsed_ns(span->start_ns, RS_MIN(span->end_ns, to_ns));
	}
}

/* Sums the excess work before each call. If no call has any, the one with most work is named. */
static void add_calls(struct evidence *evidence, struct rank_step at)
{
	const struct rs_graph *graph = evidence->found->graph;
	const struct rs_graph_rank *own = &graph->ranks.items[at.place];

	for (uint32_t i = own->first_ops[at.step]; i < own->first_ops[at.step + 1]; i++) {
		const struct rs_node *node = &own->nodes[i];
		const struct rs_call *call = rs_op_call(own->rank, &own->rank->ops.items[i]);
		if (!rs_node_has_own_work(node))
			continue;
		size_t number = rs_map_number(&evidence->call_numbers,
					      rs_hash_mix((uintptr_t)call->site, call->kind));
		if (number >= evidence->calls.count)
			*RS_PUSH(evidence->calls) = (struct delayed_call){ call };
		evidence->calls.items[number].ns +=
			rs_node_above_ns(&graph->cohorts.items[own->cohort], node) +
			RS_WORTH_SHARE * rs_node_work_ns(node);
	}
}

static void compare(struct evidence *evidence, struct rank_step hit, struct rank_step spared,
		    double delay_ns)
{
	const struct rs_graph_rank *ranks = evidence->found->graph->ranks.items;
	double host_ns = ranks[hit.place].steps[hit.step].host_ns;

	add_ranges(evidence, hit, true);
	add_calls(evidence, hit);
	if (spared.place != RS_NONE) {
		add_ranges(evidence, spared, false);
		host_ns -= ranks[spared.place].steps[spared.step].host_ns;
	}
	evidence->delay_ns += delay_ns;
	if (!isnan(host_ns)) {
		evidence->judged_ns += delay_ns;
		evidence->host_ns += host_ns;
	}
}

/* Of a cohort, or of all ranks: the one whose lateness in a step is nearest to a figure. */
static uint32_t find_nearest(const struct rs_candidates *found, uint32_t cohort, size_t step,
			     float late_ns)
{
	const struct rs_graph *graph = found->graph;
	uint32_t best = RS_NONE;
	float best_ns = INFINITY;

	for (uint32_t place = 0; place < graph->ranks.count; place++) {
		const struct rs_graph_rank *own = &graph->ranks.items[place];
		float apart_ns = fabsf(found->late_ns[place * graph->step_count + step] - late_ns);
		if (apart_ns < best_ns && found->suspect_of[place] == RS_NONE &&
		    (cohort == RS_NONE ? found->cohorts[own->cohort].suspect == RS_NONE
				       : own->cohort == cohort)) {
			best = place;
			best_ns = apart_ns;
		}
	}
	return best;
}

static size_t find_ordinary_step(const struct rs_candidates *found, size_t near)
{
	size_t count = found->graph->step_count;

	for (size_t i = 1; i < count; i++)
		if (found->step_kinds[(near + count - i) % count] == RS_LOSS_KIND_COUNT)
			return (near + count - i) % count;
	return near;
}

static uint32_t find_slowest_loader(const struct rs_candidates *found, size_t step)
{
	uint32_t most = 0;

	for (uint32_t i = 1; i < found->graph->cohorts.count; i++)
		most = found->cohorts[i].loader_ns[step] > found->cohorts[most].loader_ns[step]
			       ? i
			       : most;
	return most;
}

struct pair {
	struct rank_step hit, spared;
};

static struct pair find_pair(const struct rs_candidates *found, enum rs_loss_kind kind,
			     const struct rs_suspect *suspect, size_t step, float cost_ns)
{
	struct rank_step hit = { RS_NONE, step }, spared = { RS_NONE, step };

	if (suspect) {
		bool is_rank = suspect->place != RS_NONE;
		hit.place = is_rank ? suspect->place
				    : find_nearest(found, suspect->cohort, step, cost_ns);
		spared.place = find_nearest(found, is_rank ? suspect->cohort : RS_NONE, step, 0);
	} else if (kind == RS_LOSS_INPUT) {
		hit.place = find_nearest(found, find_slowest_loader(found, step), step, 0);
	} else if (kind == RS_LOSS_IMBALANCE) {
		hit.place = find_nearest(found, RS_NONE, step, cost_ns);
		if (hit.place != RS_NONE)
			spared.place = find_nearest(
				found, found->graph->ranks.items[hit.place].cohort, step, -cost_ns);
	} else {
		hit.place = spared.place = find_nearest(found, RS_NONE, step, 0);
		spared.step = find_ordinary_step(found, step);
	}
	return (struct pair){ hit, spared };
}

static void add_to_profile(const struct rs_graph *graph, struct pair pair,
			   struct rs_profile *profile)
{
	rs_profile_add(profile, graph->ranks.items[pair.hit.place].rank, host_time(graph, pair.hit),
		       false);
	if (pair.spared.place != RS_NONE)
		rs_profile_add(profile, graph->ranks.items[pair.spared.place].rank,
			       host_time(graph, pair.spared), true);
}

/* All ranks wait alike, so there is nothing to compare with: only the fetches count. */
static void add_fetches(const struct rs_graph *graph, struct rank_step at,
			struct rs_profile *profile)
{
	const struct rs_rank *rank = graph->ranks.items[at.place].rank;
	struct rs_interval time = host_time(graph, at);

	for (size_t i = first_span_from(rank, time.start_ns);
	     i < rank->spans.count && rank->spans.items[i].start_ns < time.end_ns; i++)
		if (rank->spans.items[i].kind == RS_SPAN_DATA_LOADER)
			rs_profile_add(profile, rank,
				       (struct rs_interval){ rank->spans.items[i].start_ns,
							     rank->spans.items[i].end_ns },
				       false);
}

/* A host that waits for its GPU shows only where it waits, and a collection strikes anywhere. */
static void find_line(const struct rs_candidates *found, enum rs_loss_kind kind,
		      const struct rs_suspect *suspect, const float *costs_ns,
		      struct rs_delay *delay)
{
	const struct rs_graph *graph = found->graph;
	size_t count = RS_MIN(delay->steps.count,
			      RS_MAX(MOST_COMPARED, MOST_SAMPLED * 8 / graph->ranks.count));
	double sampled_ns = 0;

	if (delay->cause == RS_CAUSE_GPU || delay->span_kind == RS_SPAN_GC ||
	    !graph->ranks.items->rank->samples.stacks.count)
		return;
	for (size_t i = 0; i < count; i++) {
		size_t step = delay->steps.items[i * delay->steps.count / count];
		struct pair pair = find_pair(found, kind, suspect, step, costs_ns[step]);
		if (pair.hit.place == RS_NONE)
			continue;
		/* One ordinary step, counted again and again, would hold too few samples. */
		if (kind == RS_LOSS_SLOWDOWN && delay->from_step)
			pair.spared.step = i % delay->from_step;
		if (kind == RS_LOSS_INPUT)
			add_fetches(graph, pair.hit, &delay->profile);
		else
			add_to_profile(graph, pair, &delay->profile);
		sampled_ns += costs_ns[step];
	}
	delay->frame = rs_profile_locate(&delay->profile, sampled_ns);
}

static void find_condition(const struct rs_graph *graph, uint32_t place, const float *costs_ns,
			   struct rs_delay *delay)
{
	const struct rs_graph_rank *own = &graph->ranks.items[place];
	unsigned sorts = (delay->cause == RS_CAUSE_GPU ? 0 : RS_SLOW_HOST) |
			 (delay->cause == RS_CAUSE_HOST ? 0 : RS_SLOW_GPU);
	struct rs_intervals when = { 0 };
	double delay_ns = 0, all_ns = 0;

	RS_EACH(step, delay->steps) {
		rs_intervals_add(&when, own->bounds_ns[*step], own->bounds_ns[*step + 1]);
		all_ns += (double)rs_elapsed_ns(own->bounds_ns[*step], own->bounds_ns[*step + 1]);
		delay_ns += costs_ns[*step];
	}
	rs_intervals_settle(&when);
	delay->condition =
		rs_find_condition(&graph->attempt, own->rank, &when, sorts, delay_ns / all_ns / 2);
	rs_intervals_fini(&when);
}

/* Of the ranges that hold half of the delay, the shortest lies innermost. */
static void conclude(const struct evidence *evidence, struct rs_delay *delay)
{
	const struct range *best = NULL;
	double most_ns = 0;

	RS_EACH(range, evidence->ranges)
		if (range->hit_ns - range->spared_ns > evidence->delay_ns / 2 &&
		    (!best || range->hit_ns < best->hit_ns))
			best = range;
	RS_EACH(call, evidence->calls)
		if (call->ns > most_ns) {
			most_ns = call->ns;
			delay->site = call->call->site;
			delay->op_kind = call->call->kind;
		}
	if (evidence->judged_ns > 0)
		delay->cause =
			evidence->host_ns > evidence->judged_ns / 2 ? RS_CAUSE_HOST : RS_CAUSE_GPU;
	if (best) {
		delay->where = best->name;
		delay->span_kind = best->kind;
	}
}

void rs_describe_delay(const struct rs_candidates *found, enum rs_loss_kind kind,
		       const struct rs_suspect *suspect, struct rs_delay *delay)
{
	const struct rs_graph *graph = found->graph;
	const float *costs_ns = suspect ? suspect->excess_ns : found->costs_ns[kind];
	struct evidence evidence = { found };

	*delay = RS_NO_DELAY;
	if (!costs_ns)
		return;
	find_hits(costs_ns, graph->step_count, delay);
	size_t count = RS_MIN(delay->steps.count, MOST_COMPARED);
	for (size_t i = 0; i < count; i++) {
		size_t step = delay->steps.items[i * delay->steps.count / count];
		struct pair pair = find_pair(found, kind, suspect, step, costs_ns[step]);
		if (pair.hit.place != RS_NONE)
			compare(&evidence, pair.hit, pair.spared, costs_ns[step]);
	}
	conclude(&evidence, delay);
	find_line(found, kind, suspect, costs_ns, delay);
	if (suspect && suspect->place != RS_NONE)
		find_condition(graph, suspect->place, costs_ns, delay);
	RS_EACH(step, delay->steps)
		*step += graph->first_step;
	delay->from_step = graph->has_steps ? delay->from_step + graph->first_step : RS_NO_STEP;
	if (!graph->has_steps)
		RS_CLEAR(delay->steps);
	RS_CLEAR(evidence.ranges);
	RS_CLEAR(evidence.calls);
	rs_map_fini(&evidence.range_numbers);
	rs_map_fini(&evidence.call_numbers);
}
