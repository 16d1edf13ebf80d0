/* A pipeline with no replicas has no peers, but in each step its stages should be about as busy. */
#include <math.h>

#include "analysis/blame/graph.h"
#include "analysis/steps.h"
#include "base/stats.h"

/* A stage this much busier than the usual one holds a pipeline up. */
#define IMBALANCE 1.2
/* A stretch this much longer than an even slowdown would make it holds a pause. */
#define PAUSE 1.25

/* What one stage did in one step. */
struct shift {
	uint64_t step;
	struct rs_node *first, *end;
	double work_ns, long_ns, longest_ns;
};

typedef RS_ARRAY(struct shift) shifts;

static void add_shift(shifts *all, uint64_t step, struct rs_node *first, struct rs_node *end)
{
	struct shift shift = { step, first, end };
	double *works = RS_NEW(double, (size_t)(end - first));
	size_t count = 0;

	for (const struct rs_node *node = first; node < end; node++)
		if (node->work_ns > 0) {
			shift.work_ns += node->work_ns;
			shift.work_ns -= rs_node_repeats_work(node) ? node[-1].work_ns : 0;
			works[count++] = node->work_ns;
			shift.longest_ns = fmax(shift.longest_ns, node->work_ns);
		}
	shift.long_ns = rs_quantile(works, count, 0.95);
	if (shift.work_ns > 0)
		*RS_PUSH(*all) = shift;
	free(works);
}

/* Without steps, its whole run is one shift. */
static void add_stage(shifts *all, const struct rs_rank *rank, struct rs_node *nodes)
{
	struct rs_steps steps;
	size_t at = 0;

	rs_steps_init(&steps, rank);
	if (steps.count < 2)
		add_shift(all, UINT64_MAX, nodes, nodes + rank->ops.count);
	for (const struct rs_step *step = steps.items;
	     steps.count >= 2 && step < steps.items + steps.count; step++) {
		while (at < rank->ops.count &&
		       rs_op_issued_ns(&rank->ops.items[at]) < step->start_ns)
			at++;
		size_t first = at;
		while (at < rank->ops.count && rs_op_issued_ns(&rank->ops.items[at]) < step->end_ns)
			at++;
		add_shift(all, step->number, nodes + first, nodes + at);
	}
	rs_steps_fini(&steps);
}

/* Puts the excess in the stretches that stand out, as far as they last, and gives how much. */
static double take_from_pauses(const struct shift *shift, const struct shift *usual)
{
	double usual_ns = usual->long_ns * PAUSE, excess_ns = shift->work_ns - usual->work_ns;
	double paused_ns = 0;

	if (shift->longest_ns <= PAUSE * usual->longest_ns * shift->work_ns / usual->work_ns)
		return 0;
	for (struct rs_node *node = shift->first; node < shift->end; node++) {
		node->excess_ns =
			node->work_ns > fmax(usual_ns, shift->longest_ns / 2) ? node->work_ns : 0;
		paused_ns += rs_node_own_excess_ns(node);
	}
	for (struct rs_node *node = shift->first; paused_ns > excess_ns && node < shift->end;
	     node++)
		node->excess_ns *= (float)(excess_ns / paused_ns);
	return fmin(paused_ns, excess_ns);
}

/* In a pipeline it matters where in the step the time is lost: in pauses, or evenly. */
static void spread_excess(const struct shift *shift, const struct shift *usual)
{
	double paused_ns = take_from_pauses(shift, usual);
	float of_rest = (float)fmax(0, 1 - usual->work_ns / (shift->work_ns - paused_ns));

	for (struct rs_node *node = shift->first; node < shift->end; node++)
		if (!isnan(node->work_ns))
			node->excess_ns += of_rest * (node->work_ns - node->excess_ns);
}

static int compare_shifts(const void *left, const void *right)
{
	const struct shift *a = left, *b = right;

	return a->step != b->step ? RS_COMPARE(a->step, b->step)
				  : RS_COMPARE(a->work_ns, b->work_ns);
}

void rs_graph_compare_stages(struct rs_graph *graph, const bool *is_lone)
{
	shifts all = { 0 };

	for (size_t place = 0; place < graph->attempt.count; place++)
		if (is_lone[place])
			add_stage(&all, &graph->attempt.items[place], graph->nodes[place]);
	RS_SORT(all, compare_shifts);
	for (size_t first = 0, end = 0; first < all.count; first = end) {
		while (end < all.count && all.items[end].step == all.items[first].step)
			end++;
		const struct shift *usual = &all.items[first + (end - first - 1) / 2];
		for (size_t i = first; i < end; i++)
			if (all.items[i].work_ns > IMBALANCE * usual->work_ns)
				spread_excess(&all.items[i], usual);
	}
	RS_CLEAR(all);
}
