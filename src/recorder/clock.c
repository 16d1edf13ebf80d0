#include "recorder/clock.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "recorder/settings.h"

struct rs_clock rs_clock = { .ns_per_tick = 1 };

/* The kernel uses the processor's counter only when it is steady and equal on all cores. */
static bool kernel_trusts_counter(void)
{
	char name[32] = "";
	int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
		      O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	ssize_t length = read(fd, name, sizeof name - 1);
	close(fd);
	return length > 0 &&
	       (strcmp(name, "tsc\n") == 0 || strcmp(name, "arch_sys_counter\n") == 0);
}

void rs_clock_start(void)
{
	const char *chosen = rs_setting("RINGSIDE_CLOCK");

	rs_clock.uses_counter =
		!(chosen && strcmp(chosen, "system") == 0) && kernel_trusts_counter();
	rs_clock.origin = rs_clock_read();
	RS_STORE(rs_clock.coarse_ticks, rs_clock.origin.ticks);
}

/* Keeps the quickest of a few tries, as any one may be interrupted. */
struct rs_beat rs_clock_read(void)
{
	struct rs_beat best = { 0 };
	int64_t quickest = INT64_MAX;

	for (int try = 0; try < 5; try++) {
		int64_t before = rs_system_ns(CLOCK_MONOTONIC);
		uint64_t ticks = rs_ticks();
		int64_t realtime = rs_system_ns(CLOCK_REALTIME);
		int64_t took = rs_system_ns(CLOCK_MONOTONIC) - before;
		if (took < quickest) {
			quickest = took;
			best = (struct rs_beat){ ticks, before + took / 2, realtime };
		}
	}
	if (!rs_clock.uses_counter)
		best.ticks = (uint64_t)best.monotonic_ns;
	return best;
}

struct rs_beat rs_clock_beat(void)
{
	struct rs_beat now = rs_clock_read();

	if (now.ticks > rs_clock.origin.ticks && now.monotonic_ns > rs_clock.origin.monotonic_ns) {
		double rate = (double)(now.monotonic_ns - rs_clock.origin.monotonic_ns) /
			      (double)(now.ticks - rs_clock.origin.ticks);
		__atomic_store(&rs_clock.ns_per_tick, &rate, __ATOMIC_RELAXED);
	}
	RS_STORE(rs_clock.coarse_ticks, now.ticks);
	return now;
}
