#include "base/stats.h"

#include <math.h>

#include "base/map.h"
#include "base/memory.h"

enum {
	SAMPLES = 15
};

/* Moves the values below `limit` to the front and counts them, with no branch to mispredict. */
static size_t partition(double *values, size_t count, double limit)
{
	size_t below = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		double value = values[i];
		values[i] = values[below];
		values[below] = value;
		below += limit > value;
	}
	return below;
}

/* Scattered samples keep periodic data, the usual kind here, linear. */
static double choose_pivot(const double *values, size_t count, size_t place)
{
	double samples[SAMPLES];
	size_t taken = count < 24 ? 1 : count < 200 ? 5 : SAMPLES;

	for (size_t i = 0; i < taken; i++)
		samples[i] = values[(size_t)((__uint128_t)rs_hash_mix(count, i) * count >> 64)];
	if (taken == 1)
		return samples[0];
	/* A little nearer the middle than the place, so that it is the larger part that goes. */
	size_t aim = place * taken / count;
	return rs_select(samples, taken, aim + (aim < taken / 2) - (aim > taken / 2));
}

double rs_select(double *values, size_t count, size_t place)
{
	if (place >= count)
		return NAN;
	while (count > 1) {
		double pivot = choose_pivot(values, count, place);
		size_t below = partition(values, count, pivot);
		if (place < below) {
			count = below;
			continue;
		}
		if (!below) {
			below = partition(values, count, nextafter(pivot, INFINITY));
			if (place < below || !below)
				return pivot;
		}
		values += below;
		count -= below;
		place -= below;
	}
	return *values;
}

static size_t nearest_place(size_t count, double share)
{
	size_t rank = (size_t)ceil(share * (double)count - 1e-9);

	return rank ? rank - 1 : 0;
}

double rs_quantile(double *values, size_t count, double share)
{
	return rs_select(values, count, nearest_place(count, share));
}

double rs_median(double *values, size_t count)
{
	double upper = rs_select(values, count, count / 2), lower = -INFINITY;

	if (count % 2 || !count)
		return upper;
	for (size_t i = 0; i < count / 2; i++)
		lower = RS_MAX(lower, values[i]);
	return (lower + upper) / 2;
}

void rs_quantile_pair(double *values, size_t count, double *p50, double *p99)
{
	size_t middle = nearest_place(count, 0.5);

	*p50 = rs_select(values, count, middle);
	*p99 = count ? rs_select(values + middle, count - middle,
				 nearest_place(count, 0.99) - middle)
		     : NAN;
}
