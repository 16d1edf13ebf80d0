/* Prices each suspect by replaying the job without it. */
#include <math.h>

#include "analysis/blame/suspects.h"
#include "base/parallel.h"

enum {
	MOST_REPLAYED = 8, /* a few at a time, in passes over the whole job */
};

struct trial {
	const struct rs_suspect *suspect; /* NULL: all late ranks, or free communication */
	bool cures_the_others, is_free;
	double gain_ns;
};

struct pricing {
	const struct rs_graph *graph;
	const rs_suspects *suspects;
	struct trial *trials;
	size_t count;
};

const char *rs_cause_name(enum rs_cause cause)
{
	static const char *const names[] = { "unknown", "host", "gpu", "network" };

	return names[cause];
}

/* The ranks of one slow node hide each other, so they are tried as one. */
static bool go_together(const struct rs_graph *graph, const struct rs_suspect *one,
			const struct rs_suspect *other)
{
	if (one == other || one->saved_ns || other->saved_ns)
		return one == other;
	return graph->attempt.items[one->place].host == graph->attempt.items[other->place].host &&
	       one->straggler.cause == other->straggler.cause &&
	       fabs(one->excess_ns - other->excess_ns) < 0.25 * one->excess_ns;
}

static struct rs_cure cure_for(const struct pricing *pricing, const struct trial *trial,
			       bool *cured)
{
	RS_EACH(suspect, *pricing->suspects)
		if (!suspect->saved_ns && !trial->is_free)
			cured[suspect->place] = !trial->suspect || (suspect == trial->suspect) !=
									   trial->cures_the_others;
	return (struct rs_cure){
		cured, trial->suspect && !trial->cures_the_others ? trial->suspect->saved_ns : NULL,
		trial->is_free
	};
}

static void run_pass(void *context, size_t pass)
{
	const struct pricing *pricing = context;
	struct trial *trials = pricing->trials + pass * RS_CURES_AT_ONCE;
	size_t count = RS_MIN(pricing->count - pass * RS_CURES_AT_ONCE, RS_CURES_AT_ONCE);
	size_t ranks = pricing->graph->attempt.count;
	bool *cured = RS_NEW(bool, count *ranks);
	struct rs_cure cures[RS_CURES_AT_ONCE];

	for (size_t i = 0; i < count; i++)
		cures[i] = cure_for(pricing, &trials[i], cured + i * ranks);
	rs_graph_replay(pricing->graph, cures, count);
	for (size_t i = 0; i < count; i++)
		trials[i].gain_ns = cures[i].gain_ns;
	free(cured);
}

static void run_trials(const struct rs_graph *graph, const rs_suspects *suspects,
		       struct trial *trials, size_t count)
{
	rs_parallel_for((count + RS_CURES_AT_ONCE - 1) / RS_CURES_AT_ONCE, run_pass,
			&(struct pricing){ graph, suspects, trials, count });
}

static double as_pct(const struct rs_graph *graph, double gain_ns)
{
	return fmax(0, 100 * gain_ns / (double)(graph->last_ns - graph->first_ns));
}

static void set_gain(const struct rs_graph *graph, struct rs_suspect *suspect, double gain_ns)
{
	struct rs_straggler *straggler = &suspect->straggler;

	straggler->gain_pct = as_pct(graph, gain_ns);
	straggler->cured_step_ns =
		straggler->step_count < 2 || suspect->counts_calls
			? NAN
			: suspect->mean_step_ns - gain_ns * suspect->later_share /
							  (double)(straggler->step_count - 1);
}

/* Two ranks that are equally late gain nothing alone. Each is then priced with the other cured. */
static void price_masked(const struct rs_graph *graph, rs_suspects *suspects, size_t count,
			 double all_gain_ns)
{
	struct trial trials[MOST_REPLAYED];
	size_t tried = 0;

	for (struct rs_suspect *suspect = suspects->items; suspect < suspects->items + count;
	     suspect++)
		if (!suspect->saved_ns && suspect->straggler.gain_pct < RS_WORTH_PCT &&
		    as_pct(graph, suspect->excess_ns) >= RS_WORTH_PCT)
			trials[tried++] =
				(struct trial){ .suspect = suspect, .cures_the_others = true };
	run_trials(graph, suspects, trials, tried);
	for (const struct trial *trial = trials; trial < trials + tried; trial++) {
		if (as_pct(graph, all_gain_ns - trial->gain_ns) < RS_JOINT_WORTH_PCT)
			continue;
		RS_EACH(suspect, *suspects)
			if (suspect == trial->suspect ||
			    (suspect >= suspects->items + count &&
			     go_together(graph, trial->suspect, suspect))) {
				set_gain(graph, suspect, all_gain_ns - trial->gain_ns);
				suspect->straggler.is_masked = true;
			}
	}
}

