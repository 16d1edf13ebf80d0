#include "cli/page.h"

#include <fnmatch.h>
#include <signal.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/text.h"

static bool holds_a_page(const char *path)
{
	static const char doctype[] = "<!doctype html";
	char head[sizeof doctype] = "";
	FILE *file = fopen(path, "rbe");

	if (!file)
		return false;
	size_t length = fread(head, 1, sizeof head - 1, file);
	fclose(file);
	return length && strcasecmp(head, doctype) == 0;
}

/*
 * Comparing with the inputs is not enough: a recording is many files, and in `--html *.json` the
 * first trace is no input. So only a page, or a file named like one, is ever replaced.
 */
static bool would_destroy_data(const char *path, const struct rs_model *model)
{
	struct stat file;

	if (stat(path, &file) || !S_ISREG(file.st_mode) || !file.st_size || holds_a_page(path))
		return false;
	char *real = realpath(path, NULL);
	bool is_named_so = real && (!fnmatch("*.html", real, FNM_CASEFOLD) ||
				    !fnmatch("*.htm", real, FNM_CASEFOLD));
	free(real);
	return !is_named_so || rs_cli_is_an_input(path, model);
}

/* The first path without its folders, which are nobody's business when the page is mailed. */
static char *make_title(const struct rs_arguments *arguments)
{
	char *real = realpath(arguments->operands[0], NULL);
	struct rs_text title = { 0 };

	rs_text_add(&title, "%s", basename(real ? real : arguments->operands[0]));
	if (arguments->operand_count > 1)
		rs_text_add(&title, " and %zu more", arguments->operand_count - 1);
	free(real);
	return rs_text_take(&title);
}

static char *describe_window(const struct rs_arguments *arguments, size_t first)
{
	struct rs_text text = { 0 };

	for (size_t i = first; arguments->verb->options[i].name; i++)
		if (arguments->values[i])
			rs_text_add(&text, "%s--%s %s", text.count ? " " : "",
				    arguments->verb->options[i].name, arguments->values[i]);

	return rs_text_take(&text);
}

int rs_cli_write_page(const char *path, const struct rs_arguments *arguments, size_t window_option,
		      const struct rs_report *report, const struct rs_report *detail,
		      const struct rs_diagnosis *diagnosis)
{
	struct rs_out *out = NULL;
	struct rs_lateness lateness;
	struct rs_error error;

	if (would_destroy_data(path, report->model)) {
		rs_message("%s is an input or holds something other than a page; give --html "
			   "another name",
			   path);
		return RS_EXIT_USAGE;
	}
	/* A file size limit is then an error like any other, and leaves no draft behind. */
	signal(SIGXFSZ, SIG_IGN);
	if (rs_out_open(path, &out, &error)) {
		rs_message("%s", error.message);
		return RS_EXIT_USAGE;
	}
	char *title = make_title(arguments), *window = describe_window(arguments, window_option);
	struct rs_report shown = *report;
	shown.arrivals = detail->arrivals;
	rs_lateness_init(&lateness, &detail->arrivals, &detail->losses);
	rs_html_write(&(struct rs_html_subject){ &shown, diagnosis, &lateness, title, window },
		      out);
	rs_lateness_fini(&lateness);
	free(title);
	free(window);
	return rs_cli_finish(out, NULL);
}
