/*
 * The host never sees a GPU time before it happens, so the true offset is the line that the
 * samples rest on: the edge of their lower hull under their middle.
 */
#include "import/native/gpu_timer.h"

#include <math.h>

#define STRETCH_NS 30e9 /* drift is taken as steady for this long */
#define MOST_DRIFT 200e-6
#define LAUNCH_DELAY_NS 5e3
/*
 * Samples that span this long give a timer's rate to within the tolerance, however late they are.
 */
#define SHORTEST_RATE_NS 20e6
#define RATE_TOLERANCE 0.2

static int compare_windows(const void *left, const void *right)
{
	return RS_COMPARE(((const struct rs_gpu_window *)left)->number,
			  ((const struct rs_gpu_window *)right)->number);
}

struct rs_gpu_window *rs_gpu_timer_open_window(struct rs_gpu_timer *timer, uint64_t gpu_ns,
					       int64_t host_ns)
{
	if (!timer->windows.count) {
		timer->origin_gpu_ns = gpu_ns;
		timer->origin_host_ns = host_ns;
	}
	int64_t number = rs_gpu_window_number(timer, gpu_ns);
	for (size_t back = 1; back <= RS_MIN(timer->windows.count, 4); back++)
		if (timer->windows.items[timer->windows.count - back].number == number)
			return &timer->windows.items[timer->windows.count - back];
	struct rs_gpu_window *window = RS_PUSH(timer->windows);
	*window = (struct rs_gpu_window){ .number = number,
					  .upper = rs_gpu_sample_of(timer, gpu_ns, host_ns) };
	return window;
}

static void bound_offset(const struct rs_gpu_timer *timer, double shift_ns, double *lower,
			 double *upper)
{
	RS_EACH(window, timer->windows) {
		double slack_ns = MOST_DRIFT * (fabs(window->upper.at_ns) + STRETCH_NS / 30);
		if (window->has_upper)
			*upper = fmin(*upper, window->upper.offset_ns + shift_ns + slack_ns);
		if (window->has_lower)
			*lower = fmax(*lower, window->lower.offset_ns + shift_ns - slack_ns);
	}
}

static uint64_t gpu_ns_of(const struct rs_gpu_timer *timer, struct rs_gpu_sample sample)
{
	return timer->origin_gpu_ns + (uint64_t)rs_bounded_ns(sample.at_ns);
}

static int64_t host_ns_of(const struct rs_gpu_timer *timer, struct rs_gpu_sample sample)
{
	return timer->origin_host_ns + rs_bounded_ns(sample.at_ns + sample.offset_ns);
}

static void add_samples(struct rs_gpu_timer *timer, struct rs_gpu_timer *other, uint64_t scale)
{
	RS_EACH(window, other->windows) {
		if (window->has_upper)
			rs_gpu_timer_saw(timer, gpu_ns_of(other, window->upper) * scale,
					 host_ns_of(other, window->upper), window->has_prompt);
		if (window->has_lower)
			rs_gpu_timer_followed(timer, gpu_ns_of(other, window->lower) * scale,
					      host_ns_of(other, window->lower));
	}
	RS_CLEAR(other->windows);
}

void rs_gpu_timer_find_tick(struct rs_gpu_timer *timer)
{
	static const uint64_t ticks_ns[] = { 10, 40 }; /* AMD's timers run at 100 and 25 MHz */
	double ticks = timer->latest_seen.at_ns, host_ns = ticks + timer->latest_seen.offset_ns;

	for (size_t i = 0; i < RS_COUNT_OF(ticks_ns) && host_ns > SHORTEST_RATE_NS; i++)
		if (fabs(host_ns / ticks / (double)ticks_ns[i] - 1) < RATE_TOLERANCE) {
			struct rs_gpu_timer unscaled = *timer;
			*timer = (struct rs_gpu_timer){ .tick_ns = ticks_ns[i] };
			add_samples(timer, &unscaled, ticks_ns[i]);
			return;
		}
}

bool rs_gpu_timer_absorb(struct rs_gpu_timer *timer, struct rs_gpu_timer *other)
{
	double lower = -INFINITY, upper = INFINITY;

	bound_offset(timer, 0, &lower, &upper);
	bound_offset(other,
		     (double)(other->origin_host_ns - timer->origin_host_ns) -
			     (double)(int64_t)(other->origin_gpu_ns - timer->origin_gpu_ns),
		     &lower, &upper);
	if (lower > upper || timer->tick_ns != other->tick_ns)
		return false;
	add_samples(timer, other, 1);
	return true;
}

