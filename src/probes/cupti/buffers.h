/* buffers.h - the memory that CUPTI fills. The job's threads only take and return it. */
#ifndef RS_CUPTI_BUFFERS_H
#define RS_CUPTI_BUFFERS_H

#include <stdbool.h>

#include "probes/cupti/abi.h"

/* CUPTI calls these, from any thread. Buffers are lent zeroed. */
rs_cupti_request rs_cupti_lend;
rs_cupti_delivery rs_cupti_take_back;

/* For the collector. Records what has come back, and drafts what CUPTI has kept for too long. */
void rs_cupti_empty_buffers(bool was_forced);
bool rs_cupti_has_buffers(void);

#endif
