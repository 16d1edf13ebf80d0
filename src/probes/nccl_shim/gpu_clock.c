#include "probes/nccl_shim/gpu_clock.h"

#include <stdlib.h>

#include "probes/nccl_shim/driver.h"
#include "recorder/clock.h"

/* A float holds a second to within 60 ns. */
#define OLDEST_BASE_NS 1000000000

struct rs_shim_clock {
	void *context, *base;
	unsigned long long context_id;
	uint64_t base_ns;
	unsigned users;
	struct rs_shim_clock *next;
};

static struct rs_shim_clock *clocks;

struct rs_shim_clock *rs_shim_clock_open(void *context)
{
	struct rs_shim_clock *clock = clocks;
	unsigned long long id = 0;
	bool has_id = rs_driver.get_context_id && !rs_driver.get_context_id(context, &id);

	while (clock && clock->context != context)
		clock = clock->next;
	if (!clock) {
		if (!(clock = calloc(1, sizeof *clock)))
			return NULL;
		*clock = (struct rs_shim_clock){ .context = context, .next = clocks };
		clocks = clock;
	}
	/* A reset of the device keeps the context's address, and frees its events. */
	if (has_id ? id != clock->context_id : !clock->users)
		clock->base = NULL;
	clock->context_id = id;
	clock->users++;
	return clock;
}

void rs_shim_clock_close(struct rs_shim_clock *clock)
{
	if (clock)
		clock->users--;
}

uint64_t rs_shim_clock_read_from(void *known, uint64_t known_ns, void *event)
{
	float ms = 0;

	if (rs_driver.get_elapsed_ms(&ms, known, event))
		return 0;
	return known_ns + (uint64_t)(int64_t)((double)ms * 1e6 + 0.5);
}

uint64_t rs_shim_clock_read(const struct rs_shim_clock *clock, void *event)
{
	return clock->base ? rs_shim_clock_read_from(clock->base, clock->base_ns, event)
			   : (uint64_t)rs_system_ns(CLOCK_MONOTONIC);
}

void rs_shim_clock_offer(struct rs_shim_clock *clock, void **event, uint64_t event_ns)
{
	void *earlier = clock->base;

	if (earlier && (int64_t)(event_ns - clock->base_ns) < OLDEST_BASE_NS)
		return;
	clock->base = *event;
	clock->base_ns = event_ns;
	*event = earlier;
}
