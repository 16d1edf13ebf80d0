/* progress.h - one look at a witness's launches. The poller's. */
#ifndef RS_WITNESS_PROGRESS_H
#define RS_WITNESS_PROGRESS_H

#include "probes/witness/queue.h"

/* `round` differs for each look at all witnesses. Returns whether more is to come unannounced. */
bool rs_progress_poll(struct rs_witness *witness, uint64_t round);
/* Lets go of all its operations. A state in flight leaves them as they stand. */
void rs_progress_give_up(struct rs_witness *witness, enum rs_state state);
/* After giving up. Frees its launches and their events. */
void rs_progress_free(struct rs_witness *witness);

#endif
