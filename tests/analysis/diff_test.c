#include <math.h>
#include <stdio.h>
#include <string.h>

#include "export/prose/prose.h"
#include "unit_support/sketch.h"

enum {
	COLLECTIVES = 40,
	PAIRS = 2000,
	STEPS = 200
};

static struct rs_model *sketch_run(const char *algorithm, const char *version, int64_t ns)
{
	struct rs_model *model = sketch_model("g", 2, COLLECTIVES);

	for (int i = 0; i < 2; i++) {
		struct rs_rank *rank = &model->ranks.items[i];
		for (int64_t seq = 1; seq <= COLLECTIVES; seq++)
			sketch_op(model, i, RS_ALL_REDUCE, (uint32_t)seq, 1024, 2 * seq * ns,
				  (2 * seq + 1) * ns);
		rank->clock_error_ns = 0;
		rank->calls.items[0].algorithm = algorithm;
		*RS_PUSH(rank->memberships) = (struct rs_membership){ .group = 0 };
		*RS_PUSH(rank->versions) = (struct rs_fact){ "nccl", i ? version : "2.27.3" };
	}
	return model;
}

static void a_new_algorithm_and_version_are_named(void **state)
{
	struct rs_model *a = sketch_run("RING", "2.27.3", 100000);
	struct rs_model *b = sketch_run("TREE", "2.28.9", 150000);
	struct rs_report reports[2];
	struct rs_diff diff;

	(void)state;
	rs_diff_init(&diff, a, b);
	for (int run = 0; run < 2; run++) {
		rs_report_init(&reports[run], diff.models[run]);
		rs_diff_add_ops(&diff, run, &reports[run].arrivals);
	}
	rs_diff_finish(&diff, (const struct rs_report *[]){ &reports[0], &reports[1] });
	rs_prose findings = rs_prose_of_diff(&diff);
	assert_int_equal(findings.count, 3);
	assert_non_null(strstr(findings.items[1], "50.0% longer in B to move its data"));
	assert_non_null(strstr(findings.items[1], "went from RING to TREE"));
	assert_string_equal(findings.items[2],
			    "The version nccl went from 2.27.3 to 2.27.3 | 2.28.9.");
	rs_prose_fini(&findings);
	rs_diff_fini(&diff);
	rs_report_fini(&reports[0]);
	rs_report_fini(&reports[1]);
	rs_model_close(a);
	rs_model_close(b);
}

/*
 * Steps that wander by 10%, each keeping `memory` of the last one's luck, and now and then stall.
 */
static struct rs_series draw_steps(double mean_ns, double memory)
{
	struct rs_series series = { 0 };
	double luck = 0;

	for (size_t step = 0; step < (size_t)2 * STEPS; step++) {
		double fresh = (double)(sketch_below(2001) - 1000) / 1000 * sqrt(3);
		luck = memory * luck + sqrt(1 - memory * memory) * fresh;
		if (step >= STEPS)
			rs_series_add(&series, step - STEPS, STEPS,
				      mean_ns * exp(0.1 * luck) * (sketch_below(50) ? 1 : 2));
	}
	return series;
}

static double share_called_changed(double factor, double memory)
{
	double count = 0;

	for (int i = 0; i < PAIRS; i++) {
		struct rs_series runs[2] = { draw_steps(1e8, memory) };
		runs[1] = draw_steps(1e8 * factor, memory);
		struct rs_change change = rs_change_between(runs, 0.02, 1);
		count += rs_change_is_real(&change);
	}
	printf("factor %g, memory %g: %g%%\n", factor, memory, 100 * count / PAIRS);
	return count / PAIRS;
}

static void wandering_times_are_noise(void **state)
{
	(void)state;
	assert_true(share_called_changed(1, 0) <= 0.05);
	assert_true(share_called_changed(1, 0.9) <= 0.05);
	assert_true(share_called_changed(1, 0.98) <= 0.05);
	assert_true(share_called_changed(1.2, 0) >= 0.95);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_new_algorithm_and_version_are_named),
		cmocka_unit_test(wandering_times_are_noise),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
