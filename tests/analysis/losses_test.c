/* Losses in other tools' traces: only GPU times, no steps, and clocks that nothing vouches for. */
#include <math.h>
#include <string.h>

#include "analysis/losses.h"
#include "export/prose/prose.h"
#include "model/steps.h"
#include "unit_support/sketch.h"

#define MS 1000000LL

enum {
	RANKS = 4,
	STEPS = 20,
	BUCKETS = 4,
	LATE_RANK = 2,
};

struct trace {
	int64_t delay_ns;           /* of the late rank, in each step */
	int64_t jitter_ns;          /* of each time */
	const char *host;           /* that every rank claims */
	double late_mhz, usual_mhz; /* of the GPUs; 0 for no readings */
	bool has_kernels, delay_is_a_kernel, infers_steps;
};

static int64_t offset_ns(int32_t rank)
{
	return rank * (rank % 2 ? 3000 : -2000) * MS;
}

static int64_t seen_ns(const struct trace *trace, const struct rs_rank *rank, int64_t true_ns)
{
	return SKETCH_EPOCH_NS + true_ns + offset_ns(rank->rank) +
	       sketch_below(trace->jitter_ns + 1);
}

/* 20 ms of work, then buckets of 10 ms that queue behind each other. Returns when it ends. */
static int64_t add_step(const struct trace *trace, struct rs_rank *rank, int64_t from_ns)
{
	uint32_t call =
		rs_rank_add_call(rank, &(struct rs_call){ .kind = RS_ALL_REDUCE, .peer = -1 });
	int64_t start_ns = from_ns + 20 * MS + (rank->rank == LATE_RANK ? trace->delay_ns : 0);
	int64_t end_ns = from_ns + 20 * MS + trace->delay_ns;

	if (trace->has_kernels)
		*RS_PUSH(rank->spans) = (struct rs_span){
			.start_ns =
				seen_ns(trace, rank,
					trace->delay_is_a_kernel ? from_ns : start_ns - 20 * MS),
			.end_ns = seen_ns(trace, rank, start_ns),
			.op = RS_NONE,
			.kind = RS_SPAN_KERNEL,
		};
	for (uint64_t bucket = 1; bucket <= BUCKETS; bucket++, start_ns = end_ns) {
		end_ns += 10 * MS;
		struct rs_op op = { .enqueue_ns = RS_NO_TIME,
				    .start_ns = seen_ns(trace, rank, start_ns),
				    .end_ns = seen_ns(trace, rank, end_ns),
				    .bytes = bucket << 20,
				    .seq = (uint32_t)rank->ops.count + 1,
				    .call = call,
				    .state = RS_DONE,
				    .source = RS_SOURCE_KERNEL };
		*RS_PUSH(rank->ops) = op;
	}
	return end_ns;
}

static void add_readings(const struct trace *trace, struct rs_rank *rank, int64_t end_ns)
{
	enum {
		FOR_HEAT = 0x20
	};
	struct rs_reading clock = { seen_ns(trace, rank, 0), seen_ns(trace, rank, end_ns), "gpu",
				    rank->rank == LATE_RANK ? trace->late_mhz : trace->usual_mhz,
				    RS_METRIC_GPU_CLOCK };

	*RS_PUSH(rank->samples.readings) = clock;
	*RS_PUSH(rank->samples.readings) =
		(struct rs_reading){ clock.start_ns, clock.end_ns, "gpu", FOR_HEAT,
				     RS_METRIC_GPU_CLOCK_REASONS };
}

static struct rs_model *load(const struct trace *trace)
{
	struct rs_model *model = rs_model_create();

	for (int32_t number = 0; number < RANKS; number++) {
		struct rs_rank rank;
		int64_t now_ns = 0;
		rs_rank_init(&rank);
		rank.rank = number;
		rank.path = rs_model_format(model, "rank%d.json", number);
		rank.host = rs_model_string(model, trace->host);
		*RS_PUSH(rank.memberships) = (struct rs_membership){ .key = 1,
								     .size = RANKS,
								     .index = number,
								     .device = -1,
								     .closed_ns = RS_NO_TIME };
		for (int step = 0; step < STEPS; step++)
			now_ns = add_step(trace, &rank, now_ns);
		if (trace->usual_mhz > 0)
			add_readings(trace, &rank, now_ns);
		rs_model_add_rank(model, &rank);
	}
	rs_model_join(model);
	if (trace->infers_steps)
		rs_model_find_steps(model);
	RS_EACH(rank, model->ranks)
		assert_true(fabs(rank->clock_offset_ns - (double)offset_ns(rank->rank)) <=
			    rank->clock_error_ns);
	return model;
}

static void judge(struct rs_losses *losses, const struct rs_model *model)
{
	struct rs_arrivals arrivals;

	rs_arrivals_init(&arrivals, model);
	rs_losses_init(losses, &arrivals);
	rs_arrivals_fini(&arrivals);
}

