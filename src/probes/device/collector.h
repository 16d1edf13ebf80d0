/* collector.h - the thread that moves kernels' events into the recording. */
#ifndef RS_PROBES_DEVICE_COLLECTOR_H
#define RS_PROBES_DEVICE_COLLECTOR_H

#include "probes/device/tracks.h"

enum {
	RS_MOST_DEVICE_SETS = 64
};

bool rs_device_collector_is_full(void);
/* Any thread. Numbers the set, gives it its clock and keeps it for good. Returns 0 or -errno. */
int rs_device_collector_add(const struct rs_device_set *set);

#endif
