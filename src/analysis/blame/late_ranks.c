/* Ranks whose own work takes longer than their peers': in every step, or far longer in some. */
#include <math.h>

#include "analysis/blame/suspects.h"
#include "analysis/steps.h"
#include "base/parallel.h"
#include "base/stats.h"
#include "model/ends.h"

#define MAD_TO_SIGMA 1.4826
/* Where ranks share cores, the scheduler alone holds one up for a few of its slices. */
#define SCHEDULING_NS 25e6
#define NOISY_SHARE 0.02
#define COVERAGE_SAMPLES 128

struct tally {
	struct rs_steps steps;
	double *excess_ns; /* by step */
	double median_ns, spread_ns, step_ns;
	double usual_ns; /* the mean excess of a step that is hit */
	bool is_steady, counts_calls, is_always_last;
	struct rs_suspect suspect;
};

struct search {
	struct rs_graph *graph;
	struct tally *tallies;
	double noise_ns;
};

/* Marks may stop, or a pattern break off, long before the job does. */
static bool covers_most(const struct rs_steps *steps, const struct rs_rank *rank, int64_t first_ns)
{
	size_t inside = 0, all = 0, stride = rank->ops.count / COVERAGE_SAMPLES + 1;

	for (size_t i = 0; i < rank->ops.count; i += stride) {
		const struct rs_op *op = &rank->ops.items[i];
		if (!rs_op_is_judged(op) || op->start_ns < first_ns)
			continue;
		all++;
		inside += rs_op_issued_ns(op) >= steps->items[0].start_ns &&
			  rs_op_issued_ns(op) < steps->items[steps->count - 1].end_ns;
	}
	return 2 * inside >= all;
}

/* With no steps, each operation is judged alone; true if so. */
static bool make_steps(struct rs_steps *steps, const struct rs_rank *rank, int64_t first_ns)
{
	int64_t from_ns = RS_NO_TIME;
	size_t kept = 0;

	rs_steps_init(steps, rank);
	RS_EACH(step, *steps)
		if (step->end_ns > first_ns)
			steps->items[kept++] = *step;
	steps->count = kept;
	if (steps->count >= 2 && covers_most(steps, rank, first_ns))
		return false;
	steps->count = 0;
	RS_EACH(op, rank->ops)
		if (rs_op_is_judged(op) && op->start_ns >= first_ns &&
		    rs_op_issued_ns(op) >= from_ns) {
			struct rs_step step = { from_ns == RS_NO_TIME ? rs_op_issued_ns(op)
								      : from_ns,
						rs_op_issued_ns(op) + 1, steps->count };
			*RS_PUSH(*steps) = step;
			from_ns = rs_op_issued_ns(op) + 1;
		}
	return true;
}

/* Gives the index of the operation's step, or SIZE_MAX. `step` carries the guess between calls. */
static inline size_t step_of(const struct tally *tally, const struct rs_op *op,
			     const struct rs_step **step)
{
	const struct rs_step *found =
		rs_op_is_judged(op) ? rs_steps_find(&tally->steps, rs_op_issued_ns(op), *step)
				    : NULL;

	*step = found ? found : *step;
	return found ? (size_t)(found - tally->steps.items) : SIZE_MAX;
}

/*
 * A gap that only this rank shows may be work that its peers did while they queued. It is then
 * late for another reason, and its GPU is as much slower here as elsewhere. If it is not, no
 * other reason is left.
 */
static void resolve_doubts(const struct rs_rank *rank, struct rs_node *nodes)
{
	double doubtful_ns = 0, sure_ns = 0, gpu_excess_ns = 0, gpu_work_ns = 0;
	unsigned all_flags = 0;

	for (size_t i = 0; i < rank->ops.count; i++)
		all_flags |= nodes[i].flags;
	if (!(all_flags & RS_NODE_DOUBTFUL))
		return;
	for (const struct rs_node *node = nodes; node < nodes + rank->ops.count; node++) {
		*(node->flags & RS_NODE_DOUBTFUL ? &doubtful_ns : &sure_ns) += node->excess_ns;
		if (!(node->flags & (RS_NODE_DOUBTFUL | RS_NODE_PROMPT)) && node->excess_ns != 0) {
			gpu_excess_ns += node->excess_ns;
			gpu_work_ns += node->work_ns;
		}
	}
	double share =
		gpu_excess_ns > sure_ns / 2 && gpu_work_ns > 0 ? gpu_excess_ns / gpu_work_ns : 0;
	for (struct rs_node *node = nodes;
	     doubtful_ns > 0 && sure_ns > doubtful_ns / 50 && node < nodes + rank->ops.count;
	     node++)
		if (node->flags & RS_NODE_DOUBTFUL)
			node->excess_ns = fminf(node->excess_ns, (float)share * node->work_ns);
}

