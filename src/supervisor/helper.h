/*
 * helper.h - a child process that works in the output folder for `run`.
 *
 * A call into a stalled file system may never return, so `run` makes none itself, and waits for
 * a helper only for a limited time. A helper holds none of the job's descriptors.
 */
#ifndef RS_SUPERVISOR_HELPER_H
#define RS_SUPERVISOR_HELPER_H

#include <sys/types.h>

#include "supervisor/setup.h"

enum {
	RS_HELPER_PACKET_BYTES = 1 << 16, /* the most that an rs_out writes at once */
	RS_HELPER_TAIL_ENTRIES = 1 << 15, /* of each sort, that a helper reads of all processes */
};

struct rs_helper {
	pid_t pid;
	int socket; /* of packets, or -1; the other end is the helper's standard error */
};

/* Only SIGKILL ends `work` early. Returns 0 or -errno. Call rs_helper_fini() either way. */
int rs_helper_init(struct rs_helper *helper, void (*work)(const struct rs_setup *setup),
		   const struct rs_setup *setup);
/* Kills it. May be called again. */
void rs_helper_fini(struct rs_helper *helper);

#endif
