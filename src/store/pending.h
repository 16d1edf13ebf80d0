/*
 * pending.h - the state of a dead process that waits on its node for its folder to take it.
 *
 * It replaces the ring, and counts only once the ring has gone. Whoever looks for the ring, then
 * for this, then in the folder, so finds one of them whole.
 */
#ifndef RS_STORE_PENDING_H
#define RS_STORE_PENDING_H

#include "store/files.h"

#define RS_PENDING_SUFFIX ".state"

/* Empty unless the ring's path is one on the node. */
struct rs_path rs_pending_path(const char *ring_path);

/* Puts the state in the ring's place. Touches no other folder, and a failure leaves the ring. */
int rs_pending_write(const char *ring_path, const struct rs_buffer *state,
		     const char *process_folder);

/* Gives a whole state file and its folder. -ENOENT if none is pending; else as rs_state_parse(). */
int rs_pending_read(const char *ring_path, struct rs_buffer *state, struct rs_path *process_folder);

#endif