/* A host that runs ahead of its GPU marks several short steps, and then a long one. */
static double quick_step_ns(const struct rs_step *steps, size_t count, double *scratch)
{
	size_t run = RS_MIN(RS_MAX(count / 2, 1), 16);

	for (size_t i = 0; i + run <= count; i++)
		scratch[i] = (double)(steps[i + run - 1].end_ns - steps[i].start_ns) / (double)run;
	return rs_quantile(scratch, count + 1 - run, 0.25);
}

/* Over enough operations this cannot be chance, however few steps there are to show the noise. */
static bool is_always_last(const struct rs_graph *graph, const struct rs_rank *rank)
{
	size_t met = 0, last = 0, instance;

	RS_EACH(op, rank->ops)
		if (rs_op_is_judged(op) &&
		    (instance = rs_op_instance(rank, op)) != RS_NO_INSTANCE &&
		    graph->arrivals[instance].starters > 1) {
			met++;
			last += op->start_ns == graph->arrivals[instance].last_ns;
			if (met - last > rank->ops.count / 10)
				return false;
		}
	return met >= 16 && last * 10 >= met * 9;
}

/* Sums a step's run of operations in a register, as adding each to memory waits for the last. */
static void sum_by_step(struct tally *tally, const struct rs_rank *rank,
			const struct rs_node *nodes)
{
	const struct rs_op *ops = rank->ops.items;
	const struct rs_step *guess = NULL;

	for (size_t i = 0, count = rank->ops.count; i < count;) {
		size_t step = step_of(tally, &ops[i], &guess);
		if (step == SIZE_MAX) {
			i++;
			continue;
		}
		double sum_ns = tally->excess_ns[step];
		do
			sum_ns += rs_node_own_excess_ns(&nodes[i++]);
		while (i < count && nodes[i].flags & RS_NODE_JUDGED &&
		       ops[i].enqueue_ns >= guess->start_ns && ops[i].enqueue_ns < guess->end_ns);
		tally->excess_ns[step] = sum_ns;
	}
}

static void tally_rank(void *context, size_t place)
{
	struct search *search = context;
	const struct rs_rank *rank = &search->graph->attempt.items[place];
	struct tally *tally = &search->tallies[place];

	resolve_doubts(rank, search->graph->nodes[place]);
	tally->is_always_last = is_always_last(search->graph, rank);
	tally->counts_calls = make_steps(&tally->steps, rank, search->graph->first_ns);
	size_t count = tally->steps.count, first = count >= 3; /* the first step warms up */
	double *scratch = RS_NEW(double, count);
	tally->excess_ns = RS_NEW(double, count);
	sum_by_step(tally, rank, search->graph->nodes[place]);
	tally->step_ns =
		quick_step_ns(count ? tally->steps.items + first : NULL, count - first, scratch);
	for (size_t i = first; i < count; i++)
		scratch[i - first] = tally->excess_ns[i];
	tally->median_ns = rs_quantile(scratch, count - first, 0.5);
	/* Between neighbours, so that a delay that lasts a while is not taken for noise. */
	for (size_t i = first + 1; i < count; i++)
		scratch[i - first - 1] = fabs(tally->excess_ns[i] - tally->excess_ns[i - 1]);
	tally->spread_ns = count - first < 2 ? 0
					     : MAD_TO_SIGMA / M_SQRT2 *
						       rs_quantile(scratch, count - first - 1, 0.5);
	free(scratch);
}

/* The least excess that makes a step a hit. */
static double hit_threshold(const struct search *search, const struct tally *tally)
{
	double noise_ns = search->noise_ns, floor_ns = search->graph->clock_error_ns;
	bool is_noisy = noise_ns > NOISY_SHARE * tally->step_ns;
	double chance_ns = (tally->is_always_last ? 1 : 3) * noise_ns;
	/* Nothing shows the work before the first operation, so that step cannot excuse a long
	 * delay. */
	size_t late = 0, judged = tally->steps.count;

	if (judged >= 3 && !tally->counts_calls && tally->excess_ns[0] <= tally->median_ns / 2 &&
	    tally->median_ns > 0.25 * tally->step_ns)
		judged--;
	for (size_t i = 0; i < tally->steps.count; i++)
		late += tally->excess_ns[i] > tally->median_ns / 2;
	if (tally->median_ns > fmax(fmax(floor_ns, chance_ns), 0.01 * tally->step_ns) &&
	    late * 5 >= judged * 4)
		return -INFINITY;
	/* Noise that is large beside a step may be the delay itself, coming and going. */
	double least_ns = is_noisy ? fmax(SCHEDULING_NS, fmin(10 * noise_ns, tally->step_ns))
				   : fmax(10 * noise_ns, 0.05 * tally->step_ns);
	return fmax(floor_ns, least_ns);
}

