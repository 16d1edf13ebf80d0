/* The losses in words: the faults, or else the all-clear, and then the sums. */
#include <inttypes.h>

#include "export/prose/phrases.h"
#include "export/prose/prose.h"
#include "model/label.h"

enum {
	MOST_TOLD = 4, /* of the stragglers */
	MOST_RUNS = 6, /* of steps in a list */
};

static void say_when(struct rs_text *text, const struct rs_losses *losses,
		     const struct rs_delay *delay)
{
	size_t count = delay->steps.count, shown = 0;

	if (!count)
		return;
	if (count == losses->step_count) {
		rs_text_add(text, " in every step");
		return;
	}
	if (count == 1) {
		rs_text_add(text, " in step %" PRIu64, delay->steps.items[0]);
		return;
	}
	if (count == losses->first_step + losses->step_count - delay->steps.items[0]) {
		rs_text_add(text, " from step %" PRIu64 " on", delay->steps.items[0]);
		return;
	}
	int32_t *numbers = RS_NEW(int32_t, count);
	for (size_t runs = 0; shown < count; shown++) {
		numbers[shown] = (int32_t)delay->steps.items[shown];
		if ((!shown || numbers[shown] != numbers[shown - 1] + 1LL) && ++runs > MOST_RUNS)
			break;
	}
	rs_text_add(text, " in %zu of %zu steps (", count, losses->step_count);
	rs_text_add_ranges(text, numbers, shown, SIZE_MAX);
	rs_text_add(text, shown < count ? ",...)" : ")");
	free(numbers);
}

struct rs_phrase rs_say_where(const struct rs_delay *delay)
{
	struct rs_text text = { 0 };

	if (delay->span_kind == RS_SPAN_GC)
		rs_text_add(&text, "garbage collection");
	else if (delay->span_kind == RS_SPAN_DATA_LOADER)
		rs_text_add(&text, "the data loader");
	else if (delay->where)
		rs_text_add(&text, "%.200s", delay->where);
	else if (delay->frame)
		return rs_say_frame(delay->frame);
	return rs_text_phrase(&text);
}

static void say_range(struct rs_text *text, const char *before, const struct rs_delay *delay)
{
	struct rs_phrase where = rs_say_where(delay);

	if (*where.text)
		rs_text_add(text, "%sin %s", before, where.text);
	if (delay->frame && delay->span_kind != RS_SPAN_KIND_COUNT)
		rs_text_add(text, ", at %s", rs_say_frame(delay->frame).text);
}

static void say_condition(struct rs_text *text, const struct rs_condition *condition)
{
	if (condition->sorts)
		rs_text_add(text, ". On rank %d, %s", condition->rank,
			    rs_say_condition(condition).text);
}

static void say_cause(struct rs_text *text, const struct rs_delay *delay, bool is_one)
{
	if (delay->cause == RS_CAUSE_UNKNOWN) {
		say_range(text, "; the time goes ", delay);
		return;
	}
	rs_text_add(text, "; the time goes on %s %s%s", is_one ? "its" : "their",
		    delay->cause == RS_CAUSE_GPU ? "GPU" : "host", is_one ? "" : "s");
	say_range(text, ", ", delay);
}

static void say_gain(struct rs_text *text, const struct rs_losses *losses, const char *cure,
		     double share, bool is_masked)
{
	double step_ns = losses->total_ns / (double)losses->step_count;

	rs_text_add(text, ". %s would save %.0f%% of the run", cure, 100 * share);
	if (is_masked)
		rs_text_add(text, ", once the rest is cured");
	else if (losses->has_steps)
		rs_text_add(text, ": a step would take %s, not %s",
			    rs_human_ns((1 - share) * step_ns).text, rs_human_ns(step_ns).text);
	rs_text_add(text, ".");
}

static void say_route(struct rs_text *text, const struct rs_loss *loss)
{
	const struct rs_slow_route *route = &loss->route;

	if (!route->group) {
		rs_text_add(text,
			    "The link from rank %d to rank %d is %.1f times slower than the others",
			    route->sender, route->receiver, route->slowdown);
		return;
	}
	rs_text_add(text, "Transfers in group %s take %.1f times as long as in groups like it",
		    route->group->label, route->slowdown);
	if (loss->kind == RS_LOSS_STRAGGLER)
		rs_text_add(text, ", and rank %d is in every slow group", loss->ranks.items[0]);
	rs_text_add(text, "; `ringside run --net` would name the link");
}

static void tell_of_straggler(rs_prose *prose, const struct rs_losses *losses,
			      const struct rs_straggler *straggler)
{
	const struct rs_delay *delay = &straggler->delay;
	struct rs_text text = { 0 };

	rs_text_add(&text, "Rank %d reaches %s", straggler->rank,
		    rs_kind_name(delay->op_kind) ? rs_kind_name(delay->op_kind) : "its calls");
	if (delay->site)
		rs_text_add(&text, " at %s", rs_site_label(delay->site));
	if (losses->has_steps)
		rs_text_add(&text, " %s", rs_human_ns(delay->each_ns).text);
	rs_text_add(&text, " late");
	say_when(&text, losses, delay);
	say_cause(&text, delay, true);
	say_condition(&text, &delay->condition);
	say_gain(&text, losses, "Curing it", straggler->share, straggler->is_masked);
	rs_prose_add(prose, &text);
}

