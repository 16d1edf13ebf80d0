/* finalize.h - folding the ring of a process that has ended into its folder. */
#ifndef RS_STORE_FINALIZE_H
#define RS_STORE_FINALIZE_H

#include <stdint.h>

#include "format/vocabulary.h"

/*
 * On starting, a recorder sends the path of its process folder as one datagram to each abstract
 * Unix socket that this variable names: without its leading zero byte, innermost `run` first, and
 * parted by colons.
 */
#define RS_WATCHER_VARIABLE "RINGSIDE_WATCHER"

/* How and when a process ended, as seen from outside. */
struct rs_exit {
	enum rs_ending ending;
	int64_t status; /* as the format has it */
	int64_t realtime_ns;
};

/*
 * Moves what the process's ring still holds into its folder and removes the ring. The exit
 * (or NULL) counts only if the process did not record its own exit. Returns 0, also when there is
 * no ring, -EBUSY while the process lives, or another negative errno; a failure loses nothing,
 * and leaves a ring on the node pending.
 */
int rs_finalize(const char *process_folder, const struct rs_exit *seen_exit);

/* Whether this node has a ring or a pending state whose process has ended. */
bool rs_has_orphans(void);
/* Parks this user's orphaned rings on this node. It waits for no output folder. */
void rs_make_orphans_pending(void);
/* Finalizes, or removes if their folder is gone, this user's orphaned rings on this node. */
void rs_finalize_orphans(void);

#endif
