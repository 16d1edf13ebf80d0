#include <math.h>

#include "export/report.h"
#include "model/label.h"
#include "unit_support/reported.h"

static const char *write_text(bool every_row)
{
	struct rs_out *out = sketch_capture();

	rs_report_write_text(&report, &(struct rs_diagnosis){ 0 }, every_row, out);
	return sketch_captured(out);
}

enum {
	STEPS = 8,
	TICKS = 25
};

/* Fills a rank with random operations, and raises each step's maxima to what it has. */
static void scatter_ops(int rank, int64_t *most_ops, int64_t *most_comm)
{
	for (int64_t step = 0; step < STEPS; step++) {
		bool is_busy[TICKS] = { 0 };
		int64_t ops = 0, comm = 0, first = step * TICKS;
		for (int64_t start = sketch_below(40); start < TICKS;
		     start += sketch_below(20), ops++) {
			int64_t length = sketch_below(TICKS - start);
			sketch_op(model, rank, RS_ALL_REDUCE, 0, 4, first + start,
				  first + start + length);
			memset(is_busy + start, true, (size_t)length);
		}
		sketch_span(model, rank, RS_SPAN_STEP, first, first + TICKS)->value =
			(uint64_t)step;
		for (int64_t tick = 0; tick < TICKS; tick++)
			comm += is_busy[tick];
		most_ops[step] = RS_MAX(most_ops[step], ops);
		most_comm[step] = RS_MAX(most_comm[step], comm);
	}
}

static void a_step_lasts_until_its_work_has_ended(void **state)
{
	(void)state;
	model = sketch_model("g", 1, 0);
	for (int64_t step = 0; step < STEPS; step++) {
		sketch_span(model, 0, RS_SPAN_STEP, step, step + 1)->value = (uint64_t)step;
		sketch_op(model, 0, RS_ALL_REDUCE, 0, 4, step * 100 + 90, step * 100 + 100)
			->enqueue_ns = SKETCH_EPOCH_NS + step;
	}
	make_report();
	assert_int_equal(report.steps.rows.count, STEPS);
	RS_EACH(row, report.steps.rows) {
		assert_int_equal(row->duration.ns, 100);
		assert_int_equal(row->ops, 1);
	}
}

static void steps_agree_with_counting_ticks(void **state)
{
	for (int trial = 0; trial < 100; trial++) {
		int64_t ops[STEPS] = { 0 }, comm[STEPS] = { 0 };
		model = sketch_model("g", 3, 0);
		for (int rank = 0; rank < 3; rank++)
			scatter_ops(rank, ops, comm);
		make_report();
		assert_int_equal(report.steps.rows.count, STEPS);
		RS_EACH(row, report.steps.rows) {
			assert_int_equal(row->ranks, 3);
			assert_int_equal(row->ops, ops[row->number]);
			assert_int_equal(row->comm.ns, comm[row->number]);
			assert_true(isnan(row->gc.ns));
		}
		release(state);
	}
}

static void pauses_name_their_rank_and_open_steps_are_left_out(void **state)
{
	(void)state;
	model = sketch_model("g", 2, 0);
	for (int rank = 0; rank < 2; rank++) {
		sketch_span(model, rank, RS_SPAN_STEP, 0, 100 + rank);
		sketch_span(model, rank, RS_SPAN_DATA_LOADER, 10, rank ? 60 : 20);
		sketch_span(model, rank, RS_SPAN_DATA_LOADER, 12, 15);
		sketch_span(model, rank, RS_SPAN_GC, 93, rank ? 94 : 150);
		sketch_span(model, rank, RS_SPAN_STEP, 101, 0)->end_ns = RS_NO_TIME;
	}
	make_report();
	assert_int_equal(report.steps.rows.count, 1);
	const struct rs_step_row *row = report.steps.rows.items;
	assert_true(row->duration.ns == 101 && report.steps.p50_ns == 101);
	assert_true(row->data_loader.ns == 50 && row->data_loader.rank == 1);
	assert_true(row->gc.ns == 7 && row->gc.rank == 0);
}

