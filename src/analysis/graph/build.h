/* build.h - the stages that make a graph, in order. */
#ifndef RS_GRAPH_BUILD_H
#define RS_GRAPH_BUILD_H

#include "analysis/graph/graph.h"
#include "model/ends.h"

/* Kernels that follow each other on a stream are closer than this; AMD's are up to 25 us apart. */
#define RS_TOUCHING_NS 30000

/* After a wait for an operation, a few small kernels may use its result before the next starts. */
static inline bool rs_is_soon_after(double gap_ns, double work_ns)
{
	return gap_ns < RS_MAX(RS_TOUCHING_NS, RS_MIN(10 * RS_TOUCHING_NS, work_ns / 20));
}

static inline bool rs_calls_run_apart(const struct rs_call *call, const struct rs_call *other)
{
	return other->group != call->group && (!call->stream || other->stream != call->stream);
}

/* What a rank is known to have done beside its operations. Each set is settled. */
struct rs_evidence_of_work {
	struct rs_intervals kernels, waits, loading, collecting;
};

void rs_evidence_of_work_init(struct rs_evidence_of_work *evidence, const struct rs_rank *rank);
void rs_evidence_of_work_fini(struct rs_evidence_of_work *evidence);

void rs_graph_find_cohorts(struct rs_graph *graph);
/* Learns each cohort's slots from a sample of its ranks and steps. */
void rs_graph_learn_slots(struct rs_graph *graph);

/* Learns their work again from the nodes as they are, and sums each step's anew. */
void rs_graph_relearn_work(struct rs_graph *graph);

/* Sets how much of a step's work is typical, and how much above that. */
static inline void rs_graph_sum_slots(const struct rs_graph *graph, struct rs_graph_rank *own,
				      size_t step)
{
	const struct rs_cohort *cohort = &graph->cohorts.items[own->cohort];
	double above_ns = 0, typical_ns = 0;

	for (const struct rs_node *node = own->nodes + own->first_ops[step];
	     node < own->nodes + own->first_ops[step + 1]; node++)
		if (rs_node_has_own_work(node)) {
			above_ns += rs_node_above_ns(cohort, node);
			typical_ns += rs_node_typical_ns(cohort, node);
		}
	own->steps[step].above_ns = (float)above_ns;
	own->steps[step].typical_ns = (float)typical_ns;
}

/*
 * A peer may seem to have ended sooner: a host notes a start only once its call has returned, and
 * each GPU's times are fitted to its host's clock apart.
 */
static inline bool rs_graph_ended_after(const struct rs_graph *graph, const struct rs_op *op,
					int64_t last_start_ns)
{
	int64_t slack_ns = rs_op_time_is(op, RS_BY_HOST)
				   ? RS_MAX((op->end_ns - op->start_ns) / 10, RS_HOST_TOUCHING_NS)
				   : rs_end_slack_ns(op);

	return last_start_ns <= op->end_ns + graph->clock_error_ns + slack_ns;
}

/* Equal on all ranks for calls that play one part. */
uint64_t rs_graph_kind_of_call(const struct rs_graph *graph, const struct rs_call *call);

/* Sets the nodes of one rank, a step at a time. */
struct rs_edge_finder *rs_edge_finder_create(const struct rs_graph *graph, uint32_t place);
/* Any order will do. `parts_ns`, by step, is added to if it is not NULL. */
void rs_edge_finder_run(struct rs_edge_finder *finder, size_t first_step, size_t end_step,
			double (*parts_ns)[RS_PART_COUNT]);
void rs_edge_finder_close(struct rs_edge_finder *finder);

/* Work whose call was late by over a tenth of it shows the host's pace instead. */
static inline bool rs_node_shows_gpu_pace(const struct rs_node *node, const struct rs_op *op)
{
	return rs_node_late_ns(node, op) <= 0.1F * node->after_ns;
}

void rs_graph_find_hidden_waits(struct rs_graph *graph);

#endif
