#include "analysis/tables/history.h"

#include <math.h>

#include "analysis/losses.h"
#include "base/stats.h"

enum {
	FEWEST_RUNS = 5, /* on each side of a slowdown */
	PAUSE_TIMES = 3, /* a step of so many medians weighs no more than that */
};

/*
 * A rank's sums over some steps. Its runs may be cut elsewhere, as ranks write at their own times.
 */
static struct rs_outline_run sum_between(const struct rs_rank *rank, uint64_t first, uint64_t end)
{
	const struct rs_outline_run *runs = rank->outline.items;
	struct rs_outline_run sum = { 0 };
	size_t low = 1;

	for (size_t high = rank->outline.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (runs[middle].end_step <= first)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low; i < rank->outline.count && runs[i - 1].end_step < end; i++) {
		uint64_t steps =
			RS_MIN(end, runs[i].end_step) - RS_MAX(first, runs[i - 1].end_step);
		float share = (float)steps / (float)(runs[i].end_step - runs[i - 1].end_step);
		sum.end_step += steps;
		for (int part = 0; part < RS_OUTLINE_PART_COUNT; part++)
			sum.parts_ns[part] += share * runs[i].parts_ns[part];
		sum.troubles |= runs[i].troubles;
	}
	return sum;
}

/* What the late rank had more of than its peers, or else what only its host showed. */
static void explain(struct rs_step_run *run, const struct rs_attempt *attempt,
		    const struct rs_outline_run *sums, size_t late, const double *means_ns)
{
	double most_ns = run->wait_ns / 2;
	uint32_t own = 0, others = 0;

	run->late_rank = attempt->items[late].rank;
	for (int part = RS_OUTLINE_LOADER; part < RS_OUTLINE_PART_COUNT; part++)
		if (sums[late].parts_ns[part] - means_ns[part] > most_ns) {
			most_ns = sums[late].parts_ns[part] - means_ns[part];
			run->cause = (uint8_t)part;
		}
	for (size_t i = 0; i < attempt->count; i++)
		*(attempt->items[i].host == attempt->items[late].host ? &own : &others) |=
			sums[i].troubles;
	run->troubles = own & ~others;
}

/*
 * The late rank is the one that spends least time in operations, as the others wait for it there.
 * In a pipeline some stage always does, so it must also stand apart from the runner-up.
 */
static void compare_ranks(struct rs_step_run *run, const struct rs_attempt *attempt,
			  struct rs_outline_run *sums)
{
	double means_ns[RS_OUTLINE_PART_COUNT] = { 0 }, least_ns = INFINITY, next_ns = INFINITY;
	size_t late = 0, count = 0;

	for (size_t i = 0; i < attempt->count; i++) {
		sums[i] = sum_between(&attempt->items[i], run->first, run->first + run->count);
		if (sums[i].end_step < run->count)
			continue;
		for (int part = 0; part < RS_OUTLINE_PART_COUNT; part++)
			means_ns[part] += sums[i].parts_ns[part];
		count++;
		double ns = sums[i].parts_ns[RS_OUTLINE_IN_OPS];
		next_ns = fmin(next_ns, fmax(ns, least_ns));
		late = ns < least_ns ? i : late;
		least_ns = fmin(least_ns, ns);
	}
	if (count < 2)
		return;
	for (int part = 0; part < RS_OUTLINE_PART_COUNT; part++)
		means_ns[part] /= (double)count;
	run->wait_ns = means_ns[RS_OUTLINE_IN_OPS] - least_ns;
	if (count == attempt->count &&
	    next_ns - least_ns >= fmax(RS_WORTH_SHARE * run->total_ns, run->wait_ns / 2))
		explain(run, attempt, sums, late, means_ns);
	else if (means_ns[RS_OUTLINE_LOADER] >= RS_DOUBTFUL_SHARE * run->total_ns)
		run->cause = RS_OUTLINE_LOADER;
}

static void add_outline(struct rs_history *history, const struct rs_attempt *attempt,
			uint64_t end_step)
{
	const struct rs_rank *longest = attempt->items;
	struct rs_outline_run *sums = RS_NEW(struct rs_outline_run, attempt->count);

	RS_EACH(rank, *attempt)
		if (rank->outline.count &&
		    (!longest->outline.count ||
		     rank->outline.items[rank->outline.count - 1].end_step >
			     longest->outline.items[longest->outline.count - 1].end_step))
			longest = rank;
	const struct rs_outline_run *runs = longest->outline.items;
	for (size_t i = 1; i < longest->outline.count && runs[i - 1].end_step < end_step; i++) {
		uint64_t first = runs[i - 1].end_step,
			 count = RS_MIN(end_step, runs[i].end_step) - first;
		double ns = (double)(runs[i].end_ns - runs[i - 1].end_ns) * (double)count /
			    (double)(runs[i].end_step - first);
		struct rs_step_run *run = RS_PUSH(history->runs);
		*run = (struct rs_step_run){ attempt->number,
					     first,
					     count,
					     { runs[i - 1].end_ns,
					       runs[i - 1].end_ns + (int64_t)ns },
					     ns,
					     runs[i].longest_ns,
					     NAN,
					     .late_rank = -1 };
		compare_ranks(run, attempt, sums);
	}
	free(sums);
}

