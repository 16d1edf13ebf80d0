#include "probes/sampler.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "probes/readings/readings.h"
#include "probes/stacks/stacks.h"
#include "recorder/clock.h"
#include "recorder/journal.h"
#include "recorder/recorder.h"
#include "recorder/settings.h"
#include "recorder/table.h"
#include "recorder/thread.h"

#define STALE_READING_NS (30000 * RS_MS)

enum {
	ROUNDS_A_READING = 5
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of all that the samplers keep */
static struct rs_interpreter python;                     /* has no layout if there is none */
static uint32_t is_stopping;
static bool uses_gpu;

/* Never a fixed period, which a step of the same length would always meet in one place. */
static int64_t next_pause_ns(unsigned *seed)
{
	return RS_SAMPLE_PERIOD_NS / 2 +
	       (int64_t)((double)rand_r(seed) / RAND_MAX * RS_SAMPLE_PERIOD_NS);
}

static void *run(void *unused)
{
	unsigned seed = (unsigned)rs_ticks(), storage_waits = 0;

	for (unsigned round = 1; !rs_wait_while(&is_stopping, false, next_pause_ns(&seed));
	     round++) {
		pthread_mutex_lock(&lock);
		if (python.layout && !RS_LOAD(is_stopping))
			storage_waits += rs_stacks_sample(&python);
		if (round % ROUNDS_A_READING == 1 && !RS_LOAD(is_stopping)) {
			rs_host_sample((double)storage_waits / ROUNDS_A_READING);
			rs_node_sample(RS_LOAD(uses_gpu));
			rs_readings_expire(STALE_READING_NS);
			storage_waits = 0;
		}
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

static void stop(void)
{
	rs_set_and_wake(&is_stopping, true);
}

static void start(void)
{
	if (rs_setting_choice("RINGSIDE_SAMPLES") == RS_CHOSEN_OFF)
		return;
	if (!rs_interpreter_find(&python))
		python.layout = NULL;
	if (!atexit(stop))
		rs_thread_start("ringside-sample", run, NULL);
}

void rs_sampler_add_gpu(int device, const char *bus_id)
{
	char key[32], id[32] = "";

	for (size_t i = 0; bus_id[i] && i + 1 < sizeof id; i++)
		id[i] = (char)tolower((unsigned char)bus_id[i]);
	snprintf(key, sizeof key, "gpu.bus.%d", device);
	rs_journal_fact(key, "%s", id);
	RS_STORE(uses_gpu, true);
}

void rs_python_failed(void *exception, const char *text)
{
	if (!rs_recording())
		return;
	pthread_mutex_lock(&lock);
	rs_errors_add_fatal(&python, (uintptr_t)exception, text);
	pthread_mutex_unlock(&lock);
}

/*
 * A fork does not wait for a round to end, so the child drops all that one may have been changing.
 */
static void in_forked_child(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	uses_gpu = false;
	rs_stacks_forget();
	rs_readings_forget();
	rs_host_forget();
	rs_node_forget();
}

__attribute__((constructor)) static void follow_recordings(void)
{
	rs_recorder_started = start;
	pthread_atfork(NULL, NULL, in_forked_child);
}
