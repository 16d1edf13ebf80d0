#include "analysis/lateness.h"

#include <math.h>

#include "analysis/activity.h"
#include "analysis/blame/graph.h"
#include "analysis/steps.h"
#include "base/parallel.h"

enum {
	OPS_IN_A_STRETCH = 2, /* with fewer, most stretches would be empty */
};

struct survey {
	struct rs_lateness *lateness;
	const struct rs_arrivals *arrivals;
	struct rs_graph graph;
	bool has_graph;
	struct rs_steps *steps; /* by place */
	struct rs_steps stretches;
};

/* Of one rank's operations that can be judged. */
struct coverage {
	size_t ops, ops_in_steps;
	struct rs_interval issued;
};

static struct coverage measure_coverage(const struct rs_rank *rank, const struct rs_steps *steps)
{
	struct coverage coverage = { .issued = { RS_NO_TIME, RS_NO_TIME } };

	RS_EACH(op, rank->ops) {
		if (!rs_op_is_judged(op))
			continue;
		int64_t ns = rs_op_issued_ns(op);
		coverage.ops++;
		coverage.ops_in_steps += steps->count && ns >= steps->items[0].start_ns &&
					 ns < steps->items[steps->count - 1].end_ns;
		rs_extent_cover(&coverage.issued, ns);
	}
	return coverage;
}

static void cut_stretches(struct rs_steps *stretches, struct rs_interval time, size_t count)
{
	uint64_t each_ns = rs_elapsed_ns(time.start_ns, time.end_ns) / count + 1;

	for (uint64_t i = 0; i < count; i++)
		*RS_PUSH(*stretches) =
			(struct rs_step){ (int64_t)((uint64_t)time.start_ns + i * each_ns),
					  (int64_t)((uint64_t)time.start_ns + (i + 1) * each_ns),
					  i };
}

/* False if no operation can be judged. */
static bool find_steps(struct survey *survey, size_t most_columns)
{
	struct rs_lateness *lateness = survey->lateness;
	struct rs_interval time = { RS_NO_TIME, RS_NO_TIME };
	size_t ops = 0, ops_in_steps = 0, most_ops = 0;

	for (size_t place = 0; place < lateness->attempt.count; place++) {
		const struct rs_rank *rank = &lateness->attempt.items[place];
		rs_steps_init(&survey->steps[place], rank);
		struct coverage own = measure_coverage(rank, &survey->steps[place]);
		ops += own.ops;
		ops_in_steps += own.ops_in_steps;
		most_ops = RS_MAX(most_ops, own.ops);
		rs_extent_cover(&time, own.issued.start_ns);
		rs_extent_cover(&time, own.issued.end_ns);
	}
	lateness->has_steps = 2 * ops_in_steps > ops;
	if (ops && !lateness->has_steps)
		cut_stretches(&survey->stretches, time,
			      RS_MIN(most_ops / OPS_IN_A_STRETCH + 1, most_columns));
	return ops > 0;
}

static const struct rs_steps *steps_of(const struct survey *survey, size_t place)
{
	return survey->lateness->has_steps ? &survey->steps[place] : &survey->stretches;
}

static size_t column_of(const struct rs_lateness *lateness, uint64_t step)
{
	return (size_t)((step - lateness->first_step) / lateness->steps_per_column);
}

static void make_columns(struct survey *survey, size_t most_columns)
{
	struct rs_lateness *lateness = survey->lateness;

	lateness->first_step = UINT64_MAX;
	for (size_t place = 0; place < lateness->attempt.count; place++)
		RS_EACH(step, *steps_of(survey, place)) {
			lateness->first_step = RS_MIN(lateness->first_step, step->number);
			lateness->last_step = RS_MAX(lateness->last_step, step->number);
		}
	lateness->steps_per_column =
		(lateness->last_step - lateness->first_step) / most_columns + 1;
	lateness->column_count = column_of(lateness, lateness->last_step) + 1;
	lateness->columns = RS_NEW(struct rs_interval, lateness->column_count);
	for (size_t i = 0; i < lateness->column_count; i++)
		lateness->columns[i] = (struct rs_interval){ RS_NO_TIME, RS_NO_TIME };
	for (size_t place = 0; place < lateness->attempt.count; place++)
		RS_EACH(step, *steps_of(survey, place)) {
			size_t column = column_of(lateness, step->number);
			rs_extent_cover(&lateness->columns[column], step->start_ns);
			rs_extent_cover(&lateness->columns[column], step->end_ns);
		}
}

