/* The witnesses of the process, and the thread that polls them. It sleeps while they are idle. */
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "probes/witness/driver.h"
#include "probes/witness/phase.h"
#include "probes/witness/progress.h"
#include "recorder/thread.h"

#define POLL_NS (2 * RS_MS)
#define POLLS_BEFORE_SLEEP 100
/* The driver may be blocked by another thread, so the job waits for us no longer than this. */
#define PATIENCE_NS (300 * RS_MS)
#define MOST_CLOSING_POLLS 25

struct rs_witness *rs_witnesses[RS_MOST_WITNESSES];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of opening and closing */
static uint32_t witness_count;

/* Returns whether it needs another look. */
static bool look_at(struct rs_witness *witness, uint64_t round)
{
	uint32_t state = RS_ACQUIRE(witness->state);

	if (state == RS_WITNESS_CLOSED)
		return false;
	bool is_busy = !RS_LOAD(witness->is_cut_short) && rs_progress_poll(witness, round);
	if (state == RS_WITNESS_ABORTING)
		RS_STORE(witness->is_cut_short, true);
	if (RS_LOAD(witness->is_cut_short))
		rs_progress_give_up(witness, RS_RUNNING);
	if (state == RS_WITNESS_ABORTING &&
	    rs_change_word(&witness->state, state, RS_WITNESS_ABORTED))
		rs_wake(&witness->state);
	if (state != RS_WITNESS_CLOSING)
		return is_busy;
	if ((RS_LOAD(witness->in_flight.first) || witness->replay.op_count) &&
	    ++witness->closing_polls <= MOST_CLOSING_POLLS)
		return true;
	rs_progress_give_up(witness, RS_UNVERIFIED);
	rs_progress_free(witness);
	rs_gpu_close(witness->gpu);
	rs_set_and_wake(&witness->state, RS_WITNESS_CLOSED);
	return false;
}

static bool look_at_all(void)
{
	static uint64_t round;
	bool is_busy = false;

	round++;
	for (uint32_t i = 0; i < RS_ACQUIRE(witness_count); i++)
		is_busy |= look_at(rs_witnesses[i], round);
	return is_busy;
}

static void sleep_until_woken(void)
{
	if (!rs_change_word(&rs_poller_phase, RS_POLLER_POLLING, RS_POLLER_ASLEEP))
		return;
	/* Either this sees a launch, or rs_poller_wake() sees that we sleep. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (!look_at_all())
		while (!rs_wait_while(&rs_poller_phase, RS_POLLER_ASLEEP, 1000 * RS_MS))
			;
	rs_change_word(&rs_poller_phase, RS_POLLER_ASLEEP, RS_POLLER_POLLING);
}

static void *run(void *unused)
{
	rs_driver_relax();
	for (unsigned idle_polls = 0; RS_ACQUIRE(rs_poller_phase) != RS_POLLER_STOPPING;) {
		idle_polls = look_at_all() ? 0 : idle_polls + 1;
		if (idle_polls < POLLS_BEFORE_SLEEP) {
			rs_wait_while(&rs_poller_phase, RS_POLLER_POLLING, POLL_NS);
		} else {
			sleep_until_woken();
			idle_polls = 0;
		}
	}
	/* A replay's last operation is seen to begin in one look, and to end in the next. */
	look_at_all();
	look_at_all();
	rs_set_and_wake(&rs_poller_phase, RS_POLLER_STOPPED);
	return unused;
}

/* Registered after CUDA's own exit handlers, so it runs while the driver still answers. */
static void stop(void)
{
	if (rs_change_word(&rs_poller_phase, RS_POLLER_POLLING, RS_POLLER_STOPPING) ||
	    rs_change_word(&rs_poller_phase, RS_POLLER_ASLEEP, RS_POLLER_STOPPING) ||
	    rs_change_word(&rs_poller_phase, RS_POLLER_POLLING, RS_POLLER_STOPPING)) {
		rs_wake(&rs_poller_phase);
		rs_wait_while(&rs_poller_phase, RS_POLLER_STOPPING, PATIENCE_NS);
	}
}

static bool start_locked(void)
{
	if (rs_change_word(&rs_poller_phase, RS_POLLER_UNSTARTED, RS_POLLER_POLLING) &&
	    (atexit(stop) || rs_thread_start("ringside-poll", run, NULL)))
		RS_STORE(rs_poller_phase, RS_POLLER_STOPPED);
	return RS_LOAD(rs_poller_phase) < RS_POLLER_STOPPING;
}

static struct rs_witness *take_witness_locked(void)
{
	for (uint32_t i = 0; i < witness_count; i++)
		if (RS_ACQUIRE(rs_witnesses[i]->state) == RS_WITNESS_CLOSED)
			return rs_witnesses[i];
	struct rs_witness *witness =
		witness_count < RS_MOST_WITNESSES ? calloc(1, sizeof *witness) : NULL;
	if (witness) {
		pthread_mutex_init(&witness->lock, NULL);
		witness->index = (uint16_t)witness_count;
		RS_RELEASE(rs_witnesses[witness_count], witness);
		RS_RELEASE(witness_count, witness_count + 1);
	}
	return witness;
}

struct rs_witness *rs_witness_open(void *context)
{
	const size_t kept = offsetof(struct rs_witness, gpu);

	if (!context)
		return NULL;
	pthread_mutex_lock(&lock);
	struct rs_witness *witness = start_locked() ? take_witness_locked() : NULL;
	struct rs_gpu *gpu = witness ? rs_gpu_open(context) : NULL;
	if (gpu) {
		memset((char *)witness + kept, 0, offsetof(struct rs_witness, stamps) - kept);
		witness->gpu = gpu;
		RS_RELEASE(witness->state, RS_WITNESS_OPEN);
	}
	pthread_mutex_unlock(&lock);
	return gpu ? witness : NULL;
}

static void await_poller(struct rs_witness *witness, enum rs_witness_state state)
{
	rs_poller_wake();
	if (RS_LOAD(rs_poller_phase) < RS_POLLER_STOPPING)
		rs_wait_while(&witness->state, state, PATIENCE_NS);
}

void rs_witness_abort(struct rs_witness *witness)
{
	if (!witness || !rs_change_word(&witness->state, RS_WITNESS_OPEN, RS_WITNESS_ABORTING))
		return;
	await_poller(witness, RS_WITNESS_ABORTING);
	/* If the poller's last look has not happened yet, it must not happen after the abort. */
	RS_STORE(witness->is_cut_short, true);
}

void rs_witness_close(struct rs_witness *witness)
{
	if (!witness)
		return;
	RS_RELEASE(witness->state, RS_WITNESS_CLOSING);
	await_poller(witness, RS_WITNESS_CLOSING);
}

static void in_forked_child(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	for (uint32_t i = 0; i < witness_count; i++) {
		pthread_mutex_init(&rs_witnesses[i]->lock, NULL);
		rs_witnesses[i]->state = RS_WITNESS_CLOSED;
	}
	rs_gpus_forget();
	rs_poller_phase = RS_POLLER_UNSTARTED;
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, in_forked_child);
}
