/* report.c - `ringside report`. */
#include "export/report.h"
#include "cli/job.h"
#include "cli/page.h"
#include "model/settings.h"

enum {
	JSON,
	HTML,
	ALL,
	WINDOW
};

static int print(const struct rs_arguments *arguments, const struct rs_report *report,
		 const struct rs_diagnosis *diagnosis)
{
	struct rs_out *out = rs_out_stdout();

	if (arguments->values[JSON])
		rs_report_write_json(report, out);
	else
		rs_report_write_text(report, diagnosis, arguments->values[ALL], out);
	return rs_cli_finish(out, arguments->values[JSON] ? NULL : report->model);
}

/* The page's timeline and heat map are of `detail`. */
static int show(const struct rs_arguments *arguments, const struct rs_report *report,
		const struct rs_report *detail, const struct rs_diagnosis *diagnosis)
{
	const char *page = arguments->values[HTML];
	int status = 0;

	if (!page || arguments->values[JSON])
		status = print(arguments, report, diagnosis);
	else
		rs_cli_print_warnings(report->model);
	return page ? status | rs_cli_write_page(page, arguments, WINDOW, report, detail, diagnosis)
		    : status;
}

static int show_job(const struct rs_arguments *arguments, struct rs_job *job,
		    const struct rs_diagnosis *diagnosis)
{
	bool shows_last = job->model->is_tail && arguments->values[HTML];
	struct rs_report detail = { 0 };

	while (rs_job_next_report(job))
		continue;
	if (job->has_failed)
		return RS_EXIT_USAGE;
	if (shows_last)
		rs_report_init(&detail, job->last);
	const struct rs_report *report =
		rs_job_whole_report(job, shows_last ? job->last : job->model);
	int status = show(arguments, report, shows_last ? &detail : report, diagnosis);
	rs_report_fini(&detail);
	return status;
}

static int run(const struct rs_arguments *arguments)
{
	/* Static, as the program ends here, which frees a large job much sooner than we could. */
	static struct rs_job job;
	const char *page = arguments->values[HTML];
	struct rs_diagnosis diagnosis = { 0 };

	if (page && arguments->values[JSON] && strcmp(page, "-") == 0)
		return rs_cli_misuse(arguments->verb,
				     "--json takes standard output; give --html a file");
	if (!rs_job_init(&job, arguments, arguments->values + WINDOW, RS_EVERY_ATTEMPT,
			 page || !arguments->values[JSON] ? &diagnosis : NULL))
		return RS_EXIT_USAGE;
	rs_check_recorded_settings(job.model);
	int status = show_job(arguments, &job, &diagnosis);
	rs_diagnosis_fini(&diagnosis);
	return status;
}

static const struct rs_option options[] = {
	[JSON] = { .name = "json", .help = "Print JSON, with every row and the warnings in it" },
	[HTML] = { .name = "html",
		   .value = "FILE",
		   .help = "Write a web page that works offline, instead of the text" },
	[ALL] = { .name = "all", .help = "Print every row of long tables" },
	[WINDOW] = RS_WINDOW_OPTIONS,
	{ 0 },
};

static const struct rs_example examples[] = {
	{ "ringside report run1", "Report on the recording in the folder run1" },
	{ "ringside report run1 --html run1.html", "Make a page to look at or to mail" },
	{ "ringside report node1 node2 --json", "Join the folders of two nodes, for a program" },
	{ "ringside report run1 --from -5min --ranks 0-7", "The last five minutes of eight ranks" },
	{ 0 },
};

const struct rs_verb rs_verb_report = {
	.name = "report",
	.summary = "Show where the time went, by rank, step, collective and call site",
	.usage = "PATH... [--json] [--html FILE] [--all] [OPTIONS]",
	.description = "Each PATH is a file or a folder; together they are read as one job.",
	.options = options,
	.examples = examples,
	.operands = RS_OPERANDS_PATHS,
	.run = run,
};
