/* Compares own work: each rank's with its cohort's, and then each cohort's with the others'. */
#include <math.h>

#include "analysis/losses/candidates.h"
#include "base/stats.h"

/* Nearly all, as of the steps in which a heavy stage is heavy. */
#define STEADY_SHARE 0.8

enum {
	SHORTEST_RUN = 4
};

struct member {
	const float *work_ns; /* by step */
	uint32_t weight;
	float *late_ns;           /* by step: beyond the lower median of all members */
	double mean_ns, variance; /* of that */
	double known;             /* steps */
	float *excess_ns;         /* of a suspect; otherwise NULL */
	bool is_light;            /* the opposite of one */
	bool is_always_last;      /* which shows even in too few steps to judge the noise */
};

struct comparison {
	const struct rs_graph *graph;
	RS_ARRAY(struct member) members;
	double *scratch; /* an item for each rank, or each step */
};

double rs_noise_between_steps(const float *values, size_t count)
{
	double *changes = RS_NEW(double, count);
	size_t known = 0;

	for (size_t i = 1; i < count; i++) {
		changes[known] = fabsf(values[i] - values[i - 1]);
		known += !isnan(changes[known]);
	}
	double noise = known ? rs_quantile(changes, known, 0.5) / (RS_MAD_SIGMAS * M_SQRT2) : 0;
	free(changes);
	return noise;
}

/* The lower median, so that of two members the quicker is the measure. */
static void measure_lateness(struct comparison *comparison)
{
	for (size_t step = 0; step < comparison->graph->step_count; step++) {
		size_t count = 0;
		RS_EACH(member, comparison->members)
			for (uint32_t i = 0; i < member->weight && !isnan(member->work_ns[step]);
			     i++)
				comparison->scratch[count++] = member->work_ns[step];
		double median_ns = rs_quantile(comparison->scratch, count, 0.5);
		RS_EACH(member, comparison->members) {
			double late_ns = member->work_ns[step] - median_ns;
			member->late_ns[step] = (float)late_ns;
			if (isnan(late_ns))
				continue;
			member->known++;
			member->mean_ns += late_ns;
			member->variance += late_ns * late_ns;
		}
	}
	RS_EACH(member, comparison->members) {
		member->mean_ns /= member->known;
		member->variance = fmax(
			member->variance / member->known - member->mean_ns * member->mean_ns, 0);
	}
}

/*
 * How far one step of an ordinary member strays, going by the quicker half. Few steps cannot show
 * that, so there the members' spread counts too. One member alone has only its own steps to show.
 */
static double measure_noise(const struct comparison *comparison, double usual_ns)
{
	const struct member *last = NULL;
	double sum = 0, count = 0;

	RS_EACH(member, comparison->members)
		if (member->mean_ns <= usual_ns) {
			double apart_ns = member->mean_ns - usual_ns;
			sum += member->variance +
			       apart_ns * apart_ns / (member->known * member->known);
			count++;
			last = member;
		}
	return last && count == 1
		       ? fmax(sqrt(sum),
			      rs_noise_between_steps(last->work_ns, comparison->graph->step_count))
		       : sqrt(sum / count);
}

/* Whether a member is slow for a while: most of its lateness is in long runs of very late steps. */
static bool is_late_in_runs(const struct rs_graph *graph, const struct member *member)
{
	double least_ns = RS_WORTH_SHARE * graph->total_ns / (double)graph->step_count;
	double all_ns = 0, in_runs_ns = 0, run_ns = 0;

	if (!(member->mean_ns >= least_ns))
		return false;
	least_ns =
		fmax(least_ns, RS_SIGNIFICANT_SIGMAS *
				       rs_noise_between_steps(member->work_ns, graph->step_count));
	for (size_t step = 0, run = 0; step < graph->step_count; step++) {
		all_ns += fmaxf(member->late_ns[step], 0);
		run = member->late_ns[step] > least_ns ? run + 1 : 0;
		run_ns = run ? run_ns + member->late_ns[step] : 0;
		in_runs_ns += run == SHORTEST_RUN  ? run_ns
			      : run > SHORTEST_RUN ? member->late_ns[step]
						   : 0;
	}
	return in_runs_ns > STEADY_SHARE * all_ns;
}

