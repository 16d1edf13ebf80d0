/* The fit of a GPU's timer to its host's clock, against a planted offset and drift. */
#include <math.h>

#include "import/native/gpu_timer.h"
#include "unit_support/sketch.h"

#define HOUR_NS 3600000000000

struct planted {
	int64_t ahead_ns;
	double drift, final_drift; /* it wanders from one to the other over the run */
	int64_t period_ns, run_ns;
};

static uint64_t gpu_time(const struct planted *gpu, int64_t at_ns)
{
	double share = (double)at_ns / (double)gpu->run_ns;
	double mean_drift = gpu->drift + (gpu->final_drift - gpu->drift) * share / 2;

	return (uint64_t)(SKETCH_EPOCH_NS + gpu->ahead_ns + at_ns +
			  llround(mean_drift * (double)at_ns));
}

/* A poll takes a few microseconds, and one in ten is held up for as long as 5 ms. */
static struct rs_gpu_timer observe(const struct planted *gpu)
{
	struct rs_gpu_timer timer = { 0 };

	for (int64_t at_ns = 0; at_ns < gpu->run_ns; at_ns += gpu->period_ns) {
		bool is_held_up = at_ns / gpu->period_ns % 10 == 5;
		int64_t host_ns = SKETCH_EPOCH_NS + at_ns;
		rs_gpu_timer_saw(&timer, gpu_time(gpu, at_ns),
				 host_ns + 1000 + sketch_below(is_held_up ? 5000000 : 3000), true);
		rs_gpu_timer_followed(&timer, gpu_time(gpu, at_ns), host_ns - 50000);
	}
	return timer;
}

static void assert_fits(struct planted gpu)
{
	struct rs_gpu_timer timer = observe(&gpu);

	rs_gpu_timer_fit(&timer);
	for (int64_t at_ns = 0; at_ns < gpu.run_ns; at_ns += gpu.period_ns) {
		uint64_t gpu_ns = gpu_time(&gpu, at_ns);
		int64_t fitted_ns = rs_gpu_timer_host_ns(&timer, gpu_ns, gpu_ns);
		assert_in_range(llabs(fitted_ns - SKETCH_EPOCH_NS - at_ns), 0, 10000);
	}
	RS_CLEAR(timer.windows);
}

static void a_long_run_with_wandering_drift(void **state)
{
	(void)state;
	assert_fits((struct planted){ 15000000, 17e-6, 25e-6, 500000000, 10 * HOUR_NS });
	assert_fits((struct planted){ -SKETCH_EPOCH_NS + 1, -80e-6, -70e-6, 50000000, HOUR_NS });
}

static void operations_seconds_apart(void **state)
{
	(void)state;
	assert_fits((struct planted){ -15000000, 17e-6, 17e-6, 11000000000, HOUR_NS });
}

static void only_timers_of_one_gpu_are_pooled(void **state)
{
	struct planted gpu = { 15000000, 17e-6, 17e-6, 50000000, 2000000000 };
	struct rs_gpu_timer timer = observe(&gpu), same = observe(&gpu);

	(void)state;
	gpu.ahead_ns = -3000000;
	struct rs_gpu_timer other = observe(&gpu);
	assert_true(rs_gpu_timer_absorb(&timer, &same));
	assert_false(rs_gpu_timer_absorb(&timer, &other));
	RS_CLEAR(timer.windows);
	RS_CLEAR(other.windows);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_long_run_with_wandering_drift),
		cmocka_unit_test(operations_seconds_apart),
		cmocka_unit_test(only_timers_of_one_gpu_are_pooled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
