/* stats.h - order statistics in linear time. They reorder their input, and give NAN for none. */
#ifndef RS_BASE_STATS_H
#define RS_BASE_STATS_H

#include <stddef.h>

/* The value that would stand at index `place` after sorting. */
double rs_select(double *values, size_t count, size_t place);
/* By nearest rank: the least value that `share` (0 to 1) of all values do not exceed. */
double rs_quantile(double *values, size_t count, double share);
/* The mean of the middle two when count is even. */
double rs_median(double *values, size_t count);

#endif