static void add_attempt(struct rs_history *history, const struct rs_attempt *attempt,
			const rs_step_runs *detailed, bool is_cut)
{
	const struct rs_step_run *first = NULL;

	RS_EACH(run, *detailed)
		first = !first && run->attempt == attempt->number ? run : first;
	if (!is_cut)
		add_outline(history, attempt, first ? first->first : UINT64_MAX);
	for (const struct rs_step_run *run = first;
	     run && run < detailed->items + detailed->count && run->attempt == attempt->number;
	     run++)
		*RS_PUSH(history->runs) = *run;
}

static double step_ns(const struct rs_step_run *run)
{
	return (run->total_ns - run->checkpoint_ns) / (double)run->count;
}

static double quantile_ns(const struct rs_step_run *runs, size_t count, double share)
{
	double *values = RS_NEW(double, count);

	for (size_t i = 0; i < count; i++)
		values[i] = step_ns(&runs[i]);
	double ns = rs_quantile(values, count, share);
	free(values);
	return ns;
}

/* The place at which the mean step rises most surely. */
static size_t find_rise(const struct rs_step_run *runs, size_t count)
{
	double limit_ns = PAUSE_TIMES * quantile_ns(runs, count, 0.5);
	double all_ns = 0, all = 0, before_ns = 0, before = 0, most = 0;
	size_t best = 0;

	for (size_t i = 0; i < count; i++) {
		all_ns += fmin(step_ns(&runs[i]), limit_ns) * (double)runs[i].count;
		all += (double)runs[i].count;
	}
	for (size_t i = 0; i + FEWEST_RUNS <= count; i++) {
		double sureness = ((all_ns - before_ns) / (all - before) - before_ns / before) *
				  sqrt(before * (all - before));
		if (i >= FEWEST_RUNS && sureness > most) {
			most = sureness;
			best = i;
		}
		before_ns += fmin(step_ns(&runs[i]), limit_ns) * (double)runs[i].count;
		before += (double)runs[i].count;
	}
	return best;
}

/* The run of the outline whose late rank and cause most of the others share, if any has them. */
static const struct rs_step_run *find_typical(const struct rs_step_run *runs, size_t count)
{
	const struct rs_step_run *typical = NULL;
	struct rs_map votes = { 0 };
	uint64_t all = 0;

	for (size_t i = 0; i < count; i++)
		all += runs[i].has_detail ? 0 : runs[i].count;
	for (size_t i = 0; i < count && !runs[i].has_detail && !typical; i++) {
		uint64_t *own =
			rs_map_at(&votes, (uint64_t)(runs[i].late_rank + 1) << 8 | runs[i].cause);
		*own += runs[i].count;
		typical = 2 * *own > all ? &runs[i] : NULL;
	}
	rs_map_fini(&votes);
	return typical;
}

static void judge(struct rs_history *history, const struct rs_step_run *runs, size_t count)
{
	size_t rise = find_rise(runs, count);

	for (size_t i = count; i-- && runs[i].has_detail;)
		history->detail_from_step = runs[i].first;
	history->has_outline = !runs->has_detail;
	if (!rise)
		return;
	double before_ns = quantile_ns(runs, rise, 0.5),
	       after_ns = quantile_ns(runs + rise, count - rise, 0.5);
	if (after_ns < before_ns * (1 + RS_WORTH_SHARE) ||
	    quantile_ns(runs + rise, count - rise, 0.25) <= quantile_ns(runs, rise, 0.75))
		return;
	history->slowed_from_step = runs[rise].first;
	history->before_ns = before_ns;
	history->after_ns = after_ns;
	history->slow_run = find_typical(runs + rise, count - rise);
}

void rs_history_init(struct rs_history *history, const struct rs_model *model,
		     const struct rs_by_step *steps)
{
	rs_step_runs detailed = rs_by_step_runs(steps);
	size_t first = 0, end;

	*history = (struct rs_history){ .attempt = rs_model_main_attempt(model).number,
					.detail_from_step = RS_NO_STEP,
					.slowed_from_step = RS_NO_STEP,
					.before_ns = NAN,
					.after_ns = NAN };
	for (struct rs_attempt attempt = { 0 }; rs_model_next_attempt(model, &attempt);)
		add_attempt(history, &attempt, &detailed, model->is_cut);
	RS_CLEAR(detailed);
	while (first < history->runs.count &&
	       history->runs.items[first].attempt != history->attempt)
		first++;
	for (end = first;
	     end < history->runs.count && history->runs.items[end].attempt == history->attempt;)
		end++;
	if (end > first)
		judge(history, history->runs.items + first, end - first);
}

void rs_history_fini(struct rs_history *history)
{
	RS_CLEAR(history->runs);
}

rs_step_runs rs_history_coarsen(const struct rs_history *history, size_t most)
{
	rs_step_runs runs = { 0 };

	RS_EACH(run, history->runs)
		*RS_PUSH(runs) = *run;
	rs_step_runs_coarsen(&runs, most);
	return runs;
}
