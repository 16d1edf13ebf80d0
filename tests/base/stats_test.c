#include <math.h>
#include <string.h>

#include "base/stats.h"
#include "unit_support/sketch.h"

enum {
	MOST_VALUES = 600
};

static int ascending(const void *left, const void *right)
{
	return RS_COMPARE(*(const double *)left, *(const double *)right);
}

static void selection_agrees_with_sorting(void **state)
{
	double values[MOST_VALUES], sorted[MOST_VALUES];

	(void)state;
	for (int round = 0; round < 500; round++) {
		size_t count = 1 + (size_t)sketch_below(MOST_VALUES);
		size_t place = (size_t)sketch_below((int64_t)count);
		int64_t distinct = 1 + sketch_below(round % 2 ? 4 : 10000);
		for (size_t i = 0; i < count; i++)
			values[i] = sketch_below(9) ? (double)sketch_below(distinct) - 1 : INFINITY;
		memcpy(sorted, values, count * sizeof *values);
		rs_sort(sorted, count, sizeof *sorted, ascending);
		assert_true(rs_select(values, count, place) == sorted[place]);
		assert_true(rs_median(values, count) ==
			    (sorted[(count - 1) / 2] + sorted[count / 2]) / 2);
	}
	assert_true(isnan(rs_median(values, 0)));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(selection_agrees_with_sorting) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
