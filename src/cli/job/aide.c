#include "cli/job/aide.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	EXIT_LIMIT_MS = 100
};

/* Whoever reads the job's pipes must see them end, even if the aide is stuck for good. */
static void keep_only(int socket)
{
	dup2(socket, STDERR_FILENO);
	int nothing = open("/dev/null", O_RDWR);
	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);

	DIR *listing = opendir("/proc/self/fd");
	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > STDERR_FILENO && fd != dirfd(listing))
			close(fd);
	}
	closedir(listing);
}

int rs_aide_init(struct rs_aide *aide, void (*work)(const struct rs_setup *setup),
		 const struct rs_setup *setup)
{
	int ends[2];

	*aide = (struct rs_aide){ .socket = -1 };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	aide->socket = ends[0];
	aide->pid = fork();
	if (aide->pid == 0) {
		sigset_t all;

		sigfillset(&all);
		sigprocmask(SIG_SETMASK, &all, NULL);
		keep_only(ends[1]);
		work(setup);
		_exit(0);
	}
	int err = aide->pid < 0 ? -errno : 0;
	close(ends[1]);
	return err;
}

void rs_aide_fini(struct rs_aide *aide)
{
	if (aide->pid > 0 && waitpid(aide->pid, NULL, WNOHANG) == 0) {
		kill(aide->pid, SIGKILL);
		/* A process deep in a stalled file system outlasts even that. */
		for (int ms = 0; ms < EXIT_LIMIT_MS && !waitpid(aide->pid, NULL, WNOHANG); ms++)
			poll(NULL, 0, 1);
	}
	if (aide->socket >= 0)
		close(aide->socket);
	*aide = (struct rs_aide){ .socket = -1 };
}