static void find_outliers(struct comparison *comparison)
{
	const struct rs_graph *graph = comparison->graph;
	size_t count = 0;

	RS_EACH(member, comparison->members)
		for (uint32_t i = 0; i < member->weight && member->known > 0; i++)
			comparison->scratch[count++] = member->mean_ns;
	double usual_ns = rs_quantile(comparison->scratch, count, 0.5);
	double noise_ns = measure_noise(comparison, usual_ns);
	bool has_runs = false;
	RS_EACH(member, comparison->members) {
		double above_ns = member->mean_ns - usual_ns;
		/* A cure cannot gain more than it takes away. */
		bool stands_out =
			fabs(above_ns) * member->known >= RS_WORTH_SHARE * graph->total_ns &&
			(fabs(above_ns) > RS_SIGNIFICANT_SIGMAS * noise_ns / sqrt(member->known) ||
			 (member->is_always_last && above_ns > 0));
		member->is_light = stands_out && above_ns < 0;
		if ((stands_out && above_ns > 0) || is_late_in_runs(graph, member)) {
			member->excess_ns = RS_NEW(float, graph->step_count);
			has_runs |= above_ns <= 0;
		}
	}
	RS_EACH(member, comparison->members)
		member->is_light &= !has_runs;
}

/* Sets the suspects' excess over the ordinary members' mean. `level_ns` gets that, or is NULL. */
static void compare(struct comparison *comparison, float *level_ns)
{
	const struct rs_graph *graph = comparison->graph;

	measure_lateness(comparison);
	find_outliers(comparison);
	for (size_t step = 0; step < graph->step_count; step++) {
		double sum_ns = 0, weight = 0, median_ns = NAN;
		RS_EACH(member, comparison->members) {
			if (isnan(member->work_ns[step]))
				continue;
			median_ns = member->work_ns[step] - member->late_ns[step];
			if (!member->excess_ns && !member->is_light) {
				sum_ns += (double)member->work_ns[step] * member->weight;
				weight += member->weight;
			}
		}
		double mean_ns = weight > 0 ? sum_ns / weight : median_ns;
		if (level_ns)
			level_ns[step] = (float)mean_ns;
		RS_EACH(member, comparison->members) {
			double excess_ns = member->work_ns[step] - mean_ns;
			if (member->excess_ns &&
			    excess_ns > fmax(member->mean_ns / 2, (double)graph->clock_error_ns))
				member->excess_ns[step] = (float)excess_ns;
		}
	}
}

/* Returns its index. */
static uint32_t add_suspect(struct rs_candidates *found, uint32_t cohort, uint32_t place,
			    float *excess_ns)
{
	const struct rs_graph *graph = found->graph;
	const struct rs_cohort *peers = &graph->cohorts.items[cohort];
	struct rs_suspect suspect = { cohort, place, excess_ns, .kind = RS_LOSS_STRAGGLER };

	for (size_t step = 0; step < graph->step_count; step++) {
		suspect.total_ns += excess_ns[step];
		suspect.hits += excess_ns[step] > 0;
	}
	double hits = (double)suspect.hits;
	/*
	 * A lone stage's delay that comes and goes, or comes in one piece, is no part of the model.
	 */
	bool is_heavy = graph->is_pipeline && hits >= STEADY_SHARE * (double)graph->step_count &&
			peers->dominant_ns < suspect.total_ns / hits / 2;
	if (place == RS_NONE && (peers->places.count > 1 || is_heavy))
		suspect.kind = RS_LOSS_STAGE;
	*RS_PUSH(found->suspects) = suspect;
	return (uint32_t)found->suspects.count - 1;
}

/* A rank with no peers goes by the whole job. */
static float *find_shared_loading(const struct rs_graph *graph, const struct rs_cohort *cohort,
				  double *scratch)
{
	float *loader_ns = RS_NEW(float, graph->step_count);
	bool is_alone = cohort->places.count == 1, has_any = false;
	size_t count = is_alone ? graph->ranks.count : cohort->places.count;

	RS_EACH(place, cohort->places)
		has_any |= graph->ranks.items[*place].host_work != NULL;
	for (size_t step = 0; has_any && step < graph->step_count; step++) {
		for (size_t i = 0; i < count; i++)
			scratch[i] = graph->ranks.items[is_alone ? i : cohort->places.items[i]]
					     .steps[step]
					     .loader_ns;
		loader_ns[step] = (float)rs_quantile(scratch, count, 0.5);
	}
	return loader_ns;
}

static void add_cost(struct rs_candidates *found, enum rs_loss_kind kind, size_t step, float ns)
{
	if (!(ns > 0))
		return;
	if (!found->costs_ns[kind])
		found->costs_ns[kind] = RS_NEW(float, found->graph->step_count);
	found->costs_ns[kind][step] = fmaxf(found->costs_ns[kind][step], ns);
}

static void compare_ranks(struct rs_candidates *found, uint32_t index,
			  struct comparison *comparison)
{
	const struct rs_cohort *cohort = &found->graph->cohorts.items[index];
	struct rs_cohort_work *work = &found->cohorts[index];
	size_t steps = found->graph->step_count;
	float *work_ns = RS_NEW(float, cohort->places.count *steps), *row = work_ns;

