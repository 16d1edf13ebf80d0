#include "supervisor/py_spy.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "export/text/message.h"

enum {
	LIMIT_MS = 3000,
	MOST_LINES = 16
};

/* Returns 0 or -errno. */
static int start_py_spy(pid_t target, int output, pid_t *spy)
{
	char pid[16];
	const char *words[] = { "py-spy", "dump", "--nonblocking", "--pid", pid, NULL };
	posix_spawn_file_actions_t actions;

	snprintf(pid, sizeof pid, "%d", (int)target);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	int err = posix_spawnp(spy, words[0], &actions, NULL, (char *const *)words, environ);
	posix_spawn_file_actions_destroy(&actions);
	return -err;
}

/* Keeps what fits. Returns whether the input ended in time. */
static bool read_output(int input, char *text, size_t room)
{
	struct pollfd ready = { .fd = input, .events = POLLIN };
	int64_t deadline_ms = rs_now_ms() + LIMIT_MS;
	char excess[BUFSIZ];

	for (size_t used = 0;;) {
		int64_t left_ms = deadline_ms - rs_now_ms();

		if (left_ms <= 0 || poll(&ready, 1, (int)left_ms) <= 0)
			return false;
		ssize_t length = used < room ? read(input, text + used, room - used)
					     : read(input, excess, sizeof excess);
		if (length <= 0)
			return true;
		used += (size_t)length;
	}
}

/* Returns 0, -ENOENT if py-spy is not installed, or another -errno with its complaint in text. */
static int ask_py_spy(pid_t pid, char *text, size_t room)
{
	int ends[2], status = 0;
	pid_t spy = 0;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	int err = start_py_spy(pid, ends[1], &spy);
	close(ends[1]);
	if (!err) {
		if (!read_output(ends[0], text, room))
			kill(spy, SIGKILL);
		waitpid(spy, &status, 0);
	}
	close(ends[0]);
	return err ? err : status ? -EIO : 0;
}

static void print_threads(char *text, pid_t pid)
{
	char *main_thread = strstr(text, "\"MainThread\""), *rest = NULL;
	char *start = main_thread ? main_thread : strstr(text, "\nThread ");
	size_t count = 0;

	while (main_thread && start > text && *start != '\n')
		start--;
	for (char *line = strtok_r(start ? start : text, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		if (count++ == MOST_LINES) {
			rs_message("  'py-spy dump --pid %d' shows the rest", (int)pid);
			return;
		}
		rs_message("  %s", line);
	}
}

void rs_py_spy_print(int32_t rank, pid_t pid)
{
	char text[1 << 16] = "";
	int err = ask_py_spy(pid, text, sizeof text - 1);

	if (err == -ENOENT) {
		rs_message("for rank %d's Python stack: pip install py-spy; py-spy dump --pid %d",
			   rank, (int)pid);
	} else if (err) {
		text[strcspn(text, "\n")] = '\0';
		rs_message(
			"py-spy gave no stack for rank %d (%.100s); try: sudo py-spy dump --pid %d",
			rank, *text ? text : "no answer", (int)pid);
	} else {
		rs_message("the Python stack of rank %d (pid %d):", rank, (int)pid);
		print_threads(text, pid);
	}
}
