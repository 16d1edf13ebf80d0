/* clerk.h - the aide that makes the output folder, seals what is in it, and sums it up. */
#ifndef RS_CLI_JOB_CLERK_H
#define RS_CLI_JOB_CLERK_H

#include "cli/job/aide.h"
#include "format/seal.h"

struct rs_clerk {
	struct rs_aide aide;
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
int rs_clerk_summarize(struct rs_clerk *clerk, bool job_failed);

#endif
