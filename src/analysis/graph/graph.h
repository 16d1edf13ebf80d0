/*
 * graph.h - what each operation waited for, from any source. A node is one rank's operation, and
 * has these edges:
 *
 *   host order   The call comes after the last, and after the loading or collecting between them.
 *   host's wait  A call made after the GPU had run dry came so long after that moment.
 *   launch       The operation is ready no sooner than its call.
 *   work         It is ready once the rank has done its own work, and the operations that this
 *                work needs have ended.
 *   stream order It starts once the one before it on its stream has ended.
 *   collective   It ends a transfer after its last member has started;
 *   message      and likewise for the two ends of a message.
 *
 * Comparing own work, and not who arrives last, tells a cause from a victim: a rank that is late
 * because it waited elsewhere has done no more work.
 */
#ifndef RS_GRAPH_GRAPH_H
#define RS_GRAPH_GRAPH_H

#include "analysis/arrivals.h"

enum {
	RS_LOOK_BACK = 16, /* how many operations back an edge may lead */
	RS_NO_SLOT = UINT16_MAX,
};

enum {
	RS_NODE_TIMED = 0x01,       /* others are passed over */
	RS_NODE_BATCHED = 0x02,     /* it starts with the one before, in one kernel */
	RS_NODE_LATE_CALL = 0x04,   /* the launch and the host's wait decide when it is ready */
	RS_NODE_QUEUED = 0x08,      /* stream order held it, so when it was ready is an estimate */
	RS_NODE_NEEDS_PEERS = 0x10, /* it has a collective or message edge */
	RS_NODE_PARTIAL = 0x20,     /* a member is missing, so its transfer may hold waiting */
	RS_NODE_UNSEEN = 0x40,      /* its work holds operations with no times */
	RS_NODE_HIDDEN_WAIT = 0x80,
};

struct rs_node {
	union {
		float before_ns;   /* own work before the rank needs the awaited operations */
		float handover_ns; /* if queued: from a free stream to its start */
	};
	float after_ns; /* own work from then until it is ready */
	float transfer_ns;
	uint16_t awaits; /* bit k: its work needs the operation k + 1 back */
	uint16_t slot;
	uint8_t follows; /* how far back the one before it on its stream is, or 0 */
	uint8_t flags;
};

/* What the host is known to have done between a call and the one before. */
struct rs_host_work {
	float known_ns;  /* loading and collecting */
	float loader_ns; /* the loading that the rank's own work waited for */
};

/* One place in a step, which the ranks of a cohort all pass. */
struct rs_slot_norm {
	float typical_ns, limit_ns; /* of the work before it; beyond the limit it is no noise */
	float least_ns;             /* typical of the rank that has least there; 0 until learnt */
	float queued_ns;            /* that work at the usual pace, for where a queue hides it */
	float joined_ns; /* that work, if it runs beside the operation before and then waits for it
			  */
	bool overlaps;   /* the work does not need the operation before */
	bool sets_pace;  /* no queue ever hides it */
};

/* The ranks that run the same part of the program: replicas of one pipeline stage. */
struct rs_cohort {
	RS_ARRAY(uint32_t) places;
	uint32_t stage;
	struct rs_map first_slots; /* by kind of call: its first slot << 32 | how many a step has */
	RS_ARRAY(struct rs_slot_norm) slots;
	uint32_t dominant_slot; /* whose work dwarfs that of all others, or RS_NO_SLOT */
	float dominant_ns;      /* that work */
};

/* One rank's own work in one step. */
struct rs_step_work {
	float work_ns;    /* NAN if too much of the step is unseen */
	float above_ns;   /* what its slots have beyond their limits */
	float typical_ns; /* of its slots */
	float loader_ns;
	float late_ns;     /* of its work that a GPU waited for a call */
	float host_ns;     /* of its work that the host took up; NAN if nothing tells */
	float transfer_ns; /* of its operations, hidden or not */
};

enum rs_part {
	RS_PART_COMPUTE,
	RS_PART_TRANSFER,
	RS_PART_WAITING,
	RS_PART_HOST,
	RS_PART_REMAINDER,
	RS_PART_COUNT
};

