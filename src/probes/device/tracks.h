/* tracks.h - pairs the events that kernels store into spans. One thread at a time. */
#ifndef RS_PROBES_DEVICE_TRACKS_H
#define RS_PROBES_DEVICE_TRACKS_H

#include "probes/device/readings.h"
#include "recorder/table.h"

enum {
	RS_MOST_DEVICE_NAMES = 64,
	RS_DEVICE_EVENT_BYTES = 16
};

struct rs_device_track {
	uint64_t cursor;
	uint64_t open, shown; /* a bit for each name; a shown span has a slot already */
	uint64_t lost_events;
};

struct rs_device_begin {
	uint64_t gpu_ns, bytes;
	rs_ref slot;
};

struct rs_device_set {
	uint64_t *rings; /* as ringside/device.cuh lays them out */
	uint32_t track_count, ring_shift, name_count;
	int32_t number;
	uint8_t device;
	uint16_t names[RS_MOST_DEVICE_NAMES];
	struct rs_device_track *tracks;
	struct rs_device_begin *begins; /* by track, then name */
	struct rs_device_clock *clock;
};

/* Records what has arrived, open spans included. False if nothing had. */
bool rs_device_set_collect(struct rs_device_set *set);

#endif
