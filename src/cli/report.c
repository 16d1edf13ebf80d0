/* report.c - `ringside report`. */
#include "export/report.h"
#include "cli/page.h"
#include "cli/window.h"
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

static int run(const struct rs_arguments *arguments)
{
	const char *page = arguments->values[HTML];
	struct rs_diagnosis diagnosis = { 0 };
	struct rs_report report;
	int status = 0;

	if (page && arguments->values[JSON] && strcmp(page, "-") == 0)
		return rs_cli_misuse(arguments->verb,
				     "--json takes standard output; give --html a file");
	struct rs_model *model =
		rs_cli_load_diagnosed(arguments, arguments->values + WINDOW, RS_EVERY_ATTEMPT,
				      page || !arguments->values[JSON] ? &diagnosis : NULL);
	if (!model)
		return RS_EXIT_USAGE;
	rs_check_recorded_settings(model);
	rs_report_init(&report, model);
	if (!page || arguments->values[JSON])
		status = print(arguments, &report, &diagnosis);
	else
		rs_cli_print_warnings(model);
	if (page)
		status |= rs_cli_write_page(page, arguments, WINDOW, &report, &diagnosis);
	rs_diagnosis_fini(&diagnosis);
	/* The program ends here, which frees a large job much sooner than we could. */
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
