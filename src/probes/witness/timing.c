/*
 * The events bracket the kernel, but not tightly. On an idle stream the start event comes while
 * NCCL is still launching, and on a busy GPU the kernel may wait for a free multiprocessor. The
 * host's ticks take out the first, and NCCL's stamp of the kernel's start takes out both. On a busy
 * GPU the end event is late too, which a ring's stop stamps show.
 */
#include "probes/witness/timing.h"

#include <math.h>

#include "probes/witness/driver.h"
#include "recorder/thread.h"

/* What two timed events add to the kernel between them, on an H100. */
#define EVENTS_OVERHEAD_NS 4500
/* And what NCCL's own waits and events add, where ours are around its whole call. */
#define CALL_OVERHEAD_NS 3000
#define SHORTEST_KERNEL_NS 2000
/* A kernel runs for this long before its first stamp, and at most this long after its last. */
#define BEFORE_STAMPS_NS 3000
#define AFTER_STAMPS_NS 3000
/* On a busy GPU the end event is up to this late. An earlier stop is not the last channel's. */
#define LATEST_END_EVENT_NS 40000
/* A call that was slow in launching is also slow in returning, by a third and at most by this. */
#define SLOWEST_RETURN_NS 30000
/* Above the drift seen between a GPU's timer and its host's. */
#define MOST_DRIFT 100e-6
/* For so long after an idle stream was seen, the drift stays within 2 us. */
#define PROMPT_LIFE_NS (20 * RS_MS)
/* The host's time from start event to launch, assumed until some have been measured. */
#define FIRST_SPAN_NS 30000

/* A duration is reported if its error bound is within either of these. */
#define TOLERATED_DOUBT_NS 16000
#define TOLERATED_SHARE 0.02

/* An anchor's marker lies between two events, and is used if they are this close. */
#define WIDEST_ANCHOR_NS 16000
#define ANCHOR_PERIOD_NS (10000 * RS_MS)
#define FIRST_ANCHOR_RETRY_NS 10000
/* The events' clock is a sum of floats, which may be 2 us out after so long. */
#define ANCHOR_LIFE_NS (30000 * RS_MS)

static int64_t ns_between(uint64_t from_ticks, uint64_t to_ticks)
{
	return (int64_t)((double)(int64_t)(to_ticks - from_ticks) * rs_ns_per_tick());
}

static uint64_t ticks_after(uint64_t ticks, double ns)
{
	return ticks + (uint64_t)(int64_t)(ns / rs_ns_per_tick());
}

