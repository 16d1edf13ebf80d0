/* driver.h - the few calls of CUDA's driver that time a launch. None of them waits for the GPU. */
#ifndef RS_SHIM_DRIVER_H
#define RS_SHIM_DRIVER_H

#include <stdbool.h>

enum {
	RS_DRIVER_NOT_READY = 600,
	RS_DRIVER_CAPTURE_RELAXED = 2,
};

/* Each returns 0 for success. */
struct rs_driver {
	int (*get_context)(void **context);
	int (*set_context)(void *context);
	int (*get_device)(int *device);
	int (*get_stream_context)(void *stream, void **context);
	int (*retain_primary_context)(void **context, int device);
	int (*release_primary_context)(int device);
	int (*get_capture_status)(void *stream, int *status);
	int (*exchange_capture_mode)(int *mode);
	int (*create_event)(void **event, unsigned flags);
	int (*destroy_event)(void *event);
	int (*record_event)(void *event, void *stream);
	int (*query_event)(void *event);
	int (*get_elapsed_ms)(float *ms, void *start, void *end);
	int (*get_context_id)(void *context, unsigned long long *id); /* NULL before CUDA 12 */
};

extern struct rs_driver rs_driver;

/* Any thread. Fills rs_driver from the driver that the job has loaded, or warns once. */
bool rs_driver_find(void);
/* The context in which NCCL will use that stream, or NULL. */
void *rs_driver_context_of(void *stream, int device);

#endif