static void add(double *sum_ns, double ns)
{
	*sum_ns = isnan(*sum_ns) ? ns : *sum_ns + ns;
}

static void add_op(const struct survey *survey, size_t place, size_t index, double *sums_ns)
{
	const struct rs_rank *rank = &survey->lateness->attempt.items[place];
	const struct rs_op *op = &rank->ops.items[index];
	int64_t transfer_ns = rs_transfer_start_ns(survey->arrivals, rank, op);

	if (survey->has_graph)
		add(&sums_ns[RS_MEASURE_LATE],
		    rs_node_own_excess_ns(&survey->graph.nodes[place][index]));
	if (transfer_ns == RS_NO_TIME)
		return;
	add(&sums_ns[RS_MEASURE_WAIT], (double)rs_elapsed_ns(op->start_ns, transfer_ns));
	add(&sums_ns[RS_MEASURE_TRANSFER], (double)rs_elapsed_ns(transfer_ns, op->end_ns));
}

static void keep_worst(const struct rs_lateness *lateness, size_t place, uint64_t step,
		       const double *sums_ns)
{
	uint32_t offset = (uint32_t)((step - lateness->first_step) % lateness->steps_per_column);

	for (int measure = 0; measure < RS_MEASURE_COUNT; measure++) {
		struct rs_worst_step *cell =
			&rs_lateness_row(lateness, place, measure)[column_of(lateness, step)];
		if (!isnan(sums_ns[measure]) && (isnan(cell->ns) || sums_ns[measure] > cell->ns))
			*cell = (struct rs_worst_step){ (float)fmax(sums_ns[measure], 0), offset };
	}
}

static void survey_rank(void *context, size_t place)
{
	const struct survey *survey = context;
	const struct rs_lateness *lateness = survey->lateness;
	const struct rs_rank *rank = &lateness->attempt.items[place];
	const struct rs_steps *steps = steps_of(survey, place);
	const struct rs_step *step = NULL;
	double *sums_ns = RS_NEW(double, steps->count *RS_MEASURE_COUNT);

	for (size_t i = 0; i < steps->count * RS_MEASURE_COUNT; i++)
		sums_ns[i] = NAN;
	for (size_t i = 0; i < lateness->column_count * RS_MEASURE_COUNT; i++)
		rs_lateness_row(lateness, place, 0)[i].ns = NAN;
	for (size_t i = 0; i < rank->ops.count; i++) {
		const struct rs_op *op = &rank->ops.items[i];
		if (rs_op_is_judged(op) && (step = rs_steps_find(steps, rs_op_issued_ns(op), step)))
			add_op(survey, place, i,
			       sums_ns + (step - steps->items) * RS_MEASURE_COUNT);
	}
	for (size_t i = 0; i < steps->count; i++)
		keep_worst(lateness, place, steps->items[i].number, sums_ns + i * RS_MEASURE_COUNT);
	free(sums_ns);
}

static void fill_cells(struct survey *survey)
{
	struct rs_lateness *lateness = survey->lateness;
	size_t count = lateness->attempt.count * RS_MEASURE_COUNT * lateness->column_count;

	lateness->cells = RS_NEW(struct rs_worst_step, count);
	survey->has_graph =
		lateness->attempt.count > 1 && rs_graph_init(&survey->graph, survey->arrivals);
	if (survey->has_graph)
		rs_graph_compare_peers(&survey->graph);
	rs_parallel_for(lateness->attempt.count, survey_rank, survey);
	if (survey->has_graph)
		rs_graph_fini(&survey->graph);
}

void rs_lateness_init(struct rs_lateness *lateness, const struct rs_arrivals *arrivals,
		      size_t most_columns)
{
	*lateness = (struct rs_lateness){ .attempt = rs_model_last_attempt(arrivals->model) };
	struct survey survey = { .lateness = lateness,
				 .arrivals = arrivals,
				 .steps = RS_NEW(struct rs_steps, lateness->attempt.count) };

	if (find_steps(&survey, most_columns)) {
		make_columns(&survey, most_columns);
		fill_cells(&survey);
	}
	for (size_t place = 0; place < lateness->attempt.count; place++)
		rs_steps_fini(&survey.steps[place]);
	free(survey.steps);
	rs_steps_fini(&survey.stretches);
}

void rs_lateness_fini(struct rs_lateness *lateness)
{
	free(lateness->columns);
	free(lateness->cells);
	*lateness = (struct rs_lateness){ 0 };
}
