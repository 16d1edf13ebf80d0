/* run.c - records every process under a command. */
#include <errno.h>

#include "cli/cli.h"
#include "supervisor/preload.h"
#include "supervisor/supervisor.h"

static int run(const struct rs_arguments *arguments)
{
	struct rs_setup setup;
	struct rs_error error;
	int status, err = rs_setup_init(&setup, arguments->values, arguments->operands, &error);

	if (err == -EINVAL) {
		status = rs_cli_misuse(arguments->verb, "%s", error.message);
	} else if (err) {
		rs_message("warning: nothing is recorded: %s", error.message);
		status = rs_run_unrecorded(arguments->operands);
	} else {
		rs_command command = rs_command_with_preload(arguments->operands, setup.interposer);
		status = rs_run_supervised((const char *const *)command.items, &setup);
		rs_command_fini(&command);
	}
	rs_setup_fini(&setup);
	return status;
}

static const struct rs_example examples[] = {
	{ "ringside run -- torchrun --nproc-per-node 8 train.py",
	  "Record a job into a new folder here" },
	{ "srun ringside run -o /scratch/job1 -- python train.py",
	  "Record every task of a Slurm step into one folder" },
	{ "ringside run --hang-timeout 60 --kill-on-hang -- torchrun train.py",
	  "Name the rank behind a hang after a minute, then end the job" },
	{ 0 },
};

const struct rs_verb rs_verb_run = {
	.name = "run",
	.summary = "Record every process under a command",
	.usage = "[-o DIR] [OPTIONS] -- COMMAND...",
	.description =
		"Runs COMMAND unchanged, passes on its signals and exit status, and prints a "
		"short summary on standard error, with a diagnosis if the job fails. If recording "
		"fails, the job runs on.",
	.options = rs_run_options,
	.examples = examples,
	.operands = RS_OPERANDS_COMMAND,
	.run = run,
};
