/* clock.h - ticks: the cheapest clock that all threads of the process agree on. */
#ifndef RS_RECORDER_CLOCK_H
#define RS_RECORDER_CLOCK_H

#include <time.h>

#include "format/layout.h"

struct rs_clock {
	bool uses_counter;     /* else a tick is a nanosecond of the monotonic clock */
	uint64_t coarse_ticks; /* as of the last heartbeat */
	double ns_per_tick;
	struct rs_beat origin;
};

extern struct rs_clock rs_clock;

/* Chooses the source and takes the origin. */
void rs_clock_start(void);
/* Reads all three clocks together, and refines the rate by that. One thread at a time. */
struct rs_beat rs_clock_beat(void);
struct rs_beat rs_clock_read(void);

static inline int64_t rs_system_ns(clockid_t id)
{
	struct timespec now;

	clock_gettime(id, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline uint64_t rs_ticks(void)
{
	if (__builtin_expect(rs_clock.uses_counter, 1)) {
#if defined(__x86_64__)
		return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
		uint64_t ticks;
		__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
		return ticks;
#endif
	}
	return (uint64_t)rs_system_ns(CLOCK_MONOTONIC);
}

static inline double rs_ns_per_tick(void)
{
	double rate;

	__atomic_load(&rs_clock.ns_per_tick, &rate, __ATOMIC_RELAXED);
	return rate;
}

#endif
