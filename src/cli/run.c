/* run.c - records every process under a command. Whatever else fails, the command runs. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/job/supervise.h"
#include "cli/job/watcher.h"

static int say_not_started(const char *const *command, int err)
{
	rs_cli_say("cannot run %s: %s", command[0], strerror(-err));
	return err == -ENOENT ? 127 : 126;
}

static int run_unrecorded(const char *const *command)
{
	execvp(command[0], (char *const *)command);
	return say_not_started(command, -errno);
}

/* Once a node: another node may see another file system under the same path. */
static void warn_of_folder(const struct rs_setup *setup, int err)
{
	if (setup->launch.local_task)
		return;
	if (err == -ETIMEDOUT)
		rs_cli_say("warning: %s does not answer, so the recording may be incomplete; "
			   "choose another folder with -o",
			   setup->folder);
	else
		rs_cli_say("warning: cannot write to %s: %s; nothing is recorded on this node; "
			   "choose another folder with -o",
			   setup->folder, strerror(-err));
}

static void summarize(struct rs_clerk *clerk, const struct rs_setup *setup, bool has_warned)
{
	int err = rs_clerk_summarize(clerk);

	if (err && !has_warned && !setup->launch.local_task)
		rs_cli_say("warning: no summary, as %s %s; 'ringside report' reads what it holds",
			   setup->folder,
			   err == -ETIMEDOUT ? "did not answer in time" : "could not be read");
}

static void on_tick(struct rs_job *job)
{
	rs_watcher_update(job->context);
}

static int run_recorded(const char *const *command, const struct rs_setup *setup,
			struct rs_clerk *clerk, bool has_warned)
{
	struct rs_watcher *watcher = rs_watcher_create(clerk);
	struct rs_job job = { command, on_tick, watcher, rs_watcher_fd(watcher) };

	for (size_t i = 0; i < setup->variables.count; i++)
		setenv(setup->variables.items[i].name, setup->variables.items[i].value, 1);
	if (watcher)
		setenv(RS_WATCHER_VARIABLE, rs_watcher_name(watcher), 1);

	int err = rs_job_supervise(&job);
	if (!err) {
		rs_watcher_finish(watcher, job.pid, job.wait_status);
		summarize(clerk, setup, has_warned);
	}
	rs_watcher_close(watcher);
	rs_clerk_fini(clerk);
	return err ? say_not_started(command, err) : rs_job_exit_status(&job);
}

static int run_with(const char *const *command, const struct rs_setup *setup)
{
	const struct rs_launch *launch = &setup->launch;
	struct rs_clerk clerk;
	int err = rs_clerk_init(&clerk, setup);

	if (err)
		warn_of_folder(setup, err);
	/* A slow folder may yet answer, and a launcher's nodes may reach one that we cannot. */
	if (err && err != -ETIMEDOUT && !launch->spreader) {
		rs_clerk_fini(&clerk);
		return run_unrecorded(command);
	}
	if (!err && setup->folder_is_fresh && launch->has_siblings && !launch->name[0] &&
	    !launch->task)
		rs_cli_say("warning: each part of this job will record into a folder of its own; "
			   "give all the same -o DIR, or give 'ringside report' all the folders");
	return run_recorded(command, setup, &clerk, err != 0);
}

static int run(const struct rs_arguments *arguments)
{
	struct rs_setup setup;
	struct rs_error error;
	int status, err = rs_setup_init(&setup, arguments, &error);

	if (err == -EINVAL) {
		status = rs_cli_misuse(arguments->verb, "%s", error.message);
	} else if (err) {
		rs_cli_say("warning: nothing is recorded: %s", error.message);
		status = run_unrecorded(arguments->operands);
	} else {
		status = run_with(arguments->operands, &setup);
	}
	rs_setup_fini(&setup);
	return status;
}

static const struct rs_example examples[] = {
	{ "ringside run -- torchrun --nproc-per-node 8 train.py",
	  "Record a job into a new folder here" },
	{ "srun ringside run -o /scratch/job1 -- python train.py",
	  "Record every task of a Slurm step into one folder" },
	{ 0 },
};

const struct rs_verb rs_verb_run = {
	.name = "run",
	.summary = "Record every process under a command",
	.usage = "[-o DIR] [OPTIONS] -- COMMAND...",
	.description =
		"Runs COMMAND unchanged, passes on its signals and exit status, and prints a "
		"short summary on standard error. If recording fails, the job runs on.",
	.options = rs_setup_options,
	.examples = examples,
	.operands = RS_OPERANDS_COMMAND,
	.run = run,
};
