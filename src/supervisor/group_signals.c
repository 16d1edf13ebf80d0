#include "supervisor/group_signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/process.h"

enum {
	REPORT_MS = 50, /* Slurm signals a step's processes one after another */
	SAME_SEND_MS = 1000,
};

struct report {
	int signal_number;
	pid_t sender;
	int64_t at_ms;
};

/* `pkill ringside` must not reach the child, or it would pass for a signal to the group. */
static void drop_our_name(void)
{
	int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
	char words[4096];
	size_t length = 0;

	for (ssize_t got; fd >= 0 && (got = read(fd, words, sizeof words)) > 0;)
		length += (size_t)got;
	memset(program_invocation_name, 0, length);
	prctl(PR_SET_NAME, "signal-check");
}

static _Noreturn void report_signals(int pipe)
{
	struct signalfd_siginfo info;
	sigset_t all;

	rs_keep_only_descriptor(pipe);
	drop_our_name();
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	struct pollfd sources[] = { { signalfd(-1, &all, 0), POLLIN }, { STDERR_FILENO } };
	while (poll(sources, 2, -1) > 0 && !sources[1].revents &&
	       read(sources[0].fd, &info, sizeof info) == sizeof info) {
		struct report report = { (int)info.ssi_signo, (pid_t)info.ssi_pid, rs_now_ms() };
		if (write(STDERR_FILENO, &report, sizeof report) < 0 && errno != EAGAIN)
			break;
	}
	_exit(0);
}

void rs_group_signals_init(struct rs_group_signals *group)
{
	int ends[2];

	*group = (struct rs_group_signals){ .reports = -1 };
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return;
	*group = (struct rs_group_signals){ fork(), ends[0] };
	if (!group->pid)
		report_signals(ends[1]);
	close(ends[1]);
}

static bool take_recent(struct rs_group_signals *group, int signal_number, pid_t sender)
{
	for (struct report report; read(group->reports, &report, sizeof report) == sizeof report;)
		group->latest[report.signal_number % NSIG] =
			(struct rs_group_signal){ report.sender, report.at_ms };
	struct rs_group_signal *latest = &group->latest[signal_number];
	bool is_same = latest->at_ms && latest->sender == sender &&
		       rs_now_ms() - latest->at_ms < SAME_SEND_MS;
	latest->at_ms = 0;
	return is_same;
}

bool rs_group_signals_had(struct rs_group_signals *group, int signal_number, pid_t sender)
{
	int64_t until_ms = rs_now_ms() + REPORT_MS;

	while (!take_recent(group, signal_number, sender)) {
		if (rs_now_ms() >= until_ms)
			return false;
		poll(NULL, 0, 2);
	}
	return true;
}

void rs_group_signals_fini(struct rs_group_signals *group)
{
	if (group->pid > 0 && !kill(group->pid, SIGKILL))
		waitpid(group->pid, NULL, 0);
	if (group->reports >= 0)
		close(group->reports);
}
