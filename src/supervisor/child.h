/* child.h - runs a command as a child, standing in for it towards signals. */
#ifndef RS_SUPERVISOR_CHILD_H
#define RS_SUPERVISOR_CHILD_H

#include <sys/types.h>

struct rs_job {
	const char *const *command;
	/* Called whenever fd (or -1) is readable, and at least every 100 ms. Must not block. */
	void (*tick)(struct rs_job *job);
	void *context;
	int fd;

	/* Set by rs_job_supervise(). */
	pid_t pid;
	int wait_status;
};

/*
 * Returns 0 when the command has ended, whatever it has left running, or a negative errno if it
 * could not be started. Signals stay blocked from then on, so that none replaces its status.
 */
int rs_job_supervise(struct rs_job *job);
/* The status that a shell would report. If SIGINT killed the job, it kills the caller too. */
int rs_job_exit_status(const struct rs_job *job);

#endif
