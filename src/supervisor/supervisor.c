#include "supervisor/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "export/text/message.h"
#include "supervisor/child.h"
#include "supervisor/exits.h"
#include "supervisor/watchdog.h"

enum {
	GRACE_MS = 5000, /* between SIGTERM and SIGKILL */
	KILL_LIMIT_MS = 2000,
	EXIT_HUNG = 124 /* as timeout(1) has it */
};

struct supervisor {
	const struct rs_setup *setup;
	struct rs_exits *exits;
	struct rs_watchdog watchdog;
	int64_t kill_at_ms; /* 0 unless we are ending the job */
	rs_process_tree doomed;
};

static int say_not_started(const char *const *command, int err)
{
	rs_message("cannot run %s: %s", command[0], strerror(-err));
	return err == -ENOENT ? 127 : 126;
}

int rs_run_unrecorded(const char *const *command)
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
		rs_message("warning: %s does not answer, so the recording may be incomplete; "
			   "choose another folder with -o",
			   setup->folder);
	else
		rs_message("warning: cannot write to %s: %s; nothing is recorded on this node; "
			   "choose another folder with -o",
			   setup->folder, strerror(-err));
}

static void summarize(struct rs_finalizer *finalizer, const struct rs_setup *setup, bool has_warned,
		      bool owes_diagnosis)
{
	int err = rs_finalizer_summarize(finalizer, owes_diagnosis);

	if (err && !has_warned && !setup->launch.local_task)
		rs_message("warning: no summary, as %s %s; 'ringside report' reads what it holds",
			   setup->folder,
			   err == -ETIMEDOUT ? "did not answer in time" : "could not be read");
}

static void begin_ending(struct supervisor *supervisor, pid_t job)
{
	rs_message("ending the job, as --kill-on-hang asks");
	rs_watchdog_stop(&supervisor->watchdog);
	supervisor->kill_at_ms = rs_now_ms() + GRACE_MS;
	rs_process_tree_add(&supervisor->doomed, job);
	rs_exits_add_living(supervisor->exits, &supervisor->doomed);
	/* Without /proc there is only the command, whose launcher must pass it on. */
	if (!rs_process_tree_signal(&supervisor->doomed, SIGTERM))
		kill(job, SIGTERM);
	rs_process_tree_signal(&supervisor->doomed, SIGCONT);
}

/* Returns whether any of the job's processes may be left. */
static bool go_on_ending(struct supervisor *supervisor)
{
	bool grace_is_over = rs_now_ms() >= supervisor->kill_at_ms;

	rs_exits_add_living(supervisor->exits, &supervisor->doomed);
	return rs_process_tree_signal(&supervisor->doomed, grace_is_over ? SIGKILL : 0) > 0;
}

/* Ranks may outlast their launcher. One that is stuck in a driver may outlast SIGKILL too. */
static void finish_ending(struct supervisor *supervisor)
{
	while (go_on_ending(supervisor) && rs_now_ms() < supervisor->kill_at_ms + KILL_LIMIT_MS) {
		poll(NULL, 0, 50);
		rs_exits_update(supervisor->exits);
	}
	RS_CLEAR(supervisor->doomed);
}

static void on_tick(struct rs_job *job)
{
	struct supervisor *supervisor = job->context;

	rs_exits_update(supervisor->exits);
	if (supervisor->kill_at_ms)
		go_on_ending(supervisor);
	else if (rs_watchdog_relay(&supervisor->watchdog) && supervisor->setup->kills_on_hang)
		begin_ending(supervisor, job->pid);
}

static int run_recorded(const char *const *command, const struct rs_setup *setup,
			struct rs_exits *exits, struct rs_finalizer *finalizer, bool has_warned)
{
	struct supervisor supervisor = { setup, exits };
	struct rs_job job = { command, on_tick, &supervisor, rs_exits_fd(exits) };

	rs_watchdog_start(&supervisor.watchdog, setup);
	rs_exits_report_to(exits, finalizer, &supervisor.watchdog);
	for (size_t i = 0; i < setup->variables.count; i++)
		setenv(setup->variables.items[i].name, setup->variables.items[i].value, 1);

	int err = rs_job_supervise(&job);
	bool was_ended = supervisor.kill_at_ms;
	rs_watchdog_stop(&supervisor.watchdog);
	if (was_ended)
		finish_ending(&supervisor);
	if (!err) {
		rs_exits_finish(exits, job.pid, job.wait_status);
		summarize(finalizer, setup, has_warned, job.wait_status && !was_ended);
	}
	rs_exits_close(exits);
	rs_finalizer_fini(finalizer);
	if (err)
		return say_not_started(command, err);
	return was_ended ? EXIT_HUNG : rs_job_exit_status(&job);
}

int rs_run_supervised(const char *const *command, struct rs_setup *setup)
{
	const struct rs_launch *launch = &setup->launch;
	struct rs_finalizer finalizer;
	struct rs_exits *exits = rs_exits_create();

	if (exits)
		rs_setup_name_run(setup, rs_exits_name(exits));
	int err = rs_finalizer_init(&finalizer, setup);
	if (err)
		warn_of_folder(setup, err);
	/* A slow folder may yet answer, and a launcher's nodes may reach one that we cannot. */
	if (err && err != -ETIMEDOUT && !launch->spreader) {
		rs_finalizer_fini(&finalizer);
		rs_exits_close(exits);
		return rs_run_unrecorded(command);
	}
	if (!err && setup->folder_is_fresh && launch->has_siblings && !launch->name[0] &&
	    !launch->task)
		rs_message("warning: each part of this job will record into a folder of its own; "
			   "give all the same -o DIR, or give 'ringside report' all the folders");
	return run_recorded(command, setup, exits, &finalizer, err != 0);
}
