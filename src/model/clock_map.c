#include "model/clock_map.h"

#include <math.h>

#include "base/stats.h"
#include "format/tick_clock.h"

#define SANE_NS 0x1p58 /* two of these stay within the bound on times */
#define MOST_DRIFT 500e-6
#define STRETCH_NS 60e9 /* drift is taken as steady for this long */
#define LEAST_STRETCH_SAMPLES 32
#define SHORT_WINDOW_NS 2e9
#define SMALLEST_STEP_NS 200e3
/* On real hardware an all-reduce's ends differ by up to this, and may do so steadily. */
#define END_SPREAD_NS 25e3
#define STEP_WINDOW 3

struct fit {
	struct rs_clock_map *map;
	const struct rs_clock_sample *samples;
	double *scratch;
	double rough_drift;
	bool ends_agree;
};

struct line {
	double at_ns, offset_ns, drift;
};

static int compare_samples(const void *left, const void *right)
{
	return RS_COMPARE(((const struct rs_clock_sample *)left)->job_ns,
			  ((const struct rs_clock_sample *)right)->job_ns);
}

static double on_line(const struct line *line, double job_ns)
{
	return line->offset_ns + line->drift * (job_ns - line->at_ns);
}

static double within_reason(double drift)
{
	return isfinite(drift) ? fmax(-MOST_DRIFT, fmin(MOST_DRIFT, drift)) : 0;
}

/* The median slope between samples a while apart, which a step or an outlier does not move. */
static double rough_drift(const struct rs_clock_sample *samples, size_t count, size_t lag,
			  double *scratch)
{
	size_t slopes = 0;

	for (size_t i = 0; lag && i + lag < count; i++)
		if (samples[i + lag].job_ns > samples[i].job_ns)
			scratch[slopes++] = (samples[i + lag].offset_ns - samples[i].offset_ns) /
					    (samples[i + lag].job_ns - samples[i].job_ns);
	return within_reason(rs_median(scratch, slopes));
}

static double spread_about(const struct fit *fit, size_t first, size_t count,
			   const struct line *line, double share)
{
	for (size_t i = 0; i < count; i++)
		fit->scratch[i] = fabs(fit->samples[first + i].offset_ns -
				       on_line(line, fit->samples[first + i].job_ns));
	return rs_quantile(fit->scratch, count, share);
}

/* Least squares over the samples near the line: more exact than a median, and as safe. */
static void refine(const struct fit *fit, size_t first, size_t count, struct line *line)
{
	double reach_ns = 5 * spread_about(fit, first, count, line, 0.5) + END_SPREAD_NS;
	double used = 0, sum_x = 0, sum_y = 0, sum_xx = 0, sum_xy = 0;

	for (const struct rs_clock_sample *sample = fit->samples + first;
	     sample < fit->samples + first + count; sample++) {
		double x = sample->job_ns - line->at_ns,
		       y = sample->offset_ns - on_line(line, sample->job_ns);
		if (fabs(y) <= reach_ns) {
			used++;
			sum_x += x;
			sum_y += y;
			sum_xx += x * x;
			sum_xy += x * y;
		}
	}
	double variance = sum_xx - sum_x * sum_x / used;
	double drift =
		used >= 3 && variance > 0
			? within_reason(line->drift + (sum_xy - sum_x * sum_y / used) / variance)
			: line->drift;
	line->offset_ns += (sum_y - (drift - line->drift) * sum_x) / used;
	line->drift = drift;
}

/* Over a profiler's short window, a drift that noise could explain only stretches durations. */
static void drop_unproven_drift(const struct fit *fit, size_t first, size_t count,
				struct line *line)
{
	double from_ns = fit->samples[first].job_ns, to_ns = fit->samples[first + count - 1].job_ns;
	double noise_ns = spread_about(fit, first, count, line, 0.9) + END_SPREAD_NS / 2;

	if (count < LEAST_STRETCH_SAMPLES && to_ns - from_ns < SHORT_WINDOW_NS &&
	    fabs(line->drift) * (to_ns - from_ns) < 6 * noise_ns / sqrt((double)count)) {
		line->offset_ns = on_line(line, (from_ns + to_ns) / 2);
		line->drift = 0;
	}
}

