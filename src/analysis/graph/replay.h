/* replay.h - runs the graph's steps again with something changed, to see when they would end. */
#ifndef RS_GRAPH_REPLAY_H
#define RS_GRAPH_REPLAY_H

#include "analysis/graph/graph.h"

/* To one rank's step. Zeroed is no cure. */
struct rs_cure {
	float loader_ns; /* less loading */
	float own_ns;    /* less work, first where it has more than its slots usually do */
	float shared_ns; /* the same, or from late calls or a slot that dwarfs the others */
	float even_ns;   /* if above 0, in place of those: so much work, dealt out as is typical */
	float transfer_share; /* of its transfers that goes */
	bool frees_host;      /* the loading and collecting that its GPU hid go too */
};

struct rs_replay {
	/* NULL for no cure. Called from any thread. */
	struct rs_cure (*cure)(const struct rs_replay *replay, uint32_t place, size_t step);
	const void *context;
	size_t subject;
	const float *saved_ns; /* by instance: its transfer is so much shorter. May be NULL */

	/* Results. */
	double gain_ns; /* how much sooner than recorded the last step ends; NAN if it cannot */
	double waiting_ns,
		least_waiting_ns; /* in which ranks do no work: the mean, and the least */
};

/* Runs each alone, on all cores. */
void rs_graph_replay(const struct rs_graph *graph, struct rs_replay *replays, size_t count);

#endif
