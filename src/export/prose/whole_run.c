/* The report's findings: how the attempts ended, the run beyond its detail, and then the losses. */
#include <inttypes.h>
#include <string.h>

#include "export/prose/prose.h"

enum {
	MOST_TOLD = 3 /* of the attempts that failed */
};

/* Slurm knows a node by its short name. One that a shell would not take as it is is left out. */
char *rs_excluded_hosts(const struct rs_goodput *goodput)
{
	struct rs_text text = { 0 };

	RS_EACH(host, goodput->hosts) {
		size_t length =
			strspn(host->host,
			       "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
		if (host->is_excluded && length &&
		    (!host->host[length] || host->host[length] == '.'))
			rs_text_add(&text, "%s%.*s", text.count ? "," : "", (int)length,
				    host->host);
	}
	return rs_text_take(&text);
}

static void tell_of_goodput(rs_prose *prose, const struct rs_goodput *goodput)
{
	static const char *const names[RS_USE_COUNT] = { NULL,
							 "start-up",
							 "checkpoints",
							 "hanging",
							 "the gaps between attempts",
							 "steps that were done again",
							 "other time" };
	struct rs_text text = { 0 };
	const char *between = "; the rest went in ";

	rs_text_add(&text, "The job ran in %zu attempts", goodput->attempts.count);
	if (goodput->total_ns > 0)
		rs_text_add(&text, " over %s, and its goodput is %.0f%%",
			    rs_human_ns(goodput->total_ns).text,
			    100 * goodput->ns[RS_USE_USEFUL] / goodput->total_ns);
	for (int use = RS_USE_START_UP; use < RS_USE_COUNT; use++)
		if (goodput->ns[use] >= RS_LEAST_SHARE * goodput->total_ns) {
			rs_text_add(&text, "%s%s (%.0f%%)", between, names[use],
				    100 * goodput->ns[use] / goodput->total_ns);
			between = ", ";
		}
	rs_text_add(&text, ".");
	if (goodput->total_ns > 0 && !goodput->knows_repeats)
		rs_text_add(&text, " Steps that were done again count as useful, as the job does "
				   "not say where it resumed; `ringside.set_step()` would.");
	rs_prose_add(prose, &text);
}

/* The last attempt's failure leads the report. */
static void tell_of_endings(rs_prose *prose, const struct rs_goodput *goodput)
{
	struct rs_text text = { 0 };
	size_t left = 0;

	for (size_t i = 0; i + 1 < goodput->attempts.count; i++)
		left += goodput->attempts.items[i].diagnosis.verdict != RS_VERDICT_HEALTHY;
	for (const struct rs_attempt_row *row = goodput->attempts.items; left; row++) {
		if (row->diagnosis.verdict == RS_VERDICT_HEALTHY || left-- > MOST_TOLD)
			continue;
		struct rs_answer answer = rs_prose_of_diagnosis(row->view, &row->diagnosis);
		rs_text_add(&text, "Attempt %d: %s", row->attempt.number, answer.text);
		rs_prose_add(prose, &text);
		rs_answer_fini(&answer);
	}
}

static void tell_of_hosts(rs_prose *prose, const struct rs_goodput *goodput)
{
	char *excluded = rs_excluded_hosts(goodput);
	struct rs_text text = { 0 };

	for (size_t i = 0;
	     i < RS_MIN(goodput->hosts.count, MOST_TOLD) && goodput->hosts.items[i].is_excluded;
	     i++)
		rs_text_add(&text, "%sHost %s was at fault in %zu of the %zu attempts.",
			    i ? " " : "", goodput->hosts.items[i].host,
			    goodput->hosts.items[i].attempts.count, goodput->attempts.count);
	if (*excluded)
		rs_text_add(&text, " To do without: `sbatch --exclude=%s`", excluded);
	if (text.count)
		rs_prose_add(prose, &text);
	free(excluded);
}

static void say_slow_run(struct rs_text *text, const struct rs_step_run *run)
{
	static const char *const causes[RS_OUTLINE_PART_COUNT] = { NULL,
								   "waiting for data",
								   "collecting garbage",
								   "waiting for a core",
								   "held back by a CPU quota",
								   "waiting for storage" };

	if (run->late_rank >= 0)
		rs_text_add(text, " Since then the others wait for rank %d%s%s", run->late_rank,
			    run->cause ? ", which is " : "", run->cause ? causes[run->cause] : "");
	else if (run->cause)
		rs_text_add(text, " Since then all ranks are %s", causes[run->cause]);
	if (run->late_rank >= 0 && run->troubles)
		rs_text_add(text, "; its host alone shows %s",
			    rs_metric_name((unsigned)__builtin_ctz(run->troubles)));
	if (run->late_rank >= 0 || run->cause)
		rs_text_add(text, ".");
}

static void tell_of_outline(rs_prose *prose, const struct rs_history *history)
{
	struct rs_text text = { 0 };

	if (history->slowed_from_step != RS_NO_STEP) {
		rs_text_add(&text,
			    "The run slowed from about step %" PRIu64
			    " on: a step took %s before, and %s after.",
			    history->slowed_from_step, rs_human_ns(history->before_ns).text,
			    rs_human_ns(history->after_ns).text);
		if (history->slow_run)
			say_slow_run(&text, history->slow_run);
		rs_prose_add(prose, &text);
	}
	if (history->detail_from_step == RS_NO_STEP)
		rs_text_add(&text, "The steps are kept only in outline.");
	else
		rs_text_add(&text,
			    "Steps before %" PRIu64
			    " are kept only in outline, and the losses are those of the rest.",
			    history->detail_from_step);
	rs_prose_add(prose, &text);
}

rs_prose rs_prose_of_report(const struct rs_report *report)
{
	rs_prose prose = { 0 }, losses = rs_prose_of_losses(&report->losses);
	struct rs_text text = { 0 };

	if (report->goodput.attempts.count > 1) {
		tell_of_goodput(&prose, &report->goodput);
		tell_of_endings(&prose, &report->goodput);
		tell_of_hosts(&prose, &report->goodput);
	}
	if (report->history.has_outline)
		tell_of_outline(&prose, &report->history);
	RS_EACH(paragraph, losses) {
		if (paragraph == losses.items && report->goodput.attempts.count > 1)
			rs_text_add(&text, "Within attempt %d: ", report->losses.attempt);
		rs_text_add(&text, "%s", *paragraph);
		rs_prose_add(&prose, &text);
	}
	rs_prose_fini(&losses);
	return prose;
}
