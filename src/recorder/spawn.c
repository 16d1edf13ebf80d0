#include "recorder/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/thread.h"

enum {
	STACK_BYTES = 1 << 16,
	MOST_DESCRIPTORS = 1 << 16,
};

struct spawn {
	char *const *arguments, *const *environment;
	int fd, descriptors, err;
	_Alignas(16) char stacks[2][STACK_BYTES];
};

/* Both children run in the job's memory, so they make only system calls, past any wrapper. */
static int become_program(void *argument)
{
	struct spawn *spawn = argument;

	syscall(SYS_dup3, spawn->fd, STDIN_FILENO, 0);
	syscall(SYS_fcntl, STDIN_FILENO, F_SETFD, 0);
	/* Closing may wait for a server, so it is left until the job's memory has been let go. */
	if (syscall(RS_SYS_CLOSE_RANGE, 1U, ~0U, RS_CLOSE_RANGE_CLOEXEC))
		for (int fd = 1; fd < spawn->descriptors; fd++)
			syscall(SYS_fcntl, fd, F_SETFD, FD_CLOEXEC);
	syscall(SYS_setsid);
	syscall(SYS_execve, spawn->arguments[0], spawn->arguments, spawn->environment);
	spawn->err = -errno;
	return 127;
}

static int start_and_orphan(void *argument)
{
	struct spawn *spawn = argument;

	if (clone(become_program, spawn->stacks[1] + STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD,
		  spawn) < 0)
		spawn->err = -errno;
	return 0;
}

int rs_spawn_detached(char *const *arguments, char *const *environment, int fd)
{
	struct spawn *spawn = calloc(1, sizeof *spawn);
	struct rlimit limit = { MOST_DESCRIPTORS };
	sigset_t all, before;

	if (!spawn)
		return -ENOMEM;
	getrlimit(RLIMIT_NOFILE, &limit);
	spawn->arguments = arguments;
	spawn->environment = environment;
	spawn->fd = fd;
	spawn->descriptors =
		limit.rlim_cur < MOST_DESCRIPTORS ? (int)limit.rlim_cur : MOST_DESCRIPTORS;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	/* A child with no exit signal raises no SIGCHLD, and the job's wait() does not see it. */
	pid_t child = clone(start_and_orphan, spawn->stacks[0] + STACK_BYTES,
			    CLONE_VM | CLONE_VFORK | CLONE_FILES, spawn);
	int err = child < 0 ? -errno : spawn->err;
	if (child > 0)
		waitpid(child, NULL, (int)__WCLONE);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	free(spawn);
	return err;
}