static int compare_excess(const void *left, const void *right)
{
	const struct rs_suspect *a = left, *b = right;

	return a->excess_ns != b->excess_ns ? RS_COMPARE(b->excess_ns, a->excess_ns)
					    : RS_COMPARE(a->place, b->place);
}

static int compare_gains(const void *left, const void *right)
{
	const struct rs_straggler *a = &((const struct rs_suspect *)left)->straggler,
				  *b = &((const struct rs_suspect *)right)->straggler;

	if (a->is_masked != b->is_masked && fmin(a->gain_pct, b->gain_pct) >= RS_WORTH_PCT)
		return RS_COMPARE(a->is_masked, b->is_masked);
	return a->gain_pct != b->gain_pct ? RS_COMPARE(b->gain_pct, a->gain_pct)
					  : RS_COMPARE(a->rank, b->rank);
}

static void price(struct rs_blame *blame, const struct rs_graph *graph, rs_suspects *suspects)
{
	struct trial trials[MOST_REPLAYED + 2] = { { .is_free = true } };
	size_t count = 0, late = 0;

	RS_SORT(*suspects, compare_excess);
	RS_EACH(suspect, *suspects) {
		late += !suspect->saved_ns;
		/* A cure cannot gain more than it takes away. */
		if (count < MOST_REPLAYED && as_pct(graph, suspect->excess_ns) >= RS_WORTH_PCT)
			trials[++count].suspect = suspect;
	}
	run_trials(graph, suspects, trials, 1 + count + (late > 1));
	blame->free_communication_gain_pct = as_pct(graph, trials[0].gain_ns);
	for (size_t i = 0; i < count; i++)
		set_gain(graph, &suspects->items[i], trials[1 + i].gain_ns);
	if (late > 1) {
		blame->all_cured_gain_pct = as_pct(graph, trials[1 + count].gain_ns);
		price_masked(graph, suspects, count, trials[1 + count].gain_ns);
	}
	RS_SORT(*suspects, compare_gains);
}

struct rs_inquiry {
	struct rs_graph graph;
	rs_suspects suspects;
};

struct rs_inquiry *rs_inquiry_open(const struct rs_arrivals *arrivals)
{
	struct rs_inquiry *inquiry = RS_NEW(struct rs_inquiry, 1);

	if (!rs_graph_init(&inquiry->graph, arrivals)) {
		free(inquiry);
		return NULL;
	}
	rs_graph_compare_peers(&inquiry->graph);
	rs_find_late_ranks(&inquiry->graph, &inquiry->suspects);
	return inquiry;
}

void rs_blame_init(struct rs_blame *blame, struct rs_inquiry *inquiry)
{
	*blame = (struct rs_blame){ .all_cured_gain_pct = NAN, .free_communication_gain_pct = NAN };
	if (!inquiry)
		return;
	rs_find_slow_links(&inquiry->graph, &inquiry->suspects);
	price(blame, &inquiry->graph, &inquiry->suspects);
	rs_word_findings(blame, &inquiry->graph, &inquiry->suspects);
	RS_EACH(suspect, inquiry->suspects) {
		if (suspect->counts_calls)
			RS_CLEAR(suspect->straggler.steps);
		if (rs_suspect_is_straggler(suspect) && suspect->place != RS_NONE)
			*RS_PUSH(blame->stragglers) = suspect->straggler;
		else
			RS_CLEAR(suspect->straggler.steps);
		free(suspect->saved_ns);
	}
	RS_CLEAR(inquiry->suspects);
	rs_graph_fini(&inquiry->graph);
	free(inquiry);
}

void rs_blame_fini(struct rs_blame *blame)
{
	RS_EACH(straggler, blame->stragglers)
		RS_CLEAR(straggler->steps);
	RS_EACH(finding, blame->findings)
		free(*finding);
	RS_CLEAR(blame->stragglers);
	RS_CLEAR(blame->findings);
}
