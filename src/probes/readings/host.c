/* What the kernel's own accounts say. None of these files can wait for a device. */
#include <unistd.h>

#include "probes/readings/readings.h"
#include "recorder/clock.h"
#include "store/kernel_files.h"

enum {
	MEMORY_ROUNDS = 5, /* the kernel sums a cgroup's figures on each read */
	LEAST_PCT = 3,     /* less is noise, and would only fill the recording */
};

/* A counter of time, as a share of the time that has passed. */
struct timer {
	struct rs_counter counter;
	int64_t read_ns;
};

static struct {
	unsigned round;
	struct rs_path cpu_stat, memory_stat;
	int64_t memory_limit;
	struct timer runnable, throttled, memory_stalled, storage_stalled;
} host;

static void put_share(enum rs_metric metric, double share)
{
	uint64_t pct = share < 1 ? (uint64_t)(100 * share) : 100;

	rs_readings_put(&(struct rs_reading_message){ pct < LEAST_PCT ? 0 : pct, (uint8_t)metric });
}

static void put_timer(enum rs_metric metric, struct timer *timer, int64_t count, double ns_each)
{
	int64_t now_ns = rs_system_ns(CLOCK_MONOTONIC);
	double rise_ns = (double)rs_counter_rise(&timer->counter, count) * ns_each;

	if (count >= 0)
		put_share(metric, rise_ns / (double)(now_ns - timer->read_ns));
	timer->read_ns = now_ns;
}

static void find_limits(void)
{
	int64_t quota;
	struct rs_path cpu =
		rs_cgroup_with_limit(getpid(), "cpu", "cpu.max", "cpu.cfs_quota_us", &quota);
	struct rs_path memory = rs_cgroup_with_limit(getpid(), "memory", "memory.max",
						     "memory.limit_in_bytes", &host.memory_limit);

	host.cpu_stat = *cpu.text ? rs_path_of("%s/cpu.stat", cpu.text) : cpu;
	host.memory_stat = *memory.text ? rs_path_of("%s/memory.stat", memory.text) : memory;
}

/* Each figure has one name in version 2 of cgroups, and another in version 1. */
static void sample_limits(void)
{
	if (*host.cpu_stat.text) {
		struct rs_kernel_text stat = rs_kernel_text_of(host.cpu_stat.text);
		int64_t us = rs_kernel_field(&stat, "throttled_usec ");
		put_timer(RS_METRIC_CPU_THROTTLED, &host.throttled,
			  us >= 0 ? us : rs_kernel_field(&stat, "throttled_time "),
			  us >= 0 ? 1e3 : 1);
	}
	if (*host.memory_stat.text && host.round % MEMORY_ROUNDS == 1) {
		struct rs_kernel_text stat = rs_kernel_text_of(host.memory_stat.text);
		int64_t bytes = rs_kernel_field(&stat, "total_rss ");
		bytes = bytes >= 0 ? bytes : rs_kernel_field(&stat, "anon ");
		if (bytes >= 0)
			put_share(RS_METRIC_MEMORY_USED, (double)bytes / (double)host.memory_limit);
	}
}

void rs_host_sample(double storage_share)
{
	if (!host.round++)
		find_limits();
	put_timer(RS_METRIC_CPU_WAIT, &host.runnable, rs_kernel_column("/proc/self/schedstat", 1),
		  1);
	put_share(RS_METRIC_STORAGE_WAIT, storage_share);
	sample_limits();
}

void rs_host_sample_node(void)
{
	struct rs_kernel_text memory = rs_kernel_text_of("/proc/pressure/memory");
	struct rs_kernel_text storage = rs_kernel_text_of("/proc/pressure/io");

	put_timer(RS_METRIC_MEMORY_PRESSURE, &host.memory_stalled,
		  rs_kernel_field(&memory, "total="), 1e3);
	put_timer(RS_METRIC_STORAGE_PRESSURE, &host.storage_stalled,
		  rs_kernel_field(&storage, "total="), 1e3);
}

void rs_host_forget(void)
{
	host = (__typeof__(host)){ 0 };
}
