/*
 * capture.h - keeps flushes out of the capture of CUDA graphs. With CUPTI 13.0, a flush during a
 * capture can make that graph's kernels fault when it is launched.
 */
#ifndef RS_CUPTI_CAPTURE_H
#define RS_CUPTI_CAPTURE_H

#include "probes/cupti/abi.h"

/* Returns CUPTI's result. Pass each callback of the driver's domain on to the next function. */
int rs_cupti_watch_captures(void *subscriber);
void rs_cupti_note_driver_call(uint32_t id, const struct rs_cupti_call *call);

/* Asks CUPTI for its complete buffers, unless a capture is under way. */
void rs_cupti_flush_if_safe(void);

#endif
