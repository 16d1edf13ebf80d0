#include "probes/cupti/window.h"

#include <errno.h>
#include <pthread.h>

#include "format/gpu_window.h"
#include "probes/cupti/library.h"
#include "probes/cupti/peer_copies.h"
#include "recorder/clock.h"
#include "recorder/journal.h"
#include "recorder/recorder.h"
#include "recorder/settings.h"
#include "recorder/warn.h"

enum phase {
	UNSET,
	WAITING,
	OPEN,
	CLOSED
};

static const int kinds[] = { RS_CUPTI_KERNEL, RS_CUPTI_COPY, RS_CUPTI_FILL };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
	enum phase phase;
	unsigned forks;
	int64_t delay_ns, duration_ns; /* a duration of 0 has no end */
	uint64_t first_step, last_step;
	int64_t opens_ns, closes_ns; /* 0 until known */
	uint64_t step;
} window = { .last_step = UINT64_MAX };

static void set_phase(enum phase phase)
{
	RS_RELEASE(window.phase, phase);
	rs_journal_fact("gpu.stage", "%s", phase == WAITING ? "waiting" : "traced");
}

static void stop_tracing(void)
{
	rs_peer_copies_stop();
	for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
		rs_cupti.disable(kinds[i]);
	RS_RELEASE(window.phase, CLOSED);
}

static void start_tracing(void)
{
	bool is_on = true;

	for (size_t i = 0; is_on && i < sizeof kinds / sizeof *kinds; i++)
		is_on = rs_cupti_succeeds(rs_cupti.enable(kinds[i]), "trace");
	if (is_on && rs_cupti_succeeds(rs_peer_copies_start(), "trace")) {
		set_phase(OPEN);
	} else {
		stop_tracing();
		rs_journal_fact("gpu.stage", "failed");
	}
}

static void update_locked(void)
{
	int64_t now_ns = rs_system_ns(CLOCK_MONOTONIC);
	uint64_t step = RS_LOAD(window.step);
	bool has_waited = !window.delay_ns || (window.opens_ns && now_ns >= window.opens_ns);

	if (window.phase == WAITING && has_waited && step >= window.first_step &&
	    step <= window.last_step)
		start_tracing();
	if (window.phase != OPEN)
		return;
	if (window.duration_ns && window.opens_ns && !window.closes_ns)
		window.closes_ns = rs_system_ns(CLOCK_MONOTONIC) + window.duration_ns;
	if (step > window.last_step || (window.closes_ns && now_ns >= window.closes_ns))
		stop_tracing();
}

/* In the job's own thread, so that the window holds exactly the work that those steps launch. */
static void on_step(uint64_t next_step)
{
	int saved_errno = errno;

	RS_STORE(window.step, next_step);
	if (window.forks != rs_recorder_forks() ||
	    (next_step != window.first_step && next_step - 1 != window.last_step))
		return;
	rs_gpu_window_tend(0);
	errno = saved_errno;
}

static int64_t seconds_setting(const char *variable)
{
	const char *text = rs_setting(variable);
	int64_t ns = 0;

	if (text && !rs_parse_seconds(text, &ns))
		rs_warn(RS_TROUBLE_SETTING, "%s=%s is ignored; give seconds, such as 2.5", variable,
			text);
	return ns;
}

void rs_gpu_window_init(void)
{
	const char *steps = rs_setting("RINGSIDE_GPU_STEPS");

	window.forks = rs_recorder_forks();
	window.delay_ns = seconds_setting("RINGSIDE_GPU_DELAY");
	window.duration_ns = seconds_setting("RINGSIDE_GPU_DURATION");
	if (steps && !rs_parse_steps(steps, &window.first_step, &window.last_step))
		rs_warn(RS_TROUBLE_SETTING,
			"RINGSIDE_GPU_STEPS=%s is ignored; give steps, such as 10-12", steps);
	set_phase(WAITING);
	RS_STORE(window.step, RS_LOAD(rs_step_marks.ended));
	RS_RELEASE(rs_step_marks.listener, on_step);
	rs_gpu_window_tend(0);
}

void rs_gpu_window_start_clock(void)
{
	RS_STORE(window.opens_ns, rs_system_ns(CLOCK_MONOTONIC) + window.delay_ns);
}

int64_t rs_gpu_window_tend(int64_t most_ns)
{
	pthread_mutex_lock(&lock);
	update_locked();
	int64_t due_ns = window.phase == WAITING ? window.opens_ns : window.closes_ns;
	pthread_mutex_unlock(&lock);
	int64_t left_ns = due_ns - rs_system_ns(CLOCK_MONOTONIC);
	return left_ns > 0 && left_ns < most_ns ? left_ns : most_ns;
}

void rs_gpu_window_close(void)
{
	pthread_mutex_lock(&lock);
	if (window.phase == OPEN)
		stop_tracing();
	RS_RELEASE(window.phase, CLOSED);
	pthread_mutex_unlock(&lock);
}

bool rs_gpu_window_is_open(void)
{
	return RS_ACQUIRE(window.phase) == OPEN && window.forks == rs_recorder_forks();
}
