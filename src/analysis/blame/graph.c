#include "analysis/blame/graph.h"

#include <math.h>

#include "base/parallel.h"
#include "model/ends.h"

/* Kernels that follow each other on a stream are closer than this; none of a model's own is. */
#define BACK_TO_BACK_NS 10000
#define SLOW_BACK_TO_BACK_NS 30000 /* AMD's are up to 25 us apart; allowed after a long one */
#define SURE_OVERLAP_NS 2000       /* a GPU's timer may step by a microsecond */
#define LAUNCH_NS 200000
#define MOST_JITTER_NS 500000

struct building {
	struct rs_graph *graph;
	atomic_uchar *is_passed; /* by instance: some rank went on before it could have ended */
};

/* Work that others began beside is in the background, and nothing on another lane waits for it. */
static bool is_in_background(const struct rs_rank *rank, const struct rs_op *earlier,
			     const struct rs_op *op)
{
	const struct rs_op *next = earlier + 1;
	uint32_t lane = rs_op_call(rank, earlier)->lane;

	return next != op && lane != rs_op_call(rank, op)->lane &&
	       lane != rs_op_call(rank, next)->lane &&
	       next->start_ns > earlier->start_ns + BACK_TO_BACK_NS &&
	       next->start_ns < earlier->end_ns - BACK_TO_BACK_NS && next->end_ns != RS_NO_TIME &&
	       next->end_ns < earlier->end_ns && !rs_kind_is_p2p(rs_op_call(rank, earlier)->kind);
}

/* The instance of the collective so far back, if it is on another lane than the operation. */
static inline size_t instance_beside(const struct rs_rank *rank, const struct rs_op *op,
				     size_t back)
{
	if (back > RS_MIN((size_t)(op - rank->ops.items), RS_LOOK_BACK))
		return RS_NO_INSTANCE;
	const struct rs_call *call = rs_op_call(rank, op - back);
	return call->lane != rs_op_call(rank, op)->lane && rs_kind_synchronizes(call->kind)
		       ? rs_op_instance(rank, op - back)
		       : RS_NO_INSTANCE;
}

static int64_t jitter_ns(const struct rs_op *op)
{
	return RS_MIN((op->end_ns - op->start_ns) / 50, MOST_JITTER_NS);
}

/* A host may learn of an end late, so there only the last arrival is sure to come before it. */
static bool passes(const struct rs_graph *graph, const struct rs_op *op,
		   const struct rs_op *earlier, size_t instance)
{
	if (rs_op_time_is(earlier, RS_NEVER_LATE_END) && rs_op_is_judged(earlier) &&
	    earlier->end_ns - op->start_ns >
		    (rs_op_time_is(op, RS_EXACT_START)
			     ? SURE_OVERLAP_NS
			     : jitter_ns(earlier) + 5 * (int64_t)BACK_TO_BACK_NS))
		return true;
	return op->start_ns + BACK_TO_BACK_NS + (int64_t)graph->clock_error_ns <
	       graph->arrivals[instance].last_ns;
}

static bool follows_at_leisure(const struct rs_rank *rank, const struct rs_op *op)
{
	return op > rank->ops.items && op[-1].end_ns <= op->start_ns && rs_op_is_judged(op - 1);
}

/*
 * A gradient bucket ends on the slowest rank before that rank's next call, and so seems to be
 * waited for. Its peers show that it is not: they went on while it ran.
 */
static void note_passing(void *context, size_t index)
{
	struct building *building = context;
	const struct rs_graph *graph = building->graph;
	const struct rs_rank *rank = &graph->attempt.items[index];
	size_t instance;

	RS_EACH(op, rank->ops)
		for (size_t back = 1;
		     !follows_at_leisure(rank, op) && rs_op_is_judged(op) &&
		     (instance = instance_beside(rank, op, back)) != RS_NO_INSTANCE &&
		     passes(graph, op, op - back, instance);
		     back++)
			atomic_store_explicit(&building->is_passed[instance], 1,
					      memory_order_relaxed);
}

