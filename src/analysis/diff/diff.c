#include "analysis/diff/parts.h"
#include "analysis/tables/by_step.h"

#define LEAST_NOISE 0.02

/* Reads each step's whole time, pauses included. Step 0 warms up, and is left out. */
static size_t read_steps(const struct rs_arrivals *arrivals, struct rs_series *series)
{
	struct rs_by_step steps;

	rs_by_step_init(&steps, arrivals);
	size_t warm_up = steps.rows.count > 1 && steps.rows.items[0].number == 0;
	size_t count = steps.rows.count - warm_up;

	for (size_t i = 0; i < count; i++) {
		const struct rs_step_row *row = &steps.rows.items[warm_up + i];
		rs_series_add(series, i, count, row->total_ns / row->ranks);
	}
	rs_by_step_fini(&steps);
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
			const struct rs_losses *losses = &diff->losses[run];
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
	struct rs_series steps[2] = { 0 };
	struct rs_arrivals arrivals[2];

	*diff = (struct rs_diff){ .models = { a, b } };
	for (int run = 0; run < 2; run++) {
		rs_arrivals_init(&arrivals[run], diff->models[run]);
		diff->steps[run] = read_steps(&arrivals[run], &steps[run]);
		rs_losses_init(&diff->losses[run], &arrivals[run]);
	}
	diff->step_time = rs_change_between(steps, LEAST_NOISE, 1);
	compare_losses(diff);
	rs_diff_collectives(diff, arrivals);
	rs_diff_facts(diff);
	for (int run = 0; run < 2; run++)
		rs_arrivals_fini(&arrivals[run]);
}

void rs_diff_fini(struct rs_diff *diff)
{
	for (int run = 0; run < 2; run++)
		rs_losses_fini(&diff->losses[run]);
	RS_CLEAR(diff->loss_changes);
	RS_CLEAR(diff->rows);
	RS_CLEAR(diff->facts);
}
