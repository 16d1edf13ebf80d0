#include "analysis/tables/by_step.h"

#include <math.h>

#include "analysis/tables/activity.h"
#include "base/parallel.h"
#include "base/stats.h"

struct survey {
	const struct rs_model *model;
	pthread_mutex_t lock; /* guards the next two */
	struct rs_by_step *section;
	struct rs_map row_numbers;
};

/* A settled set of time, read once from its start to its end. */
struct reader {
	struct rs_intervals set;
	size_t next;
};

/* Steps must come in order. NAN for an empty set, as then nothing was recorded. */
static double read_step_ns(struct reader *reader, int64_t start_ns, int64_t end_ns)
{
	uint64_t sum = 0;

	for (; reader->next < reader->set.count; reader->next++) {
		struct rs_interval interval = reader->set.items[reader->next];
		sum += rs_elapsed_ns(RS_MAX(interval.start_ns, start_ns),
				     RS_MIN(interval.end_ns, end_ns));
		if (interval.end_ns > end_ns)
			break;
	}
	return reader->set.count ? (double)sum : NAN;
}

static struct reader read_spans(const struct rs_rank *rank, unsigned kind)
{
	struct reader reader = { 0 };

	RS_EACH(span, rank->spans)
		if (span->kind == kind && span->start_ns != RS_NO_TIME)
			rs_intervals_add(&reader.set, span->start_ns, span->end_ns);
	rs_intervals_settle(&reader.set);
	return reader;
}

static void measure_times(const struct rs_rank *rank, struct rs_step_row *rows)
{
	struct reader loader = read_spans(rank, RS_SPAN_DATA_LOADER);
	struct reader gc = read_spans(rank, RS_SPAN_GC);
	struct rs_activity activity;

	rs_activity_init(&activity, rank);
	rs_activity_add_untraced(&activity, rank);
	struct reader comm = { .set = activity.comm };
	RS_EACH(step, rank->steps)
		rows[step - rank->steps.items] = (struct rs_step_row){
			.number = step->number,
			.attempt = rank->attempt,
			.ranks = 1,
			.ops = step->end_op - step->first_op,
			.duration = { (double)rs_elapsed_ns(step->start_ns, step->end_ns),
				      rank->rank },
			.comm = { read_step_ns(&comm, step->start_ns, step->end_ns), rank->rank },
			.data_loader = { read_step_ns(&loader, step->issued.start_ns,
						      step->issued.end_ns),
					 rank->rank },
			.gc = { read_step_ns(&gc, step->issued.start_ns, step->issued.end_ns),
				rank->rank },
		};
	rs_activity_fini(&activity);
	rs_intervals_fini(&loader.set);
	rs_intervals_fini(&gc.set);
}

static void keep_longest(struct rs_longest *kept, struct rs_longest other)
{
	if (isnan(other.ns) || other.ns < kept->ns)
		return;
	if (isnan(kept->ns) || other.ns > kept->ns || other.rank < kept->rank)
		*kept = other;
}

static void merge_row(struct survey *survey, const struct rs_step_row *own)
{
	static const struct rs_longest none = { NAN, -1 };
	struct rs_by_step *section = survey->section;
	size_t index = rs_map_number(&survey->row_numbers,
				     rs_hash_mix((uint64_t)own->attempt, own->number));

	if (index == section->rows.count)
		*RS_PUSH(section->rows) =
			(struct rs_step_row){ own->number, own->attempt, .duration = none,
					      none,        none,         none };
	struct rs_step_row *row = &section->rows.items[index];
	row->ranks += own->ranks;
	row->total_ns += own->duration.ns;
	row->ops = RS_MAX(row->ops, own->ops);
	keep_longest(&row->duration, own->duration);
	keep_longest(&row->comm, own->comm);
	keep_longest(&row->data_loader, own->data_loader);
	keep_longest(&row->gc, own->gc);
}

static void survey_rank(void *context, size_t index)
{
	struct survey *survey = context;
	const struct rs_rank *rank = &survey->model->ranks.items[index];

	if (rank->is_hidden || !rank->steps.count)
		return;
	struct rs_step_row *rows = RS_NEW(struct rs_step_row, rank->steps.count);
	measure_times(rank, rows);
	pthread_mutex_lock(&survey->lock);
	survey->section->are_inferred |= rank->steps_are_inferred;
	for (size_t i = 0; i < rank->steps.count; i++)
		merge_row(survey, &rows[i]);
	pthread_mutex_unlock(&survey->lock);
	free(rows);
}

static int by_attempt_then_number(const void *left, const void *right)
{
	const struct rs_step_row *a = left, *b = right;

	return a->attempt != b->attempt ? RS_COMPARE(a->attempt, b->attempt)
					: RS_COMPARE(a->number, b->number);
}

void rs_by_step_init(struct rs_by_step *section, const struct rs_arrivals *arrivals)
{
	const struct rs_model *model = arrivals->model;
	struct survey survey = { model, PTHREAD_MUTEX_INITIALIZER, section };

	*section = (struct rs_by_step){ 0 };
	rs_parallel_for(model->ranks.count, survey_rank, &survey);
	rs_map_fini(&survey.row_numbers);
	RS_SORT(section->rows, by_attempt_then_number);

	double *durations = RS_NEW(double, section->rows.count);
	RS_EACH(row, section->rows)
		durations[row - section->rows.items] = row->duration.ns;
	rs_quantile_pair(durations, section->rows.count, &section->p50_ns, &section->p99_ns);
	free(durations);
}

void rs_by_step_fini(struct rs_by_step *section)
{
	RS_CLEAR(section->rows);
}