/* Returns the mean excess of the hits after the first step, which warms up; 0 if there is none. */
static double find_hits(const struct tally *tally, double threshold_ns, bool *is_hit)
{
	double total_ns = 0, hits = 0;

	for (size_t i = 1; i < tally->steps.count; i++) {
		is_hit[i] = tally->excess_ns[i] > threshold_ns;
		total_ns += is_hit[i] ? tally->excess_ns[i] : 0;
		hits += is_hit[i];
	}
	if (total_ns <= 0)
		return 0;
	is_hit[0] = tally->excess_ns[0] > fmax(threshold_ns, 0) &&
		    (isinf(threshold_ns) || tally->excess_ns[0] < 2 * total_ns / hits);
	return total_ns / hits;
}

static void overlap_with_spans(const struct rs_rank *rank, size_t *cursor, int64_t from_ns,
			       int64_t to_ns, double *by_kind)
{
	const struct rs_span *spans = rank->spans.items;

	while (*cursor < rank->spans.count && spans[*cursor].start_ns < from_ns &&
	       (spans[*cursor].end_ns < from_ns ||
		(spans[*cursor].kind != RS_SPAN_DATA_LOADER && spans[*cursor].kind != RS_SPAN_GC)))
		++*cursor;
	for (size_t i = *cursor; i < rank->spans.count && spans[i].start_ns < to_ns; i++)
		if (spans[i].end_ns > from_ns)
			by_kind[spans[i].kind] += (double)(RS_MIN(spans[i].end_ns, to_ns) -
							   RS_MAX(spans[i].start_ns, from_ns));
}

/* Where the excess went, for the operations that have most of it. */
struct causes {
	double host_ns, gpu_ns, unknown_ns, loader_ns, gc_ns;
	double *by_call;
	size_t span_cursor;
};

/*
 * A host that runs ahead of its GPU makes the call long before it starts, even after a delay. The
 * call then still comes after the GPU could have started it, were the work as short as the peers'.
 */
static void attribute(const struct rs_rank *rank, const struct rs_op *op,
		      const struct rs_node *node, struct causes *causes)
{
	double excess_ns = node->excess_ns, by_kind[RS_SPAN_KIND_COUNT] = { 0 };
	int64_t from_ns = op->start_ns - (int64_t)node->work_ns;

	causes->by_call[op->call] += excess_ns;
	if (excess_ns <= 0)
		return;
	overlap_with_spans(rank, &causes->span_cursor, from_ns, op->start_ns, by_kind);
	bool is_on_cpu = !rs_op_call(rank, op)->stream && !rs_op_time_is(op, RS_BY_GPU) &&
			 by_kind[RS_SPAN_KERNEL] == 0;
	if (by_kind[RS_SPAN_KERNEL] > 0)
		*(node->work_ns - by_kind[RS_SPAN_KERNEL] > excess_ns / 2 ? &causes->host_ns
									  : &causes->gpu_ns) +=
			excess_ns;
	else if (op->enqueue_ns == RS_NO_TIME && !is_on_cpu)
		causes->unknown_ns += excess_ns;
	else
		*(is_on_cpu || (double)(op->enqueue_ns - from_ns) > 0.75 * excess_ns
			  ? &causes->host_ns
			  : &causes->gpu_ns) += excess_ns;
	causes->loader_ns += fmin(excess_ns, by_kind[RS_SPAN_DATA_LOADER]);
	causes->gc_ns += fmin(excess_ns, by_kind[RS_SPAN_GC]);
}

static void name_cause(const struct rs_rank *rank, const struct causes *causes,
		       struct rs_straggler *straggler)
{
	double total_ns = causes->host_ns + causes->gpu_ns + causes->unknown_ns;
	size_t worst = 0;

	straggler->cause = causes->host_ns > total_ns / 2  ? RS_CAUSE_HOST
			   : causes->gpu_ns > total_ns / 2 ? RS_CAUSE_GPU
							   : RS_CAUSE_UNKNOWN;
	if (straggler->cause == RS_CAUSE_HOST)
		straggler->detail = causes->gc_ns > causes->host_ns / 2       ? "gc"
				    : causes->loader_ns > causes->host_ns / 2 ? "data_loader"
									      : "other";
	for (size_t call = 1; call < rank->calls.count; call++)
		worst = causes->by_call[call] > causes->by_call[worst] ? call : worst;
	straggler->site = rank->calls.items[worst].site;
	straggler->kind = rank->calls.items[worst].kind;
}