	*work = (struct rs_cohort_work){ find_shared_loading(found->graph, cohort,
							     comparison->scratch),
					 RS_NEW(float, steps), .suspect = RS_NONE };
	comparison->members.count = 0;
	RS_EACH(place, cohort->places) {
		const struct rs_graph_rank *own = &found->graph->ranks.items[*place];
		*RS_PUSH(comparison->members) =
			(struct member){ row, 1, found->late_ns + *place * steps,
					 .is_always_last = steps > 1 && own->came_last &&
							   !own->came_earlier };
		for (size_t step = 0; step < steps; step++)
			*row++ = rs_own_work_ns(found, *place, step);
	}
	compare(comparison, work->level_ns);
	RS_EACH(member, comparison->members) {
		uint32_t place = cohort->places.items[member - comparison->members.items];
		found->suspect_of[place] =
			member->excess_ns ? add_suspect(found, index, place, member->excess_ns)
					  : RS_NONE;
		found->is_light[place] = member->is_light;
		for (size_t step = 0; !member->excess_ns && step < steps; step++)
			add_cost(found, RS_LOSS_IMBALANCE, step,
				 member->work_ns[step] - work->level_ns[step]);
	}
	for (size_t step = 0; step < steps; step++)
		add_cost(found, RS_LOSS_INPUT, step, work->loader_ns[step]);
	free(work_ns);
}

/* Delays that strike one stage now and another then. NULL for none. */
static float *find_spikes(struct rs_candidates *found, const struct member *member, double *scratch)
{
	size_t steps = found->graph->step_count, known = 0;
	double least_ns =
		fmax(RS_WORTH_SHARE * found->graph->total_ns / (double)steps,
		     RS_SIGNIFICANT_SIGMAS * rs_noise_between_steps(member->late_ns, steps));
	float *spike_ns = NULL;

	for (size_t step = 0; step < steps; step++)
		if (!isnan(member->late_ns[step]))
			scratch[known++] = member->late_ns[step];
	double usual_ns = fmax(rs_quantile(scratch, known, 0.5), 0);
	for (size_t step = 0; step < steps; step++)
		if (member->late_ns[step] - usual_ns > least_ns) {
			spike_ns = spike_ns ? spike_ns : RS_NEW(float, steps);
			spike_ns[step] = (float)(member->late_ns[step] - usual_ns);
			add_cost(found, RS_LOSS_IMBALANCE, step, spike_ns[step]);
		}
	return spike_ns;
}

static void compare_cohorts(struct rs_candidates *found, struct comparison *comparison)
{
	const struct rs_graph *graph = found->graph;
	size_t steps = graph->step_count;
	float *late_ns = RS_NEW(float, graph->cohorts.count *steps);

	comparison->members.count = 0;
	for (size_t i = 0; i < graph->cohorts.count; i++)
		*RS_PUSH(comparison->members) =
			(struct member){ found->cohorts[i].level_ns,
					 (uint32_t)graph->cohorts.items[i].places.count,
					 late_ns + i * steps };
	compare(comparison, NULL);
	for (uint32_t i = 0; i < graph->cohorts.count; i++) {
		const struct member *member = &comparison->members.items[i];
		if (member->excess_ns)
			found->cohorts[i].suspect =
				add_suspect(found, i, RS_NONE, member->excess_ns);
		else
			found->cohorts[i].spike_ns =
				find_spikes(found, member, comparison->scratch);
		RS_EACH(place, graph->cohorts.items[i].places) {
			found->is_light[*place] |= member->is_light;
			for (size_t step = 0; step < steps; step++)
				found->late_ns[*place * steps + step] +=
					found->cohorts[i].level_ns[step] -
					rs_plain_level_ns(found, i, step);
		}
	}
	free(late_ns);
}

void rs_find_suspects(struct rs_candidates *found)
{
	const struct rs_graph *graph = found->graph;
	struct comparison comparison = {
		graph, .scratch = RS_NEW(double, RS_MAX(graph->ranks.count, graph->step_count))
	};

	found->late_ns = RS_NEW(float, graph->ranks.count * graph->step_count);
	found->cohorts = RS_NEW(struct rs_cohort_work, graph->cohorts.count);
	found->is_light = RS_NEW(bool, graph->ranks.count);
	found->suspect_of = RS_NEW(uint32_t, graph->ranks.count);
	for (uint32_t i = 0; i < graph->cohorts.count; i++)
		compare_ranks(found, i, &comparison);
	if (graph->cohorts.count > 1)
		compare_cohorts(found, &comparison);
	RS_EACH(suspect, found->suspects)
		for (size_t step = 0; step < graph->step_count; step++)
			add_cost(found, suspect->kind, step, suspect->excess_ns[step]);
	RS_CLEAR(comparison.members);
	free(comparison.scratch);
}
