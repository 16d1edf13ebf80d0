#include "analysis/diff/parts.h"

#define LEAST_NOISE 0.02

/* Reads each step's whole time, pauses included. Step 0 warms up, and is left out. */
static size_t read_steps(const struct rs_by_step *steps, struct rs_series *series)
{
	size_t warm_up = steps->rows.count > 1 && steps->rows.items[0].number == 0;
	size_t count = steps->rows.count - warm_up, place = 0;

	RS_EACH(run, steps->folded)
		count += run->count;
	RS_EACH(run, steps->folded)
		for (uint64_t i = 0; i < run->count; i++)
			rs_series_add(series, place++, count, run->total_ns / (double)run->count);
	for (size_t i = warm_up; i < steps->rows.count; i++)
		rs_series_add(series, place++, count,
			      steps->rows.items[i].total_ns / steps->rows.items[i].ranks);
	return count;
}

static int greatest_first(const void *left, const void *right)
{
	const struct rs_loss_change *a = left, *b = right;

	return RS_COMPARE(fabs(b->ns[1] - b->ns[0]), fabs(a->ns[1] - a->ns[0]));
}

static void compare_losses(struct rs_diff *diff)
{
	for (enum rs_loss_kind kind = 0; kind < RS_LOSS_KIND_COUNT; kind++) {
		struct rs_loss_change change = { kind };
		for (int run = 0; run < 2; run++) {
			const struct rs_losses *losses = diff->losses[run];
			if (!losses->is_reproduced || !losses->has_steps)
				return;
			RS_EACH(loss, losses->losses)
				if (loss->kind == kind) {
					change.shares[run] += loss->share;
					change.worst[run] =
						change.worst[run] ? change.worst[run] : loss;
				}
			change.ns[run] =
				change.shares[run] * losses->total_ns / (double)losses->step_count;
		}
		change.differs =
			rs_change_is_real(&diff->step_time) &&
			fabs(change.ns[1] - change.ns[0]) >=
				RS_WORTH_SHARE * fmax(diff->step_time.ns[0], diff->step_time.ns[1]);
		if (change.worst[0] || change.worst[1])
			*RS_PUSH(diff->loss_changes) = change;
	}
	RS_SORT(diff->loss_changes, greatest_first);
}

void rs_diff_init(struct rs_diff *diff, struct rs_model *a, struct rs_model *b)
{
	*diff = (struct rs_diff){ .models = { a, b } };
	diff->matcher = rs_diff_matcher_create(diff);
}

void rs_diff_finish(struct rs_diff *diff, const struct rs_report *const reports[2])
{
	struct rs_series steps[2] = { 0 };

	for (int run = 0; run < 2; run++) {
		diff->steps[run] = read_steps(&reports[run]->steps, &steps[run]);
		diff->losses[run] = &reports[run]->losses;
	}
	diff->step_time = rs_change_between(steps, LEAST_NOISE, 1);
	compare_losses(diff);
	rs_diff_collectives(diff);
	rs_diff_facts(diff);
}

void rs_diff_fini(struct rs_diff *diff)
{
	rs_diff_matcher_close(diff->matcher);
	RS_CLEAR(diff->loss_changes);
	RS_CLEAR(diff->rows);
	RS_CLEAR(diff->facts);
}