static void describe(const struct rs_rank *rank, struct tally *tally, const bool *is_hit)
{
	struct rs_suspect *suspect = &tally->suspect;
	size_t count = tally->steps.count, hits = 0;
	double *late_ns = RS_NEW(double, count), later_ns = 0;

	for (size_t i = 0; i < count; i++)
		if (is_hit[i]) {
			*RS_PUSH(suspect->straggler.steps) = tally->steps.items[i].number;
			late_ns[hits++] = tally->excess_ns[i];
			later_ns += i ? tally->excess_ns[i] : 0;
		}
	suspect->straggler.rank = rank->rank;
	suspect->straggler.peer = -1;
	suspect->straggler.late_ns = rs_median(late_ns, hits);
	suspect->straggler.step_count = count;
	suspect->counts_calls = tally->counts_calls;
	suspect->later_share = later_ns / suspect->excess_ns;
	suspect->mean_step_ns =
		(double)(tally->steps.items[count - 1].end_ns - tally->steps.items[0].end_ns) /
		(double)(count - 1);
	free(late_ns);
}

/*
 * Leaves the excess that a cure takes away. A steady delay also strikes in the first step and
 * outside whole steps, but there anything far beyond it is the job setting itself up.
 */
static void keep_curable(struct tally *tally, const struct rs_rank *rank, struct rs_node *nodes,
			 const bool *is_hit, int64_t first_ns)
{
	const struct rs_step *guess = NULL;

	for (size_t i = 0; i < rank->ops.count; i++) {
		size_t step = step_of(tally, &rank->ops.items[i], &guess);
		bool is_outside = step == SIZE_MAX;
		if (rank->ops.items[i].start_ns < first_ns ||
		    (is_outside ? !tally->is_steady || nodes[i].excess_ns < 0 : !is_hit[step]))
			nodes[i].excess_ns = 0;
		else if ((is_outside || !step) && nodes[i].excess_ns > 2 * tally->usual_ns)
			nodes[i].excess_ns = (float)tally->usual_ns;
		tally->suspect.excess_ns += rs_node_own_excess_ns(&nodes[i]);
	}
}

static void judge_rank(void *context, size_t place)
{
	struct search *search = context;
	const struct rs_rank *rank = &search->graph->attempt.items[place];
	struct rs_node *nodes = search->graph->nodes[place];
	struct tally *tally = &search->tallies[place];
	struct causes causes = { .by_call = RS_NEW(double, rank->calls.count) };
	bool *is_hit = RS_NEW(bool, tally->steps.count);
	double threshold_ns = hit_threshold(search, tally);

	tally->usual_ns = find_hits(tally, threshold_ns, is_hit);
	tally->is_steady = tally->usual_ns > 0 && isinf(threshold_ns);
	if (tally->usual_ns > 0)
		keep_curable(tally, rank, nodes, is_hit, search->graph->first_ns);
	if (tally->suspect.excess_ns > 0) {
		for (size_t i = 0; i < rank->ops.count; i++)
			if (fabsf(nodes[i].excess_ns) > 0.02F * nodes[i].work_ns)
				attribute(rank, &rank->ops.items[i], &nodes[i], &causes);
		tally->suspect.place = (uint32_t)place;
		describe(rank, tally, is_hit);
		name_cause(rank, &causes, &tally->suspect.straggler);
	}
	free(causes.by_call);
	free(is_hit);
}

void rs_find_late_ranks(struct rs_graph *graph, rs_suspects *suspects)
{
	struct search search = { graph, RS_NEW(struct tally, graph->attempt.count), 0 };
	double *spreads = RS_NEW(double, graph->attempt.count);

	rs_parallel_for(graph->attempt.count, tally_rank, &search);
	for (size_t place = 0; place < graph->attempt.count; place++)
		spreads[place] = search.tallies[place].spread_ns;
	search.noise_ns = rs_quantile(spreads, graph->attempt.count, 0.5);
	rs_parallel_for(graph->attempt.count, judge_rank, &search);
	for (struct tally *tally = search.tallies; tally < search.tallies + graph->attempt.count;
	     tally++) {
		if (tally->suspect.excess_ns > 0)
			*RS_PUSH(*suspects) = tally->suspect;
		rs_steps_fini(&tally->steps);
		free(tally->excess_ns);
	}
	free(search.tallies);
	free(spreads);
}
