#include <math.h>

#include "export/report.h"
#include "unit_support/reported.h"

static const struct rs_collective_row *build(size_t rows)
{
	make_report();
	assert_int_equal(report.collectives.rows.count, rows);
	return report.collectives.rows.items;
}

static const char *as_text(void)
{
	struct rs_out *out = sketch_capture();

	rs_report_write_text(&report, &(struct rs_diagnosis){ 0 }, false, out);
	return sketch_captured(out);
}

static void check_unions(int64_t scale)
{
	static const uint8_t kinds[] = { RS_SPAN_COMM_KERNEL, RS_SPAN_KERNEL, RS_SPAN_COPY,
					 RS_SPAN_RANGE };
	unsigned ticks[230] = { 0 };
	int64_t comm = 0, compute = 0, both = 0, busy = 0, first = INT64_MAX, last = 0;

	model = sketch_model("g", 1, 0);
	for (int64_t i = 0, count = 1 + sketch_below(40); i < count; i++) {
		int64_t start = sketch_below(200), end = start + sketch_below(30);
		int64_t which = sketch_below(i ? 4 : 2);
		sketch_span(model, 0, kinds[which], start * scale, end * scale);
		for (int64_t tick = start; tick < end; tick++)
			ticks[tick] |= 1U << which;
		first = which < 3 ? RS_MIN(first, start) : first;
		last = which < 3 ? RS_MAX(last, end) : last;
	}
	for (size_t tick = 0; tick < RS_COUNT_OF(ticks); tick++) {
		comm += !!(ticks[tick] & 1);
		compute += !!(ticks[tick] & 2);
		both += (ticks[tick] & 3) == 3;
		busy += !!(ticks[tick] & 7);
	}
	build(0);
	assert_int_equal(report.ranks.rows.items->comm_ns, comm * scale);
	assert_int_equal(report.ranks.rows.items->compute_ns, compute * scale);
	assert_int_equal(report.ranks.rows.items->overlap_ns, both * scale);
	assert_int_equal(report.ranks.rows.items->idle_ns, (last - first - busy) * scale);
}

static void unions_agree_with_counting_ticks(void **state)
{
	for (int round = 0; round < 500; round++) {
		check_unions(1 + sketch_below((int64_t)1 << round % 40));
		release(state);
	}
}

static void attempts_are_summed_and_unknowns_stay_unknown(void **state)
{
	(void)state;
	model = sketch_model("g", 3, 2);
	model->ranks.items[2].rank = 0;
	model->ranks.items[2].attempt = 1;
	model->ranks.items[2].lost[RS_LOST_OPS_NO_SLOT] = 7;
	model->ranks.items[2].lost[RS_LOST_SPANS] = 9;
	sketch_op(model, 0, RS_ALL_REDUCE, 1, 8, 50, 200);
	sketch_op(model, 0, RS_ALL_REDUCE, 2, 8, 0, 100);
	sketch_op(model, 1, RS_ALL_REDUCE, 1, 8, 0, 0)->end_ns = RS_NO_TIME;
	sketch_op(model, 2, RS_ALL_REDUCE, 0, 8, 1000, 1030);
	build(1);

	const struct rs_rank_row *rows = report.ranks.rows.items;
	assert_int_equal(report.ranks.rows.count, 2);
	assert_int_equal(rows[0].ops, 3);
	assert_int_equal(rows[0].lost_ops, 7);
	assert_int_equal(rows[0].latest->attempt, 1);
	assert_int_equal(rows[0].comm_ns, 230);
	assert_true(isnan(rows[0].compute_ns) && isnan(rows[0].idle_ns) && isnan(rows[1].comm_ns));

	struct rs_out *out = sketch_capture();
	rs_report_write_json(&report, out);
	const char *json = sketch_captured(out);
	assert_non_null(strstr(json, "\"comm_us\":0.23,"));
	assert_non_null(strstr(json, "\"compute_us\":null"));
}

