#include "cli/doctor/checks.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"

enum {
	PATIENCE_MS = 8000
};

void rs_checkup_add(struct rs_checkup *checkup, const char *subject, const char *code,
		    const char *format, ...)
{
	struct rs_text text = { 0 };
	va_list args;

	va_start(args, format);
	rs_text_add_list(&text, format, args);
	va_end(args);
	*RS_PUSH(checkup->checks) =
		(struct rs_check){ subject, rs_model_string(checkup->notes, text.items), !code };
	if (code)
		rs_model_warn(checkup->notes, code, "%s", text.items);
	RS_CLEAR(text);
}

const char *rs_ask_child(struct rs_checkup *checkup, void (*ask)(const char *),
			 const char *argument)
{
	char answer[8192];
	size_t length = 0;
	int ends[2];

	fflush(stdout);
	if (pipe2(ends, O_CLOEXEC))
		return NULL;
	pid_t child = fork();
	if (!child) {
		int nowhere = open("/dev/null", O_RDWR);
		dup2(ends[1], STDOUT_FILENO);
		dup2(nowhere, STDIN_FILENO);
		dup2(nowhere, STDERR_FILENO);
		ask(argument);
		fflush(stdout);
		_exit(0);
	}
	close(ends[1]);
	ssize_t got = 1;
	while (child > 0 && got > 0 &&
	       poll(&(struct pollfd){ .fd = ends[0], .events = POLLIN }, 1, PATIENCE_MS) > 0)
		if ((got = read(ends[0], answer + length, sizeof answer - 1 - length)) > 0)
			length += (size_t)got;
	close(ends[0]);
	if (child > 0) {
		kill(child, SIGKILL);
		waitpid(child, NULL,
			got ? WNOHANG : 0); /* one stuck on a disk cannot be waited for */
	}
	answer[length] = 0;
	return length ? rs_model_string(checkup->notes, answer) : NULL;
}
