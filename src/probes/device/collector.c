#include "probes/device/collector.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "recorder/clock.h"
#include "recorder/thread.h"

#define PAUSE_NS RS_MS
#define IDLE_PAUSE_NS (5 * RS_MS)
#define PAUSES_UNTIL_IDLE 1000
/*
 * Polling sees an event up to a pause late, which is too coarse to fit the clocks by. So now and
 * then the thread listens: it polls with no pause until it catches an event as it arrives.
 */
#define LISTEN_PERIOD_NS (100 * RS_MS)
#define LISTEN_NS (2 * RS_MS)
#define FIRST_LISTEN_NS (50 * RS_MS) /* a kernel is likely to follow the opening of a set */
#define CATCHES 8

static struct {
	pthread_mutex_t lock;
	struct rs_device_set sets[RS_MOST_DEVICE_SETS];
	uint32_t set_count;
	struct rs_device_clock clocks[UINT8_MAX + 1];
	uint32_t waiters; /* a mutex is not fair to them while the thread listens */
} collector = { PTHREAD_MUTEX_INITIALIZER };

static void lock_before_the_thread(void)
{
	__atomic_fetch_add(&collector.waiters, 1, __ATOMIC_RELAXED);
	pthread_mutex_lock(&collector.lock);
	__atomic_fetch_sub(&collector.waiters, 1, __ATOMIC_RELAXED);
}

static bool collect_and_unlock(void)
{
	bool has_news = false;

	for (uint32_t i = 0; i < collector.set_count; i++)
		has_news |= rs_device_set_collect(&collector.sets[i]);
	pthread_mutex_unlock(&collector.lock);
	return has_news;
}

static bool collect(void)
{
	return !RS_LOAD(collector.waiters) && !pthread_mutex_trylock(&collector.lock) &&
	       collect_and_unlock();
}

static void listen_for(int64_t ns)
{
	int64_t until_ns = rs_system_ns(CLOCK_MONOTONIC) + ns;

	for (int caught = 0; caught < CATCHES && rs_system_ns(CLOCK_MONOTONIC) < until_ns;)
		caught += collect();
}

static void *run(void *unused)
{
	int64_t listened_ns = 0;

	(void)unused;
	for (uint32_t known = 0, quiet = 0;;) {
		if (rs_wait_while(&collector.set_count, known,
				  quiet < PAUSES_UNTIL_IDLE ? PAUSE_NS : IDLE_PAUSE_NS)) {
			known = RS_LOAD(collector.set_count);
			quiet = 0;
			listen_for(FIRST_LISTEN_NS);
			continue;
		}
		quiet = collect() ? 0 : quiet + (quiet < PAUSES_UNTIL_IDLE);
		if (!quiet && rs_system_ns(CLOCK_MONOTONIC) - listened_ns > LISTEN_PERIOD_NS) {
			listen_for(LISTEN_NS);
			listened_ns = rs_system_ns(CLOCK_MONOTONIC);
		}
	}
	return NULL;
}

/* The rings are our own memory, so this is safe whether or not CUDA has shut down. */
static void collect_at_exit(void)
{
	int saved_errno = errno;

	lock_before_the_thread();
	collect_and_unlock();
	errno = saved_errno;
}

/* The child has neither the rings nor the thread. */
static void in_forked_child(void)
{
	memset(&collector, 0, sizeof collector);
	pthread_mutex_init(&collector.lock, NULL);
}

static void watch_process(void)
{
	pthread_atfork(NULL, NULL, in_forked_child);
	atexit(collect_at_exit);
}

bool rs_device_collector_is_full(void)
{
	return RS_LOAD(collector.set_count) == RS_MOST_DEVICE_SETS;
}

int rs_device_collector_add(const struct rs_device_set *set)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_process);
	lock_before_the_thread();
	uint32_t number = collector.set_count;
	int err = rs_device_collector_is_full() ? -ENOSPC : 0;
	if (!number)
		err = rs_thread_start("ringside-device", run, NULL);
	if (!err) {
		collector.sets[number] = *set;
		collector.sets[number].number = (int32_t)number;
		collector.sets[number].clock = &collector.clocks[set->device];
		rs_set_and_wake(&collector.set_count, number + 1);
	}
	pthread_mutex_unlock(&collector.lock);
	return err;
}