static void percentiles_and_bandwidth_follow_nccl_tests(void **state)
{
	static const double factors[] = { 1.5, 0.75, 0.75, 1, 1, 0.75, 0.75, 0.75 };

	(void)state;
	model = sketch_model("g", 4, 200);
	for (int rank = 0; rank < 4; rank++)
		for (int i = 0; i < 200; i++)
			sketch_op(model, rank, RS_ALL_REDUCE + i % 8, i + 1, 1000, 0,
				  rank * 25 + i / 8 + 1);
	const struct rs_collective_row *rows = build(8);
	for (size_t i = 0; i < 8; i++) {
		assert_int_equal(rows[i].count, 25);
		assert_int_equal(rows[i].p50_ns, 50);
		assert_int_equal(rows[i].p99_ns, 99);
		assert_int_equal(rows[i].total_ns, 5050);
		assert_true(rows[i].algbw_gbs == 20 && rows[i].busbw_gbs == 20 * factors[i]);
	}
}

static void a_collective_counts_once_whoever_kept_it(void **state)
{
	(void)state;
	model = sketch_model("g", 3, 9);
	for (int rank = 0; rank < 3; rank++) {
		sketch_op(model, rank, RS_ALL_REDUCE, 1 + rank, 8, 0, 1);
		sketch_op(model, rank, RS_ALL_GATHER, 0, 8, 0, 1);
		sketch_op(model, rank, rank ? RS_REDUCE : RS_BROADCAST, 4, 8, 0, 1);
		sketch_op(model, rank, RS_ALL_TO_ALL, 5, rank ? 100U * rank : RS_NO_BYTES, 0, 1);
		sketch_op(model, rank, RS_SEND, 1, 8, 0, 1);
	}
	const struct rs_collective_row *rows = build(6);
	const uint64_t counts[] = { 3, 1, 1, 1, 1, 3 };
	for (size_t i = 0; i < 6; i++)
		assert_int_equal(rows[i].count, counts[i]);
	assert_int_equal(rows[4].bytes, 200);
}

static void endless_sizes_are_pooled_and_summarised(void **state)
{
	uint32_t total = RS_MOST_EXACT_ROWS + 9000;
	uint64_t counted = 0;

	(void)state;
	model = sketch_model("g", 2, total);
	for (uint32_t i = 0; i < 2 * total; i++)
		sketch_op(model, i % 2, RS_ALL_TO_ALL, i / 2 + 1, i / 2 + 1, 0, 5);
	build(RS_MOST_EXACT_ROWS + 1);
	RS_EACH(row, report.collectives.rows)
		counted += row->count;
	assert_int_equal(counted, total);

	const char *text = as_text();
	assert_in_range(strlen(text), 1000, 4000);
	assert_non_null(strstr(text, "+ 49981 more rows: 49981 all_to_all of "));
}

static void a_large_job_shows_the_ranks_that_stand_out(void **state)
{
	(void)state;
	model = sketch_model(SKETCH_HOSTILE, 1000, 1);
	for (int rank = 0; rank < 1000; rank++)
		sketch_op(model, rank, RS_ALL_REDUCE, 1, 8, rank == 617 ? 90 : 0, 100);
	model->ranks.items[431].ending = RS_ENDING_VANISHED;
	model->ranks.items[431].host = SKETCH_HOSTILE;
	build(1);

	const char *text = as_text();
	assert_non_null(strstr(text, " 617 "));
	assert_non_null(strstr(text, " 431 "));
	assert_non_null(strstr(text, "16 of 1000 ranks"));
	assert_null(strpbrk(text, "\033\xff"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(unions_agree_with_counting_ticks),
		cmocka_unit_test_teardown(attempts_are_summed_and_unknowns_stay_unknown, release),
		cmocka_unit_test_teardown(percentiles_and_bandwidth_follow_nccl_tests, release),
		cmocka_unit_test_teardown(a_collective_counts_once_whoever_kept_it, release),
		cmocka_unit_test_teardown(endless_sizes_are_pooled_and_summarised, release),
		cmocka_unit_test_teardown(a_large_job_shows_the_ranks_that_stand_out, release),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