struct rs_graph_rank {
	const struct rs_rank *rank;
	struct rs_node *nodes;          /* beside its operations */
	struct rs_host_work *host_work; /* likewise, or NULL for none */
	uint32_t *first_ops;            /* of each step, and then one past the last's */
	int64_t *bounds_ns;             /* likewise, on the GPU */
	struct rs_step_work *steps;
	int64_t began_ns; /* when the work for its first operation there began */
	uint32_t cohort;
	double in_collectives_ns;         /* their durations, summed */
	uint64_t came_last, came_earlier; /* in so many collectives */
};

/* A node that waits, or is waited for, in a collective that the input lacks. */
struct rs_hidden_wait {
	uint32_t releaser; /* the one that it waits for, or RS_NONE */
	uint32_t waiters;
	float tail_ns; /* the end of its work, which comes after that collective's start */
};

struct rs_hidden_waits {
	struct rs_map numbers; /* by place << 32 | operation */
	RS_ARRAY(struct rs_hidden_wait) waits;
};

/* Of the main attempt. */
struct rs_graph {
	const struct rs_model *model;
	const struct rs_arrivals *arrivals;
	RS_ARRAY(struct rs_graph_rank) ranks; /* those with times; an index here is a "place" */
	RS_ARRAY(struct rs_cohort) cohorts;
	uint64_t *roles;
	struct rs_hidden_waits hidden;
	/* The steps that all ranks finished, without the first. */
	size_t step_count;
	uint64_t first_step;
	bool has_steps; /* otherwise equal shares of each rank's operations stand in for them */
	bool is_pipeline;
	double (*parts_ns)[RS_PART_COUNT]; /* by step: the ranks' means, which add up to it */
	double total_ns;
	int64_t clock_error_ns;
	uint64_t buffered_bytes[RS_KIND_COUNT]; /* the most that left with no peer there yet */
	struct rs_attempt attempt;
};

enum rs_graph_fault {
	RS_GRAPH_SOUND,
	RS_GRAPH_TOO_FEW_TIMES,
	RS_GRAPH_CLOCKS_UNALIGNED,
	RS_GRAPH_DAMAGED,
};

/* Call rs_graph_fini() whatever it returns. */
enum rs_graph_fault rs_graph_init(struct rs_graph *graph, const struct rs_arrivals *arrivals);
void rs_graph_fini(struct rs_graph *graph);
/* RS_NONE for a rank that is not in it. */
uint32_t rs_graph_place_of(const struct rs_graph *graph, int32_t rank);

static inline bool rs_node_has_own_work(const struct rs_node *node)
{
	return (node->flags & (RS_NODE_TIMED | RS_NODE_BATCHED | RS_NODE_UNSEEN)) == RS_NODE_TIMED;
}

static inline float rs_node_before_ns(const struct rs_node *node)
{
	return node->flags & RS_NODE_QUEUED ? 0 : node->before_ns;
}

static inline float rs_node_work_ns(const struct rs_node *node)
{
	return rs_node_before_ns(node) + node->after_ns;
}

/* A call that is too rare to have a slot has no usual work. */
static inline float rs_node_above_ns(const struct rs_cohort *cohort, const struct rs_node *node)
{
	float work_ns = rs_node_work_ns(node);

	if (node->slot == RS_NO_SLOT)
		return RS_MAX(work_ns, 0);
	const struct rs_slot_norm *slot = &cohort->slots.items[node->slot];
	return work_ns > slot->limit_ns ? work_ns - slot->typical_ns : 0;
}

static inline float rs_node_typical_ns(const struct rs_cohort *cohort, const struct rs_node *node)
{
	return node->slot == RS_NO_SLOT ? rs_node_work_ns(node)
					: cohort->slots.items[node->slot].typical_ns;
}

/* Of a late call: how long after the GPU had run dry it was made. */
static inline float rs_node_late_ns(const struct rs_node *node, const struct rs_op *op)
{
	return op && node->flags & RS_NODE_LATE_CALL
		       ? node->after_ns - (float)(op->start_ns - op->enqueue_ns)
		       : 0;
}

#endif
