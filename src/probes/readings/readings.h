/* readings.h - samples of the host and its hardware. For the sampler, which holds its lock. */
#ifndef RS_READINGS_READINGS_H
#define RS_READINGS_READINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "format/vocabulary.h"

/* Also the message that the node's helper sends. */
struct rs_reading_message {
	uint64_t value;
	uint8_t metric;
	char device[55]; /* a GPU's bus id or a port's name; empty for neither */
};

/* A value is one span until it changes. */
void rs_readings_put(const struct rs_reading_message *reading);
/* Ends those that have not been put for so long, as when the helper hangs in a driver. */
void rs_readings_expire(int64_t age_ns);
void rs_readings_forget(void);

/* What holds this process back. `storage_share` is of the time since the last call. */
void rs_host_sample(double storage_share);
void rs_host_sample_node(void);
void rs_host_forget(void);

/* The node's own facts, if this process is the one of its job that has been chosen for them. */
void rs_node_sample(bool uses_gpu);
void rs_node_forget(void);

/* In the helper process. Each sends its readings until nobody listens, or has none and returns. */
void rs_gpus_serve(void);
void rs_ports_serve(void);
void rs_helper_send(enum rs_metric metric, const char *device, uint64_t value);
/* Waits for the next round. Ends the process once its rank has gone. */
void rs_helper_rest(void);

/* The folder of InfiniBand and RoCE devices. */
struct rs_path rs_ports_folder(void);

/* By how much a counter has risen. The first reading, and one after a reset, give 0. */
struct rs_counter {
	int64_t last;
	bool is_known;
};

static inline uint64_t rs_counter_rise(struct rs_counter *counter, int64_t now)
{
	int64_t rise = counter->is_known && now > counter->last ? now - counter->last : 0;

	*counter = (struct rs_counter){ now, now >= 0 };
	return (uint64_t)rise;
}

#endif
