#include "supervisor/helper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/parallel.h"
#include "base/process.h"

enum {
	EXIT_LIMIT_MS = 100
};

int rs_helper_init(struct rs_helper *helper, void (*work)(const struct rs_setup *setup),
		   const struct rs_setup *setup)
{
	int ends[2];

	*helper = (struct rs_helper){ .socket = -1 };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	helper->socket = ends[0];
	helper->pid = fork();
	if (helper->pid == 0) {
		sigset_t all;

		sigfillset(&all);
		sigprocmask(SIG_SETMASK, &all, NULL);
		/*
		 * Whoever reads the job's pipes must see them end, even if we are stuck for good.
		 */
		rs_keep_only_descriptor(ends[1]);
		rs_parallel_limit(1); /* each thread would map a ring */
		work(setup);
		_exit(0);
	}
	int err = helper->pid < 0 ? -errno : 0;
	close(ends[1]);
	return err;
}

void rs_helper_fini(struct rs_helper *helper)
{
	if (helper->pid > 0 && waitpid(helper->pid, NULL, WNOHANG) == 0) {
		kill(helper->pid, SIGKILL);
		/* A process deep in a stalled file system outlasts even that. */
		for (int ms = 0; ms < EXIT_LIMIT_MS && !waitpid(helper->pid, NULL, WNOHANG); ms++)
			poll(NULL, 0, 1);
	}
	if (helper->socket >= 0)
		close(helper->socket);
	*helper = (struct rs_helper){ .socket = -1 };
}
