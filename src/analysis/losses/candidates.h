/* candidates.h - what might cost time, found from each rank's own work before any replay. */
#ifndef RS_LOSSES_CANDIDATES_H
#define RS_LOSSES_CANDIDATES_H

#include "analysis/losses.h"

/* A difference of this many standard errors is no chance, even among a million comparisons. */
#define RS_SIGNIFICANT_SIGMAS 5

/* A rank that works longer than its cohort, or a cohort that works longer than the others. */
struct rs_suspect {
	uint32_t cohort;
	uint32_t place;   /* RS_NONE for the whole cohort */
	float *excess_ns; /* by step; 0 in those that it spares */
	double total_ns;
	size_t hits; /* of the steps */
	enum rs_loss_kind kind;
	double share; /* set by pricing, with the next */
	bool is_masked;
};

/* Each array has an item for each step. */
struct rs_cohort_work {
	float *loader_ns; /* that most of its ranks wait for */
	float *level_ns;  /* the mean work besides that, of those that are not suspect; or NAN */
	float *spike_ns;  /* by which that now and then exceeds the other cohorts'; or NULL */
	float usual_ns;   /* that level in a step with no pause or slowdown, less any excess */
	uint32_t suspect; /* or RS_NONE */
};

struct rs_link_suspect {
	struct rs_slow_route route;
	uint32_t place;  /* of the rank that it accuses, or RS_NONE */
	float *saved_ns; /* by instance */
	double share;    /* set by pricing */
};

struct rs_candidates {
	const struct rs_graph *graph;
	float *late_ns; /* as in rs_losses */
	struct rs_cohort_work *cohorts;
	RS_ARRAY(struct rs_suspect) suspects;
	uint32_t *suspect_of; /* by place, or RS_NONE */
	bool *is_light;       /* by place: it always has less work than its peers */
	RS_ARRAY(struct rs_link_suspect) links;
	uint8_t *step_kinds;    /* by step: a pause, a slowdown, or RS_LOSS_KIND_COUNT */
	float *transfer_shares; /* by step: how much of its transfers those two add */
	/* By kind, then step: roughly what it costs, to see where it begins. NULL for nothing. */
	float *costs_ns[RS_LOSS_KIND_COUNT];
};

/* In this order. */
void rs_find_suspects(struct rs_candidates *found);
void rs_find_slow_steps(struct rs_candidates *found);
void rs_find_slow_links(struct rs_candidates *found);

/* The shares of the kinds, and of each suspect and link. */
struct rs_prices {
	double replay_error;
	double shares[RS_LOSS_KIND_COUNT];
	bool is_masked[RS_LOSS_KIND_COUNT];
	double curable_share, idle_share; /* as in rs_losses */
};

void rs_price_candidates(struct rs_candidates *found, struct rs_prices *prices);

/* Fills a zeroed delay from its cost in each step. One of the whole job has no suspect. */
void rs_describe_delay(const struct rs_candidates *found, enum rs_loss_kind kind,
		       const struct rs_suspect *suspect, struct rs_delay *delay);

/* The standard deviation of a series' noise, by how its neighbours differ. Skips NAN. */
double rs_noise_between_steps(const float *values, size_t count);

/* A rank's own work in a step, without the loading that its peers share. NAN if unknown. */
static inline float rs_own_work_ns(const struct rs_candidates *found, uint32_t place, size_t step)
{
	const struct rs_graph_rank *own = &found->graph->ranks.items[place];

	return own->steps[step].work_ns -
	       RS_MIN(own->steps[step].loader_ns, found->cohorts[own->cohort].loader_ns[step]);
}

static inline float rs_excess_ns(const struct rs_candidates *found, uint32_t suspect, size_t step)
{
	return suspect == RS_NONE ? 0 : found->suspects.items[suspect].excess_ns[step];
}

/* A cohort's level without its own excess over the others. */
static inline float rs_plain_level_ns(const struct rs_candidates *found, size_t cohort, size_t step)
{
	const struct rs_cohort_work *work = &found->cohorts[cohort];

	return work->level_ns[step] - rs_excess_ns(found, work->suspect, step) -
	       (work->spike_ns ? work->spike_ns[step] : 0);
}

#endif
