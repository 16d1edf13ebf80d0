/*
 * clock_queue.h - which clocks are worth another try. A try that failed fails again until one of
 * the clock's lanes has a new anchor. Without this, a chain of hosts would take quadratic time.
 */
#ifndef RS_MODEL_CLOCK_QUEUE_H
#define RS_MODEL_CLOCK_QUEUE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

enum {
	RS_CLOCK_WAYS = 4 /* of trying a clock; each has a queue */
};

typedef RS_ARRAY(uint32_t) rs_clock_list;

struct rs_clock_queue {
	struct rs_watched_lane *lanes;
	RS_ARRAY(struct rs_lane_watcher) watchers;
	RS_ARRAY(uint8_t) queued_ways; /* by clock, a bit for each way */
	rs_clock_list waiting[RS_CLOCK_WAYS];
	uint32_t round;
};

void rs_clock_queue_init(struct rs_clock_queue *queue, size_t lane_count);
void rs_clock_queue_fini(struct rs_clock_queue *queue);
/* All of one clock's lanes come before the next clock's. */
void rs_clock_queue_watch(struct rs_clock_queue *queue, uint32_t clock, uint32_t lane);
/* The lane has a new anchor: its watchers join every queue. */
void rs_clock_queue_wake(struct rs_clock_queue *queue, uint32_t lane);
/* Empties one way's queue. The caller clears the list. */
rs_clock_list rs_clock_queue_take(struct rs_clock_queue *queue, unsigned way);

#endif
