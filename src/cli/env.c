/* env.c - the variables that record a job with no wrapper. */
#include <errno.h>

#include "cli/cli.h"
#include "import/import.h"
#include "supervisor/setup.h"

static int print_variables(const struct rs_arguments *arguments)
{
	struct rs_setup setup;
	struct rs_error error;
	int err = rs_setup_init(&setup, arguments->values, arguments->operands, &error);

	rs_import_collect_orphans();
	if (err == -EINVAL)
		rs_cli_misuse(arguments->verb, "%s", error.message);
	else if (err)
		rs_message("%s", error.message);
	for (size_t i = 0; !err && i < setup.variables.count; i++) {
		char *value = rs_shell_quote(setup.variables.items[i].value);

		printf("export %s=%s\n", setup.variables.items[i].name, value);
		free(value);
	}
	rs_setup_fini(&setup);
	return err ? RS_EXIT_USAGE : 0;
}

static const struct rs_example examples[] = {
	{ "eval \"$(ringside env -o /scratch/job1)\"",
	  "Record every job that this shell starts from now on" },
	{ 0 },
};

const struct rs_verb rs_verb_env = {
	.name = "env",
	.summary = "Print the variables that record a job with no wrapper",
	.usage = "[-o DIR] [OPTIONS]",
	.description =
		"Prints export lines for a POSIX shell. Any process that has these variables "
		"records itself, as it would under 'ringside run'.",
	.options = rs_recording_options,
	.examples = examples,
	.operands = RS_OPERANDS_NONE,
	.run = print_variables,
};