/* Shifts the line to within the samples' bounds, and returns the largest error that they allow. */
static double confine(const struct fit *fit, size_t first, size_t count, struct line *line)
{
	double below_ns = -INFINITY, above_ns = INFINITY;

	for (const struct rs_clock_sample *sample = fit->samples + first;
	     sample < fit->samples + first + count; sample++) {
		below_ns = fmax(below_ns, sample->least_ns - on_line(line, sample->job_ns));
		above_ns = fmin(above_ns, sample->most_ns - on_line(line, sample->job_ns));
	}
	if (below_ns > above_ns)
		return fit->ends_agree
			       ? INFINITY
			       : below_ns - above_ns + spread_about(fit, first, count, line, 0.5);
	double shift_ns = fmax(below_ns, fmin(above_ns, 0));
	line->offset_ns += shift_ns;
	return fmax(shift_ns - below_ns, above_ns - shift_ns);
}

static void add_piece(struct fit *fit, size_t first, size_t count)
{
	const struct rs_clock_sample *samples = fit->samples + first;
	struct line line = { samples[count / 2].job_ns, 0,
			     count < 8 ? fit->rough_drift
				       : rough_drift(samples, count, count / 2, fit->scratch) };

	for (size_t i = 0; i < count; i++)
		fit->scratch[i] = samples[i].offset_ns - on_line(&line, samples[i].job_ns);
	line.offset_ns = rs_median(fit->scratch, count);
	refine(fit, first, count, &line);
	refine(fit, first, count, &line);
	drop_unproven_drift(fit, first, count, &line);

	double likely_ns = END_SPREAD_NS + 2 * spread_about(fit, first, count, &line, 0.9);
	double certain_ns = confine(fit, first, count, &line);
	double error_ns = fit->ends_agree && (count >= 4 || isinf(certain_ns))
				  ? fmin(likely_ns, certain_ns + END_SPREAD_NS)
				  : certain_ns;
	fit->map->error_ns = fmax(fit->map->error_ns, error_ns);
	*RS_PUSH(fit->map->pieces) = (struct rs_clock_piece){
		.from_ns = samples[0].job_ns + on_line(&line, samples[0].job_ns),
		.to_ns = samples[count - 1].job_ns + on_line(&line, samples[count - 1].job_ns),
		.at_ns = line.at_ns + line.offset_ns,
		.offset_ns = line.offset_ns,
		.drift = line.drift / (1 + line.drift),
		.last_job_ns = samples[count - 1].job_ns,
	};
}

static void add_stretches(struct fit *fit, size_t first, size_t end)
{
	for (size_t last; first < end; first = last) {
		for (last = first + 1; last < end; last++)
			if (last - first >= LEAST_STRETCH_SAMPLES &&
			    end - last >= LEAST_STRETCH_SAMPLES &&
			    fit->samples[last].job_ns - fit->samples[first].job_ns > STRETCH_NS &&
			    fit->samples[end - 1].job_ns - fit->samples[last].job_ns >
				    STRETCH_NS / 2)
				break;
		add_piece(fit, first, last - first);
	}
}

static double change_between(const struct fit *fit, size_t from, size_t to)
{
	const struct rs_clock_sample *a = &fit->samples[from], *b = &fit->samples[to];

	return b->offset_ns - a->offset_ns - fit->rough_drift * (b->job_ns - a->job_ns);
}

/* Whether the clock jumped at `at`: all samples just before differ from all just after. */
static bool steps_at(const struct fit *fit, size_t first, size_t at, size_t count, double noise_ns)
{
	double gap_ns = fit->samples[at].job_ns - fit->samples[at - 1].job_ns;
	double least_ns = fmax(SMALLEST_STEP_NS, 20 * noise_ns) + MOST_DRIFT / 10 * gap_ns;
	double change_ns = change_between(fit, at - 1, at);

	if (fabs(change_ns) < least_ns || at - first < 2 || count - at < 2)
		return false;
	for (size_t i = 1; i < STEP_WINDOW && at - i > first && at + i < count; i++)
		if (change_between(fit, at - 1 - i, at + i) / change_ns < 0.5 ||
		    change_between(fit, at - 1, at + i) / change_ns < 0.5 ||
		    change_between(fit, at - 1 - i, at) / change_ns < 0.5)
			return false;
	return true;
}

