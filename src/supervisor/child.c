#include "supervisor/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "supervisor/group_signals.h"

enum {
	TICK_MS = 100
};

/* What the job would have inherited without us. */
struct inheritance {
	sigset_t mask;
	struct sigaction on_child;
};

static int take_signals(struct inheritance *inheritance)
{
	struct sigaction reap_by_hand = { .sa_handler = SIG_DFL };
	sigset_t taken;

	sigfillset(&taken);
	/* A background job that touches its terminal must stop us too, for the shell to notice. */
	sigdelset(&taken, SIGTTIN);
	sigdelset(&taken, SIGTTOU);
	sigaction(SIGCHLD, &reap_by_hand, &inheritance->on_child);
	sigprocmask(SIG_BLOCK, &taken, &inheritance->mask);
	return signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void deliver_to_self(int signal_number)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, signal_number);
	raise(signal_number);
	sigprocmask(SIG_UNBLOCK, &one, NULL);
	sigprocmask(SIG_BLOCK, &one, NULL);
}

static bool should_pass_on(const struct rs_job *job, struct rs_group_signals *group,
			   const struct signalfd_siginfo *info)
{
	pid_t sender = (pid_t)info->ssi_pid;

	if (info->ssi_signo == SIGCHLD || sender == getpid() || sender == job->pid)
		return false;
	if (getpgid(job->pid) != getpgrp())
		return true;
	if (info->ssi_code != SI_KERNEL)
		return !rs_group_signals_had(group, (int)info->ssi_signo, sender);
	/*
	 * A terminal signals the whole process group, except that it hangs up on the leader only.
	 */
	return (info->ssi_signo == SIGHUP || info->ssi_signo == SIGCONT) && getsid(0) == getpid();
}

static void pass_on_signals(const struct rs_job *job, struct rs_group_signals *group, int signals)
{
	struct signalfd_siginfo info;

	while (read(signals, &info, sizeof info) == sizeof info) {
		if (should_pass_on(job, group, &info))
			kill(job->pid, (int)info.ssi_signo);
		if (info.ssi_signo == SIGTSTP)
			deliver_to_self(SIGTSTP);
	}
}

static _Noreturn void become_job(const struct rs_job *job, const struct inheritance *inheritance,
				 int failure_pipe)
{
	sigaction(SIGCHLD, &inheritance->on_child, NULL);
	sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
	execvp(job->command[0], (char *const *)job->command);
	int err = -errno;
	_exit(write(failure_pipe, &err, sizeof err) < 0 ? 126 : 127);
}

static void wait_for_end(struct rs_job *job, int signals)
{
	struct pollfd sources[] = { { signals, POLLIN }, { job->fd, POLLIN } };
	struct rs_group_signals group;

	/* After the job's start, so that the job has had whatever this sees. */
	rs_group_signals_init(&group);
	do {
		poll(sources, 2, TICK_MS);
		pass_on_signals(job, &group, signals);
		job->tick(job);
	} while (waitpid(job->pid, &job->wait_status, WNOHANG) == 0);
	rs_group_signals_fini(&group);
}

int rs_job_supervise(struct rs_job *job)
{
	struct inheritance inheritance;
	int failure_pipe[2], err = 0;

	if (pipe2(failure_pipe, O_CLOEXEC | O_NONBLOCK) < 0)
		return -errno;
	int signals = take_signals(&inheritance);
	job->pid = signals < 0 ? -1 : fork();
	/* Better a job without a supervisor than no job. */
	if (job->pid <= 0)
		become_job(job, &inheritance, failure_pipe[1]);

	wait_for_end(job, signals);
	if (read(failure_pipe[0], &err, sizeof err) != sizeof err)
		err = 0;
	close(failure_pipe[0]);
	close(failure_pipe[1]);
	close(signals);
	return err;
}

int rs_job_exit_status(const struct rs_job *job)
{
	if (!WIFSIGNALED(job->wait_status))
		return WEXITSTATUS(job->wait_status);
	/* A shell abandons its script on Ctrl-C only if the command died of it. */
	if (WTERMSIG(job->wait_status) == SIGINT)
		deliver_to_self(SIGINT);
	return 128 + WTERMSIG(job->wait_status);
}