/* The delay is half of each step. */
static void assert_blamed(struct trace trace, enum rs_cause cause, const char *words)
{
	struct rs_losses losses;

	trace.delay_ns = 60 * MS;
	struct rs_model *model = load(&trace);
	judge(&losses, model);
	assert_int_equal(losses.stragglers.count, 1);
	const struct rs_straggler *straggler = losses.stragglers.items;
	assert_int_equal(straggler->rank, LATE_RANK);
	assert_int_equal(straggler->delay.cause, cause);
	assert_in_range(lround(100 * straggler->share), 49, 51);
	assert_int_equal(straggler->delay.steps.count > 0, trace.infers_steps);
	assert_int_equal(!isnan(straggler->cured_step_ns), trace.infers_steps);
	rs_prose findings = rs_prose_of_losses(&losses);
	assert_non_null(strstr(findings.items[0], words));
	rs_prose_fini(&findings);
	rs_losses_fini(&losses);
	rs_model_close(model);
}

static void with_no_steps_the_late_rank_is_still_found(void **state)
{
	(void)state;
	assert_blamed((struct trace){ 0 }, RS_CAUSE_UNKNOWN, "all_reduce late. Curing");
}

static void one_host_name_may_hide_several_clocks(void **state)
{
	(void)state;
	assert_blamed((struct trace){ .host = "node", .infers_steps = true }, RS_CAUSE_UNKNOWN,
		      "late in every step. Curing");
}

static void times_that_the_host_saw_may_jitter(void **state)
{
	(void)state;
	assert_blamed((struct trace){ .jitter_ns = 100000, .infers_steps = true }, RS_CAUSE_UNKNOWN,
		      "in every step");
}

static void kernels_tell_the_host_from_the_gpu(void **state)
{
	struct trace trace = { .has_kernels = true, .infers_steps = true };

	(void)state;
	assert_blamed(trace, RS_CAUSE_HOST, "on its host");
	trace.delay_is_a_kernel = true;
	assert_blamed(trace, RS_CAUSE_GPU, "on its GPU");
}

static void a_clock_is_named_only_if_it_sets_a_slow_gpu_apart(void **state)
{
	struct trace trace = { .has_kernels = true,
			       .delay_is_a_kernel = true,
			       .infers_steps = true,
			       .late_mhz = 1110,
			       .usual_mhz = 1980 };

	(void)state;
	assert_blamed(trace, RS_CAUSE_GPU, "ran at 1110 MHz against 1980, for heat");
	trace.delay_is_a_kernel = false;
	assert_blamed(trace, RS_CAUSE_HOST, "on its host. Curing");
	trace.delay_is_a_kernel = true;
	trace.usual_mhz = 1140;
	assert_blamed(trace, RS_CAUSE_GPU, "on its GPU. Curing");
}

static void shifted_clocks_alone_blame_nobody(void **state)
{
	struct rs_model *model = load(&(struct trace){ .jitter_ns = 100000 });
	struct rs_losses losses;

	(void)state;
	judge(&losses, model);
	assert_int_equal(losses.stragglers.count, 0);
	assert_in_range(lround(100 * losses.communication_share), 66, 68); /* 40 ms of each 60 */
	rs_losses_fini(&losses);
	rs_model_close(model);
}

/* Group 0 pairs ranks 0 and 1, and 2 and 3; group 1 pairs them the other way. */
static void add_in_pair(struct rs_rank *rank, uint32_t group, unsigned kind, int64_t start_ns,
			int64_t end_ns)
{
	struct rs_call call = { .kind = (uint8_t)kind, .peer = -1, .membership = group };

	*RS_PUSH(rank->ops) = (struct rs_op){ .enqueue_ns = RS_NO_TIME,
					      .start_ns = SKETCH_EPOCH_NS + start_ns,
					      .end_ns = SKETCH_EPOCH_NS + end_ns,
					      .bytes = 1 << 20,
					      .seq = (uint32_t)rank->ops.count / 2 + 1,
					      .call = rs_rank_add_call(rank, &call),
					      .state = RS_DONE,
					      .source = RS_SOURCE_EVENTS };
}

/*
 * As seen on a GPU. Work runs beside an all-reduce, and the next collective waits for both. Rank 3
 * works 12 ms and the others 6, so rank 1 waits for it in the second, and 0 and 2 in the first.
 */
