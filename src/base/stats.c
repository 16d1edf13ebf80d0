#include "base/stats.h"

#include <math.h>

#include "base/map.h"
#include "base/memory.h"

double rs_select(double *values, size_t count, size_t place)
{
	if (place >= count)
		return NAN;
	ptrdiff_t low = 0, high = (ptrdiff_t)count - 1, wanted = (ptrdiff_t)place;
	while (low < high) {
		/* A scattered pivot keeps periodic data, the usual kind here, linear. */
		uint64_t scatter = rs_hash_mix((uint64_t)low, (uint64_t)high);
		double pivot = values[low + (ptrdiff_t)(scatter % (uint64_t)(high - low + 1))];
		ptrdiff_t left = low, right = high;
		while (left <= right) {
			while (values[left] < pivot)
				left++;
			while (values[right] > pivot)
				right--;
			if (left <= right) {
				double swapped = values[left];
				values[left++] = values[right];
				values[right--] = swapped;
			}
		}
		if (right < wanted)
			low = left;
		if (wanted < left)
			high = right;
	}
	return values[place];
}

double rs_quantile(double *values, size_t count, double share)
{
	size_t rank = (size_t)ceil(share * (double)count - 1e-9);

	return rs_select(values, count, rank ? rank - 1 : 0);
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
