/* run.c - records every process under a command. Whatever else fails, the command runs. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/job/clock.h"
#include "cli/job/preload.h"
#include "cli/job/sentry.h"
#include "cli/job/supervise.h"
#include "cli/job/watcher.h"

enum {
	GRACE_MS = 5000, /* between SIGTERM and SIGKILL */
	KILL_LIMIT_MS = 2000,
	EXIT_HUNG = 124 /* as timeout(1) has it */
};

struct oversight {
	const struct rs_setup *setup;
	struct rs_watcher *watcher;
	struct rs_aide sentry;
	int64_t kill_at_ms; /* 0 unless we are ending the job */
	rs_family doomed;
};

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

static void summarize(struct rs_clerk *clerk, const struct rs_setup *setup, bool has_warned,
		      bool owes_diagnosis)
{
	int err = rs_clerk_summarize(clerk, owes_diagnosis);

	if (err && !has_warned && !setup->launch.local_task)
		rs_cli_say("warning: no summary, as %s %s; 'ringside report' reads what it holds",
			   setup->folder,
			   err == -ETIMEDOUT ? "did not answer in time" : "could not be read");
}

static void begin_ending(struct oversight *oversight, pid_t job)
{
	rs_cli_say("ending the job, as --kill-on-hang asks");
	rs_aide_fini(&oversight->sentry);
	oversight->kill_at_ms = rs_job_clock_ms() + GRACE_MS;
	rs_family_add(&oversight->doomed, job);
	rs_watcher_add_living(oversight->watcher, &oversight->doomed);
	/* Without /proc there is only the command, whose launcher must pass it on. */
	if (!rs_family_signal(&oversight->doomed, SIGTERM))
		kill(job, SIGTERM);
	rs_family_signal(&oversight->doomed, SIGCONT);
}

/* Returns whether any of the job's processes may be left. */
static bool go_on_ending(struct oversight *oversight)
{
	bool grace_is_over = rs_job_clock_ms() >= oversight->kill_at_ms;

	rs_watcher_add_living(oversight->watcher, &oversight->doomed);
	return rs_family_signal(&oversight->doomed, grace_is_over ? SIGKILL : 0) > 0;
}

/* Ranks may outlast their launcher. One that is stuck in a driver may outlast SIGKILL too. */
static void finish_ending(struct oversight *oversight)
{
	while (go_on_ending(oversight) &&
	       rs_job_clock_ms() < oversight->kill_at_ms + KILL_LIMIT_MS) {
		poll(NULL, 0, 50);
		rs_watcher_update(oversight->watcher);
	}
	RS_CLEAR(oversight->doomed);
}

static void on_tick(struct rs_job *job)
{
	struct oversight *oversight = job->context;

	rs_watcher_update(oversight->watcher);
	if (oversight->kill_at_ms)
		go_on_ending(oversight);
	else if (rs_sentry_relay(&oversight->sentry) && oversight->setup->kills_on_hang)
		begin_ending(oversight, job->pid);
}

static int run_recorded(const char *const *command, const struct rs_setup *setup,
			struct rs_clerk *clerk, bool has_warned)
{
	struct rs_watcher *watcher = rs_watcher_create(clerk);
	struct oversight oversight = { setup, watcher, .sentry.socket = -1 };
	struct rs_job job = { command, on_tick, &oversight, rs_watcher_fd(watcher) };

	if (setup->hang_timeout_ms && rs_aide_init(&oversight.sentry, rs_sentry_watch, setup))
		rs_cli_say("warning: --hang-timeout has no effect, as no process could be started");
	for (size_t i = 0; i < setup->variables.count; i++)
		setenv(setup->variables.items[i].name, setup->variables.items[i].value, 1);
	if (watcher)
		setenv(RS_WATCHER_VARIABLE, rs_watcher_name(watcher), 1);

	int err = rs_job_supervise(&job);
	bool was_ended = oversight.kill_at_ms;
	rs_aide_fini(&oversight.sentry);
	if (was_ended)
		finish_ending(&oversight);
	if (!err) {
		rs_watcher_finish(watcher, job.pid, job.wait_status);
		summarize(clerk, setup, has_warned, job.wait_status && !was_ended);
	}
	rs_watcher_close(watcher);
	rs_clerk_fini(clerk);
	if (err)
		return say_not_started(command, err);
	return was_ended ? EXIT_HUNG : rs_job_exit_status(&job);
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
		rs_command command = rs_command_with_preload(arguments->operands, setup.interposer);
		status = run_with((const char *const *)command.items, &setup);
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
	.options = rs_wrapper_options,
	.examples = examples,
	.operands = RS_OPERANDS_COMMAND,
	.run = run,
};
