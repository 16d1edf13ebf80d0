/*
 * graph.h - what each operation waited for. Between the end of one operation and the start of the
 * next lies a rank's own work. Comparing that, and not who arrives last, is what tells a cause
 * from a victim: a rank that is late because it waited elsewhere has done no more work.
 */
#ifndef RS_BLAME_GRAPH_H
#define RS_BLAME_GRAPH_H

#include <stdatomic.h>

#include "analysis/blame.h"

enum {
	RS_LOOK_BACK = 16, /* how many operations back a predecessor may be */
	RS_CURES_AT_ONCE = 4,
};

enum {
	/* Its work runs on from when the last operation was ready, beside that one's transfer. */
	RS_NODE_OVERLAPS = 1,
	RS_NODE_QUEUED = 2,   /* it started as its predecessor ended, which hides its GPU's work */
	RS_NODE_PROMPT = 4,   /* it started as it was called, so the host set the pace */
	RS_NODE_DOUBTFUL = 8, /* its excess may be work that its peers' queues hide */
	RS_NODE_FOLLOWS = 16, /* the operation before it is a collective of the same group */
	RS_NODE_JUDGED = 32,  /* as rs_op_is_judged() says */
};

/* One for each operation. Those without times are passed over. */
struct rs_node {
	float work_ns;
	float excess_ns; /* over its peers' work; once judged, what a cure takes away */
	uint8_t after;   /* how far back its predecessor is; 0 for none */
	uint8_t before;  /* how far on its last successor is; 0 for none */
	uint8_t flags;
};

struct rs_graph {
	const struct rs_model *model;
	struct rs_attempt attempt;
	struct rs_node **nodes;            /* for each rank of the attempt */
	const struct rs_arrival *arrivals; /* by instance */
	atomic_uchar *is_queued;   /* by instance: on some rank it queued behind its lane's last */
	int64_t first_ns, last_ns; /* of the run, from where no rank's oldest records are gone */
	double clock_error_ns;
};

/* False, with nothing to release, if the input has too few times. */
bool rs_graph_init(struct rs_graph *graph, const struct rs_arrivals *arrivals);
void rs_graph_fini(struct rs_graph *graph);

/* Sets the work of one rank's nodes. Part of the next, which then finds them in the cache. */
void rs_graph_measure_work(const struct rs_graph *graph, size_t index);
/* Sets each node's work, and its excess by the ranks that run the same part of the program. */
void rs_graph_compare_peers(struct rs_graph *graph);
/* Its part for the ranks that have no peers, by their place in the attempt. */
void rs_graph_compare_stages(struct rs_graph *graph, const bool *is_lone);

/* What to change in a replay. */
struct rs_cure {
	const bool *cured;     /* by rank: take away its nodes' excess */
	const float *saved_ns; /* by instance: shorten the transfer by this. May be NULL */
	bool is_free;          /* no transfer takes time */
	double gain_ns;        /* the result: how much sooner the last operation would end */
};

/* Tries up to RS_CURES_AT_ONCE cures, each alone. Safe from several threads. */
void rs_graph_replay(const struct rs_graph *graph, struct rs_cure *cures, size_t count);

/* Calls made together, such as a send and a receive, follow the same work. It counts once. */
static inline bool rs_node_repeats_work(const struct rs_node *node)
{
	return node->after > 1 && node[-1].after == node->after - 1 &&
	       !((node->flags | node[-1].flags) & RS_NODE_OVERLAPS);
}

static inline float rs_node_own_excess_ns(const struct rs_node *node)
{
	return node->excess_ns - (rs_node_repeats_work(node) ? node[-1].excess_ns : 0);
}

/* When an operation could have started, had nothing been in its way. */
static inline int64_t rs_ready_ns(const struct rs_op *op, const struct rs_node *node,
				  int64_t previous_ready_ns)
{
	if ((node->flags & (RS_NODE_OVERLAPS | RS_NODE_QUEUED)) !=
	    (RS_NODE_OVERLAPS | RS_NODE_QUEUED))
		return op->start_ns;
	return RS_MIN(op->start_ns, RS_MAX(op->enqueue_ns, previous_ready_ns));
}

#endif
