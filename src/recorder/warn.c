#include "recorder/warn.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "recorder/journal.h"

static const char *const codes[RS_TROUBLE_COUNT] = {
	[RS_TROUBLE_STORAGE] = "storage",
	[RS_TROUBLE_SETTING] = "bad-setting",
	[RS_TROUBLE_KERNEL_EVENTS] = "kernel-events-off",
	[RS_TROUBLE_NEXT_PLUGIN] = "next-plugin",
	[RS_TROUBLE_DEVICE] = "device-spans-off",
	[RS_TROUBLE_DEVICE_TRACKS] = "device-tracks",
	[RS_TROUBLE_TORCH] = "pytorch-probe",
	[RS_TROUBLE_GPU] = "no-gpu-events",
	[RS_TROUBLE_GPU_TAIL] = "tail-missing",
	[RS_TROUBLE_TORCH_PROFILER] = "cupti-taken",
	[RS_TROUBLE_PEER_COPIES] = "peer-copies-unseen",
	[RS_TROUBLE_STACKS] = "no-stacks",
};

/* A closed pipe or a file size limit must not turn a warning into a fatal signal. */
static void print_harmlessly(const char *line, size_t length)
{
	sigset_t fatal, before;

	sigemptyset(&fatal);
	sigaddset(&fatal, SIGPIPE);
	sigaddset(&fatal, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &fatal, &before);
	if (write(STDERR_FILENO, line, length) < 0 && (errno == EPIPE || errno == EFBIG))
		sigtimedwait(&fatal, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void rs_warn(enum rs_trouble trouble, const char *format, ...)
{
	static bool warned[RS_TROUBLE_COUNT];
	char message[1024], line[sizeof message + 16];
	int saved_errno = errno;
	va_list args;

	if (__atomic_exchange_n(&warned[trouble], true, __ATOMIC_RELAXED))
		return;
	va_start(args, format);
	vsnprintf(message, sizeof message, format, args);
	va_end(args);
	for (char *at = message; *at; at++)
		if ((unsigned char)*at < ' ')
			*at = '?';
	rs_journal_add(&(struct rs_catalog_record){
		.type = RS_CATALOG_WARNING, .key = codes[trouble], .text = message });
	print_harmlessly(line, (size_t)snprintf(line, sizeof line, "ringside: %s\n", message));
	errno = saved_errno;
}