static int compare_ranks(const void *left, const void *right)
{
	return RS_COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

static bool is_among(const struct rs_straggler *straggler, const struct rs_loss *loss)
{
	return straggler->delay.cause != RS_CAUSE_NETWORK &&
	       bsearch(&straggler->rank, loss->ranks.items, loss->ranks.count, sizeof(int32_t),
		       compare_ranks);
}

static void tell_of_late_group(rs_prose *prose, const struct rs_losses *losses,
			       const struct rs_loss *loss)
{
	const struct rs_straggler *first = NULL;
	struct rs_text text = { 0 };
	struct rs_map steps = { 0 };
	bool shares_a_host = losses->has_other_hosts;
	size_t hits = 0;

	RS_EACH(straggler, losses->stragglers) {
		if (!is_among(straggler, loss))
			continue;
		first = first ? first : straggler;
		shares_a_host &= straggler->host && straggler->host == first->host;
		hits += straggler->delay.steps.count;
		RS_EACH(step, straggler->delay.steps)
			rs_map_at(&steps, *step);
	}
	rs_text_add(&text,
		    2 * hits < 3 * steps.count ? "A delay moves between %s"
					       : "The job waits for %s at once",
		    rs_human_ranks(loss->ranks.items, loss->ranks.count).text);
	if (first && shares_a_host)
		rs_text_add(&text, ", all on host %s", first->host);
	say_gain(&text, losses, "Curing them all", loss->share, loss->is_masked);
	rs_prose_add(prose, &text);
	rs_map_fini(&steps);
}

/*
 * If curing one straggler alone gains nothing, tells of the group, with one member as an example.
 */
static void tell_of_stragglers(rs_prose *prose, const struct rs_losses *losses,
			       const struct rs_loss *loss)
{
	size_t told = 0, most = MOST_TOLD;

	RS_EACH(straggler, losses->stragglers) {
		if (!is_among(straggler, loss) || told == most)
			continue;
		if (!told++ && straggler->is_masked && loss->ranks.count > 1) {
			tell_of_late_group(prose, losses, loss);
			most = 1;
		}
		tell_of_straggler(prose, losses, straggler);
	}
	if (most > 1 && loss->ranks.count > 1)
		tell_of_late_group(prose, losses, loss);
}

/* Returns its cure, or NULL for none. */
static const char *say_loss(struct rs_text *text, const struct rs_losses *losses,
			    const struct rs_loss *loss)
{
	struct rs_phrase each = rs_human_ns(loss->delay.each_ns);
	struct rs_phrase ranks = rs_human_ranks(loss->ranks.items, loss->ranks.count);

	if (loss->route.slowdown > 0) {
		say_route(text, loss);
		say_condition(text, &loss->delay.condition);
		return "Curing it";
	}
	switch (loss->kind) {
	case RS_LOSS_STAGE:
		if (loss->stage != RS_NONE)
			rs_text_add(text, "Pipeline stage %" PRIu32 " (%s)", loss->stage,
				    ranks.text);
		else
			rs_text_add(text, "The part of the job on %s", ranks.text);
		rs_text_add(text, " works %.1f times as long as the others", loss->ratio);
		say_when(text, losses, &loss->delay);
		say_cause(text, &loss->delay, loss->ranks.count == 1);
		return "Bringing it down to theirs";
	case RS_LOSS_IMBALANCE:
		rs_text_add(text, "Work is uneven, and the slowest rank changes from step to step");
		say_range(text, "; the time goes ", &loss->delay);
		return "Sharing it out evenly";
	case RS_LOSS_INPUT:
		rs_text_add(text, "The ranks wait %s for their data", each.text);
		say_when(text, losses, &loss->delay);
		if (loss->delay.frame)
			rs_text_add(text, ", at %s", rs_say_frame(loss->delay.frame).text);
		return "A loader that keeps up";
	case RS_LOSS_PAUSE:
	case RS_LOSS_SLOWDOWN:
		rs_text_add(text,
			    loss->kind == RS_LOSS_PAUSE ? "All ranks pause for %s"
							: "All ranks take %s longer",
			    each.text);
		say_when(text, losses, &loss->delay);
		say_cause(text, &loss->delay, false);
		return "Curing it";
	default:
		rs_text_add(text,
			    "The ranks wait for each other for %.0f%% of the run, and no cause was "
			    "found",
			    100 * loss->share);
		if (loss->ranks.count)
			rs_text_add(text, "; %s came last most often", ranks.text);
		rs_text_add(text, ".");
		return NULL;
	}
}

static void tell_of_loss(rs_prose *prose, const struct rs_losses *losses,
			 const struct rs_loss *loss)
{
	struct rs_text text = { 0 };

	if (loss->kind == RS_LOSS_STRAGGLER && !(loss->route.slowdown > 0)) {
		tell_of_stragglers(prose, losses, loss);
		return;
	}
	const char *cure = say_loss(&text, losses, loss);
	if (cure)
		say_gain(&text, losses, cure, loss->share, loss->is_masked);
	rs_prose_add(prose, &text);
}

static void say_sums(struct rs_text *text, const struct rs_losses *losses)
{
	static const char *const names[] = { "compute", "exposed transfer", "waiting", "host gaps",
					     "unaccounted for" };
	const char *between = ": ";

	if (losses->has_steps)
		rs_text_add(text, "A step takes %s",
			    rs_human_ns(losses->total_ns / (double)losses->step_count).text);
	else
		rs_text_add(text, "No steps were found; the operations span %s",
			    rs_human_ns(losses->total_ns).text);
	for (int part = 0; part < RS_PART_COUNT; part++, between = ", ")
		rs_text_add(text, "%s%.0f%% %s", between,
			    100 * losses->parts_ns[part] / losses->total_ns, names[part]);
	rs_text_add(text, ".");
}

static struct rs_phrase say_light_ranks(const struct rs_losses *losses)
{
	size_t count = losses->light_ranks.count;
	struct rs_text text = { 0 };

	rs_text_add(&text, "%s %s",
		    count ? rs_human_ranks(losses->light_ranks.items, count).text : "some",
		    count == 1 ? "has" : "have");
	return rs_text_phrase(&text);
}

/* Why there is no all-clear, though no one loss is a fault. */
static void tell_of_doubts(rs_prose *prose, const struct rs_losses *losses)
{
	double remainder = losses->parts_ns[RS_PART_REMAINDER] / losses->total_ns;
	double host = losses->parts_ns[RS_PART_HOST] / losses->total_ns;
	bool has_faults = prose->count;
	struct rs_text text = { 0 };

	if (remainder >= RS_DOUBTFUL_SHARE)
		rs_text_add(&text,
			    "%.0f%% of the time goes in operations that lack a rank or a time, so "
			    "a loss may hide there. ",
			    100 * remainder);
	if (!has_faults && host >= RS_DOUBTFUL_SHARE)
		rs_text_add(&text,
			    "For %.0f%% of the time the GPUs wait for their hosts, on all ranks "
			    "alike. ",
			    100 * host);
	if (!has_faults && losses->light_share >= RS_DOUBTFUL_SHARE)
		rs_text_add(&text,
			    "For %.0f%% of the time ranks wait because %s less work than the rest; "
			    "if that is not by design, the rest are slow. ",
			    100 * losses->idle_share, say_light_ranks(losses).text);
	if (!has_faults && losses->curable_share >= RS_DOUBTFUL_SHARE)
		rs_text_add(&text,
			    "No one loss stands out, but together they cost %.0f%% of the run. ",
			    100 * losses->curable_share);
	if (text.count) {
		text.items[--text.count] = 0;
		rs_prose_add(prose, &text);
	}
}

static void tell_of_design(rs_prose *prose, const struct rs_losses *losses)
{
	struct rs_text text = { 0 };

	if (losses->is_clear)
		rs_text_add(&text,
			    "No rank slows the job by %.0f%% or more, and neither does uneven "
			    "work, input or a pause. ",
			    100 * RS_WORTH_SHARE);
	say_sums(&text, losses);
	rs_text_add(&text, " If communication took no time, the run would be %.0f%% shorter.",
		    100 * losses->communication_share);
	RS_EACH(loss, losses->losses)
		if (loss->kind == RS_LOSS_BUBBLE)
			rs_text_add(&text,
				    " The pipeline's schedule leaves its stages idle for %.0f%%.",
				    100 * loss->share);
	rs_prose_add(prose, &text);
}

rs_prose rs_prose_of_losses(const struct rs_losses *losses)
{
	static const char *const faults[] = {
		[RS_GRAPH_TOO_FEW_TIMES] = "too few operations have times",
		[RS_GRAPH_CLOCKS_UNALIGNED] = "the ranks' clocks could not be aligned",
		[RS_GRAPH_DAMAGED] = "operations are missing from a damaged file",
	};
	struct rs_text text = { 0 };
	rs_prose prose = { 0 };

	if (losses->fault) {
		rs_text_add(&text, "Where the time goes is unknown, as %s.", faults[losses->fault]);
	} else if (!losses->is_reproduced) {
		rs_text_add(&text, "A replay does not reproduce this run");
		if (!isnan(losses->replay_error))
			rs_text_add(&text, ", but misses its length by %.0f%%",
				    100 * fabs(losses->replay_error));
		rs_text_add(&text, ", so no loss is named and no gain predicted. ");
		say_sums(&text, losses);
	}
	if (text.count) {
		rs_prose_add(&prose, &text);
		return prose;
	}
	RS_EACH(loss, losses->losses)
		if (rs_loss_is_fault(loss) && loss->kind != RS_LOSS_RESTART)
			tell_of_loss(&prose, losses, loss);
	tell_of_doubts(&prose, losses);
	tell_of_design(&prose, losses);
	return prose;
}