static void a_long_job_shows_its_first_last_and_slowest_steps(void **state)
{
	(void)state;
	model = sketch_model("g", 1, 0);
	for (int64_t step = 0; step < 100000; step++)
		sketch_span(model, 0, RS_SPAN_STEP, step * 100,
			    step * 100 + (step == 61234 ? 90 : 10))
			->value = (uint64_t)step;
	make_report();

	const char *text = write_text(false);
	assert_in_range(strlen(text), 200, 1000);
	assert_non_null(strstr(text, "100000 steps: median 10 ns, p99 10 ns"));
	assert_non_null(strstr(text, " 61234  90 ns"));
	assert_non_null(strstr(text, " 99999  10 ns"));
	assert_non_null(strstr(write_text(true), " 50000  10 ns"));
}

static void sites_sum_over_ranks_and_keep_what_has_none(void **state)
{
	(void)state;
	model = sketch_model("g", 2, 2);
	for (int rank = 0; rank < 2; rank++) {
		sketch_op(model, rank, RS_BARRIER, 1, 0, 0, 5);
		sketch_op(model, rank, RS_ALL_REDUCE, 2, rank ? 30 : 10, 10, rank ? 40 : 20);
		model->ranks.items[rank].calls.items[1].site =
			rs_model_string(model, "/folder/\033train.py:7");
	}
	make_report();
	assert_int_equal(report.sites.rows.count, 2);
	const struct rs_site_row *rows = report.sites.rows.items;
	assert_true(rows[0].ops == 2 && rows[0].groups == 1 && rows[0].mean_bytes == 20);
	assert_true(rows[0].total_ns == 40 && rows[0].p50_ns == 10 && rows[0].p99_ns == 30);
	assert_true(!rows[1].site && rows[1].total_ns == 10);
	assert_non_null(strstr(write_text(false), "  ?train.py:7  all_reduce  g [0,1]"));
}

static void a_group_is_labelled_by_description_and_members(void **state)
{
	int32_t members[] = { 2, 3, 4, 8, -1 };
	struct rs_group group = { .name = "7", .size = 4, .members = members };

	(void)state;
	assert_string_equal(rs_group_make_label(&group).text, "7 [2-4,8]");
	group.description = "tp";
	group.size = 2;
	assert_string_equal(rs_group_make_label(&group).text, "tp [2,3]");
	group.size = 5;
	assert_string_equal(rs_group_make_label(&group).text, "tp");
}

static void steps_of_ranks_that_drift_apart_merge_once(void **state)
{
	enum {
		AHEAD = 50,
		WINDOWS = 200
	};
	struct rs_by_step whole = { 0 };

	(void)state;
	for (uint64_t i = 0; i < WINDOWS; i++) {
		struct rs_step_row rows[] = {
			{ .number = i, .ranks = 1, .duration = { 1 } },
			{ .number = i + AHEAD, .ranks = 1, .duration = { 1 } }
		};
		rs_by_step_merge(&whole, &(struct rs_by_step){ .rows = { rows, 2, 2 } });
	}
	assert_int_equal(whole.count, WINDOWS + AHEAD);
	rs_by_step_fini(&whole);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(steps_agree_with_counting_ticks),
		cmocka_unit_test_teardown(a_step_lasts_until_its_work_has_ended, release),
		cmocka_unit_test_teardown(pauses_name_their_rank_and_open_steps_are_left_out,
					  release),
		cmocka_unit_test_teardown(a_long_job_shows_its_first_last_and_slowest_steps,
					  release),
		cmocka_unit_test_teardown(sites_sum_over_ranks_and_keep_what_has_none, release),
		cmocka_unit_test(steps_of_ranks_that_drift_apart_merge_once),
		cmocka_unit_test(a_group_is_labelled_by_description_and_members),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
