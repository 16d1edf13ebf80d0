/* replay.h - makes operations of the marks that replays leave. The poller's. */
#ifndef RS_WITNESS_REPLAY_H
#define RS_WITNESS_REPLAY_H

#include "probes/witness/queue.h"

/* Hands the GPU's new marks to their witnesses. */
void rs_replay_read_marks(struct rs_gpu *gpu);
/* Numbers the witness's replays and eager launches in the order of their marks. */
void rs_replay_take_marks(struct rs_witness *witness);
/* Lets go of the last replay's operations. */
void rs_replay_conclude(struct rs_witness *witness, enum rs_state state);

#endif
