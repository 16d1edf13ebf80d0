/* export.c - `ringside export`. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "cli/job.h"
#include "cli/live/metrics.h"
#include "export/formats.h"

enum {
	FORMAT,
	OUTPUT,
	WIDE,
	EVERY,
	NAME,
	WINDOW
};

static int write_file(const char *path, rs_export_writer *writer, struct rs_job *job,
		      struct rs_error *error)
{
	struct rs_out *out = NULL;

	if (rs_cli_is_an_input(path, job->model))
		return rs_fail(error, -EEXIST, "%s is one of the inputs; give -o another name",
			       path);
	int failed = rs_out_open(path, &out, error);
	if (failed)
		return failed;
	writer(&job->models, out);
	if (job->has_failed)
		out->error = -ECANCELED;
	return rs_out_close(out, error);
}

/* A dump is of a rank's last calls, so a long job's comes from its tail or its last window. */
static int write_folder(const char *path, const struct rs_export_format *format, struct rs_job *job,
			struct rs_error *error)
{
	while (job->model->is_tail && job->model->is_cut && job->models.next(&job->models))
		;
	return job->has_failed
		       ? -ECANCELED
		       : format->write_folder(job->last ? job->last : job->model, path, error);
}

static int export_metrics(const struct rs_arguments *arguments)
{
	const char *const *values = arguments->values;

	for (size_t i = WIDE; arguments->verb->options[i].name; i++)
		if (values[i] && i != EVERY && i != NAME)
			return rs_cli_misuse(arguments->verb,
					     "--%s does not apply to prometheus, which describes "
					     "the job as it is now",
					     arguments->verb->options[i].name);
	return rs_metrics_export(arguments, values[OUTPUT], values[NAME], values[EVERY]);
}

static int run(const struct rs_arguments *arguments)
{
	const char *name = arguments->values[FORMAT], *path = arguments->values[OUTPUT];
	const struct rs_export_format *format = rs_export_format_find(name);
	struct rs_error error;

	if (strcmp(name, "prometheus") == 0)
		return export_metrics(arguments);
	if (arguments->values[EVERY] || arguments->values[NAME])
		return rs_cli_misuse(arguments->verb,
				     "--every and --name apply only to prometheus");
	if (!format)
		return rs_cli_misuse(arguments->verb, "there is no format '%s'", name);
	rs_export_writer *writer = arguments->values[WIDE] ? format->write_wide : format->write;
	if (!writer && (arguments->values[WIDE] || !format->write_folder))
		return rs_cli_misuse(arguments->verb, "--wide does not apply to %s", name);
	if (format->write_folder && strcmp(path, "-") == 0)
		return rs_cli_misuse(arguments->verb,
				     "%s is a file for each rank; give -o a folder", name);
	if (format->is_binary && strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
		return rs_cli_misuse(arguments->verb, "%s is binary; write it to a file or a pipe",
				     name);

	struct rs_job job;
	if (!rs_job_init(&job, arguments, arguments->values + WINDOW, RS_EVERY_ATTEMPT, NULL))
		return RS_EXIT_USAGE;
	/* A file size limit is then an error like any other, and leaves no draft behind. */
	signal(SIGXFSZ, SIG_IGN);
	int failed = format->write_folder ? write_folder(path, format, &job, &error)
					  : write_file(path, writer, &job, &error);
	rs_cli_print_warnings(job.model);
	if (failed && !job.has_failed)
		rs_message("%s", error.message);
	rs_job_fini(&job);
	return failed ? RS_EXIT_USAGE : 0;
}

static const struct rs_option options[] = {
	[FORMAT] = { .name = "format", .value = "FORMAT", .choices = RS_EXPORT_FORMAT_NAMES,
		     .required = true, .help = "What to write", },
	[OUTPUT] = { .name = "output", .letter = 'o', .value = "FILE", .required = true,
		     .help = "Where to write it; - is standard output; a folder for flight-recorder", },
	[WIDE] = { .name = "wide", .help = "Add type, algorithm, state and more columns to csv" },
	[EVERY] = { .name = "every", .value = "SECONDS", .help = "For prometheus: keep FILE up to date, and remove it when stopped" },
	[NAME] = { .name = "name", .value = "NAME", .help = "For prometheus: the label `recording` (default: the first PATH's name)" },
	[WINDOW] = RS_WINDOW_OPTIONS,
	{ 0 },
};

static const struct rs_example examples[] = {
	{ "ringside export run1 --format perfetto -o run1.pftrace",
	  "A timeline for ui.perfetto.dev" },
	{ "ringside export run1 --format csv --wide -o -", "Print a row for each operation" },
	{ "ringside export run1 --format prometheus --every 15 -o textfiles/run1.prom",
	  "Feed a node exporter while the job runs" },
	{ 0 },
};

const struct rs_verb rs_verb_export = {
	.name = "export",
	.summary = "Write a timeline, a table or metrics for other tools",
	.usage = "PATH... --format FORMAT -o FILE [--wide] [OPTIONS]",
	.description = "FILE is replaced only when all of it could be written.",
	.options = options,
	.examples = examples,
	.operands = RS_OPERANDS_PATHS,
	.run = run,
};
