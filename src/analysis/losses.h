/*
 * losses.h - where the steps' time went, and what each cure would save. Shares are of the steps
 * that all ranks of the main attempt finished, the first aside. docs/losses.md gives the method.
 */
#ifndef RS_ANALYSIS_LOSSES_H
#define RS_ANALYSIS_LOSSES_H

#include <math.h>

#include "analysis/conditions.h"
#include "analysis/graph/graph.h"
#include "analysis/profile.h"

/* Equal GPUs differ by a few percent, so a smaller loss names no rank and raises no alarm. */
#define RS_WORTH_SHARE 0.05
/* The replay's own error, below which a loss is not listed. */
#define RS_LEAST_SHARE 0.01
/* With this much time unaccounted for, or with idle GPUs, nobody can say that all is well. */
#define RS_DOUBTFUL_SHARE 0.10

enum rs_loss_kind {
	RS_LOSS_STRAGGLER,
	RS_LOSS_STAGE,
	RS_LOSS_IMBALANCE,
	RS_LOSS_INPUT,
	RS_LOSS_PAUSE,
	RS_LOSS_SLOWDOWN,
	RS_LOSS_COMMUNICATION,
	RS_LOSS_BUBBLE,
	RS_LOSS_UNEXPLAINED,
	RS_LOSS_KIND_COUNT,
	RS_LOSS_RESTART, /* of the whole job's time, and no replay's */
};

enum rs_cause {
	RS_CAUSE_UNKNOWN,
	RS_CAUSE_HOST,
	RS_CAUSE_GPU,
	RS_CAUSE_NETWORK,
};

/* How a delay falls over the steps, and what goes with it. */
struct rs_delay {
	RS_ARRAY(uint64_t) steps; /* the numbers of those that it hits, ascending */
	uint64_t from_step;       /* where it sets in, or RS_NO_STEP */
	double each_ns;           /* the median over those steps, or NAN */
	enum rs_cause cause;
	const char *where;            /* the range that the time goes in, or NULL */
	uint8_t span_kind;            /* of that range; RS_SPAN_KIND_COUNT for none */
	const char *site;             /* of the call that it delays most, or NULL */
	uint8_t op_kind;              /* of that call */
	const struct rs_frame *frame; /* the line that the time goes in, or NULL */
	struct rs_condition condition;
	struct rs_profile profile;
};

#define RS_NO_DELAY                                                                                \
	((struct rs_delay){                                                                        \
		.from_step = RS_NO_STEP, .each_ns = NAN, .span_kind = RS_SPAN_KIND_COUNT })

/* Transfers that are slow though nobody is late. */
struct rs_slow_route {
	double slowdown;              /* against routes like it; 0 if this is none */
	int32_t sender, receiver;     /* or -1, where only the group is known */
	const struct rs_group *group; /* or NULL */
};

struct rs_straggler {
	int32_t rank;
	const char *host;
	double share;
	bool is_masked;       /* the gain comes only once other losses are cured too */
	double cured_step_ns; /* the mean step once it is cured, or NAN */
	struct rs_delay delay;
	struct rs_slow_route route;
};

struct rs_loss {
	enum rs_loss_kind kind;
	RS_ARRAY(int32_t) ranks; /* ascending; none where it is the whole job's */
	double share;
	bool is_masked;
	struct rs_delay delay;
	struct rs_slow_route route;
	uint32_t stage; /* from 0; RS_NONE outside a pipeline */
	double ratio;   /* of a stage's work to the others' */
};

struct rs_losses {
	enum rs_graph_fault fault; /* unless sound, all below is empty or NAN */
	double replay_error;       /* the share by which a replay misses the recorded run */
	bool is_reproduced;        /* otherwise the accounts stand, and nothing is predicted */
	bool is_clear;             /* nothing but communication and bubbles costs time */

	bool has_steps; /* otherwise equal shares of each rank's operations stand in for them */
	int32_t attempt;
	uint64_t first_step;
	size_t step_count, rank_count;
	double start_up_ns; /* from the first rank's start until the first of these steps, or NAN */
	double total_ns, parts_ns[RS_PART_COUNT]; /* means over the ranks */
	double (*step_parts_ns)[RS_PART_COUNT];
	int32_t *ranks; /* ascending */
	float *late_ns; /* a row of steps for each: its own work beyond its peers', or NAN */

	RS_ARRAY(struct rs_loss) losses;          /* the worst first */
	RS_ARRAY(struct rs_straggler) stragglers; /* likewise */
	double late_ranks_share;                  /* of curing all; NAN unless there are several */
	double communication_share;               /* of transfers that take no time */
	double curable_share;                     /* of all cures at once but that one */
	double idle_share;  /* in which ranks would wait even then, as they have less to do */
	double light_share; /* about what the rest would gain at the light ranks' pace */
	RS_ARRAY(int32_t) light_ranks; /* which always have less work than their peers */
	bool has_other_hosts;          /* the ranks are not all on one */
};

/* Uses all cores. The result borrows from the model. */
void rs_losses_init(struct rs_losses *result, const struct rs_arrivals *arrivals);
void rs_losses_fini(struct rs_losses *result);

/* Drops what is too small to tell, sorts the rest, and settles the all-clear. */
void rs_losses_conclude(struct rs_losses *result);

/* NULL if there is none. */
const struct rs_loss *rs_losses_worst_fault(const struct rs_losses *result);
/* A rank's own work in a step beyond its peers'. NAN when unknown. */
double rs_losses_late_ns(const struct rs_losses *result, int32_t rank, uint64_t step);

const char *rs_loss_kind_name(enum rs_loss_kind kind);
const char *rs_cause_name(enum rs_cause cause);

/* Something is wrong, as opposed to the price of the job's design. */
static inline bool rs_loss_is_fault(const struct rs_loss *loss)
{
	return loss->share >= RS_WORTH_SHARE && loss->kind != RS_LOSS_BUBBLE &&
	       (loss->kind != RS_LOSS_COMMUNICATION || loss->route.slowdown > 0);
}

#endif
