#include "probes/witness/progress.h"

#include <stdlib.h>

#include "probes/witness/driver.h"
#include "probes/witness/replay.h"
#include "probes/witness/timing.h"

/* NCCL's stamps pass through 64 slots, so one may come with so many operations later. */
#define MOST_FINISHED 72
/* In one batch of work NCCL stamps the start of this many messages together. */
#define MOST_STAMPED_OPS 16

static void note_start(struct rs_launch *launch)
{
	launch->progress.has_started = true;
	for (uint32_t i = 0; i < launch->op_count; i++) {
		struct rs_op_slot *op = rs_op_find(launch->ops[i].ref);
		if (op && RS_LOAD(op->shape.state) == RS_QUEUED) {
			RS_STORE(op->start_ticks, rs_ticks());
			RS_STORE(op->shape.state, RS_RUNNING);
		}
	}
}

/* Returns 0 once it has ended, or the driver's answer. */
static int query(struct rs_launch *launch)
{
	const struct rs_launch_progress *progress = &launch->progress;
	const struct rs_event_pair *events = progress->is_timed ? &launch->timed : &launch->untimed;
	int err = rs_driver.query_event(progress->has_anchor ? launch->anchor_event : events->end);

	if (err == RS_DRIVER_NOT_READY && !progress->has_started &&
	    ((progress->is_marked && !progress->is_timed) || !rs_driver.query_event(events->start)))
		note_start(launch);
	return err;
}

static void forget_oldest_finished(struct rs_witness *witness)
{
	struct rs_launch *launch = rs_launch_list_take(&witness->finished);

	for (uint32_t i = 0; i < launch->op_count; i++) {
		struct rs_op_slot *op = rs_op_find(launch->ops[i].ref);
		if (op)
			rs_slot_rehold(op, launch->ops[i].ref, RS_HOLD_LINGER, 0);
	}
	rs_launch_recycle(launch);
}

static void retire_first(struct rs_witness *witness, enum rs_state state)
{
	pthread_mutex_lock(&witness->lock);
	struct rs_launch *launch = rs_launch_list_take(&witness->in_flight);
	pthread_mutex_unlock(&witness->lock);
	bool awaits_stamps = state == RS_DONE && launch->progress.is_timed &&
			     launch->op_count <= MOST_STAMPED_OPS &&
			     RS_LOAD(witness->expects_stamps);

	if (launch->progress.has_anchor)
		rs_timing_take_anchor(launch, state == RS_DONE);
	if (state == RS_UNVERIFIED)
		rs_launch_number_ops(launch);
	rs_launch_release_ops(launch, state, awaits_stamps ? RS_HOLD_LINGER : 0);
	if (awaits_stamps)
		rs_launch_list_add(&witness->finished, launch);
	else
		rs_launch_recycle(launch);
	if (witness->finished.count > MOST_FINISHED) {
		rs_timing_take_stamps(witness);
		forget_oldest_finished(witness);
	}
}

/* An untimed launch still gets an end tick, so that readers see the rank make progress. */
static void note_end_seen(const struct rs_launch *launch)
{
	struct rs_op_slot *op = launch->op_count ? rs_op_find(launch->ops[0].ref) : NULL;

	if (op)
		RS_STORE(op->end_ticks, rs_ticks());
}

static void poll_launches(struct rs_witness *witness)
{
	bool has_ended_any = false;

	for (struct rs_launch *launch; (launch = RS_ACQUIRE(witness->in_flight.first));) {
		const struct rs_launch_progress *progress = &launch->progress;
		if (progress->awaits_mark)
			return;
		if (!progress->has_start || !progress->has_end) {
			retire_first(witness, RS_UNVERIFIED);
			continue;
		}
		int err = query(launch);
		if (err == RS_DRIVER_NOT_READY)
			return;
		if (!err && progress->has_anchor)
			rs_replay_read_marks(witness->gpu);
		if (!err && progress->is_timed)
			rs_timing_measure(launch);
		else if (!err && !has_ended_any)
			note_end_seen(launch);
		has_ended_any = true;
		if (rs_driver_is_fault(err))
			rs_gpu_note_fault(witness->gpu, err);
		/* After a fault of the GPU every query fails, and the work will never end. */
		retire_first(witness, !err                      ? RS_DONE
				      : rs_driver_is_fault(err) ? RS_RUNNING
								: RS_UNVERIFIED);
	}
}

void rs_progress_give_up(struct rs_witness *witness, enum rs_state state)
{
	while (RS_ACQUIRE(witness->in_flight.first))
		retire_first(witness, state);
	while (witness->finished.first)
		forget_oldest_finished(witness);
	rs_replay_conclude(witness, state);
	witness->replay.mark_count = 0;
}

bool rs_progress_poll(struct rs_witness *witness, uint64_t round)
{
	struct rs_gpu *gpu = witness->gpu;
	bool has_graphs = RS_LOAD(witness->has_graphs);

	if (has_graphs && gpu->round != round) {
		gpu->round = round;
		rs_replay_read_marks(gpu);
	}
	if (RS_ACQUIRE(witness->in_flight.first) || witness->replay.mark_count ||
	    witness->replay.op_count) {
		if (rs_gpu_is_alive(gpu) && !rs_driver.set_context(gpu->context)) {
			rs_replay_take_marks(witness);
			poll_launches(witness);
		} else {
			rs_progress_give_up(witness, RS_UNVERIFIED);
		}
	}
	rs_timing_take_stamps(witness);
	return has_graphs || RS_LOAD(witness->in_flight.first);
}

void rs_progress_free(struct rs_witness *witness)
{
	bool has_events =
		rs_gpu_is_alive(witness->gpu) && !rs_driver.set_context(witness->gpu->context);

	pthread_mutex_lock(&witness->lock);
	struct rs_launch *spare = witness->spare;
	witness->spare = NULL;
	pthread_mutex_unlock(&witness->lock);
	for (struct rs_launch *launch; (launch = spare);) {
		void *events[] = { launch->untimed.start, launch->untimed.end, launch->timed.start,
				   launch->timed.end, launch->anchor_event };
		for (size_t i = 0; has_events && i < sizeof events / sizeof *events; i++)
			if (events[i])
				rs_driver.destroy_event(events[i]);
		spare = launch->next;
		free(launch->ops);
		free(launch);
	}
	free(witness->replay.marks);
	free(witness->replay.ops);
	witness->replay = (struct rs_replay){ 0 };
}
