/* device_times.h - puts spans that were timed inside kernels on the host's clock. */
#ifndef RS_IMPORT_NATIVE_DEVICE_TIMES_H
#define RS_IMPORT_NATIVE_DEVICE_TIMES_H

#include "import/native/gpu_timer.h"
#include "model/model.h"

/* Zeroed is empty. */
struct rs_device_times {
	RS_ARRAY(struct rs_gpu_timer) timers; /* by device */
	RS_ARRAY(struct rs_span) spans;       /* with the GPU's times; an end of 0 is open */
};

void rs_device_times_saw(struct rs_device_times *times, uint8_t device, uint64_t gpu_ns,
			 int64_t seen_ns);
/* Moves the spans to the rank, and leaves `times` empty. */
void rs_device_times_finish(struct rs_device_times *times, struct rs_rank *rank);

#endif
