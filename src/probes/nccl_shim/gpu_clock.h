/*
 * gpu_clock.h - CUDA only tells the time between two events, so each context has a base event from
 * which the others count. Readers fit the result to the host's clock. The poller's alone.
 */
#ifndef RS_SHIM_GPU_CLOCK_H
#define RS_SHIM_GPU_CLOCK_H

#include <stdint.h>

struct rs_shim_clock;

/* Shared by all who use the context. NULL when out of memory. */
struct rs_shim_clock *rs_shim_clock_open(void *context);
/* Accepts NULL. */
void rs_shim_clock_close(struct rs_shim_clock *clock);

/* The time of an event that has happened, or 0. */
uint64_t rs_shim_clock_read(const struct rs_shim_clock *clock, void *event);
/* The same, counted from an event whose time is known. */
uint64_t rs_shim_clock_read_from(void *known, uint64_t known_ns, void *event);
/* May keep the event as its base, and leave another or NULL in its place. */
void rs_shim_clock_offer(struct rs_shim_clock *clock, void **event, uint64_t event_ns);

#endif
