/* With a format's name as its argument, this prints the tangled model for test_export.py. */
#include "export/formats.h"
#include "export/timeline/timeline.h"
#include "unit_support/sketch.h"

enum {
	RANKS = 3,
	OPS = 200,
	SPANS = 30 * RS_SPAN_KIND_COUNT,
	TICK_NS = 1001,
	LAST_SEEN_NS = 400 * TICK_NS
};

typedef RS_ARRAY(struct rs_slice) slices;

/* Few ticks, so that slices often tie, touch, cross and are empty. */
static void tangle_rank(struct rs_model *model, int rank)
{
	for (uint32_t seq = 1; seq <= OPS; seq++) {
		int64_t start = (seq + sketch_below(3)) * TICK_NS;
		struct rs_op *op = sketch_op(model, rank, RS_ALL_REDUCE, seq, 8, start,
					     start + sketch_below(4) * TICK_NS);
		if (seq % 50 == 1 || seq > OPS - 3)
			op->start_ns = op->end_ns = RS_NO_TIME;
		if (seq > OPS - 3)
			op->state = RS_QUEUED;
	}
	for (unsigned i = 0; i < SPANS; i++) {
		int64_t start = sketch_below(40) * TICK_NS;
		struct rs_span *span = sketch_span(model, rank, i % RS_SPAN_KIND_COUNT, start,
						   start + sketch_below(9) * TICK_NS);
		span->track = (uint32_t)sketch_below(2);
		span->name = SKETCH_HOSTILE;
		span->value = (uint64_t)(span->end_ns - span->start_ns);
	}
	model->ranks.items[rank].last_seen_ns = SKETCH_EPOCH_NS + LAST_SEEN_NS;
	model->ranks.items[rank].host = SKETCH_HOSTILE;
}

static struct rs_model *tangle(void)
{
	struct rs_model *model = sketch_model(SKETCH_HOSTILE, RANKS, OPS);

	for (int rank = 0; rank < RANKS; rank++)
		tangle_rank(model, rank);
	return model;
}

static void check_process(void *context, uint32_t process, const char *name)
{
	(void)context;
	assert_int_equal(name[strlen("rank ")], '0' + process - 1);
}

static void check_track(void *context, uint32_t process, uint32_t track, const char *name)
{
	(void)context;
	assert_true(process <= RANKS && track > RANKS && *name);
}

static void check_slice(void *context, const struct rs_slice *slice)
{
	slices *earlier = context;

	RS_EACH(other, *earlier) {
		if (other->track != slice->track)
			continue;
		bool may_nest = strcmp(slice->category, "operation") != 0;
		assert_true(other->start_ns <= slice->start_ns);
		assert_true(other->end_ns <= slice->start_ns ||
			    (may_nest && slice->end_ns <= other->end_ns));
	}
	*RS_PUSH(*earlier) = *slice;
}

static void nothing_is_dropped_or_crossed(void **state)
{
	static const struct rs_timeline_sink sink = { check_process, check_track, check_slice };

	(void)state;
	for (int round = 0; round < 10; round++) {
		struct rs_model *model = tangle();
		slices seen = { 0 };
		size_t opened = 0, closed = 0;
		rs_timeline_walk(RS_ONE_MODEL(model), &sink, &seen);
		RS_EACH(slice, seen) {
			opened += slice->flow && !slice->flow_arrives;
			closed += slice->flow && !slice->flow_leaves;
		}
		assert_int_equal(seen.count, RANKS * (OPS + SPANS));
		assert_int_equal(opened, OPS - OPS / 50);
		assert_int_equal(closed, opened);
		RS_CLEAR(seen);
		rs_model_close(model);
	}
}

static int print_tangle(const struct rs_export_format *format)
{
	struct rs_model *model = tangle();
	struct rs_out *out = rs_out_stdout();
	struct rs_error error;

	format->write(RS_ONE_MODEL(model), out);
	rs_model_close(model);
	return rs_out_close(out, &error) ? 1 : 0;
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(nothing_is_dropped_or_crossed) };
	const struct rs_export_format *format = argc > 1 ? rs_export_format_find(argv[1]) : NULL;

	return format ? print_tangle(format) : cmocka_run_group_tests(tests, NULL, NULL);
}
