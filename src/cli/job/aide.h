/*
 * aide.h - a child process that works in the output folder for `run`.
 *
 * A call into a stalled file system may never return, so `run` makes none itself, and waits for
 * an aide only for a limited time. An aide holds none of the job's descriptors.
 */
#ifndef RS_CLI_JOB_AIDE_H
#define RS_CLI_JOB_AIDE_H

#include <sys/types.h>

#include "cli/job/setup.h"

enum {
	RS_AIDE_PACKET_BYTES = 1 << 16 /* the most that an rs_out writes at once */
};

struct rs_aide {
	pid_t pid;
	int socket; /* of packets, or -1; the other end is the aide's standard error */
};

/* Only SIGKILL ends `work` early. Returns 0 or -errno. Call rs_aide_fini() either way. */
int rs_aide_init(struct rs_aide *aide, void (*work)(const struct rs_setup *setup),
		 const struct rs_setup *setup);
/* Kills it. May be called again. */
void rs_aide_fini(struct rs_aide *aide);

#endif
