#include "probes/nccl_shim/poller.h"

#include <stdlib.h>
#include <sys/prctl.h>

#include "probes/nccl_shim/driver.h"
#include "probes/nccl_shim/gpu_clock.h"
#include "probes/nccl_shim/launch.h"
#include "recorder/thread.h"

#define POLL_NS RS_MS
#define POLLS_BEFORE_SLEEP 200
/* The quickest sighting of an end sets the GPU's clock, so now and then we look closely. */
#define CLOSE_POLL_NS 20000
#define CLOSE_LOOK_NS (5 * RS_MS)
#define BETWEEN_CLOSE_LOOKS_NS (100 * RS_MS)
/* The driver may be blocked by another thread, so the job waits for us no longer than this. */
#define PATIENCE_NS (300 * RS_MS)
#define MOST_CLOSING_POLLS 50

enum phase {
	UNSTARTED,
	POLLING,
	ASLEEP,
	STOPPING,
	STOPPED,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct rs_shim_queue *queues; /* only ever grows, so it is walked without the lock */
static uint32_t phase;

#define EACH_QUEUE(queue)                                                                          \
	for (struct rs_shim_queue *queue = RS_ACQUIRE(queues); queue; queue = queue->next)

static bool change_phase(uint32_t from, uint32_t to)
{
	return __atomic_compare_exchange_n(&phase, &from, to, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}

static void note_start(struct rs_shim_queue *queue, struct rs_shim_launch *launch)
{
	launch->start_ns = rs_shim_clock_read(queue->clock, launch->start);
	/* NCCL runs a communicator's launches in turn, even on different streams. */
	uint64_t start_ns =
		launch->start_ns > queue->last_end_ns ? launch->start_ns : queue->last_end_ns;

	for (uint32_t i = 0; launch->start_ns && i < launch->op_count; i++) {
		struct rs_op_slot *op = rs_op_find(launch->ops[i]);
		if (op && !RS_LOAD(op->gpu_start_ns))
			RS_STORE(op->gpu_start_ns, start_ns);
		if (op && RS_LOAD(op->shape.state) == RS_QUEUED)
			RS_STORE(op->shape.state, RS_RUNNING);
	}
}

/* With GPU times, end_ticks is when they were seen: readers fit the GPU's clock to that. */
static bool note_end(struct rs_shim_queue *queue, struct rs_shim_launch *launch)
{
	uint64_t seen_ticks = rs_ticks();
	uint64_t end_ns = rs_shim_clock_read_from(launch->start, launch->start_ns, launch->end);

	if (!end_ns)
		return false;
	for (uint32_t i = 0; i < launch->op_count; i++) {
		struct rs_op_slot *op = rs_op_find(launch->ops[i]);
		if (!op)
			continue;
		if (RS_LOAD(op->gpu_start_ns) > end_ns) /* MSCCL++ does not run them in turn */
			RS_STORE(op->gpu_start_ns, launch->start_ns);
		RS_STORE(op->gpu_end_ns, end_ns);
		RS_STORE(op->end_ticks, seen_ticks);
	}
	queue->last_end_ns = end_ns;
	return true;
}

static enum rs_state examine(struct rs_shim_queue *queue, struct rs_shim_launch *launch)
{
	int err = launch->start_ns ? 0 : rs_driver.query_event(launch->start);

	if (err)
		return err == RS_DRIVER_NOT_READY ? RS_QUEUED : RS_UNVERIFIED;
	if (!launch->start_ns && queue->clock)
		note_start(queue, launch);
	if (!launch->start_ns)
		return RS_UNVERIFIED;
	err = rs_driver.query_event(launch->end);
	if (err == RS_DRIVER_NOT_READY)
		return RS_RUNNING;
	return !err && note_end(queue, launch) ? RS_DONE : RS_UNVERIFIED;
}

static void retire_first(struct rs_shim_queue *queue, enum rs_state state)
{
	pthread_mutex_lock(&queue->lock);
	struct rs_shim_launch *launch = queue->first;
	RS_STORE(queue->first, launch->next);
	pthread_mutex_unlock(&queue->lock);
	rs_shim_launch_retire(queue, launch, state);
}

struct round {
	bool is_waiting, has_running, has_ended;
};

static void poll_queue(struct rs_shim_queue *queue, struct round *round)
{
	rs_driver.set_context(queue->context);
	if (!queue->clock)
		queue->clock = rs_shim_clock_open(queue->context);
	for (struct rs_shim_launch *launch; (launch = RS_ACQUIRE(queue->first));) {
		enum rs_state state = examine(queue, launch);
		if (rs_state_in_flight(state)) {
			round->is_waiting = true;
			round->has_running |= state == RS_RUNNING;
			return;
		}
		if (state == RS_DONE)
			rs_shim_clock_offer(queue->clock, &launch->start, launch->start_ns);
		round->has_ended = true;
		retire_first(queue, state);
	}
}

static void empty_queue(struct rs_shim_queue *queue, enum rs_state state)
{
	struct rs_shim_launch *launch =
		__atomic_exchange_n(&queue->deferred, NULL, __ATOMIC_ACQ_REL);

	if (launch)
		rs_shim_launch_retire(queue, launch, state);
	while (queue->first)
		retire_first(queue, state);
	pthread_mutex_lock(&queue->lock);
	struct rs_shim_launch *spare = queue->spare;
	queue->spare = NULL;
	pthread_mutex_unlock(&queue->lock);
	while ((launch = spare)) {
		spare = launch->next;
		if (launch->start)
			rs_driver.destroy_event(launch->start);
		if (launch->end)
			rs_driver.destroy_event(launch->end);
		free(launch->ops);
		free(launch);
	}
	rs_shim_clock_close(queue->clock);
	rs_set_and_wake(&queue->ending, RS_SHIM_CLOSED);
}

static struct round poll_all(void)
{
	struct round round = { 0 };

	EACH_QUEUE(queue) {
		uint32_t ending = RS_ACQUIRE(queue->ending);
		if (ending == RS_SHIM_CLOSED || (ending == RS_SHIM_OPEN && !RS_LOAD(queue->first)))
			continue;
		poll_queue(queue, &round);
		if (ending == RS_SHIM_ABORTED)
			empty_queue(queue, RS_RUNNING);
		else if (ending == RS_SHIM_DESTROYED &&
			 (!queue->first || ++queue->closing_polls > MOST_CLOSING_POLLS))
			empty_queue(queue, RS_UNVERIFIED);
	}
	return round;
}

static void sleep_until_woken(void)
{
	if (!change_phase(POLLING, ASLEEP))
		return;
	/* Either this sees a launch, or rs_shim_poller_wake() sees that we sleep. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (!poll_all().is_waiting)
		while (!rs_wait_while(&phase, ASLEEP, 1000 * RS_MS))
			;
	change_phase(ASLEEP, POLLING);
}

static void *run(void *unused)
{
	int64_t close_look_ns = 0; /* when the last began */
	bool is_looking_closely = false;

	/* Otherwise a query would invalidate any capture that is under way in the process. */
	rs_driver.exchange_capture_mode(&(int){ RS_DRIVER_CAPTURE_RELAXED });
	prctl(PR_SET_TIMERSLACK, 1000);
	for (unsigned idle_polls = 0; RS_ACQUIRE(phase) != STOPPING;) {
		struct round round = poll_all();
		int64_t now_ns = rs_system_ns(CLOCK_MONOTONIC);
		if (is_looking_closely) {
			is_looking_closely =
				!round.has_ended && now_ns < close_look_ns + CLOSE_LOOK_NS;
		} else if (round.has_running && now_ns > close_look_ns + BETWEEN_CLOSE_LOOKS_NS) {
			is_looking_closely = true;
			close_look_ns = now_ns;
		}
		idle_polls = round.is_waiting || round.has_ended ? 0 : idle_polls + 1;
		if (idle_polls < POLLS_BEFORE_SLEEP) {
			rs_wait_while(&phase, POLLING,
				      is_looking_closely ? CLOSE_POLL_NS : POLL_NS);
		} else {
			sleep_until_woken();
			idle_polls = 0;
		}
	}
	poll_all();
	rs_set_and_wake(&phase, STOPPED);
	return unused;
}

void rs_shim_poller_wake(void)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (RS_LOAD(phase) == ASLEEP && change_phase(ASLEEP, POLLING))
		rs_wake(&phase);
}

/* Registered after CUDA's own exit handlers, so it runs while the driver still answers. */
static void stop(void)
{
	if (change_phase(POLLING, STOPPING) || change_phase(ASLEEP, STOPPING) ||
	    change_phase(POLLING, STOPPING)) {
		rs_wake(&phase);
		rs_wait_while(&phase, STOPPING, PATIENCE_NS);
	}
}

static bool start_locked(void)
{
	if (change_phase(UNSTARTED, POLLING) &&
	    (atexit(stop) || rs_thread_start("ringside-poll", run, NULL)))
		RS_STORE(phase, STOPPED);
	return RS_LOAD(phase) < STOPPING;
}

static struct rs_shim_queue *take_queue_locked(void)
{
	EACH_QUEUE(queue)
		if (RS_ACQUIRE(queue->ending) == RS_SHIM_CLOSED)
			return queue;
	struct rs_shim_queue *queue = malloc(sizeof *queue);
	if (queue) {
		*queue = (struct rs_shim_queue){ .lock = PTHREAD_MUTEX_INITIALIZER,
						 .ending = RS_SHIM_CLOSED,
						 .next = queues };
		RS_RELEASE(queues, queue);
	}
	return queue;
}

struct rs_shim_queue *rs_shim_queue_open(void *stream, int device)
{
	void *context = rs_driver_find() ? rs_driver_context_of(stream, device) : NULL;

	if (!context)
		return NULL;
	pthread_mutex_lock(&lock);
	struct rs_shim_queue *queue = start_locked() ? take_queue_locked() : NULL;
	if (queue) {
		queue->context = context;
		queue->clock = NULL;
		queue->last_end_ns = 0;
		queue->launch_count = queue->closing_polls = 0;
		RS_RELEASE(queue->ending, RS_SHIM_OPEN);
	}
	pthread_mutex_unlock(&lock);
	return queue;
}

void rs_shim_queue_close(struct rs_shim_queue *queue, enum rs_shim_ending ending)
{
	if (!queue || RS_LOAD(phase) >= STOPPING)
		return;
	RS_RELEASE(queue->ending, ending);
	rs_shim_poller_wake();
	rs_wait_while(&queue->ending, ending, PATIENCE_NS);
}

static void in_forked_child(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	queues = NULL;
	phase = UNSTARTED;
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, in_forked_child);
}
