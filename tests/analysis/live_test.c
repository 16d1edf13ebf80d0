/* The live view forgets the past, and its frames fit any screen. */
#include <string.h>

#include "export/top/view.h"
#include "unit_support/sketch.h"

#define MS 1000000LL

enum {
	RANKS = 4,
	STEPS = 400,
	LATE_RANK = 2,
};

/* Steps of 200 ms, and 300 ms more in those from `first` to before `end`; then silence. */
static struct rs_model *job(int first, int end, int64_t silent_ns)
{
	struct rs_model *model = sketch_model(SKETCH_HOSTILE, RANKS, STEPS);

	for (int rank = 0; rank < RANKS; rank++) {
		int64_t now_ns = 0;
		for (int step = 0; step < STEPS; step++) {
			int64_t delay_ns = step >= first && step < end ? 300 * MS : 0;
			int64_t end_ns = now_ns + 200 * MS + delay_ns;
			sketch_op(model, rank, RS_ALL_REDUCE, (uint32_t)step + 1, 1 << 20,
				  now_ns + 190 * MS + (rank == LATE_RANK ? delay_ns : 0), end_ns);
			sketch_span(model, rank, RS_SPAN_STEP, now_ns, end_ns)->value =
				(uint64_t)step;
			now_ns = end_ns;
		}
		struct rs_rank *own = &model->ranks.items[rank];
		own->host = rs_model_string(model, SKETCH_HOSTILE "\xe5\xad\x97");
		own->clock_error_ns = 0;
		*RS_PUSH(own->memberships) = (struct rs_membership){ .size = RANKS,
								     .index = rank,
								     .closed_ns = RS_NO_TIME };
		own->ending = RS_ENDING_ALIVE;
		own->last_seen_ns = own->last_beat_ns = SKETCH_EPOCH_NS + now_ns + silent_ns;
	}
	return model;
}

static void expect(struct rs_model *model, double steps_per_second, bool has_straggler)
{
	struct rs_live live;

	rs_live_init(&live, model);
	assert_float_equal(live.steps_per_second, steps_per_second, 0.02);
	assert_int_equal(live.losses.stragglers.count, has_straggler);
	assert_int_equal(live.ranks.items[LATE_RANK].role == RS_ROLE_LATE, has_straggler);
	if (has_straggler) {
		assert_float_equal(live.losses.stragglers.items[0].share, 0.60, 0.01);
		assert_float_equal(live.ranks.items[0].wait_share, 0.6, 0.01);
	}
	rs_live_fini(&live);
	rs_model_close(model);
}

static void only_the_window_counts(void **state)
{
	(void)state;
	expect(job(0, 200, 0), 5, false);
	expect(job(330, STEPS, 0), 2, true);
	expect(job(0, 0, 15000 * MS), 2.5, false);
	expect(job(330, STEPS, 60000 * MS), 0, false);
}

/* Each line of a frame starts by placing the cursor, and by erasing. */
static void check_frame(const char *text, size_t columns, size_t rows)
{
	size_t row = 0;

	for (const char *at = text; *at;) {
		char *rest;
		assert_memory_equal(at, "\033[", 2);
		assert_int_equal(strtoul(at + 2, &rest, 10), ++row);
		assert_memory_equal(rest, "H\033[K", 4);
		at = strchrnul(rest + 4, '\033');
		char *line = strndup(rest + 4, (size_t)(at - rest - 4));
		assert_in_range(rs_terminal_width(line), 0, columns);
		assert_null(strchr(line, '\n'));
		free(line);
	}
	assert_int_equal(row, rows);
}

static void frames_fill_any_screen_and_no_more(void **state)
{
	struct rs_model *model = job(330, STEPS, 0);
	struct rs_live live;

	(void)state;
	rs_model_warn(model, "odd", "%s", SKETCH_HOSTILE);
	rs_live_init(&live, model);
	for (int turn = 0; turn < 500; turn++) {
		struct rs_screen screen = { sketch_capture(), 1 + (size_t)sketch_below(160),
					    1 + (size_t)sketch_below(30) };
		struct rs_top_view view = { .folding = turn % 3,
					    .first_row = (size_t)sketch_below(9) };
		rs_top_write(&screen,
			     &(struct rs_top_frame){ SKETCH_HOSTILE, model, &live,
						     turn % 2 ? SKETCH_HOSTILE : NULL },
			     &view);
		check_frame(sketch_captured(screen.out), screen.columns, screen.rows);
	}
	rs_live_fini(&live);
	rs_model_close(model);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_window_counts),
		cmocka_unit_test(frames_fill_any_screen_and_no_more),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
