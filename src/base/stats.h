/* stats.h - order statistics in linear time. They reorder their input, and give NAN for none. */
#ifndef RS_BASE_STATS_H
#define RS_BASE_STATS_H

#include <stddef.h>

/* The median absolute deviation of normal noise is this many sigmas. */
#define RS_MAD_SIGMAS 0.6745

/* The value that would stand at index `place` after sorting. None before it is then greater. */
double rs_select(double *values, size_t count, size_t place);
/* By nearest rank: the least value that `share` (0 to 1) of all values do not exceed. */
double rs_quantile(double *values, size_t count, double share);
/* The same for 0.5 and 0.99, in little more time than one. */
void rs_quantile_pair(double *values, size_t count, double *p50, double *p99);
/* The mean of the middle two when count is even. */
double rs_median(double *values, size_t count);

/* NAN is unknown, and a sum of nothing else. */
static inline void rs_add_known(double *sum, double value)
{
	if (!__builtin_isnan(value))
		*sum = __builtin_isnan(*sum) ? value : *sum + value;
}

#endif
