/* suspects.h - ranks and links that stand out from noise, before a replay says what they cost. */
#ifndef RS_BLAME_SUSPECTS_H
#define RS_BLAME_SUSPECTS_H

#include "analysis/blame/graph.h"

struct rs_suspect {
	struct rs_straggler straggler;
	uint32_t place; /* in the attempt; RS_NONE for a slow group in which no rank stands out */
	double excess_ns;
	double mean_step_ns,
		later_share; /* of the steps after the first, and of the excess in them */
	bool counts_calls;   /* its rank has no steps, so each call stands for one */
	/* Of the network. */
	float *saved_ns; /* by instance */
	uint32_t group;  /* RS_NONE where the link is known */
	bool receives;   /* the link leads from its peer */
	double slowdown;
};

typedef RS_ARRAY(struct rs_suspect) rs_suspects;

#define RS_WORTH_PCT 5
/* Blame that rests on curing several ranks at once must be worth more. */
#define RS_JOINT_WORTH_PCT (2 * RS_WORTH_PCT)

static inline bool rs_suspect_is_straggler(const struct rs_suspect *suspect)
{
	return suspect->straggler.gain_pct >= RS_WORTH_PCT;
}

/* Leaves in each suspect's nodes only the excess that curing its rank would take away. */
void rs_find_late_ranks(struct rs_graph *graph, rs_suspects *suspects);
void rs_find_slow_links(const struct rs_graph *graph, rs_suspects *suspects);

/* The suspects have been priced, and the worst is first. */
void rs_word_findings(struct rs_blame *blame, const struct rs_graph *graph,
		      const rs_suspects *suspects);

#endif
