/*
 * flush.h - asks CUPTI for its buffers only when that is safe. With CUPTI 13.0, a flush before the
 * first traced kernel makes that kernel fault if it is a CUDA graph's. So there is none until an
 * ordinary kernel has been launched, and none during a graph's capture.
 */
#ifndef RS_CUPTI_FLUSH_H
#define RS_CUPTI_FLUSH_H

#include "probes/cupti/abi.h"

/* Returns CUPTI's result. */
int rs_cupti_watch_captures(void *subscriber);
/* Tracing has begun. */
void rs_cupti_await_kernel(void);
/* For each callback of the driver's domain. */
void rs_cupti_note_driver_call(uint32_t id, const struct rs_cupti_call *call);

/* From the collector's thread. */
void rs_cupti_flush_if_safe(void);

#endif
