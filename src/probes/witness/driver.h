/* driver.h - the calls of CUDA's driver that the witness makes. */
#ifndef RS_WITNESS_DRIVER_H
#define RS_WITNESS_DRIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	RS_DRIVER_NOT_READY = 600,
	RS_DRIVER_UNTIMED_EVENT = 2,
};

/* Which part of one graph node another waits for. Zeroed, it waits for the whole. */
struct rs_graph_edge {
	uint8_t from_port, to_port, type, unused[5];
};

/* Each returns 0 for success. */
struct rs_driver {
	int (*get_context)(void **context);
	int (*set_context)(void *context);
	int (*get_device)(int *device);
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

	int (*get_bus_id)(char *id, int size, int device); /* may be NULL */

	/* For markers. */
	bool has_markers;
	int (*get_attribute)(int *value, int attribute, int device);
	int (*load_module)(void **module, const char *text);
	int (*get_function)(void **function, void *module, const char *name);
	int (*register_memory)(void *memory, size_t bytes, unsigned flags);
	int (*get_device_pointer)(uint64_t *pointer, void *memory, unsigned flags);
	int (*launch_kernel)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
			     unsigned block_x, unsigned block_y, unsigned block_z,
			     unsigned shared_bytes, void *stream, void **arguments, void **extra);
	int (*get_capture)(void *stream, int *status, uint64_t *id, void **graph,
			   void *const **nodes, size_t *count);
	int (*add_capture_dependencies)(void *stream, void **nodes, size_t count, unsigned flags);
	int (*get_node_type)(void *node, int *type);
	int (*get_node_dependencies)(void *node, void **nodes, size_t *count);
	int (*add_event_node)(void **node, void *graph, void *const *after, size_t count,
			      void *event);
	int (*add_edges)(void *graph, void *const *from, void *const *to, size_t count);
	int (*remove_edges)(void *graph, void *const *from, void *const *to, size_t count);
	/* NULL before CUDA 12.3. */
	int (*set_capture_edges)(void *stream, void **nodes, const struct rs_graph_edge *edges,
				 size_t count, unsigned flags);
};

extern struct rs_driver rs_driver;

/* Any thread. Fills rs_driver from the driver that the job has loaded, if it has. */
bool rs_driver_find(void);
/* The context in which NCCL works on that device, or on the current one for -1; or NULL. */
void *rs_driver_context_of(int device);

/* Whether the GPU has failed, as by an assertion or a bad address. Its context is then useless. */
bool rs_driver_is_fault(int err);

/* Makes the context current on this thread. Returns the one to go back to. */
void *rs_driver_enter(void *context);
void rs_driver_leave(void *context, void *earlier);

/*
 * While any thread captures a graph, a query or an allocation on another would invalidate the
 * capture, unless that other thread is in the relaxed mode. Returns the mode to restore.
 */
int rs_driver_relax(void);
void rs_driver_restore(int mode);

#endif
