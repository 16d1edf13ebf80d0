/*
 * clerk.h - a child process that does all of `run`'s work in the output folder.
 *
 * A call into a stalled file system may never return, so `run` makes none itself, and waits for
 * the clerk only for a limited time. The clerk holds none of the job's descriptors.
 */
#ifndef RS_CLI_JOB_CLERK_H
#define RS_CLI_JOB_CLERK_H

#include <sys/types.h>

#include "cli/job/setup.h"
#include "format/seal.h"

struct rs_clerk {
	pid_t pid;
	int socket; /* or -1 */
	bool has_answered;
};

/*
 * Starts the clerk, which creates the folder. Returns 0, -ETIMEDOUT if the folder has not answered
 * in time, or why it cannot be written. Call rs_clerk_fini() either way.
 */
int rs_clerk_init(struct rs_clerk *clerk, const struct rs_setup *setup);
void rs_clerk_fini(struct rs_clerk *clerk);

/* Has a process's folder sealed. The witness may be NULL. Never waits: false means try again. */
bool rs_clerk_seal(struct rs_clerk *clerk, const char *folder, const struct rs_witness *witness);
/* Prints the summary of those folders. Returns 0, -ETIMEDOUT, or -EPIPE if the clerk has died. */
int rs_clerk_summarize(struct rs_clerk *clerk);

#endif
