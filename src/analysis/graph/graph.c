#include <math.h>
#include <string.h>

#include "analysis/graph/build.h"
#include "analysis/roles.h"
#include "base/parallel.h"
#include "model/steps.h"

enum {
	STRETCHES = 17, /* where there are no steps; the first stands apart, as a first step does */
	OPS_IN_A_STRETCH = 2,
};

struct making {
	struct rs_graph *graph;
	pthread_mutex_t lock;
};

static bool has_times(const struct rs_rank *rank)
{
	RS_EACH(op, rank->ops)
		if (rs_op_is_judged(op))
			return true;
	return false;
}

static enum rs_graph_fault take_ranks(struct rs_graph *graph)
{
	graph->attempt = rs_model_main_attempt(graph->model);
	RS_EACH(rank, graph->attempt) {
		if (!has_times(rank))
			continue;
		if (isnan(rank->clock_error_ns))
			return RS_GRAPH_CLOCKS_UNALIGNED;
		/* The hole that a damaged log leaves would pass for a delay. */
		if (rank->lost[RS_LOST_OPS_DAMAGED] && !rank->ends_early)
			return RS_GRAPH_DAMAGED;
		graph->clock_error_ns =
			RS_MAX(graph->clock_error_ns, (int64_t)fmin(rank->clock_error_ns, 1e15));
		*RS_PUSH(graph->ranks) = (struct rs_graph_rank){ rank };
	}
	return graph->ranks.count ? RS_GRAPH_SOUND : RS_GRAPH_TOO_FEW_TIMES;
}

/* The steps that all ranks have. False if some rank's steps hold under half of its operations. */
static bool choose_steps(struct rs_graph *graph)
{
	uint64_t first = 0, last = UINT64_MAX, fewest = UINT64_MAX;

	RS_EACH(own, graph->ranks) {
		const __typeof__(own->rank->steps) *steps = &own->rank->steps;
		if (!steps->count)
			return false;
		first = RS_MAX(first, steps->items[0].number);
		last = RS_MIN(last, steps->items[steps->count - 1].number);
		fewest = RS_MIN(fewest, steps->count);
	}
	if (last < first || last - first >= 2 * fewest)
		return false;
	for (size_t place = 0; place < graph->ranks.count; place++) {
		size_t ops = 0;
		RS_EACH(step, graph->ranks.items[place].rank->steps)
			ops += step->end_op - step->first_op;
		if (2 * ops < graph->ranks.items[place].rank->ops.count)
			return false;
	}
	/*
	 * The first step warms up or has lost its beginning. A later excerpt of two steps keeps
	 * both.
	 */
	graph->first_step = first + (last - first >= (first ? 2U : 1U));
	if (graph->model->is_window) {
		uint64_t first_own, last_own;
		rs_attempt_own_steps(&graph->attempt, &first_own, &last_own);
		graph->first_step = RS_MAX(graph->first_step, first_own);
		last = RS_MIN(last, last_own);
	}
	graph->step_count = last - graph->first_step + 1;
	return last >= graph->first_step;
}

/* A step that the rank lacks is empty, and the next has its operations. */
static void bound_steps(const struct rs_graph *graph, struct rs_graph_rank *own)
{
	const struct rs_step *step = own->rank->steps.items,
			     *last = step + own->rank->steps.count - 1;

	while (step < last && step->number < graph->first_step)
		step++;
	own->first_ops[0] = step->first_op;
	own->bounds_ns[0] = step->start_ns;
	for (size_t i = 1; i <= graph->step_count; i++) {
		bool is_there = step <= last && step->number < graph->first_step + i;
		own->first_ops[i] = is_there ? step->end_op : own->first_ops[i - 1];
		own->bounds_ns[i] = is_there ? step->end_ns : own->bounds_ns[i - 1];
		step += is_there;
	}
}

static void bound_stretches(const struct rs_graph *graph, struct rs_graph_rank *own)
{
	const struct rs_rank *rank = own->rank;
	int64_t reached_ns = RS_NO_TIME;
	size_t op = 0, first = 0, count = rank->ops.count;

	while (first + 1 < count && rank->ops.items[first].is_margin)
		first++;
	while (count > first + 1 && rank->ops.items[count - 1].is_margin)
		count--;
	/* A margin stands for the first stretch. */
	size_t lead = !first;
	for (size_t i = 0; i <= graph->step_count; i++) {
		size_t end = first + (i + lead) * (count - first) / (graph->step_count + lead);
		for (; op < end || reached_ns == RS_NO_TIME; op++)
			if (rs_op_is_judged(&rank->ops.items[op]))
				reached_ns = RS_MAX(reached_ns, rank->ops.items[op].end_ns);
		own->first_ops[i] = (uint32_t)op;
		own->bounds_ns[i] = reached_ns;
	}
}

static void raise_to(uint64_t *most, uint64_t value)
{
	for (uint64_t seen = __atomic_load_n(most, __ATOMIC_RELAXED);
	     seen < value && !__atomic_compare_exchange_n(most, &seen, value, true,
							  __ATOMIC_RELAXED, __ATOMIC_RELAXED);)
		;
}

