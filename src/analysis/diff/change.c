#include "analysis/diff/change.h"

#include <math.h>

#include "base/memory.h"
#include "base/stats.h"

/* The spread of noise is about the median change between neighbours, and hardly ever thrice it. */
#define MOST_SPREAD 3

enum {
	TIMER_NOISE_NS = 500
};

struct level {
	double ns;
	double variance; /* of its logarithm */
	double freedom;
};

void rs_series_add(struct rs_series *series, size_t place, size_t count, double ns)
{
	size_t slot = place * RS_SERIES_SLOTS / count;

	series->sums[slot] += series->holds_logarithms ? log1p(ns) : ns;
	series->counts[slot]++;
}

void rs_series_resize(struct rs_series *series, size_t old_count, size_t count)
{
	struct rs_series old = *series;

	*series = (struct rs_series){ .holds_logarithms = old.holds_logarithms };
	for (size_t i = 0; i < RS_SERIES_SLOTS; i++) {
		size_t slot = RS_MIN(i * old_count / count, RS_SERIES_SLOTS - 1);
		series->sums[slot] += old.sums[i];
		series->counts[slot] += old.counts[i];
	}
}

static double mean_ns(const struct rs_series *series, double sum, double count)
{
	return series->holds_logarithms ? expm1(sum / count) : sum / count;
}

static struct level level_of(const struct rs_series *series)
{
	double sum = 0, count = 0, batches = 0, logs = 0, squares = 0;
	double changes[RS_BATCHES] = { 0 }, last = 0;

	for (size_t i = 0; i < RS_SERIES_SLOTS; i += 2) {
		double own_sum = series->sums[i] + series->sums[i + 1],
		       own_count = series->counts[i] + series->counts[i + 1];
		if (own_count == 0)
			continue;
		double value = log1p(mean_ns(series, own_sum, own_count));
		sum += own_sum;
		count += own_count;
		changes[(size_t)batches] = fabs(value - last);
		last = value;
		batches++;
		logs += value;
		squares += value * value;
	}
	struct level level = { count > 0 ? mean_ns(series, sum, count) : NAN, NAN, batches - 1 };
	/*
	 * One run cannot show how runs differ. They are taken to differ as its batches do, which
	 * adds a whole variance to that of the mean: a longer run never claims more than it has
	 * seen.
	 */
	if (batches >= RS_LEAST_BATCHES)
		level.variance = fmax(squares - logs * logs / batches, 0) / (batches - 1) *
				 (1 + 1 / batches);
	/*
	 * A run that changes its pace midway, or pauses once, is not noisy: most neighbours agree.
	 */
	if (batches == RS_BATCHES)
		level.variance = fmin(level.variance,
				      pow(MOST_SPREAD * rs_median(changes + 1, RS_BATCHES - 1), 2));
	return level;
}

/* Student's t that is exceeded either way with chance `risk`, by Wallace's approximation. */
static double critical_t(double risk, double freedom)
{
	double low = 0, high = 10;

	while (high - low > 1e-6) {
		double z = (low + high) / 2;
		*(erfc(z / M_SQRT2) > risk ? &low : &high) = z;
	}
	double scaled = high * (8 * freedom + 3) / (8 * freedom + 1);
	return sqrt(freedom * expm1(scaled * scaled / freedom));
}

struct rs_change rs_change_between(const struct rs_series series[2], double least_noise,
				   size_t comparisons)
{
	struct level a = level_of(&series[0]), b = level_of(&series[1]);
	struct rs_change change = { { a.ns, b.ns }, NAN, NAN, NAN, RS_TREND_UNKNOWN };

	if (!(a.ns > 0 && b.ns > 0))
		return change;
	change.share = b.ns / a.ns - 1;
	if (isnan(a.variance + b.variance))
		return change;
	/* Pauses that only the slower run has are the change, and no noise. */
	struct level *slower = b.ns > a.ns ? &b : &a, *faster = b.ns > a.ns ? &a : &b;
	slower->variance =
		fmin(slower->variance,
		     MOST_SPREAD * MOST_SPREAD * fmax(faster->variance, least_noise * least_noise));
	double variance = a.variance + b.variance;
	double spread = a.variance * a.variance / a.freedom + b.variance * b.variance / b.freedom;
	double freedom = spread > 0 ? variance * variance / spread : a.freedom + b.freedom;
	double margin = hypot(critical_t(0.05 / (double)comparisons, freedom) * sqrt(variance),
			      log1p(least_noise + TIMER_NOISE_NS / fmin(a.ns, b.ns)));

	change.low = expm1(log(b.ns / a.ns) - margin);
	change.high = expm1(log(b.ns / a.ns) + margin);
	change.trend = change.low > 0    ? RS_TREND_SLOWER
		       : change.high < 0 ? RS_TREND_FASTER
					 : RS_TREND_SAME;
	return change;
}

const char *rs_trend_name(enum rs_trend trend)
{
	static const char *const names[] = { NULL, "same", "slower", "faster" };

	return names[trend];
}