static int64_t larger(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

static int64_t smaller(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static bool read_after(void *known, int64_t known_ns, void *event, int64_t *event_ns)
{
	float ms = 0;

	if (rs_driver.get_elapsed_ms(&ms, known, event))
		return false;
	*event_ns = known_ns + (int64_t)((double)ms * 1e6 + (ms < 0 ? -0.5 : 0.5));
	return true;
}

/* The start event becomes the base, as a float is exact only over short times. */
static bool read_window(struct rs_launch *launch)
{
	struct rs_launch_progress *progress = &launch->progress;
	struct rs_gpu *gpu = launch->witness->gpu;
	void *start = launch->timed.start;

	progress->window_start_ns = rs_system_ns(CLOCK_MONOTONIC);
	if ((gpu->base &&
	     !read_after(gpu->base, gpu->base_ns, start, &progress->window_start_ns)) ||
	    !read_after(start, progress->window_start_ns, launch->timed.end, &progress->end_ns))
		return false;
	launch->timed.start = gpu->base;
	gpu->base = start;
	gpu->base_ns = progress->window_start_ns;
	return true;
}

/* When an event recorded at those ticks would have happened on an idle stream. */
static int64_t prompt_ns(const struct rs_gpu *gpu, uint64_t ticks)
{
	return gpu->prompt_start.event_ns + ns_between(gpu->prompt_start.other, ticks);
}

static void learn_promptness(struct rs_gpu *gpu, const struct rs_launch_progress *progress)
{
	double age_ns = fabs((double)ns_between(gpu->prompt_start.other, progress->start_ticks));
	int64_t delay_ns = progress->window_start_ns - prompt_ns(gpu, progress->start_ticks);

	if (!gpu->prompt_start.other || (double)delay_ns <= age_ns * MOST_DRIFT)
		gpu->prompt_start =
			(struct rs_clock_pair){ progress->window_start_ns, progress->start_ticks };
}

/* By how much the host took longer than usual, as when it loaded the kernel or lost its core. */
static int64_t excess_span_ns(struct rs_launch *launch)
{
	const struct rs_launch_progress *progress = &launch->progress;
	int64_t *usual_ns = &launch->witness->usual_span_ns[progress->adjoins_kernel];
	int64_t span_ns = ns_between(progress->start_ticks, progress->kernel_ticks);
	int64_t known_ns = *usual_ns ? *usual_ns : FIRST_SPAN_NS;

	*usual_ns = known_ns + ((span_ns < 2 * known_ns ? span_ns : 2 * known_ns) - known_ns) / 8;
	return larger(span_ns - known_ns, 0);
}

/*
 * NCCL launches as the last slow thing in a call, unless the thread then loses its core. In a
 * communicator's first call, what follows the launch runs for the first time and is slow too.
 */
static int64_t launch_doubt_ns(const struct rs_launch_progress *progress, int64_t excess_ns)
{
	return progress->adjoins_kernel || progress->preemptions || progress->is_first
		       ? excess_ns
		       : smaller(excess_ns / 3, SLOWEST_RETURN_NS);
}

static void allow_for_idle_stream(struct rs_launch *launch, int64_t excess_ns)
{
	struct rs_launch_progress *progress = &launch->progress;
	struct rs_gpu *gpu = launch->witness->gpu;

	learn_promptness(gpu, progress);
	int64_t launched_ns = prompt_ns(gpu, progress->kernel_ticks);
	if (launched_ns > progress->start_ns) {
		int64_t earliest_ns = larger(launched_ns - launch_doubt_ns(progress, excess_ns),
					     progress->start_ns);
		progress->start_doubt_ns = launched_ns - earliest_ns;
		progress->start_ns = launched_ns - progress->start_doubt_ns / 2;
	}
	/*
	 * A kernel that was over before the end event was recorded may have ended any time before.
	 */
	if (progress->end_ns < prompt_ns(gpu, progress->end_ticks) + EVENTS_OVERHEAD_NS)
		progress->end_doubt_ns = ns_between(progress->kernel_ticks, progress->end_ticks);
	if (!progress->was_asked)
		return;
	if (excess_ns < TOLERATED_DOUBT_NS)
		RS_STORE(gpu->prompt_until_ticks,
			 ticks_after(progress->start_ticks, PROMPT_LIFE_NS));
	/* The query saw the start, which bounds the end more closely than the poller's look. */
	uint64_t ended_ticks = ticks_after(progress->asked_ticks,
					   (double)(progress->end_ns - progress->window_start_ns) *
						   (1 + MOST_DRIFT));
	if (ended_ticks < progress->seen_ticks)
		progress->seen_ticks = ended_ticks;
}

static bool is_tolerable(int64_t doubt_ns, int64_t length_ns)
{
	return doubt_ns <= TOLERATED_DOUBT_NS ||
	       (double)doubt_ns <= TOLERATED_SHARE * (double)length_ns;
}

static int64_t end_of(const struct rs_launch *launch)
{
	const struct rs_launch_progress *progress = &launch->progress;
	const struct rs_witnessed_op *op =
		launch->op_count == 1 ? rs_table_find(RS_OPS, launch->ops[0].ref) : NULL;
	int64_t stop_ns = progress->stop_stamp_ns;

	return op && RS_LOAD(op->has_true_stops) && stop_ns > progress->start_ns &&
			       progress->end_ns - stop_ns <= LATEST_END_EVENT_NS
		       ? smaller(progress->end_ns, stop_ns + AFTER_STAMPS_NS)
		       : progress->end_ns;
}

/* An operation runs from its first launch's start to its last one's end. */
static void give_times(const struct rs_launch *launch)
{
	const struct rs_launch_progress *progress = &launch->progress;
	int64_t end_ns = end_of(launch);
	int64_t start_ns = progress->start_ns - (progress->has_stamp ? BEFORE_STAMPS_NS : 0);

	start_ns =
		larger(smaller(start_ns, end_ns - SHORTEST_KERNEL_NS), progress->window_start_ns);
	bool is_sure =
		is_tolerable(progress->start_doubt_ns + progress->end_doubt_ns, end_ns - start_ns);
	for (const struct rs_launched_op *at = launch->ops; at < launch->ops + launch->op_count;
	     at++) {
		struct rs_op_slot *op = rs_op_find(at->ref);
		if (!op)
			continue;
		/* Within the window, the end is this launch's own, which a stamp may sharpen. */
		if ((uint64_t)progress->end_ns >= RS_LOAD(op->gpu_end_ns)) {
			RS_STORE(op->gpu_end_ns, (uint64_t)end_ns);
			RS_STORE(op->end_ticks, progress->seen_ticks);
		}
		if (at->begins_here && is_sure) {
			RS_STORE(op->gpu_start_ns, (uint64_t)start_ns);
			RS_STORE(op->shape.source,
				 progress->has_stamp ? RS_SOURCE_STAMP_EVENT : RS_SOURCE_EVENTS);
		}
	}
}

void rs_timing_measure(struct rs_launch *launch)
{
	struct rs_launch_progress *progress = &launch->progress;
	struct rs_witness *witness = launch->witness;

	progress->seen_ticks = rs_ticks();
	if (!read_window(launch)) {
		progress->is_timed = false;
		return;
	}
	/*
	 * NCCL runs a communicator's launches in turn, even on different streams. MSCCL++ may not.
	 */
	bool waited = witness->last_end_ns > progress->window_start_ns &&
		      witness->last_end_ns < progress->end_ns;
	progress->start_ns = (waited ? witness->last_end_ns : progress->window_start_ns) +
			     EVENTS_OVERHEAD_NS + (progress->adjoins_kernel ? 0 : CALL_OVERHEAD_NS);
	progress->is_first = !witness->last_end_ns;
	witness->last_end_ns = progress->end_ns;
	int64_t excess_ns = excess_span_ns(launch);
	if (progress->may_be_prompt)
		allow_for_idle_stream(launch, excess_ns);
	give_times(launch);
}

/* The event follows the marker as an end event follows its kernel, so the two delays cancel. */
void rs_timing_take_anchor(struct rs_launch *launch, bool has_happened)
{
	struct rs_gpu *gpu = launch->witness->gpu;
	int64_t end_ns = launch->progress.end_ns, event_ns = 0;

	if (has_happened && launch->progress.is_timed && gpu->anchor_mark_ns &&
	    read_after(launch->timed.end, end_ns, launch->anchor_event, &event_ns) &&
	    event_ns - end_ns <= WIDEST_ANCHOR_NS) {
		gpu->anchor = (struct rs_clock_pair){ event_ns, gpu->anchor_mark_ns };
		gpu->anchor_retry_ns = 0;
	} else if (gpu->anchor_retry_ns < ANCHOR_PERIOD_NS) {
		gpu->anchor_retry_ns = larger(2 * gpu->anchor_retry_ns, FIRST_ANCHOR_RETRY_NS);
	}
	gpu->anchor_mark_ns = 0;
	RS_STORE(gpu->anchor_due_ticks,
		 ticks_after(rs_ticks(), (double)(gpu->anchor_retry_ns ? gpu->anchor_retry_ns
								       : ANCHOR_PERIOD_NS)));
}

/*
 * Each channel stamps its start and its stop. The first start and the last stop are the kernel's.
 */
static void take_stamp(const struct rs_witness *witness, int64_t stamp_ns, bool is_stop)
{
	for (struct rs_launch *launch = witness->finished.first; launch; launch = launch->next) {
		struct rs_launch_progress *progress = &launch->progress;
		/* The anchor's error may put a stop just past the end. */
		if (stamp_ns < progress->window_start_ns ||
		    stamp_ns > progress->end_ns + (is_stop ? AFTER_STAMPS_NS : 0))
			continue;
		if (is_stop) {
			progress->stop_stamp_ns = larger(progress->stop_stamp_ns, stamp_ns);
			give_times(launch);
		} else if (!progress->has_stamp || stamp_ns < progress->start_ns) {
			progress->has_stamp = true;
			progress->start_ns = stamp_ns;
			progress->start_doubt_ns = 0;
			give_times(launch);
		}
		return;
	}
}

void rs_timing_take_stamps(struct rs_witness *witness)
{
	const struct rs_clock_pair *anchor = &witness->gpu->anchor;
	uint32_t offered = RS_ACQUIRE(witness->stamps_offered), taken = witness->stamps_taken;

	for (; taken != offered; taken++) {
		uint64_t stamp = witness->stamps[taken % RS_STAMP_QUEUE];
		int64_t since_ns = (int64_t)(stamp - anchor->other);
		bool is_placed = since_ns > -ANCHOR_LIFE_NS && since_ns < ANCHOR_LIFE_NS;
		/* A stamp waits if its launch, or the next anchor, may be yet to finish. */
		bool may_wait = is_placed ? anchor->event_ns + since_ns > witness->last_end_ns
					  : stamp > anchor->other;
		if (may_wait && offered - taken < RS_STAMP_QUEUE / 2)
			break;
		if (is_placed)
			take_stamp(witness, anchor->event_ns + since_ns, stamp & 1);
	}
	RS_RELEASE(witness->stamps_taken, taken);
}

bool rs_witness_can_check_stamps(const struct rs_witness *witness)
{
	return witness->gpu->marker;
}

void rs_witness_expect_stamps(struct rs_witness *witness, bool expects)
{
	RS_STORE(witness->expects_stamps, expects && witness->gpu->marker);
}

void rs_witness_offer_stamp(struct rs_witness *witness, uint64_t gpu_ns, bool is_stop)
{
	uint32_t offered = witness->stamps_offered;

	if (offered - RS_ACQUIRE(witness->stamps_taken) >= RS_STAMP_QUEUE)
		return;
	witness->stamps[offered % RS_STAMP_QUEUE] = (gpu_ns & ~(uint64_t)1) | is_stop;
	RS_RELEASE(witness->stamps_offered, offered + 1);
}