/* Each piece reaches halfway to the next; after a step back, each reaches over the whole gap. */
static void join_pieces(struct rs_clock_map *map)
{
	struct rs_clock_piece *pieces = map->pieces.items;

	for (size_t i = 1; i < map->pieces.count; i++) {
		double jump_ns = pieces[i].offset_ns +
				 pieces[i].drift * (pieces[i].from_ns - pieces[i].at_ns) -
				 pieces[i - 1].offset_ns -
				 pieces[i - 1].drift * (pieces[i - 1].to_ns - pieces[i - 1].at_ns);
		double gap_ns = pieces[i].from_ns - pieces[i - 1].to_ns - jump_ns;
		if (jump_ns < -SMALLEST_STEP_NS) {
			pieces[i - 1].to_ns += gap_ns;
			/* The operation that the step fell into may blur where the gap begins. */
			pieces[i].from_ns -= gap_ns - jump_ns / 4;
		} else {
			pieces[i - 1].to_ns = pieces[i].from_ns =
				(pieces[i - 1].to_ns + pieces[i].from_ns) / 2;
		}
	}
	pieces[0].from_ns = -INFINITY;
	pieces[map->pieces.count - 1].to_ns = INFINITY;
}

void rs_clock_map_fit(struct rs_clock_map *map, struct rs_clock_sample *samples, size_t count,
		      bool ends_agree)
{
	struct fit fit = { map, samples, RS_NEW(double, count), 0, ends_agree };
	size_t first = 0;

	*map = (struct rs_clock_map){ 0 };
	rs_sort(samples, count, sizeof *samples, compare_samples);
	fit.rough_drift = count < 3 ? 0 : rough_drift(samples, count, (count + 3) / 4, fit.scratch);
	for (size_t i = 1; i < count; i++)
		fit.scratch[i - 1] = fabs(change_between(&fit, i - 1, i));
	double noise_ns = rs_quantile(fit.scratch, count - 1, 0.75);
	for (size_t at = 1; ends_agree && at < count; at++)
		if (steps_at(&fit, first, at, count, noise_ns)) {
			add_stretches(&fit, first, at);
			first = at;
			map->steps++;
		}
	add_stretches(&fit, first, count);
	join_pieces(map);
	free(fit.scratch);
}

static double distance_ns(const struct rs_clock_piece *piece, const struct rs_clock_cursor *cursor,
			  double local_ns)
{
	return fabs(local_ns - rs_clock_piece_offset(piece, local_ns) - cursor->last_job_ns);
}

int64_t rs_clock_map_search(const struct rs_clock_map *map, struct rs_clock_cursor *cursor,
			    double local_ns)
{
	const struct rs_clock_piece *pieces = map->pieces.items;
	size_t at = cursor->piece;

	while (at && local_ns < pieces[at].from_ns)
		at--;
	while (local_ns > pieces[at].to_ns)
		at++;
	/*
	 * Where the clock was set back a time occurs twice; take the one nearer to the last.
	 * Readers clamp the operations that the step fell into, which may then form short pieces of
	 * their own.
	 */
	size_t end = map->steps ? RS_MIN(at + STEP_WINDOW + 1, map->pieces.count) : 0;
	for (size_t other = at - RS_MIN(at, STEP_WINDOW); other < end; other++)
		if (local_ns >= pieces[other].from_ns && local_ns <= pieces[other].to_ns &&
		    distance_ns(&pieces[other], cursor, local_ns) <
			    distance_ns(&pieces[at], cursor, local_ns))
			at = other;
	cursor->piece = at;
	double offset_ns = rs_clock_piece_offset(&pieces[at], local_ns);
	cursor->last_job_ns = local_ns - offset_ns;
	if (!map->steps && fabs(offset_ns) < SANE_NS && fabs(pieces[at].drift) < 1) {
		cursor->at_hand = pieces[at];
		cursor->at_hand.from_ns = RS_MAX(pieces[at].from_ns, local_ns - SANE_NS);
		cursor->at_hand.to_ns = RS_MIN(pieces[at].to_ns, local_ns + SANE_NS);
	}
	return rs_bounded_ns(offset_ns);
}

double rs_clock_map_offset_at(const struct rs_clock_map *map, double job_ns)
{
	const struct rs_clock_piece *piece = map->pieces.items;

	while (piece + 1 < map->pieces.items + map->pieces.count && job_ns > piece->last_job_ns)
		piece++;
	return rs_clock_piece_offset(
		piece, job_ns + rs_clock_piece_offset(piece, job_ns + piece->offset_ns));
}
