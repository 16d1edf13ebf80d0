/* The blame in plain words. */
#include <string.h>

#include "analysis/blame/suspects.h"
#include "base/text.h"
#include "model/label.h"

enum {
	MOST_TOLD = 4
};

enum {
	MOST_RUNS = 6
};

static int compare_numbers(const void *left, const void *right)
{
	return RS_COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

static void say_steps(struct rs_text *text, const struct rs_straggler *straggler)
{
	int32_t *numbers = RS_NEW(int32_t, straggler->steps.count);

	for (size_t i = 0; i < straggler->steps.count; i++)
		numbers[i] = (int32_t)straggler->steps.items[i];
	if (straggler->steps.count + 1 >= straggler->step_count) {
		rs_text_add(text, " in every step");
	} else {
		rs_text_add(text, " in %zu of %zu steps (", straggler->steps.count,
			    straggler->step_count);
		size_t shown = 0;
		for (size_t runs = 0; shown < straggler->steps.count; shown++)
			if ((!shown || numbers[shown] - 1 != numbers[shown - 1]) &&
			    ++runs > MOST_RUNS)
				break;
		rs_text_add_ranges(text, numbers, shown, SIZE_MAX);
		rs_text_add(text, shown < straggler->steps.count ? ",...)" : ")");
	}
	free(numbers);
}

static void say_lateness(struct rs_text *text, const struct rs_suspect *suspect)
{
	const struct rs_straggler *straggler = &suspect->straggler;
	const char *detail = straggler->detail ? straggler->detail : "";

	rs_text_add(text, "Rank %d reaches %s", straggler->rank,
		    rs_kind_name(straggler->kind) ? rs_kind_name(straggler->kind) : "its calls");
	if (straggler->site)
		rs_text_add(text, " at %s", rs_site_label(straggler->site));
	rs_text_add(text, " %s late", rs_human_ns(straggler->late_ns).text);
	if (suspect->counts_calls)
		rs_text_add(text, " in %zu of %zu calls", straggler->steps.count,
			    straggler->step_count);
	else
		say_steps(text, straggler);
	if (straggler->cause == RS_CAUSE_GPU)
		rs_text_add(text, "; the time goes on its GPU");
	else if (straggler->cause == RS_CAUSE_HOST)
		rs_text_add(text, "; the time goes on its host%s",
			    strcmp(detail, "gc") == 0            ? ", in garbage collection"
			    : strcmp(detail, "data_loader") == 0 ? ", in the data loader"
								 : "");
	rs_text_add(text, ".");
}

static void say_slow_link(struct rs_text *text, const struct rs_graph *graph,
			  const struct rs_suspect *suspect)
{
	const struct rs_straggler *straggler = &suspect->straggler;

	if (suspect->group == RS_NONE) {
		rs_text_add(
			text,
			"The link from rank %d to rank %d is %.1f times slower than the others.",
			suspect->receives ? straggler->peer : straggler->rank,
			suspect->receives ? straggler->rank : straggler->peer, suspect->slowdown);
		return;
	}
	rs_text_add(text, "Transfers in group %s take %.1f times as long as in groups like it",
		    graph->model->groups.items[suspect->group].label, suspect->slowdown);
	if (suspect->place != RS_NONE)
		rs_text_add(text, ", and rank %d is in every slow group", straggler->rank);
	rs_text_add(text, "; `ringside run --net` would name the link.");
}

static void tell_of_straggler(struct rs_blame *blame, const struct rs_graph *graph,
			      const struct rs_suspect *suspect)
{
	struct rs_text text = { 0 };

	if (suspect->saved_ns)
		say_slow_link(&text, graph, suspect);
	else
		say_lateness(&text, suspect);
	rs_text_add(&text, " Curing it would save %.0f%% of the run%s.",
		    suspect->straggler.gain_pct,
		    suspect->straggler.is_masked ? ", once the other late ranks are cured" : "");
	*RS_PUSH(blame->findings) = rs_text_take(&text);
}

/* The late ranks taken together. */
struct crowd {
	RS_ARRAY(int32_t) ranks, steps;
	size_t hits;
	const char *host; /* that all of them are on, or NULL */
};

/* Leaves out those who lost less than a tenth of what the worst did. */
static void gather(struct crowd *crowd, const struct rs_graph *graph, const rs_suspects *suspects)
{
	struct rs_map hit = { 0 };
	double most_ns = 0;

	RS_EACH(suspect, *suspects)
		most_ns = suspect->saved_ns ? most_ns : RS_MAX(most_ns, suspect->excess_ns);
	RS_EACH(suspect, *suspects) {
		if (suspect->saved_ns || suspect->excess_ns < most_ns / 10)
			continue;
		const char *host = graph->attempt.items[suspect->place].host;
		crowd->host = !crowd->ranks.count || host == crowd->host ? host : NULL;
		*RS_PUSH(crowd->ranks) = suspect->straggler.rank;
		RS_EACH(step, suspect->straggler.steps)
			if (!(*rs_map_at(&hit, *step))++)
				*RS_PUSH(crowd->steps) = (int32_t)*step;
		crowd->hits += suspect->straggler.steps.count;
	}
	RS_SORT(crowd->ranks, compare_numbers);
	RS_SORT(crowd->steps, compare_numbers);
	rs_map_fini(&hit);
}

static bool has_other_hosts(const struct rs_graph *graph, const char *host)
{
	RS_EACH(rank, graph->attempt)
		if (rank->host != host)
			return true;
	return false;
}

/* Delays that move between ranks may each be too rare to count, and cost much together. */
static void tell_of_all(struct rs_blame *blame, const struct rs_graph *graph,
			const rs_suspects *suspects)
{
	const struct rs_suspect *worst = suspects->items;
	struct crowd crowd = { 0 };
	struct rs_text text = { 0 };

	if (!(blame->all_cured_gain_pct >= RS_JOINT_WORTH_PCT) ||
	    (blame->all_cured_gain_pct < worst->straggler.gain_pct + RS_WORTH_PCT &&
	     !worst->straggler.is_masked))
		return;
	gather(&crowd, graph, suspects);
	rs_text_add(&text,
		    crowd.hits * 2 < crowd.steps.count * 3 ? "A delay moves between %s"
							   : "The job waits for %s at once",
		    rs_human_ranks(crowd.ranks.items, crowd.ranks.count).text);
	if (crowd.host && has_other_hosts(graph, crowd.host))
		rs_text_add(&text, ", all on host %s", crowd.host);
	if (!worst->counts_calls) {
		rs_text_add(&text, ", in step%s ", crowd.steps.count == 1 ? "" : "s");
		rs_text_add_ranges(&text, crowd.steps.items, crowd.steps.count, 6);
	}
	rs_text_add(&text, ". Curing them all would save %.0f%% of the run.",
		    blame->all_cured_gain_pct);
	*RS_PUSH(blame->findings) = rs_text_take(&text);
	RS_CLEAR(crowd.ranks);
	RS_CLEAR(crowd.steps);
}

/* Gains are shares of the time from the first operation to the last, which may be next to none. */
static bool spans_most_of_the_work(const struct rs_graph *graph)
{
	int64_t from_ns = RS_NO_TIME, to_ns = RS_NO_TIME;

	RS_EACH(span, graph->attempt.items[0].spans)
		if (span->kind == RS_SPAN_KERNEL) {
			from_ns = from_ns == RS_NO_TIME ? span->start_ns : from_ns;
			to_ns = span->start_ns;
		}
	return (double)to_ns - (double)from_ns < 4 * (double)(graph->last_ns - graph->first_ns);
}

void rs_word_findings(struct rs_blame *blame, const struct rs_graph *graph,
		      const rs_suspects *suspects)
{
	struct rs_text text = { 0 };
	/* Where no rank's cure pays alone, the news is the group, and one member is example enough.
	 */
	bool is_joint = suspects->count && suspects->items[0].straggler.is_masked;

	if (is_joint)
		tell_of_all(blame, graph, suspects);
	RS_EACH(suspect, *suspects)
		if (rs_suspect_is_straggler(suspect) &&
		    blame->findings.count < (is_joint ? 2 : MOST_TOLD))
			tell_of_straggler(blame, graph, suspect);
	if (suspects->count && !is_joint)
		tell_of_all(blame, graph, suspects);
	if (!blame->findings.count && graph->attempt.count > 1)
		rs_text_add(&text, "No rank slows the job by %d%% or more. ", RS_WORTH_PCT);
	if (spans_most_of_the_work(graph))
		rs_text_add(&text,
			    "If communication took no time, the run would be %.0f%% shorter.",
			    blame->free_communication_gain_pct);
	else
		rs_text_add(&text, "All communication falls within %s, a small part of the run.",
			    rs_human_ns((double)(graph->last_ns - graph->first_ns)).text);
	*RS_PUSH(blame->findings) = rs_text_take(&text);
}
