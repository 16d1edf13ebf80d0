/*
 * timing.h - from a launch's timed events, and NCCL's stamps, to its kernel's times. The poller's.
 */
#ifndef RS_WITNESS_TIMING_H
#define RS_WITNESS_TIMING_H

#include "probes/witness/queue.h"

/* Once its events have happened. Gives its operations their times, if those are sure enough. */
void rs_timing_measure(struct rs_launch *launch);
/* Once its anchor's event has happened and the marks have been read, or when it never will. */
void rs_timing_take_anchor(struct rs_launch *launch, bool has_happened);
/* Gives each stamp to the finished launch in whose window it lies. */
void rs_timing_take_stamps(struct rs_witness *witness);

#endif
