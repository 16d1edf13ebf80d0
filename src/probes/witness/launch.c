/* An eager launch on the job's thread: its events, and whether they are worth timing. */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "probes/witness/driver.h"
#include "probes/witness/queue.h"

/*
 * Timing costs the host about 5 us a launch. Past this pace, and a burst, only a sample is timed.
 */
#define TIMED_LAUNCH_GAP_NS 400e3
#define LONGEST_RECORD_NS 15e3

enum {
	TIMED_BURST = 2048,
	/* A sample is a run of launches, chosen by their count so that all ranks time the same. */
	SAMPLE_LENGTH = 16,
	SAMPLE_PERIOD = 64 * SAMPLE_LENGTH,
	MOST_LAUNCHES = 8192, /* CUDA blocks the caller long before so many are in flight */
};

bool rs_grow(void *items, uint32_t count, uint32_t *capacity, size_t item_bytes)
{
	if (count < *capacity)
		return true;
	uint32_t wanted = *capacity ? 2 * *capacity : 4;
	void *grown = realloc(*(void **)items, wanted * item_bytes);
	if (grown) {
		*(void **)items = grown;
		*capacity = wanted;
	}
	return grown;
}

/*
 * A token bucket: each launch spends one gap. Once the budget is empty only a sample is timed,
 * until half of it is back.
 */
static bool is_worth_timing(struct rs_witness *witness, uint64_t bytes)
{
	uint64_t now = rs_ticks(), gap = (uint64_t)(TIMED_LAUNCH_GAP_NS / rs_ns_per_tick());
	uint64_t spent = witness->budget_ticks > now ? witness->budget_ticks - now + gap : gap;

	if (spent >= TIMED_BURST * gap) {
		spent = TIMED_BURST * gap;
		witness->is_sampling = true;
	} else if (spent < TIMED_BURST / 2 * gap) {
		witness->is_sampling = false;
	}
	witness->budget_ticks = now + spent;
	return !witness->is_sampling || bytes >= RS_LONG_LAUNCH_BYTES ||
	       witness->collectives % SAMPLE_PERIOD < SAMPLE_LENGTH;
}

bool rs_witness_is_sampling(const struct rs_witness *witness)
{
	return witness->is_sampling;
}

static bool create(void **event, bool is_timed)
{
	return *event || !rs_driver.create_event(event, is_timed ? 0 : RS_DRIVER_UNTIMED_EVENT);
}

static bool record(void **event, bool is_timed, void *stream)
{
	return create(event, is_timed) && !rs_driver.record_event(*event, stream);
}

static long count_preemptions(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nivcsw;
}

static struct rs_launch *take_launch(struct rs_witness *witness)
{
	pthread_mutex_lock(&witness->lock);
	struct rs_launch *launch = witness->spare;
	if (launch)
		witness->spare = launch->next;
	else if (witness->launch_count < MOST_LAUNCHES && (launch = calloc(1, sizeof *launch)))
		witness->launch_count++;
	pthread_mutex_unlock(&witness->lock);
	return launch;
}

void rs_launch_recycle(struct rs_launch *launch)
{
	struct rs_witness *witness = launch->witness;

	launch->op_count = 0;
	pthread_mutex_lock(&witness->lock);
	launch->next = witness->spare;
	witness->spare = launch;
	pthread_mutex_unlock(&witness->lock);
}

void rs_launch_restart(struct rs_launch *launch, const struct rs_launch_site *site)
{
	struct rs_launch_progress *progress = &launch->progress;
	struct rs_gpu *gpu = launch->witness->gpu;
	void *earlier = rs_driver_enter(gpu->context);

	launch->stream = site->stream;
	progress->adjoins_kernel = site->adjoins_kernel;
	/* Replays reach the stream unseen, so only the stream knows their order with this. */
	if (launch->witness->has_graphs && !progress->awaits_mark)
		progress->is_marked = progress->awaits_mark =
			rs_gpu_mark(gpu, site->stream, RS_MARK_EAGER,
				    (uint32_t)launch->witness->index << 16 | progress->serial);
	if (progress->is_timed) {
		/* Making an event is slow, and must not come between the two. */
		create(&launch->timed.start, true);
		create(&launch->timed.end, true);
		progress->preemptions = site->adjoins_kernel ? 0 : count_preemptions();
		uint64_t before = rs_ticks();
		progress->has_start = record(&launch->timed.start, true, site->stream);
		uint64_t after = rs_ticks();
		/*
		 * The event reaches the GPU as its call returns, unless the thread was held up in
		 * the call.
		 */
		bool was_held_up = (double)(after - before) * rs_ns_per_tick() > LONGEST_RECORD_NS;
		progress->start_ticks = was_held_up ? before : after;
	} else {
		progress->has_start = progress->awaits_mark ||
				      record(&launch->untimed.start, false, site->stream);
	}
	rs_driver_leave(gpu->context, earlier);
}

struct rs_launch *rs_launch_begin(struct rs_witness *witness, const struct rs_launch_site *site)
{
	struct rs_launch *launch =
		RS_LOAD(witness->state) == RS_WITNESS_OPEN && !RS_LOAD(witness->gpu->is_lost)
			? take_launch(witness)
			: NULL;

	if (!launch)
		return NULL;
	launch->witness = witness;
	launch->progress = (struct rs_launch_progress){
		.serial = ++witness->last_serial,
		.is_timed = is_worth_timing(witness, site->bytes),
	};
	rs_launch_restart(launch, site);
	return launch;
}

