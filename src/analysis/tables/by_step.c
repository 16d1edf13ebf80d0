#include "analysis/tables/by_step.h"

#include <math.h>
#include <string.h>

#include "analysis/tables/activity.h"
#include "analysis/tables/checkpoints.h"
#include "base/parallel.h"
#include "base/stats.h"

enum {
	MOST_FOLDED_RUNS = 4096
};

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
	struct reader saving = { rs_find_checkpoints(rank) };
	struct rs_activity activity;

	rs_activity_init(&activity, rank);
	rs_activity_add_untraced(&activity, rank);
	struct reader comm = { .set = activity.comm };
	RS_EACH(step, rank->steps)
		rows[step - rank->steps.items] = (struct rs_step_row){
			.number = step->number,
			.attempt = rank->attempt,
			.ranks = 1,
			.time = { step->start_ns, step->end_ns },
			.has_checkpoint = read_step_ns(&saving, step->issued.start_ns,
						       step->issued.end_ns) > 0,
			.total_ns = (double)rs_elapsed_ns(step->start_ns, step->end_ns),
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
	rs_intervals_fini(&saving.set);
}

static void keep_longest(struct rs_longest *kept, struct rs_longest other)
{
	if (isnan(other.ns) || other.ns < kept->ns)
		return;
	if (isnan(kept->ns) || other.ns > kept->ns || other.rank < kept->rank)
		*kept = other;
}

static void add_row(struct rs_step_row *row, const struct rs_step_row *own)
{
	row->time.start_ns = RS_MIN(row->time.start_ns, own->time.start_ns);
	row->time.end_ns = RS_MAX(row->time.end_ns, own->time.end_ns);
	row->has_checkpoint |= own->has_checkpoint;
	row->ranks += own->ranks;
	row->total_ns += own->total_ns;
	row->ops = RS_MAX(row->ops, own->ops);
	keep_longest(&row->duration, own->duration);
	keep_longest(&row->comm, own->comm);
	keep_longest(&row->data_loader, own->data_loader);
	keep_longest(&row->gc, own->gc);
}

static void merge_row(struct survey *survey, const struct rs_step_row *own)
{
	static const struct rs_longest none = { NAN, -1 };
	struct rs_by_step *section = survey->section;
	size_t index = rs_map_number(&survey->row_numbers,
				     rs_hash_mix((uint64_t)own->attempt, own->number));

	if (index == section->rows.count)
		*RS_PUSH(section->rows) =
			(struct rs_step_row){ own->number, own->attempt, .duration = none, none,
					      none,        none,         own->time };
	add_row(&section->rows.items[index], own);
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
		if (!rank->steps.items[i].is_margin)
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

static void take_quantiles(struct rs_by_step *section)
{
	double *durations = RS_NEW(double, section->rows.count);

	RS_EACH(row, section->rows)
		durations[row - section->rows.items] = row->duration.ns;
	rs_quantile_pair(durations, section->rows.count, &section->p50_ns, &section->p99_ns);
	free(durations);
}

void rs_by_step_init(struct rs_by_step *section, const struct rs_arrivals *arrivals)
{
	const struct rs_model *model = arrivals->model;
	struct survey survey = { model, PTHREAD_MUTEX_INITIALIZER, section };

	*section = (struct rs_by_step){ 0 };
	rs_parallel_for(model->ranks.count, survey_rank, &survey);
	rs_map_fini(&survey.row_numbers);
	RS_SORT(section->rows, by_attempt_then_number);

	take_quantiles(section);
	section->count = section->rows.count;
}

/* A step with a checkpoint lost to it what it took beyond the usual. */
static void add_runs(rs_step_runs *runs, const struct rs_step_row *rows, size_t count,
		     double usual_ns)
{
	int32_t attempt = runs->count ? runs->items[runs->count - 1].attempt : -1;

	for (const struct rs_step_row *row = rows; row < rows + count; attempt = row++->attempt) {
		double ns = row->total_ns / row->ranks;
		if (row->attempt == attempt)
			*RS_PUSH(*runs) =
				(struct rs_step_run){ row->attempt,
						      row->number,
						      1,
						      row->time,
						      ns,
						      row->duration.ns,
						      row->parts_ns[RS_PART_WAITING],
						      row->has_checkpoint ? fmax(ns - usual_ns, 0)
									  : 0,
						      true,
						      -1 };
	}
}

rs_step_runs rs_by_step_runs(const struct rs_by_step *section)
{
	rs_step_runs runs = { 0 };

	RS_EACH(run, section->folded)
		*RS_PUSH(runs) = *run;
	if (section->rows.count)
		add_runs(&runs, section->rows.items, section->rows.count, section->p50_ns);
	return runs;
}

static void fold_oldest(struct rs_by_step *section, size_t count)
{
	add_runs(&section->folded, section->rows.items, count,
		 rs_histogram_quantile(&section->durations, 0.5));
	rs_step_runs_coarsen(&section->folded, MOST_FOLDED_RUNS);
	section->rows.count -= count;
	memmove(section->rows.items, section->rows.items + count,
		section->rows.count * sizeof *section->rows.items);
}

uint64_t rs_by_step_merge(struct rs_by_step *section, const struct rs_by_step *window)
{
	const struct rs_step_row *last =
		section->rows.count ? &section->rows.items[section->rows.count - 1] : NULL;
	size_t sorted = section->rows.count;
	bool is_in_order = true;
	uint64_t shift = 0;

	if (last && window->are_inferred && window->rows.count &&
	    window->rows.items->attempt == last->attempt)
		shift = last->number + 1 - window->rows.items->number;
	section->are_inferred |= window->are_inferred;
	RS_EACH(own, window->rows) {
		struct rs_step_row row = *own;
		row.number += shift;
		/* The ranks of a step are in two windows where the lowest of them lacks it. */
		struct rs_step_row *known = section->rows.items
						    ? bsearch(&row, section->rows.items, sorted,
							      sizeof row, by_attempt_then_number)
						    : NULL;
		if (known) {
			add_row(known, &row);
			continue;
		}
		is_in_order &= !sorted || !section->rows.items ||
			       by_attempt_then_number(&section->rows.items[sorted - 1], &row) < 0;
		*RS_PUSH(section->rows) = row;
		section->count++;
		rs_histogram_add(&section->durations, row.duration.ns);
	}
	/* A rank that is far ahead gives its steps before another gives earlier ones. */
	if (!is_in_order)
		RS_SORT(section->rows, by_attempt_then_number);
	if (section->rows.count > RS_MOST_STEP_ROWS)
		fold_oldest(section, section->rows.count - RS_MOST_STEP_ROWS);
	return shift;
}

void rs_by_step_finish(struct rs_by_step *section)
{
	section->p50_ns = rs_histogram_quantile(&section->durations, 0.5);
	section->p99_ns = rs_histogram_quantile(&section->durations, 0.99);
	if (section->count == section->rows.count)
		take_quantiles(section);
}

void rs_by_step_fini(struct rs_by_step *section)
{
	RS_CLEAR(section->folded);
	RS_CLEAR(section->durations.counts);
	RS_CLEAR(section->rows);
}
