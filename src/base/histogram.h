/* histogram.h - durations in buckets that merge, for quantiles within 1.6%. Zeroed is empty. */
#ifndef RS_BASE_HISTOGRAM_H
#define RS_BASE_HISTOGRAM_H

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

enum {
	RS_HISTOGRAM_SHIFT = 52 - 5 /* a double's exponent and five more bits are its bucket */
};

struct rs_histogram {
	RS_ARRAY(uint64_t) counts;
	uint32_t first_bucket;
};

void rs_histogram_widen(struct rs_histogram *histogram, uint32_t bucket);
void rs_histogram_merge(struct rs_histogram *into, const struct rs_histogram *other);
/* By nearest rank; NAN if it is empty. */
double rs_histogram_quantile(const struct rs_histogram *histogram, double share);

static inline void rs_histogram_add(struct rs_histogram *histogram, double ns)
{
	uint64_t bits;

	ns = ns >= 1 ? ns : 0.5;
	memcpy(&bits, &ns, sizeof bits);
	uint32_t bucket = (uint32_t)(bits >> RS_HISTOGRAM_SHIFT);
	if (bucket - histogram->first_bucket >= histogram->counts.count)
		rs_histogram_widen(histogram, bucket);
	histogram->counts.items[bucket - histogram->first_bucket]++;
}

static inline void rs_histogram_add_all(struct rs_histogram *histogram, const double *ns,
					size_t count)
{
	for (size_t i = 0; i < count; i++)
		rs_histogram_add(histogram, ns[i]);
}

#endif
