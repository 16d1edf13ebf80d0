#include "probes/device/readings.h"

#include "recorder/entries.h"
#include "ringside/device.cuh"

#define WINDOW_SHIFT 24 /* about 17 ms; within one, only a prompter reading is worth keeping */

uint64_t rs_device_clock_widen(struct rs_device_clock *clock, uint64_t low_ns)
{
	if (!clock->latest_ns)
		clock->latest_ns = low_ns | (uint64_t)1 << (64 - RINGSIDE_TIME_SHIFT_);
	int64_t step_ns = (int64_t)((low_ns - clock->latest_ns) << RINGSIDE_TIME_SHIFT_) >>
			  RINGSIDE_TIME_SHIFT_;
	return clock->latest_ns += (uint64_t)step_ns;
}

void rs_device_clock_saw(struct rs_device_clock *clock, uint8_t device, uint64_t gpu_ns)
{
	uint64_t ticks = rs_ticks();
	double host_step_ns = (double)(int64_t)(ticks - clock->best_ticks) * rs_ns_per_tick();

	if (gpu_ns >> WINDOW_SHIFT <= clock->best_gpu_ns >> WINDOW_SHIFT &&
	    host_step_ns >= (double)(int64_t)(gpu_ns - clock->best_gpu_ns))
		return;
	clock->best_gpu_ns = gpu_ns;
	clock->best_ticks = ticks;
	rs_span_add(&(struct rs_span_slot){
		.start = ticks,
		.end = ticks,
		.value = gpu_ns,
		.shape = { .kind = RS_SPAN_DEVICE, .detail = device, .clock = RS_CLOCK_READING } });
}
