#include "analysis/tables/lateness.h"

#include "base/parallel.h"

enum {
	MOST_COLUMNS = 200,
	OPS_IN_A_STRETCH = 2, /* with fewer, most stretches would be empty */
};

struct survey {
	struct rs_lateness *lateness;
	const struct rs_arrivals *arrivals;
	const struct rs_losses *losses;
	size_t stretches;
};

/* False if no operation has times. It follows the losses, whose figures it shows. */
static bool choose_steps(struct survey *survey)
{
	size_t ops = 0, ops_in_steps = 0, most_ops = 0;

	RS_EACH(rank, survey->lateness->attempt) {
		size_t own = 0;
		RS_EACH(op, rank->ops)
			own += rs_op_is_judged(op);
		RS_EACH(step, rank->steps)
			ops_in_steps += own ? step->end_op - step->first_op : 0;
		ops += own;
		most_ops = RS_MAX(most_ops, own);
	}
	survey->lateness->has_steps =
		survey->losses->fault ? 2 * ops_in_steps > ops : survey->losses->has_steps;
	survey->stretches = survey->losses->fault
				    ? RS_MIN(most_ops / OPS_IN_A_STRETCH + 1, MOST_COLUMNS)
				    : survey->losses->step_count + 1;
	return ops > 0;
}

static size_t count_steps(const struct survey *survey, const struct rs_rank *rank)
{
	return survey->lateness->has_steps ? rank->steps.count : survey->stretches;
}

static struct rs_step step_of(const struct survey *survey, const struct rs_rank *rank, size_t index)
{
	if (survey->lateness->has_steps)
		return rank->steps.items[index];
	struct rs_step step = { .number = index,
				.first_op = (uint32_t)(index * rank->ops.count / survey->stretches),
				.end_op = (uint32_t)((index + 1) * rank->ops.count /
						     survey->stretches) };
	struct rs_interval time = { RS_NO_TIME, RS_NO_TIME };
	for (uint32_t i = step.first_op; i < step.end_op; i++) {
		rs_extent_cover(&time, rank->ops.items[i].start_ns);
		rs_extent_cover(&time, rank->ops.items[i].end_ns);
	}
	step.start_ns = time.start_ns;
	step.end_ns = time.end_ns;
	return step;
}

static size_t column_of(const struct rs_lateness *lateness, uint64_t step)
{
	return (size_t)((step - lateness->first_step) / lateness->steps_per_column);
}

static void make_columns(const struct survey *survey)
{
	struct rs_lateness *lateness = survey->lateness;

	lateness->first_step = lateness->has_steps ? UINT64_MAX : 0;
	lateness->last_step = lateness->has_steps ? 0 : survey->stretches - 1;
	RS_EACH(rank, lateness->attempt)
		for (size_t i = 0; lateness->has_steps && i < rank->steps.count; i++) {
			lateness->first_step =
				RS_MIN(lateness->first_step, rank->steps.items[i].number);
			lateness->last_step =
				RS_MAX(lateness->last_step, rank->steps.items[i].number);
		}
	lateness->steps_per_column =
		(lateness->last_step - lateness->first_step) / MOST_COLUMNS + 1;
	lateness->column_count = column_of(lateness, lateness->last_step) + 1;
	lateness->columns = RS_NEW(struct rs_interval, lateness->column_count);
	for (size_t i = 0; i < lateness->column_count; i++)
		lateness->columns[i] = (struct rs_interval){ RS_NO_TIME, RS_NO_TIME };
	RS_EACH(rank, lateness->attempt)
		for (size_t i = 0; i < count_steps(survey, rank); i++) {
			struct rs_step step = step_of(survey, rank, i);
			rs_extent_cover(&lateness->columns[column_of(lateness, step.number)],
					step.start_ns);
			rs_extent_cover(&lateness->columns[column_of(lateness, step.number)],
					step.end_ns);
		}
}

static void keep_worst(const struct rs_lateness *lateness, size_t place, uint64_t step,
		       enum rs_measure measure, double ns)
{
	struct rs_worst_step *cell =
		&rs_lateness_row(lateness, place, measure)[column_of(lateness, step)];

	if (!isnan(ns) && (isnan(cell->ns) || ns > cell->ns))
		*cell = (struct rs_worst_step){ (float)fmax(ns, 0),
						(uint32_t)((step - lateness->first_step) %
							   lateness->steps_per_column) };
}

static void survey_step(const struct survey *survey, size_t place, struct rs_step step)
{
	const struct rs_rank *rank = &survey->lateness->attempt.items[place];
	double wait_ns = NAN, transfer_ns = NAN;

	for (const struct rs_op *op = rank->ops.items + step.first_op;
	     op < rank->ops.items + step.end_op; op++) {
		int64_t split_ns = rs_op_is_judged(op)
					   ? rs_transfer_start_ns(survey->arrivals, rank, op)
					   : RS_NO_TIME;
		if (split_ns == RS_NO_TIME)
			continue;
		wait_ns = fmax(wait_ns, 0) + (double)rs_elapsed_ns(op->start_ns, split_ns);
		transfer_ns = fmax(transfer_ns, 0) + (double)rs_elapsed_ns(split_ns, op->end_ns);
	}
	keep_worst(survey->lateness, place, step.number, RS_MEASURE_WAIT, wait_ns);
	keep_worst(survey->lateness, place, step.number, RS_MEASURE_TRANSFER, transfer_ns);
	keep_worst(survey->lateness, place, step.number, RS_MEASURE_LATE,
		   rs_losses_late_ns(survey->losses, rank->rank, step.number));
}

static void survey_rank(void *context, size_t place)
{
	const struct survey *survey = context;
	const struct rs_lateness *lateness = survey->lateness;
	const struct rs_rank *rank = &lateness->attempt.items[place];

	for (size_t i = 0; i < lateness->column_count * RS_MEASURE_COUNT; i++)
		rs_lateness_row(lateness, place, 0)[i].ns = NAN;
	for (size_t i = 0; i < count_steps(survey, rank); i++)
		survey_step(survey, place, step_of(survey, rank, i));
}

void rs_lateness_init(struct rs_lateness *lateness, const struct rs_arrivals *arrivals,
		      const struct rs_losses *losses)
{
	static const struct rs_losses unknown = { RS_GRAPH_TOO_FEW_TIMES };
	bool are_its_own = losses->attempt == rs_model_last_attempt(arrivals->model).number;
	struct survey survey = { lateness, arrivals, are_its_own ? losses : &unknown };

	*lateness = (struct rs_lateness){ .attempt = rs_model_last_attempt(arrivals->model) };
	if (!choose_steps(&survey))
		return;
	make_columns(&survey);
	lateness->cells = RS_NEW(struct rs_worst_step, lateness->attempt.count * RS_MEASURE_COUNT *
							       lateness->column_count);
	rs_parallel_for(lateness->attempt.count, survey_rank, &survey);
}

void rs_lateness_fini(struct rs_lateness *lateness)
{
	free(lateness->columns);
	free(lateness->cells);
	*lateness = (struct rs_lateness){ 0 };
}