static double slope(struct rs_gpu_sample from, struct rs_gpu_sample to)
{
	return (to.offset_ns - from.offset_ns) / (to.at_ns - from.at_ns);
}

/* NAN when the prompt samples are too few to say. */
static double hull_drift(const struct rs_gpu_window *windows, size_t count)
{
	struct rs_gpu_sample *hull = RS_NEW(struct rs_gpu_sample, count);
	double middle_ns = 0, drift = NAN;
	size_t size = 0, used = 0;

	for (size_t i = 0; i < count; i++) {
		struct rs_gpu_sample sample = windows[i].upper;
		if (!windows[i].has_prompt || (size && sample.at_ns <= hull[size - 1].at_ns))
			continue;
		while (size >= 2 &&
		       slope(hull[size - 2], hull[size - 1]) >= slope(hull[size - 1], sample))
			size--;
		hull[size++] = sample;
		middle_ns += (sample.at_ns - middle_ns) / (double)++used;
	}
	for (size_t i = 1; used >= 4 && i < size && isnan(drift); i++)
		if (hull[i].at_ns >= middle_ns)
			drift = slope(hull[i - 1], hull[i]);
	free(hull);
	return fabs(drift) <= MOST_DRIFT ? drift : NAN;
}

/* `line` comes as the last stretch left it, with a NAN offset before the first. */
static void fit_stretch(struct rs_gpu_window *windows, size_t count, struct rs_gpu_sample *line,
			double *drift)
{
	double own_drift = hull_drift(windows, count), upper = INFINITY, lower = -INFINITY;
	double at_ns = windows[count - 1].upper.at_ns;
	double expected = line->offset_ns + *drift * (at_ns - line->at_ns);
	bool has_prompt = false;

	*drift = isnan(own_drift) ? *drift : own_drift;
	for (const struct rs_gpu_window *window = windows; window < windows + count; window++) {
		if (window->has_upper)
			upper = fmin(upper, window->upper.offset_ns +
						    *drift * (at_ns - window->upper.at_ns));
		if (window->has_lower)
			lower = fmax(lower, window->lower.offset_ns +
						    *drift * (at_ns - window->lower.at_ns));
		has_prompt |= window->has_prompt;
	}
	/* Repaired samples are seen late, so without prompt ones the last fit is only clamped. */
	double offset_ns =
		has_prompt ? upper : fmin(upper, fmax(expected, lower + LAUNCH_DELAY_NS));
	*line = (struct rs_gpu_sample){ at_ns, isfinite(offset_ns) ? offset_ns : 0 };
	for (struct rs_gpu_window *window = windows; window < windows + count; window++) {
		window->offset_ns = line->offset_ns + *drift * (window->upper.at_ns - at_ns);
		window->drift = *drift;
	}
}

void rs_gpu_timer_fit(struct rs_gpu_timer *timer)
{
	struct rs_gpu_window *windows = timer->windows.items;
	struct rs_gpu_sample line = { 0, NAN };
	size_t count = timer->windows.count;

	RS_SORT(timer->windows, compare_windows);
	/* Stretches with too few samples of their own start from the drift of the whole run. */
	double drift = hull_drift(windows, count);
	drift = isnan(drift) ? 0 : drift;
	for (size_t first = 0, end; first < count; first = end) {
		double limit_ns = windows[first].upper.at_ns + STRETCH_NS;
		if (windows[count - 1].upper.at_ns < limit_ns + STRETCH_NS / 2)
			limit_ns = INFINITY;
		for (end = first + 1; end < count && windows[end].upper.at_ns < limit_ns;)
			end++;
		fit_stretch(windows + first, end - first, &line, &drift);
	}
}

void rs_gpu_timer_seek(struct rs_gpu_timer *timer, int64_t number)
{
	const struct rs_gpu_window *found =
		bsearch(&(struct rs_gpu_window){ .number = number }, timer->windows.items,
			timer->windows.count, sizeof *found, compare_windows);

	if (found)
		timer->last_used = (size_t)(found - timer->windows.items);
}
