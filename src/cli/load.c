/* load.c - from a verb's paths to the model. */
#include <stdatomic.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/cli.h"
#include "import/import.h"

enum {
	QUIET_MS = 500, /* a load that is quicker shows no progress */
	PROGRESS_PERIOD_MS = 100,
};

static atomic_llong next_progress_ms;
static atomic_bool shows_progress;

static long long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

void rs_cli_show_progress(double share)
{
	long long due_ms = next_progress_ms, ms = now_ms();

	if (ms < due_ms || !isatty(STDERR_FILENO) ||
	    !atomic_compare_exchange_strong(&next_progress_ms, &due_ms, ms + PROGRESS_PERIOD_MS))
		return;
	shows_progress = true;
	fprintf(stderr, "\rringside: reading, %3.0f%%", 100 * share);
}

void rs_cli_end_progress(void)
{
	if (atomic_exchange(&shows_progress, false))
		fprintf(stderr, "\r%24s\r", "");
}

struct rs_model *rs_cli_load(const struct rs_arguments *arguments, bool may_take_tail)
{
	struct rs_model *model = NULL;
	struct rs_error error;
	struct rs_import_options options = {
		.is_about_a_hang =
			arguments->verb == &rs_verb_diagnose || arguments->verb == &rs_verb_stacks,
		.may_take_tail = may_take_tail,
		.reads_outlines = true,
		.on_progress = isatty(STDERR_FILENO) ? rs_cli_show_progress : NULL,
	};

	rs_memory_tune();
	next_progress_ms = now_ms() + QUIET_MS;
	int err =
		rs_import(arguments->operands, arguments->operand_count, &options, &model, &error);
	rs_cli_end_progress();
	if (err)
		rs_message("%s", error.message);
	return model;
}

bool rs_cli_is_an_input(const char *path, const struct rs_model *model)
{
	struct stat output, input;

	if (stat(path, &output) || !S_ISREG(output.st_mode))
		return false;
	RS_EACH(rank, model->ranks)
		if (rank->path && !stat(rank->path, &input) && input.st_dev == output.st_dev &&
		    input.st_ino == output.st_ino)
			return true;
	return false;
}

int rs_cli_finish(struct rs_out *out, const struct rs_model *model)
{
	struct rs_error error;
	int failed = rs_out_close(out, &error);

	if (model)
		rs_cli_print_warnings(model);
	if (failed)
		rs_message("%s", error.message);
	return failed ? RS_EXIT_USAGE : 0;
}
