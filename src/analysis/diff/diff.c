#include <math.h>

#include "analysis/by_step.h"
#include "analysis/diff/parts.h"
#include "base/stats.h"

#define LEAST_NOISE 0.02
/* A checkpoint must not drown all the other steps, so the slowest few count as less slow. */
#define CEILING_QUANTILE 0.98

static size_t read_steps(const struct rs_model *model, struct rs_series *series)
{
	struct rs_by_step steps;

	rs_by_step_init(&steps, model);
	size_t warm_up = steps.rows.count > 1 && steps.rows.items[0].number == 0;
	size_t count = steps.rows.count - warm_up;
	double *durations = RS_NEW(double, count);

	for (size_t i = 0; i < count; i++)
		durations[i] = steps.rows.items[warm_up + i].duration.ns;
	double ceiling_ns = rs_quantile(durations, count, CEILING_QUANTILE);
	for (size_t i = 0; i < count; i++)
		rs_series_add(series, i, count,
			      fmin(steps.rows.items[warm_up + i].duration.ns, ceiling_ns));
	free(durations);
	rs_by_step_fini(&steps);
	return count;
}

void rs_diff_init(struct rs_diff *diff, struct rs_model *a, struct rs_model *b)
{
	struct rs_series steps[2] = { 0 };

	*diff = (struct rs_diff){ .models = { a, b } };
	for (int run = 0; run < 2; run++)
		diff->steps[run] = read_steps(diff->models[run], &steps[run]);
	diff->step_time = rs_change_between(steps, LEAST_NOISE, 1);
	rs_diff_collectives(diff);
	rs_diff_facts(diff);
	rs_diff_findings(diff);
}

void rs_diff_fini(struct rs_diff *diff)
{
	RS_CLEAR(diff->rows);
	RS_CLEAR(diff->facts);
	free((void *)diff->findings.items);
}
