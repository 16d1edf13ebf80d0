/*
 * Takes CUPTI as CUDA starts, and collects from it in a thread that the job never waits long for.
 */
#include "probes/cupti/probe.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "probes/cupti/buffers.h"
#include "probes/cupti/library.h"
#include "probes/cupti/peer_copies.h"
#include "probes/cupti/window.h"
#include "recorder/clock.h"
#include "recorder/journal.h"
#include "recorder/recorder.h"
#include "recorder/settings.h"
#include "recorder/thread.h"
#include "recorder/warn.h"

#define PERIOD_NS (250 * RS_MS)
#define PATIENCE_NS (2000 * RS_MS)

enum collector_phase {
	COLLECTING,
	FINISHING,
	FINISHED
};

static pid_t holder; /* the process that subscribed; CUDA does not work in its forks */
static bool torch_came_first;
static uint32_t phase;

static void *collect(void *unused)
{
	while (!rs_wait_while(&phase, COLLECTING, rs_gpu_window_tend(PERIOD_NS)))
		if (rs_cupti_has_buffers()) {
			rs_cupti.flush(0);
			rs_cupti_empty_buffers(false);
		}
	/* Forcing hands over unfinished records for good, so it is left to the end. */
	rs_cupti.flush(RS_CUPTI_FORCED);
	rs_cupti_empty_buffers(true);
	rs_gpu_window_close();
	rs_set_and_wake(&phase, FINISHED);
	return unused;
}

static void finish(void)
{
	int saved_errno = errno;

	if (holder != getpid())
		return;
	rs_set_and_wake(&phase, FINISHING);
	if (!rs_wait_while(&phase, FINISHING, PATIENCE_NS))
		rs_warn(RS_TROUBLE_GPU_TAIL,
			"CUPTI's last records did not come within 2 s of exit, so the last kernels "
			"may be missing");
	errno = saved_errno;
}

/*
 * Launchers start CUDA only to count the GPUs. A process that makes a context is worth recording.
 */
static void on_context(void)
{
	static bool has_come;

	if (__atomic_exchange_n(&has_come, true, __ATOMIC_RELAXED))
		return;
	rs_recorder_start();
	rs_gpu_window_start_clock();
	if (rs_thread_start("ringside-gpu", collect, NULL))
		rs_warn(RS_TROUBLE_GPU, "--gpu records no kernels, as no thread could be started; "
					"check ulimit -u");
	else
		atexit(finish); /* this late, it runs before CUDA's and CUPTI's own handlers */
}

static void on_event(void *unused, int domain, uint32_t id, const void *details)
{
	int saved_errno = errno;

	(void)unused, (void)details;
	if (domain == RS_CUPTI_RESOURCES && id == RS_CUPTI_GRAPH_CREATED)
		rs_peer_copies_note_graph();
	else if (domain == RS_CUPTI_RESOURCES && id == RS_CUPTI_CONTEXT_CREATED)
		on_context();
	errno = saved_errno;
}

static uint64_t now_ns(void)
{
	return (uint64_t)rs_system_ns(CLOCK_MONOTONIC);
}

static bool take_cupti(void)
{
	void *subscriber = rs_cupti_subscribe(on_event);

	if (!subscriber)
		return false;
	rs_cupti.set_attribute(RS_CUPTI_BUFFERS_ARE_ZEROED, &(size_t){ 1 }, &(uint8_t){ 1 });
	if (rs_cupti_succeeds(rs_cupti.set_clock(now_ns), "take our clock") &&
	    rs_cupti_succeeds(rs_cupti.set_buffers(rs_cupti_lend, rs_cupti_take_back),
			      "take buffers") &&
	    rs_cupti_succeeds(rs_peer_copies_watch_graphs(subscriber), "report graphs") &&
	    rs_cupti_succeeds(rs_cupti.enable_callback(1, subscriber, RS_CUPTI_RESOURCES,
						       RS_CUPTI_CONTEXT_CREATED),
			      "report contexts"))
		return true;
	rs_cupti.unsubscribe(subscriber);
	return false;
}

int InitializeInjection(void)
{
	static bool has_run;
	int saved_errno = errno;

	if (!rs_setting_is_on("RINGSIDE_GPU") || !rs_setting("RINGSIDE_DIR") ||
	    __atomic_exchange_n(&has_run, true, __ATOMIC_RELAXED))
		return 1;
	if (RS_LOAD(torch_came_first))
		rs_warn(RS_TROUBLE_GPU, "torch.profiler started first, so --gpu steps aside and "
					"records no kernels; run the job without one of them");
	if (!RS_LOAD(torch_came_first) && take_cupti()) {
		RS_STORE(holder, getpid());
		rs_gpu_window_init();
	} else {
		rs_journal_fact("gpu.stage", "failed");
	}
	errno = saved_errno;
	return 1;
}

void rs_python_profiler_starts(void)
{
	RS_STORE(torch_came_first, true);
	if (RS_LOAD(holder) == getpid())
		rs_warn(RS_TROUBLE_TORCH_PROFILER,
			"torch.profiler will get no GPU events, as --gpu holds CUPTI and only one "
			"profiler can; run the job without one of them");
}