static void survey_rank(void *context, size_t place)
{
	struct making *making = context;
	struct rs_graph *graph = making->graph;
	struct rs_graph_rank *own = &graph->ranks.items[place];
	const struct rs_rank *rank = own->rank;
	double in_collectives_ns = 0;

	own->first_ops = RS_NEW(uint32_t, graph->step_count + 1);
	own->bounds_ns = RS_NEW(int64_t, graph->step_count + 1);
	own->steps = RS_NEW(struct rs_step_work, graph->step_count);
	own->nodes = RS_NEW(struct rs_node, rank->ops.count);
	if (graph->has_steps)
		bound_steps(graph, own);
	else
		bound_stretches(graph, own);
	for (size_t i = own->first_ops[0]; i < own->first_ops[graph->step_count]; i++) {
		const struct rs_op *op = &rank->ops.items[i];
		const struct rs_call *call = rs_op_call(rank, op);
		if (!rs_op_is_judged(op))
			continue;
		in_collectives_ns +=
			rs_kind_is_p2p(call->kind) ? 0 : (double)(op->end_ns - op->start_ns);
		if (rs_kind_synchronizes(call->kind) ||
		    op->bytes < graph->buffered_bytes[call->kind])
			continue;
		size_t instance = rs_call_instance(call, op);
		if (instance != RS_NO_INSTANCE && op->bytes != RS_NO_BYTES &&
		    !rs_graph_ended_after(graph, op,
					  graph->arrivals->by_instance[instance].last_ns))
			raise_to(&graph->buffered_bytes[call->kind], op->bytes + 1);
	}
	own->in_collectives_ns = in_collectives_ns;
}

static void find_edges(void *context, size_t place)
{
	struct making *making = context;
	struct rs_graph *graph = making->graph;
	double(*parts_ns)[RS_PART_COUNT] = rs_alloc(graph->step_count, sizeof *parts_ns);
	struct rs_edge_finder *finder = rs_edge_finder_create(graph, (uint32_t)place);

	rs_edge_finder_run(finder, 0, graph->step_count, parts_ns);
	rs_edge_finder_close(finder);
	pthread_mutex_lock(&making->lock);
	/* Whole nanoseconds, so that the sums do not depend on the threads' order. */
	for (size_t step = 0; step < graph->step_count; step++)
		for (size_t part = 0; part < RS_PART_COUNT; part++)
			graph->parts_ns[step][part] += parts_ns[step][part];
	pthread_mutex_unlock(&making->lock);
	free(parts_ns);
}

static void average_parts(struct rs_graph *graph)
{
	for (size_t step = 0; step < graph->step_count; step++)
		for (size_t part = 0; part < RS_PART_COUNT; part++)
			graph->total_ns += graph->parts_ns[step][part] /=
				(double)graph->ranks.count;
}

static size_t count_stretches(const struct rs_graph *graph)
{
	size_t count = STRETCHES;

	RS_EACH(own, graph->ranks)
		count = RS_MIN(count, own->rank->ops.count / OPS_IN_A_STRETCH);
	return count > 1 ? count - 1 : 0;
}

enum rs_graph_fault rs_graph_init(struct rs_graph *graph, const struct rs_arrivals *arrivals)
{
	*graph = (struct rs_graph){ arrivals->model, arrivals };
	enum rs_graph_fault fault = take_ranks(graph);
	if (fault)
		return fault;

	struct making making = { graph, PTHREAD_MUTEX_INITIALIZER };
	graph->has_steps = choose_steps(graph);
	if (!graph->has_steps) {
		graph->first_step = 1;
		graph->step_count = count_stretches(graph);
	}
	rs_parallel_for(graph->ranks.count, survey_rank, &making);
	if (!graph->step_count)
		return RS_GRAPH_TOO_FEW_TIMES;

	graph->roles = rs_lane_roles(graph->model);
	graph->parts_ns = rs_alloc(graph->step_count, sizeof *graph->parts_ns);
	rs_graph_find_cohorts(graph);
	rs_graph_learn_slots(graph);
	rs_parallel_for(graph->ranks.count, find_edges, &making);
	rs_graph_find_hidden_waits(graph);
	average_parts(graph);
	return graph->total_ns > 0 ? RS_GRAPH_SOUND : RS_GRAPH_TOO_FEW_TIMES;
}

void rs_graph_fini(struct rs_graph *graph)
{
	RS_EACH(own, graph->ranks) {
		free(own->nodes);
		free(own->host_work);
		free(own->first_ops);
		free(own->bounds_ns);
		free(own->steps);
	}
	RS_EACH(cohort, graph->cohorts) {
		RS_CLEAR(cohort->places);
		RS_CLEAR(cohort->slots);
		rs_map_fini(&cohort->first_slots);
	}
	RS_CLEAR(graph->ranks);
	RS_CLEAR(graph->cohorts);
	RS_CLEAR(graph->hidden.waits);
	rs_map_fini(&graph->hidden.numbers);
	free(graph->roles);
	free(graph->parts_ns);
}
