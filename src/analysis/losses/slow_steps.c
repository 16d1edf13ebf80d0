/* Steps that are long on all ranks alike: a lasting change is a slowdown, a passing one a pause. */
#include <math.h>
#include <string.h>

#include "analysis/losses/candidates.h"
#include "base/stats.h"

enum {
	SHORTEST_STRETCH = 3, /* of steps; fewer are a pause */
	MOST_SPLITS = 5,      /* one within another */
};

/* A pause adds at least this share to its step. Less is a step's ordinary variation. */
#define LEAST_PAUSE_SHARE 0.25

struct series {
	size_t count;
	float *ns;       /* a step's own work and exposed transfer, as a mean over the ranks */
	float *calm_ns;  /* the same with its pauses cut off */
	float *level_ns; /* the median of the stretch that it lies in */
	double noise_ns, least_level_ns;
	double *scratch;
};

static double quantile_of(const struct series *series, const float *values, size_t first,
			  size_t end, double share)
{
	size_t count = 0;

	for (size_t i = first; i < end; i++)
		if (!isnan(values[i]))
			series->scratch[count++] = values[i];
	return rs_quantile(series->scratch, count, share);
}

static void measure_steps(const struct rs_candidates *found, struct series *series)
{
	const struct rs_graph *graph = found->graph;

	for (size_t step = 0; step < series->count; step++) {
		double ns = graph->parts_ns[step][RS_PART_TRANSFER];
		for (size_t i = 0; i < graph->cohorts.count; i++)
			ns += rs_plain_level_ns(found, i, step) *
			      (double)graph->cohorts.items[i].places.count /
			      (double)graph->ranks.count;
		series->ns[step] = (float)ns;
	}
	series->noise_ns = rs_noise_between_steps(series->ns, series->count);
	for (size_t step = 0, reach = SHORTEST_STRETCH - 1; step < series->count; step++) {
		size_t first = step > reach ? step - reach : 0;
		size_t end = RS_MIN(first + 2 * reach + 1, series->count);
		double around_ns = quantile_of(series, series->ns,
					       end > 2 * reach ? end - 2 * reach - 1 : 0, end, 0.5);
		series->calm_ns[step] =
			(float)fmin(series->ns[step], around_ns + 3 * series->noise_ns);
	}
}

/* Where the means before and after differ most surely, or 0 if nowhere beyond noise. */
static size_t find_change(const struct series *series, size_t first, size_t end)
{
	double all_ns = 0, all = 0, before_ns = 0, before = 0;
	double most_ns = RS_SIGNIFICANT_SIGMAS * series->noise_ns;
	size_t best = 0;

	for (size_t i = first; i < end; i++)
		if (!isnan(series->calm_ns[i])) {
			all_ns += series->calm_ns[i];
			all++;
		}
	for (size_t i = first; i < end; i++) {
		if (isnan(series->calm_ns[i]))
			continue;
		double change_ns = fabs((all_ns - before_ns) / (all - before) - before_ns / before);
		double sureness_ns = change_ns * sqrt(before * (all - before) / all);
		if (fmin(before, all - before) >= SHORTEST_STRETCH && sureness_ns > most_ns &&
		    change_ns > RS_LEAST_SHARE * all_ns / all) {
			most_ns = sureness_ns;
			best = i;
		}
		before_ns += series->calm_ns[i];
		before++;
	}
	return best;
}

/* Binary segmentation. A brief quick stretch, such as an epoch's last batches, sets no standard. */
static void find_levels(struct series *series, uint8_t *kinds)
{
	struct stretch {
		size_t first, end;
		int depth;
	} pending[MOST_SPLITS + 1] = { { 0, series->count } };

	series->least_level_ns = NAN;
	for (size_t count = 1; count;) {
		struct stretch own = pending[--count];
		size_t change =
			own.depth < MOST_SPLITS ? find_change(series, own.first, own.end) : 0;
		if (change) {
			pending[count++] = (struct stretch){ change, own.end, own.depth + 1 };
			pending[count++] = (struct stretch){ own.first, change, own.depth + 1 };
			continue;
		}
		double level_ns = quantile_of(series, series->ns, own.first, own.end, 0.5);
		/* By the quicker half, which pauses leave alone. */
		double noise_ns =
			(level_ns - quantile_of(series, series->ns, own.first, own.end, 0.25)) /
			RS_MAD_SIGMAS;
		double limit_ns = level_ns + fmax(RS_SIGNIFICANT_SIGMAS * noise_ns,
						  LEAST_PAUSE_SHARE * level_ns);
		for (size_t i = own.first; i < own.end; i++) {
			series->level_ns[i] = (float)level_ns;
			kinds[i] = series->ns[i] > limit_ns ? RS_LOSS_PAUSE : RS_LOSS_KIND_COUNT;
		}
		if (!own.first ||
		    (double)(own.end - own.first) >= RS_DOUBTFUL_SHARE * (double)series->count)
			series->least_level_ns = fmin(series->least_level_ns, level_ns);
	}
}