static void work_beside_an_operation_that_is_then_awaited(void **state)
{
	const int64_t step_ns = 12 * MS + 240000, transfer_ns = 100000;
	struct rs_model *model = rs_model_create();
	struct rs_losses losses;

	(void)state;
	for (int32_t number = 0; number < RANKS; number++) {
		struct rs_rank rank;
		rs_rank_init(&rank);
		rank.rank = number;
		rank.path = rank.host = "node";
		for (int32_t group = 0; group < 2; group++)
			*RS_PUSH(rank.memberships) = (struct rs_membership){
				.key = (uint64_t)(group ? 3 + number % 2 : 1 + number / 2),
				.size = 2,
				.index = group ? number / 2 : number % 2,
				.device = -1,
				.closed_ns = RS_NO_TIME
			};
		for (int64_t step = 0, at_ns = step_ns; step < STEPS; step++, at_ns += step_ns) {
			int64_t reduced_ns = at_ns + transfer_ns;
			int64_t gathers_ns = number % 2 ? at_ns + (number == 3 ? 12 : 6) * MS
							: reduced_ns + 40000;
			int64_t gathered_ns =
				(number % 2 ? at_ns + 12 * MS : gathers_ns) + transfer_ns;
			int64_t from_ns = at_ns - (number % 2 ? 0 : 12 * MS - 140000);
			add_in_pair(&rank, 0, RS_ALL_REDUCE, from_ns, reduced_ns);
			add_in_pair(&rank, 1, RS_ALL_GATHER, gathers_ns, gathered_ns);
			*RS_PUSH(rank.spans) =
				(struct rs_span){ .start_ns = SKETCH_EPOCH_NS + from_ns,
						  .end_ns = SKETCH_EPOCH_NS + from_ns + step_ns,
						  .value = (uint64_t)step,
						  .op = RS_NONE,
						  .kind = RS_SPAN_STEP };
		}
		rs_model_add_rank(model, &rank);
	}
	rs_model_join(model);
	rs_model_find_steps(model);
	judge(&losses, model);
	assert_int_equal(losses.stragglers.count, 1);
	assert_int_equal(losses.stragglers.items->rank, 3);
	assert_in_range(lround(100 * losses.stragglers.items->share), 48, 50);
	rs_losses_fini(&losses);
	rs_model_close(model);
}

/*
 * A step is work, a bucket, up to a millisecond of work, and a small all-reduce in another group.
 */
static struct rs_model *load_with_metrics(uint8_t source, const int64_t *gaps_ns)
{
	const int64_t step_ns = 60 * MS;
	struct rs_model *model = rs_model_create();

	for (int32_t number = 0; number < RANKS; number++) {
		struct rs_rank rank;
		rs_rank_init(&rank);
		rank.rank = number;
		rank.path = rank.host = "node";
		for (uint64_t key = 1; key <= 2; key++)
			*RS_PUSH(rank.memberships) =
				(struct rs_membership){ .key = key,
							.size = RANKS,
							.index = number,
							.device = -1,
							.closed_ns = RS_NO_TIME };
		for (int64_t step = 0, at_ns = 0; step < STEPS; step++, at_ns += step_ns) {
			add_in_pair(&rank, 0, RS_ALL_REDUCE,
				    at_ns + (number == LATE_RANK ? 54 : 4) * MS, at_ns + 58 * MS);
			add_in_pair(&rank, 1, RS_ALL_REDUCE,
				    at_ns + 58 * MS + gaps_ns[sketch_below(4)], at_ns + step_ns);
			*RS_PUSH(rank.spans) =
				(struct rs_span){ .start_ns = SKETCH_EPOCH_NS + at_ns,
						  .end_ns = SKETCH_EPOCH_NS + at_ns + step_ns,
						  .value = (uint64_t)step,
						  .op = RS_NONE,
						  .kind = RS_SPAN_STEP };
		}
		RS_EACH(op, rank.ops)
			op->source = source;
		rs_model_add_rank(model, &rank);
	}
	rs_model_join(model);
	rs_model_find_steps(model);
	return model;
}

/* On a busy machine the gap varies, which looks like work beside the bucket. */
static void an_uneven_gap_after_a_wait_does_not_turn_it_into_work(void **state)
{
	const uint8_t sources[] = { RS_SOURCE_HOST, RS_SOURCE_EVENTS };
	const int64_t gaps_ns[] = { 130000, 500000, 600000, 1000000 };

	(void)state;
	for (size_t trial = 0; trial < 20; trial++) {
		struct rs_model *model = load_with_metrics(sources[trial % 2], gaps_ns);
		struct rs_losses losses;
		judge(&losses, model);
		assert_int_equal(losses.stragglers.count, 1);
		assert_int_equal(losses.stragglers.items->rank, LATE_RANK);
		assert_in_range(lround(100 * losses.stragglers.items->share), 72, 85);
		rs_losses_fini(&losses);
		rs_model_close(model);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(with_no_steps_the_late_rank_is_still_found),
		cmocka_unit_test(one_host_name_may_hide_several_clocks),
		cmocka_unit_test(times_that_the_host_saw_may_jitter),
		cmocka_unit_test(kernels_tell_the_host_from_the_gpu),
		cmocka_unit_test(a_clock_is_named_only_if_it_sets_a_slow_gpu_apart),
		cmocka_unit_test(shifted_clocks_alone_blame_nobody),
		cmocka_unit_test(work_beside_an_operation_that_is_then_awaited),
		cmocka_unit_test(an_uneven_gap_after_a_wait_does_not_turn_it_into_work),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
