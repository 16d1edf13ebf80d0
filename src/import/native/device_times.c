#include "import/native/device_times.h"

void rs_device_times_saw(struct rs_device_times *times, uint8_t device, uint64_t gpu_ns,
			 int64_t seen_ns)
{
	while (times->timers.count <= device)
		*RS_PUSH(times->timers) = (struct rs_gpu_timer){ 0 };
	rs_gpu_timer_saw(&times->timers.items[device], gpu_ns, seen_ns, true);
}

/* Each end goes by the fit at its own time, so that spans which nest or meet still do. */
static int64_t host_ns(struct rs_gpu_timer *timer, int64_t gpu_ns)
{
	return rs_gpu_timer_host_ns(timer, (uint64_t)gpu_ns, (uint64_t)gpu_ns);
}

void rs_device_times_finish(struct rs_device_times *times, struct rs_rank *rank)
{
	RS_EACH(timer, times->timers)
		rs_gpu_timer_fit(timer);
	RS_EACH(span, times->spans) {
		if (span->detail >= times->timers.count ||
		    !times->timers.items[span->detail].windows.count) {
			rank->lost[RS_LOST_SPANS]++; /* its readings were dropped */
			continue;
		}
		struct rs_gpu_timer *timer = &times->timers.items[span->detail];
		span->start_ns = host_ns(timer, span->start_ns);
		int64_t end_ns = span->end_ns ? host_ns(timer, span->end_ns) : RS_NO_TIME;
		span->end_ns = span->end_ns ? RS_MAX(span->start_ns, end_ns) : RS_NO_TIME;
		*RS_PUSH(rank->spans) = *span;
	}
	RS_EACH(timer, times->timers)
		RS_CLEAR(timer->windows);
	RS_CLEAR(times->timers);
	RS_CLEAR(times->spans);
}
