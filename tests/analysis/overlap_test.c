#include <string.h>

#include "export/report.h"
#include "unit_support/reported.h"

static void analyse(void)
{
	RS_EACH(rank, model->ranks)
		rs_rank_sort_spans(rank);
	make_report();
}

static struct rs_op *collective(int rank, unsigned kind, uint32_t seq, int64_t start_ns,
				int64_t end_ns)
{
	struct rs_op *op = sketch_op(model, rank, kind, seq, 1024, start_ns, end_ns);

	op->source = RS_SOURCE_KERNEL;
	op->enqueue_ns = op->start_ns;
	return op;
}

static void with_kernel(int rank, unsigned kind, uint32_t seq, int64_t start_ns, int64_t end_ns)
{
	collective(rank, kind, seq, start_ns, end_ns);
	sketch_span(model, rank, RS_SPAN_COMM_KERNEL, start_ns, end_ns);
}

static void add_steps(int rank, uint64_t count)
{
	for (uint64_t step = 0; step < count; step++)
		sketch_span(model, rank, RS_SPAN_STEP, (int64_t)step * 100,
			    (int64_t)step * 100 + 100)
			->value = step;
}

static void assert_step(size_t index, uint64_t number, int compute, int comm, int overlap, int idle)
{
	const struct rs_overlap_step *row = &report.overlap.steps.items[index];

	assert_int_equal(row->number, number);
	assert_int_equal(row->compute_ns, compute);
	assert_int_equal(row->comm_ns, comm);
	assert_int_equal(row->overlap_ns, overlap);
	assert_int_equal(row->idle_ns, idle);
}

static void ranks_steps_and_the_most_exposed(void **state)
{
	(void)state;
	model = sketch_model("g", 2, 2);
	for (int rank = 0; rank < 2; rank++) {
		add_steps(rank, 2);
		sketch_span(model, rank, RS_SPAN_KERNEL, 0, 50 + 20 * rank);
		with_kernel(rank, RS_ALL_REDUCE, 1, 40, 80);
		sketch_span(model, rank, RS_SPAN_COPY, 100, 110);
		with_kernel(rank, RS_ALL_GATHER, 2, 120, 200);
	}
	analyse();
	assert_int_equal(report.ranks.rows.items[1].comm_ns, 120);
	assert_int_equal(report.ranks.rows.items[1].overlap_ns, 30);
	assert_int_equal(report.overlap.steps.count, 2);
	assert_step(0, 0, 60, 40, 20, 20);
	assert_step(1, 1, 0, 80, 0, 10);
	const struct rs_exposure *rows = report.overlap.exposures.items;
	assert_int_equal(report.overlap.exposures.count, 2);
	assert_true(rows[0].kind == RS_ALL_GATHER && rows[0].exposed_ns == 160);
	assert_true(rows[1].ops == 2 && rows[1].total_ns == 80 && rows[1].exposed_ns == 40);

	struct rs_out *out = sketch_capture();
	rs_report_write_text(&report, &(struct rs_diagnosis){ 0 }, false, out);
	const char *text = sketch_captured(out);
	assert_non_null(strstr(text, "Compute kernels: 2, communication kernels: 4, copies: 2"));
	assert_non_null(strstr(strstr(text, "Most exposed"), "160 ns"));
}

static void operations_that_share_a_kernel_count_once(void **state)
{
	(void)state;
	model = sketch_model("g", 1, 3);
	with_kernel(0, RS_ALL_REDUCE, 1, 0, 50);
	collective(0, RS_ALL_REDUCE, 2, 0, 50);
	collective(0, RS_ALL_REDUCE, 3, 0, 50);
	analyse();
	assert_int_equal(report.ranks.rows.items[0].comm_ns, 50);
	assert_int_equal(report.overlap.exposures.items[0].ops, 3);
	assert_int_equal(report.overlap.exposures.items[0].exposed_ns, 50);
}

/* The host marks step 1's end at 200, while the GPU still works on it. Only that step is traced. */
static void a_step_follows_the_gpu_and_a_window_hides_no_communication(void **state)
{
	(void)state;
	model = sketch_model("g", 1, 3);
	add_steps(0, 3);
	collective(0, RS_ALL_REDUCE, 1, 10, 30);
	sketch_span(model, 0, RS_SPAN_KERNEL, 150, 240);
	with_kernel(0, RS_ALL_REDUCE, 2, 190, 230);
	collective(0, RS_ALL_REDUCE, 3, 260, 290);
	analyse();
	assert_int_equal(report.overlap.steps.count, 1);
	assert_step(0, 1, 80, 40, 40, 0);
	assert_int_equal(report.overlap.exposures.items[0].ops, 1);
	assert_int_equal(report.steps.rows.items[0].comm.ns, 20);
}

static void the_steps_add_up_to_the_rank(void **state)
{
	static const uint8_t kinds[] = { RS_SPAN_KERNEL, RS_SPAN_COMM_KERNEL, RS_SPAN_COPY };

	for (int round = 0; round < 200; round++) {
		if (round)
			release(state);
		model = sketch_model("g", 1, 0);
		add_steps(0, 6);
		for (int i = 0; i < 20; i++) {
			int64_t start = sketch_below(500);
			sketch_span(model, 0, kinds[i % 3], start, start + 1 + sketch_below(90));
		}
		analyse();
		struct rs_rank_row left = report.ranks.rows.items[0];
		RS_EACH(row, report.overlap.steps) {
			left.compute_ns -= row->compute_ns;
			left.comm_ns -= row->comm_ns;
			left.overlap_ns -= row->overlap_ns;
			left.idle_ns -= row->idle_ns;
		}
		assert_true(!left.compute_ns && !left.comm_ns && !left.overlap_ns && !left.idle_ns);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(ranks_steps_and_the_most_exposed, release),
		cmocka_unit_test_teardown(operations_that_share_a_kernel_count_once, release),
		cmocka_unit_test_teardown(
			a_step_follows_the_gpu_and_a_window_hides_no_communication, release),
		cmocka_unit_test_teardown(the_steps_add_up_to_the_rank, release),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
