#include "base/histogram.h"

#include <math.h>

void rs_histogram_widen(struct rs_histogram *histogram, uint32_t bucket)
{
	size_t count = histogram->counts.count;
	uint32_t old_first = count ? histogram->first_bucket : bucket,
		 first = RS_MIN(old_first, bucket);
	size_t wider = RS_MAX(old_first + count, (size_t)bucket + 1) - first;
	uint64_t *counts = RS_NEW(uint64_t, wider);

	if (count)
		memcpy(counts + (old_first - first), histogram->counts.items,
		       count * sizeof *counts);
	free(histogram->counts.items);
	*histogram = (struct rs_histogram){ { counts, wider, wider }, first };
}

void rs_histogram_merge(struct rs_histogram *into, const struct rs_histogram *other)
{
	if (!other->counts.count)
		return;
	rs_histogram_widen(into, other->first_bucket);
	rs_histogram_widen(into, other->first_bucket + (uint32_t)other->counts.count - 1);
	for (size_t i = 0; i < other->counts.count; i++)
		into->counts.items[other->first_bucket - into->first_bucket + i] +=
			other->counts.items[i];
}

double rs_histogram_quantile(const struct rs_histogram *histogram, double share)
{
	uint64_t total = 0, seen = 0;

	RS_EACH(count, histogram->counts)
		total += *count;
	for (size_t i = 0; i < histogram->counts.count; i++) {
		seen += histogram->counts.items[i];
		if (!seen || (double)seen < share * (double)total)
			continue;
		uint64_t middle = (2 * (histogram->first_bucket + i) + 1)
				  << (RS_HISTOGRAM_SHIFT - 1);
		double ns;
		memcpy(&ns, &middle, sizeof ns);
		return ns < 1 ? 0 : ns;
	}
	return NAN;
}
