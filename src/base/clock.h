/* clock.h - the time now. */
#ifndef RS_BASE_CLOCK_H
#define RS_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline int64_t rs_now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int64_t rs_now_ms(void)
{
	return rs_now_ns(CLOCK_MONOTONIC) / 1000000;
}

#endif