static inline bool follows_on_lane(const struct rs_rank *rank, const struct rs_op *op)
{
	const struct rs_call *call = rs_op_call(rank, op);

	return op > rank->ops.items && !rs_kind_is_p2p(call->kind) && rs_op_is_judged(op - 1) &&
	       rs_op_call(rank, op - 1)->lane == call->lane;
}

/* Times that the host saw jitter, so after a long operation the next need not touch it exactly. */
static bool touches_last(const struct rs_rank *rank, const struct rs_op *op)
{
	return follows_on_lane(rank, op) && op->enqueue_ns < op[-1].end_ns &&
	       llabs(op->start_ns - op[-1].end_ns) < jitter_ns(op - 1);
}

/* `latest_ends_ns` gives, by index modulo the look back, the latest end before each operation. */
static uint8_t find_predecessor(const struct building *building, const struct rs_rank *rank,
				const struct rs_op *op, const int64_t *latest_ends_ns)
{
	size_t index = (size_t)(op - rank->ops.items), reach = RS_MIN(index, RS_LOOK_BACK);
	size_t best = 0, back = 1, instance;

	while ((instance = instance_beside(rank, op, back)) != RS_NO_INSTANCE &&
	       building->is_passed[instance])
		back++;
	for (; back <= reach; back++) {
		const struct rs_op *earlier = op - back;
		if (rs_op_is_judged(earlier) && earlier->start_ns < op->start_ns &&
		    (earlier->end_ns <= op->start_ns + SURE_OVERLAP_NS ||
		     (back == 1 && touches_last(rank, op))) &&
		    (!best || earlier->end_ns > (op - best)->end_ns) &&
		    !is_in_background(rank, earlier, op))
			best = back;
		if (best && (op - best)->end_ns >= latest_ends_ns[(index - back) % RS_LOOK_BACK])
			break;
	}
	return (uint8_t)best;
}

static bool queues_behind(const struct rs_op *op, const struct rs_op *earlier)
{
	int64_t gap_ns = op->start_ns - earlier->end_ns;

	if (gap_ns >= SLOW_BACK_TO_BACK_NS || op->enqueue_ns >= earlier->end_ns)
		return false;
	return gap_ns < BACK_TO_BACK_NS ||
	       (op->source != RS_SOURCE_APPROXIMATE && gap_ns < jitter_ns(earlier));
}

static inline void link_node(const struct building *building, const struct rs_rank *rank,
			     const struct rs_op *op, struct rs_node *node,
			     const int64_t *latest_ends_ns)
{
	bool follows = follows_on_lane(rank, op),
	     queues_on_lane = follows && queues_behind(op, op - 1);
	size_t instance = queues_on_lane ? rs_op_instance(rank, op) : RS_NO_INSTANCE;
	uint8_t after = find_predecessor(building, rank, op, latest_ends_ns);
	bool is_queued = queues_on_lane || (after && queues_behind(op, op - after));

	node->after = (node - after)->before = after;
	node->flags =
		RS_NODE_JUDGED | (is_queued ? RS_NODE_QUEUED : 0) | (follows ? RS_NODE_FOLLOWS : 0);
	if (instance != RS_NO_INSTANCE)
		atomic_store_explicit(&building->graph->is_queued[instance], 1,
				      memory_order_relaxed);
}

static void link_nodes(void *context, size_t index)
{
	struct building *building = context;
	struct rs_graph *graph = building->graph;
	const struct rs_rank *rank = &graph->attempt.items[index];
	struct rs_node *nodes = graph->nodes[index] = RS_NEW(struct rs_node, rank->ops.count);
	int64_t latest_end_ns = RS_NO_TIME, latest_ends_ns[RS_LOOK_BACK];
	size_t at = 0;

	RS_EACH(op, rank->ops) {
		int64_t end_before_ns = latest_end_ns;
		if (rs_op_is_judged(op)) {
			link_node(building, rank, op, &nodes[at], latest_ends_ns);
			latest_end_ns = RS_MAX(latest_end_ns, op->end_ns);
		}
		latest_ends_ns[at++ % RS_LOOK_BACK] = end_before_ns;
	}
}

