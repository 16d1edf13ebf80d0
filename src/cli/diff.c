/* diff.c - `ringside diff`. */
#include <math.h>

#include "cli/job.h"
#include "export/diff_writers.h"

enum {
	JSON,
	ALL,
	FAIL_ABOVE,
	WINDOW
};

/* NAN for what is not a percentage. */
static double parse_percent(const char *text)
{
	char *end;
	double percent = strtod(text, &end);
	bool is_whole = end > text && (!*end || strcmp(end, "%") == 0);

	return is_whole && isfinite(percent) && percent >= 0 ? percent : NAN;
}

/* The exit status for --fail-above. With too few steps to compare, it must not pass. */
static int judge(const struct rs_change *step_time, double most_percent)
{
	if (step_time->trend == RS_TREND_UNKNOWN) {
		rs_message("--fail-above cannot judge so few steps; it takes 3 in each run besides "
			   "step 0");
		return RS_EXIT_USAGE;
	}
	if (100 * step_time->share <= most_percent)
		return 0;
	if (step_time->trend != RS_TREND_SLOWER) {
		rs_message("--fail-above passes, as the %.1f%% by which a step is longer may be "
			   "noise; record more steps to be sure",
			   100 * step_time->share);
		return 0;
	}
	rs_message("a step takes %.1f%% longer, and --fail-above allows %g%%",
		   100 * step_time->share, most_percent);
	return 1;
}

static int print(const struct rs_arguments *arguments, const struct rs_diff *diff)
{
	struct rs_out *out = rs_out_stdout();

	if (arguments->values[JSON])
		rs_diff_write_json(diff, out);
	else
		rs_diff_write_text(diff, arguments->values[ALL], out);
	int status = rs_cli_finish(out, NULL);
	for (int run = 0; run < 2 && !arguments->values[JSON]; run++)
		RS_EACH(warning, diff->models[run]->warnings)
			rs_message("warning: in %s: %s [%s]", arguments->operands[run],
				   warning->message, warning->code);
	if (!status && arguments->values[FAIL_ABOVE])
		status = judge(&diff->step_time, parse_percent(arguments->values[FAIL_ABOVE]));
	return status;
}

static const struct rs_report *read_run(struct rs_diff *diff, int run, struct rs_job *job)
{
	for (const struct rs_report *part; (part = rs_job_next_report(job));)
		rs_diff_add_ops(diff, run, &part->arrivals);
	/* Only the page needs the last window. */
	rs_model_close(job->last);
	job->last = NULL;
	return job->has_failed ? NULL : rs_job_whole_report(job, job->model);
}

static int compare(const struct rs_arguments *arguments, struct rs_job jobs[2])
{
	struct rs_diff diff;

	rs_diff_init(&diff, jobs[0].model, jobs[1].model);
	const struct rs_report *reports[2] = { read_run(&diff, 0, &jobs[0]) };
	reports[1] = reports[0] ? read_run(&diff, 1, &jobs[1]) : NULL;
	if (reports[1])
		rs_diff_finish(&diff, reports);
	int status = reports[1] ? print(arguments, &diff) : RS_EXIT_USAGE;
	rs_diff_fini(&diff);
	return status;
}

static bool open_run(struct rs_job *job, const struct rs_arguments *arguments, size_t run)
{
	struct rs_arguments one = *arguments;

	one.operands += run;
	one.operand_count = 1;
	return rs_job_init(job, &one, arguments->values + WINDOW, RS_LAST_ATTEMPT, NULL);
}

static int run(const struct rs_arguments *arguments)
{
	const char *limit = arguments->values[FAIL_ABOVE];
	struct rs_job jobs[2];
	int status = RS_EXIT_USAGE;

	if (arguments->operand_count != 2)
		return rs_cli_misuse(arguments->verb, "diff needs two paths, one for each run");
	if (limit && isnan(parse_percent(limit)))
		return rs_cli_misuse(arguments->verb,
				     "--fail-above takes a percentage such as 5, not '%s'", limit);
	if (!open_run(&jobs[0], arguments, 0))
		return status;
	if (open_run(&jobs[1], arguments, 1)) {
		status = compare(arguments, jobs);
		rs_job_fini(&jobs[1]);
	}
	rs_job_fini(&jobs[0]);
	return status;
}

static const struct rs_option options[] = {
	[JSON] = { .name = "json", .help = "Print JSON, with every row and the warnings in it" },
	[ALL] = { .name = "all", .help = "Print every collective, changed or not" },
	[FAIL_ABOVE] = { .name = "fail-above", .value = "PERCENT",
			 .help = "Exit 1 if B's steps are longer beyond noise, and by more than this", },
	[WINDOW] = RS_WINDOW_OPTIONS,
	{ 0 },
};

static const struct rs_example examples[] = {
	{ "ringside diff before after", "Say what changed" },
	{ "ringside diff main branch --steps 10- --fail-above 3",
	  "Fail a CI job when steps from the tenth on take over 3% longer" },
	{ 0 },
};

const struct rs_verb rs_verb_diff = {
	.name = "diff",
	.summary = "Say what changed between two runs, and what is only noise",
	.usage = "A B [--json] [--all] [--fail-above PERCENT] [OPTIONS]",
	.description =
		"A and B are each a file or a folder. Their last attempts are compared, and a "
		"window applies to both.",
	.options = options,
	.examples = examples,
	.operands = RS_OPERANDS_PATHS,
	.run = run,
};