void rs_launch_note_kernel(struct rs_launch *launch)
{
	if (launch->progress.is_timed)
		launch->progress.kernel_ticks = rs_ticks();
}

/*
 * Asks if the start event has already happened. On an idle stream it has, before the kernel's
 * launch, and so does not mark the kernel's start.
 */
static void ask_if_prompt(struct rs_launch *launch)
{
	struct rs_launch_progress *progress = &launch->progress;

	progress->may_be_prompt = true;
	if (progress->end_ticks < RS_LOAD(launch->witness->gpu->prompt_until_ticks))
		return;
	int mode = rs_driver_relax();
	progress->may_be_prompt = progress->was_asked = !rs_driver.query_event(launch->timed.start);
	progress->asked_ticks = rs_ticks();
	rs_driver_restore(mode);
}

static void add_anchor(struct rs_launch *launch)
{
	struct rs_gpu *gpu = launch->witness->gpu;
	uint64_t due_ticks = RS_LOAD(gpu->anchor_due_ticks);

	/* Only one anchor is in flight. The poller sets when the next is due. */
	if (launch->progress.end_ticks < due_ticks ||
	    !__atomic_compare_exchange_n(&gpu->anchor_due_ticks, &due_ticks, UINT64_MAX, false,
					 __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		return;
	launch->progress.has_anchor = rs_gpu_mark(gpu, launch->stream, RS_MARK_ANCHOR, 0) &&
				      record(&launch->anchor_event, true, launch->stream);
}

void rs_launch_end(struct rs_launch *launch)
{
	struct rs_launch_progress *progress = &launch->progress;
	void *context = launch->witness->gpu->context, *earlier = rs_driver_enter(context);

	if (progress->is_timed) {
		if (!progress->kernel_ticks)
			rs_launch_note_kernel(launch);
		progress->has_end = record(&launch->timed.end, true, launch->stream);
		progress->end_ticks = rs_ticks();
		ask_if_prompt(launch);
		if (!progress->adjoins_kernel)
			progress->preemptions = count_preemptions() - progress->preemptions;
		if (RS_LOAD(launch->witness->expects_stamps))
			add_anchor(launch);
	} else {
		progress->has_end = record(&launch->untimed.end, false, launch->stream);
	}
	rs_driver_leave(context, earlier);
}

void rs_launch_add(struct rs_launch *launch, struct rs_witnessed_op *op,
		   struct rs_live_group *group)
{
	rs_ref ref = rs_slot_ref(op);

	/* An all-to-all comes once for each of its messages. */
	if (launch->op_count && launch->ops[launch->op_count - 1].ref == ref)
		return;
	if (!launch->progress.awaits_mark && !RS_LOAD(op->slot.seq))
		rs_group_number(group, &op->slot);
	if (!rs_grow(&launch->ops, launch->op_count, &launch->op_capacity, sizeof *launch->ops)) {
		RS_STORE(op->slot.shape.state, RS_UNVERIFIED);
		return;
	}
	launch->witness->collectives += !rs_kind_is_p2p(RS_LOAD(op->slot.shape.kind));
	launch->ops[launch->op_count++] =
		(struct rs_launched_op){ ref, !rs_op_is_witnessed(&op->slot), group };
	RS_STORE(op->slot.shape.flags, RS_LOAD(op->slot.shape.flags) | RS_OP_WITNESSED);
	__atomic_add_fetch(&op->launches_open, 1, __ATOMIC_ACQ_REL);
	if (RS_LOAD(op->slot.shape.state) != RS_RUNNING)
		RS_STORE(op->slot.shape.state, RS_QUEUED);
	rs_slot_rehold(op, ref, RS_HOLD_LINGER, RS_HOLD_WORK);
}

void *rs_launch_stream(const struct rs_launch *launch)
{
	return launch->stream;
}

void rs_launch_submit(struct rs_launch *launch)
{
	struct rs_witness *witness = launch->witness;

	pthread_mutex_lock(&witness->lock);
	rs_launch_list_add(&witness->in_flight, launch);
	RS_RELEASE(witness->submitted_serial, launch->progress.serial);
	pthread_mutex_unlock(&witness->lock);
	rs_poller_wake();
}

void rs_launch_number_ops(struct rs_launch *launch)
{
	for (const struct rs_launched_op *at = launch->ops; at < launch->ops + launch->op_count;
	     at++) {
		struct rs_op_slot *op = rs_op_find(at->ref);
		if (op && !RS_LOAD(op->seq) && RS_LOAD(op->shape.state) != RS_FAILED &&
		    RS_LOAD(at->group->id) == RS_LOAD(op->shape.group))
			rs_group_number(at->group, op);
	}
	launch->progress.awaits_mark = false;
}

void rs_launch_release_ops(struct rs_launch *launch, enum rs_state state, unsigned holds)
{
	for (uint32_t i = 0; i < launch->op_count; i++) {
		struct rs_witnessed_op *op = rs_table_find(RS_OPS, launch->ops[i].ref);
		if (!op || __atomic_sub_fetch(&op->launches_open, 1, __ATOMIC_ACQ_REL))
			continue;
		if (!rs_state_in_flight(state) && RS_LOAD(op->slot.shape.state) != RS_FAILED) {
			RS_STORE(op->slot.shape.state, (uint8_t)state);
			RS_STORE(op->slot.start_ticks, 0);
		}
		rs_slot_rehold(op, launch->ops[i].ref, RS_HOLD_WORK, holds);
	}
}