/* If any rank could issue an operation before the last had ended, no rank's waits for that end. */
void rs_graph_measure_work(const struct rs_graph *graph, size_t index)
{
	const struct rs_rank *rank = &graph->attempt.items[index];
	struct rs_node *next = graph->nodes[index];
	int64_t previous_ready_ns = RS_NO_TIME;

	RS_EACH(op, rank->ops) {
		struct rs_node *node = next++;
		if (!(node->flags & RS_NODE_JUDGED))
			continue;
		size_t instance =
			node->flags & RS_NODE_FOLLOWS ? rs_op_instance(rank, op) : RS_NO_INSTANCE;
		if (instance != RS_NO_INSTANCE && graph->is_queued[instance])
			node->flags |=
				RS_NODE_OVERLAPS | (touches_last(rank, op) ? RS_NODE_QUEUED : 0);
		int64_t ready_ns = rs_ready_ns(op, node, previous_ready_ns);
		if (node->flags & RS_NODE_OVERLAPS)
			node->work_ns = (float)RS_MAX(ready_ns - previous_ready_ns, 0);
		else
			node->work_ns =
				node->after
					? (float)RS_MAX(ready_ns - (op - node->after)->end_ns, 0)
					: NAN;
		if (op->enqueue_ns != RS_NO_TIME &&
		    (!rs_op_call(rank, op)->stream ||
		     (float)(ready_ns - op->enqueue_ns) < RS_MAX(node->work_ns / 4, LAUNCH_NS)))
			node->flags |= RS_NODE_PROMPT;
		previous_ready_ns = ready_ns;
	}
}

static bool measure_run(struct rs_graph *graph)
{
	int64_t whole_from_ns = RS_NO_TIME;

	graph->first_ns = INT64_MAX;
	graph->last_ns = RS_NO_TIME;
	RS_EACH(rank, graph->attempt) {
		size_t first = 0, end = rank->ops.count;
		while (first < end && !rs_op_is_judged(&rank->ops.items[first]))
			first++;
		while (first < end && !rs_op_is_judged(&rank->ops.items[end - 1]))
			end--;
		if (first == end)
			continue;
		/* The hole that a damaged log leaves would pass for a delay. */
		if (isnan(rank->clock_error_ns) ||
		    (rank->lost[RS_LOST_OPS_DAMAGED] && !rank->ends_early))
			return false;
		graph->clock_error_ns = fmax(graph->clock_error_ns, rank->clock_error_ns);
		graph->first_ns = RS_MIN(graph->first_ns, rank->ops.items[first].start_ns);
		graph->last_ns = RS_MAX(graph->last_ns, rank->ops.items[end - 1].end_ns);
		if (rank->ops.items[0].seq > 1 && rs_rank_lost_ops(rank))
			whole_from_ns = RS_MAX(whole_from_ns, rank->ops.items[first].start_ns);
	}
	graph->first_ns = RS_MAX(graph->first_ns, whole_from_ns);
	return graph->last_ns > graph->first_ns;
}

bool rs_graph_init(struct rs_graph *graph, const struct rs_arrivals *arrivals)
{
	const struct rs_model *model = arrivals->model;

	*graph = (struct rs_graph){ .model = model,
				    .arrivals = arrivals->by_instance,
				    .attempt = rs_model_last_attempt(model) };
	if (!measure_run(graph))
		return false;

	struct building building = { graph, RS_NEW(atomic_uchar, model->instance_count) };
	graph->is_queued = RS_NEW(atomic_uchar, model->instance_count);
	graph->nodes = RS_NEW(struct rs_node *, graph->attempt.count);
	rs_parallel_for(graph->attempt.count, note_passing, &building);
	rs_parallel_for(graph->attempt.count, link_nodes, &building);
	free((void *)building.is_passed);
	return true;
}

void rs_graph_fini(struct rs_graph *graph)
{
	for (size_t i = 0; i < graph->attempt.count; i++)
		free(graph->nodes[i]);
	free(graph->nodes);
	free((void *)graph->is_queued);
}