/*
 * A host that runs ahead hides up to a step of its delay, except after it has waited for the GPU.
 * So in a slowdown such steps are longer still, and are no pauses unless the job had those before.
 */
static void mark_slowdowns(const struct series *series, uint8_t *kinds)
{
	double limit_ns = series->least_level_ns * (1 + RS_WORTH_SHARE);
	bool has_pauses = false;

	for (size_t i = 0; i < series->count; i++)
		has_pauses |= kinds[i] == RS_LOSS_PAUSE && series->level_ns[i] <= limit_ns;
	for (size_t i = 0; i < series->count; i++)
		if (series->level_ns[i] > limit_ns &&
		    (kinds[i] != RS_LOSS_PAUSE ||
		     (!has_pauses &&
		      series->ns[i] - series->level_ns[i] < 1.5 * series->least_level_ns)))
			kinds[i] = RS_LOSS_SLOWDOWN;
}

/* The mean over the ordinary steps. */
static float usual_of(const struct rs_candidates *found, const float *values)
{
	double sum = 0, count = 0;

	for (size_t step = 0; step < found->graph->step_count; step++)
		if (found->step_kinds[step] == RS_LOSS_KIND_COUNT && !isnan(values[step])) {
			sum += values[step];
			count++;
		}
	return (float)(sum / count);
}

static void set_cures(struct rs_candidates *found, const struct series *series)
{
	const struct rs_graph *graph = found->graph;
	float *values = found->transfer_shares, usual_step_ns = usual_of(found, series->ns);

	for (size_t i = 0; i < graph->cohorts.count; i++) {
		for (size_t step = 0; step < series->count; step++)
			values[step] = rs_plain_level_ns(found, i, step);
		found->cohorts[i].usual_ns = usual_of(found, values);
	}
	memset(values, 0, series->count * sizeof *values);
	RS_EACH(own, graph->ranks)
		for (size_t step = 0; step < series->count; step++)
			values[step] += own->steps[step].transfer_ns;
	float usual_ns = usual_of(found, values);
	for (size_t step = 0; step < series->count; step++) {
		uint8_t kind = found->step_kinds[step];
		values[step] =
			values[step] > usual_ns && usual_ns >= 0 ? 1 - usual_ns / values[step] : 0;
		if (kind == RS_LOSS_KIND_COUNT)
			continue;
		if (!found->costs_ns[kind])
			found->costs_ns[kind] = RS_NEW(float, series->count);
		found->costs_ns[kind][step] = fmaxf(series->ns[step] - usual_step_ns, 0);
	}
}

void rs_find_slow_steps(struct rs_candidates *found)
{
	size_t count = found->graph->step_count;
	struct series series = { count, RS_NEW(float, count), RS_NEW(float, count),
				 RS_NEW(float, count), .scratch = RS_NEW(double, count) };

	found->step_kinds = RS_NEW(uint8_t, count);
	found->transfer_shares = RS_NEW(float, count);
	measure_steps(found, &series);
	find_levels(&series, found->step_kinds);
	mark_slowdowns(&series, found->step_kinds);
	/* Stretches that stand in for steps hold different work, so their lengths tell nothing. */
	if (!found->graph->has_steps)
		memset(found->step_kinds, RS_LOSS_KIND_COUNT, count);
	set_cures(found, &series);
	free(series.ns);
	free(series.calm_ns);
	free(series.level_ns);
	free(series.scratch);
}
