/* Steps of equal buckets, which only their timing tells apart. */
#include "model/steps.h"
#include "unit_support/sketch.h"

#define US 1000LL
#define MS 1000000LL

enum {
	STEPS = 12,
	BUCKETS = 4,
	TRIALS = 200,
};

struct job {
	bool knows_calls;
	int64_t work_ns;
	uint64_t stalls; /* a bit for each call that the host is held up before */
};

/* The host issues a burst, the buckets queue behind each other, and the host waits for the last. */
static struct rs_model *record(struct job job)
{
	struct rs_model *model = sketch_model("g", 1, 0);
	int64_t host_ns = 0, gpu_ns = 0;

	for (int call = 0; call < STEPS * BUCKETS; call++) {
		if (call % BUCKETS == 0)
			host_ns = gpu_ns + job.work_ns;
		host_ns += 300 * US + sketch_below(200 * US);
		host_ns += job.stalls >> call & 1 ? 25 * MS : 0;
		int64_t start_ns = RS_MAX(host_ns, gpu_ns + sketch_below(80 * US));
		gpu_ns = start_ns + 20 * MS + sketch_below(40 * MS);
		struct rs_op *op = sketch_op(model, 0, RS_ALL_REDUCE, (uint32_t)call + 1, 4 << 20,
					     start_ns, gpu_ns);
		op->enqueue_ns = job.knows_calls ? op->start_ns - (start_ns - host_ns) : RS_NO_TIME;
	}
	return model;
}

static void assert_whole_steps(struct job job)
{
	struct rs_model *model = record(job);
	const struct rs_rank *rank = model->ranks.items;

	rs_model_find_steps(model);
	assert_int_equal(rank->steps.count, STEPS);
	for (size_t i = 0; i < STEPS; i++) {
		assert_int_equal(rank->steps.items[i].first_op, i * BUCKETS);
		assert_int_equal(rank->steps.items[i].end_op, (i + 1) * BUCKETS);
	}
	rs_model_close(model);
}

static void without_the_times_of_calls_idling_shows_the_step(void **state)
{
	(void)state;
	for (int trial = 0; trial < TRIALS; trial++)
		assert_whole_steps((struct job){ false, 2 * MS + sketch_below(150 * MS), 0 });
}

static void a_host_that_stalls_within_a_burst_adds_no_step(void **state)
{
	(void)state;
	for (int call = 0; call < STEPS * BUCKETS; call++)
		assert_whole_steps((struct job){ true, 2 * MS, 1ULL << call });
}

/* Stalls that mostly halve the bursts would be a period of their own, so they move on. */
static void a_host_may_stall_in_every_burst(void **state)
{
	(void)state;
	for (int trial = 0; trial < TRIALS; trial++) {
		uint64_t stalls = 0;
		for (int step = 0; step < STEPS; step++)
			stalls |= 1ULL << (step * BUCKETS + (step + trial) % BUCKETS);
		assert_whole_steps((struct job){ true, 2 * MS, stalls });
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(without_the_times_of_calls_idling_shows_the_step),
		cmocka_unit_test(a_host_that_stalls_within_a_burst_adds_no_step),
		cmocka_unit_test(a_host_may_stall_in_every_burst),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
