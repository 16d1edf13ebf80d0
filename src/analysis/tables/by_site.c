#include "analysis/tables/by_site.h"

#include <math.h>
#include <string.h>

#include "base/intervals.h"
#include "base/parallel.h"
#include "base/stats.h"

struct tally {
	struct rs_site_row row;
	RS_ARRAY(double) durations;
	double bytes;
	uint64_t sized_ops;
	bool is_of_window;
};

struct survey {
	RS_ARRAY(struct tally) tallies;
	struct rs_map numbers;
	struct rs_map groups_seen; /* by tally and group */
};

static bool knows_a_site(const struct rs_model *model)
{
	RS_EACH(rank, model->ranks)
		RS_EACH(call, rank->calls)
			if (call->site)
				return true;
	return false;
}

static size_t find_tally(struct survey *survey, const struct rs_model *model,
			 const struct rs_call *call)
{
	size_t index =
		rs_map_number(&survey->numbers, rs_hash_mix((uintptr_t)call->site, call->kind));

	if (index == survey->tallies.count)
		*RS_PUSH(survey->tallies) = (struct tally){
			.row = { call->site, call->kind, &model->groups.items[call->group] },
			.is_of_window = model->is_window,
		};
	if (!(*rs_map_at(&survey->groups_seen, rs_hash_mix(index, call->group)))++)
		survey->tallies.items[index].row.groups++;
	return index;
}

static void survey_rank(struct survey *survey, const struct rs_model *model,
			const struct rs_rank *rank)
{
	size_t *tally_of_call = RS_NEW(size_t, rank->calls.count); /* from 1 */

	RS_EACH_OWN(op, rank->ops) {
		if (!tally_of_call[op->call])
			tally_of_call[op->call] =
				1 + find_tally(survey, model, rs_op_call(rank, op));
		struct tally *tally = &survey->tallies.items[tally_of_call[op->call] - 1];
		tally->row.ops++;
		if (op->bytes != RS_NO_BYTES) {
			tally->bytes += (double)op->bytes;
			tally->sized_ops++;
		}
		if (rs_op_is_timed(op))
			*RS_PUSH(tally->durations) =
				(double)rs_elapsed_ns(op->start_ns, op->end_ns);
	}
	free(tally_of_call);
}

static void sum_up(void *tallies, size_t index)
{
	struct tally *tally = (struct tally *)tallies + index;
	double total_ns = 0;

	RS_EACH(duration, tally->durations)
		total_ns += *duration;
	tally->row.total_ns = tally->durations.count ? total_ns : NAN;
	if (tally->is_of_window)
		rs_histogram_add_all(&tally->row.durations, tally->durations.items,
				     tally->durations.count);
	else
		rs_quantile_pair(tally->durations.items, tally->durations.count, &tally->row.p50_ns,
				 &tally->row.p99_ns);
	tally->row.mean_bytes = tally->sized_ops ? tally->bytes / (double)tally->sized_ops : NAN;
	RS_CLEAR(tally->durations);
}

static int by_time_then_name(const void *left, const void *right)
{
	const struct rs_site_row *a = left, *b = right;
	int order = RS_COMPARE(fmax(b->total_ns, 0), fmax(a->total_ns, 0));

	if (!order)
		order = strcmp(a->site ? a->site : "", b->site ? b->site : "");
	return order ? order : RS_COMPARE(a->kind, b->kind);
}

void rs_by_site_init(struct rs_by_site *section, const struct rs_arrivals *arrivals)
{
	const struct rs_model *model = arrivals->model;
	struct survey survey = { 0 };

	*section = (struct rs_by_site){ 0 };
	if (!knows_a_site(model))
		return;
	RS_EACH(rank, model->ranks)
		if (!rank->is_hidden)
			survey_rank(&survey, model, rank);
	rs_parallel_for(survey.tallies.count, sum_up, survey.tallies.items);
	RS_EACH(tally, survey.tallies)
		*RS_PUSH(section->rows) = tally->row;
	RS_SORT(section->rows, by_time_then_name);
	RS_CLEAR(survey.tallies);
	rs_map_fini(&survey.numbers);
	rs_map_fini(&survey.groups_seen);
}

void rs_by_site_merge(struct rs_by_site *section, struct rs_map *numbers,
		      const struct rs_by_site *window)
{
	RS_EACH(own, window->rows) {
		size_t number =
			rs_map_number(numbers, rs_hash_mix((uintptr_t)own->site, own->kind));
		while (section->rows.count <= number)
			*RS_PUSH(section->rows) =
				(struct rs_site_row){ own->site, own->kind, own->group,
						      .mean_bytes = own->mean_bytes,
						      .total_ns = NAN };
		struct rs_site_row *row = &section->rows.items[number];
		row->groups =
			RS_MAX(RS_MAX(row->groups, own->groups), 1U + (row->group != own->group));
		row->ops += own->ops;
		if (!isnan(own->mean_bytes))
			rs_add_known(&row->mean_bytes,
				     isnan(row->mean_bytes)
					     ? own->mean_bytes
					     : (own->mean_bytes - row->mean_bytes) *
						       (double)own->ops / (double)row->ops);
		rs_add_known(&row->total_ns, own->total_ns);
		rs_histogram_merge(&row->durations, &own->durations);
	}
}

void rs_by_site_finish(struct rs_by_site *section)
{
	RS_EACH(row, section->rows) {
		row->p50_ns = rs_histogram_quantile(&row->durations, 0.5);
		row->p99_ns = rs_histogram_quantile(&row->durations, 0.99);
	}
	RS_SORT(section->rows, by_time_then_name);
}

void rs_by_site_fini(struct rs_by_site *section)
{
	RS_EACH(row, section->rows)
		RS_CLEAR(row->durations.counts);
	RS_CLEAR(section->rows);
}
