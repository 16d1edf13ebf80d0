/* gpu_timer.h - puts a GPU's own times on its host's clock, with offset and drift. */
#ifndef RS_IMPORT_GPU_TIMER_H
#define RS_IMPORT_GPU_TIMER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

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
};

/* The host saw that time at seen_ns. A prompt sample was waited for, not found by chance. */
void rs_gpu_timer_saw(struct rs_gpu_timer *timer, uint64_t gpu_ns, int64_t seen_ns, bool is_prompt);
/* That time came after called_ns. */
void rs_gpu_timer_followed(struct rs_gpu_timer *timer, uint64_t gpu_ns, int64_t called_ns);
/* Takes over the samples of another, unless the two cannot be the same GPU. */
bool rs_gpu_timer_absorb(struct rs_gpu_timer *timer, struct rs_gpu_timer *other);
void rs_gpu_timer_fit(struct rs_gpu_timer *timer);
/* After the fit; needs at least one sample. Both ends of a span go by the fit at `near`. */
int64_t rs_gpu_timer_host_ns(struct rs_gpu_timer *timer, uint64_t gpu_ns, uint64_t near);

#endif
