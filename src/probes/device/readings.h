/* readings.h - notes when the host saw a GPU's times, so that readers can fit the two clocks. */
#ifndef RS_PROBES_DEVICE_READINGS_H
#define RS_PROBES_DEVICE_READINGS_H

#include <stdint.h>

/* One for each GPU. Zeroed is new. */
struct rs_device_clock {
	uint64_t latest_ns;
	uint64_t best_gpu_ns, best_ticks; /* the promptest reading of late */
};

/* Events hold only the timer's low bits. Gives a time that never wraps and is never 0. */
uint64_t rs_device_clock_widen(struct rs_device_clock *clock, uint64_t low_ns);
/* That time has just been seen. */
void rs_device_clock_saw(struct rs_device_clock *clock, uint8_t device, uint64_t gpu_ns);

#endif
