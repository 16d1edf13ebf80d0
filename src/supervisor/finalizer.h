/*
 * finalizer.h - the helper that makes the output folder, finalizes what is in it, and sums it up.
 */
#ifndef RS_SUPERVISOR_FINALIZER_H
#define RS_SUPERVISOR_FINALIZER_H

#include "store/finalize.h"
#include "supervisor/helper.h"

struct rs_finalizer {
	struct rs_helper helper;
	bool has_answered;
};

/*
 * Starts the finalizer, which creates the folder. Returns 0, -ETIMEDOUT if the folder has not
 * answered in time, or why it cannot be written. Call rs_finalizer_fini() either way.
 */
int rs_finalizer_init(struct rs_finalizer *finalizer, const struct rs_setup *setup);
void rs_finalizer_fini(struct rs_finalizer *finalizer);

/* Has a process's folder finalized. The exit may be NULL. Never waits: false means try again. */
bool rs_finalizer_add(struct rs_finalizer *finalizer, const char *folder,
		      const struct rs_exit *seen_exit);
/*
 * Prints the summary of those folders. Returns 0, -ETIMEDOUT, or -EPIPE if the finalizer has died.
 */
int rs_finalizer_summarize(struct rs_finalizer *finalizer, bool job_failed);

#endif
