/* gpu_timer.h - puts a GPU's own times on its host's clock, with offset and drift. */
#ifndef RS_IMPORT_GPU_TIMER_H
#define RS_IMPORT_GPU_TIMER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"
#include "format/tick_clock.h"

/* Offsets are host time less GPU time, both counted from the timer's origin. */
struct rs_gpu_sample {
	double at_ns, offset_ns;
};

struct rs_gpu_window {
	int64_t number;
	struct rs_gpu_sample upper, lower; /* the tightest bounds on the offset */
	bool has_upper, has_lower, has_prompt;
	double offset_ns, drift; /* fitted, at GPU time upper.at_ns */
};

/* Zeroed is empty. */
struct rs_gpu_timer {
	uint64_t origin_gpu_ns;
	int64_t origin_host_ns;
	RS_ARRAY(struct rs_gpu_window) windows;
	size_t last_used;
	struct rs_gpu_sample latest_seen;
	uint64_t tick_ns; /* 0 if its times are nanoseconds */
};

/* A window lasts about 34 ms, and keeps only its best samples. */
static inline int64_t rs_gpu_window_number(const struct rs_gpu_timer *timer, uint64_t gpu_ns)
{
	return (int64_t)(gpu_ns - timer->origin_gpu_ns) >> 25;
}

static inline struct rs_gpu_sample rs_gpu_sample_of(const struct rs_gpu_timer *timer,
						    uint64_t gpu_ns, int64_t host_ns)
{
	double at_ns = (double)(int64_t)(gpu_ns - timer->origin_gpu_ns);

	return (struct rs_gpu_sample){ at_ns, (double)(host_ns - timer->origin_host_ns) - at_ns };
}

struct rs_gpu_window *rs_gpu_timer_open_window(struct rs_gpu_timer *timer, uint64_t gpu_ns,
					       int64_t host_ns);

static inline struct rs_gpu_window *rs_gpu_timer_window(struct rs_gpu_timer *timer, uint64_t gpu_ns,
							int64_t host_ns)
{
	size_t count = timer->windows.count;

	return count && timer->windows.items[count - 1].number ==
				       rs_gpu_window_number(timer, gpu_ns)
		       ? &timer->windows.items[count - 1]
		       : rs_gpu_timer_open_window(timer, gpu_ns, host_ns);
}

/* The host saw that time at seen_ns. A prompt sample was waited for, not found by chance. */
static inline void rs_gpu_timer_saw(struct rs_gpu_timer *timer, uint64_t gpu_ns, int64_t seen_ns,
				    bool is_prompt)
{
	struct rs_gpu_window *window = rs_gpu_timer_window(timer, gpu_ns, seen_ns);
	struct rs_gpu_sample sample = rs_gpu_sample_of(timer, gpu_ns, seen_ns);

	if (!window->has_upper || sample.offset_ns < window->upper.offset_ns)
		window->upper = sample;
	timer->latest_seen = sample;
	window->has_upper = true;
	window->has_prompt |= is_prompt;
}

/* That time came after called_ns. */
static inline void rs_gpu_timer_followed(struct rs_gpu_timer *timer, uint64_t gpu_ns,
					 int64_t called_ns)
{
	struct rs_gpu_window *window = rs_gpu_timer_window(timer, gpu_ns, called_ns);
	struct rs_gpu_sample sample = rs_gpu_sample_of(timer, gpu_ns, called_ns);

	if (!window->has_lower || sample.offset_ns > window->lower.offset_ns)
		window->lower = sample;
	window->has_lower = true;
}

/* Once all samples are in. Notices a timer that counts slower ticks, as RCCL's may. */
void rs_gpu_timer_find_tick(struct rs_gpu_timer *timer);
/* Takes over the samples of another, unless the two cannot be the same GPU. */
bool rs_gpu_timer_absorb(struct rs_gpu_timer *timer, struct rs_gpu_timer *other);
void rs_gpu_timer_fit(struct rs_gpu_timer *timer);
/* Makes that window the last used, if there is such a one. */
void rs_gpu_timer_seek(struct rs_gpu_timer *timer, int64_t number);

/* After the fit; needs at least one sample. Both ends of a span go by the fit at `near`. */
static inline int64_t rs_gpu_timer_host_ns(struct rs_gpu_timer *timer, uint64_t gpu_ns,
					   uint64_t near)
{
	if (timer->tick_ns) {
		gpu_ns *= timer->tick_ns;
		near *= timer->tick_ns;
	}
	if (timer->windows.items[timer->last_used].number != rs_gpu_window_number(timer, near))
		rs_gpu_timer_seek(timer, rs_gpu_window_number(timer, near));
	const struct rs_gpu_window *window = &timer->windows.items[timer->last_used];
	double at_ns = (double)(int64_t)(gpu_ns - timer->origin_gpu_ns);
	double offset_ns = window->offset_ns + window->drift * (at_ns - window->upper.at_ns);
	/* Rounded as by rint(), in two steps for its twelve, so that a duration stays exact. */
	return timer->origin_host_ns + rs_bounded_ns(at_ns + (offset_ns + 0x1.8p52 - 0x1.8p52));
}

#endif
