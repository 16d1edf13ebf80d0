#include "probes/nccl_shim/launch.h"

#include <stdlib.h>

#include "probes/nccl_shim/driver.h"
#include "probes/nccl_shim/poller.h"
#include "probes/nccl_shim/request.h"

/* CUDA blocks the caller long before so many are in flight. */
#define MOST_LAUNCHES 4096

_Static_assert(sizeof(struct rs_shim_op) <= RS_STRIDE(RS_OPS), "must fit a slot");

/* One thread may drive several GPUs. Returns the context to go back to. */
static void *enter(const struct rs_shim_queue *queue)
{
	void *earlier = NULL;

	rs_driver.get_context(&earlier);
	if (earlier != queue->context)
		rs_driver.set_context(queue->context);
	return earlier;
}

static void leave(const struct rs_shim_queue *queue, void *earlier)
{
	if (earlier != queue->context)
		rs_driver.set_context(earlier);
}

static bool record(void **event, void *stream)
{
	return (*event || !rs_driver.create_event(event, 0)) &&
	       !rs_driver.record_event(*event, stream);
}

static struct rs_shim_launch *take_launch(struct rs_shim_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	struct rs_shim_launch *launch = queue->spare;
	if (launch)
		queue->spare = launch->next;
	else if (queue->launch_count < MOST_LAUNCHES && (launch = calloc(1, sizeof *launch)))
		queue->launch_count++;
	pthread_mutex_unlock(&queue->lock);
	return launch;
}

struct rs_shim_launch *rs_shim_launch_begin(struct rs_shim_queue *queue, void *stream,
					    bool *is_captured)
{
	struct rs_shim_launch *launch =
		__atomic_exchange_n(&queue->deferred, NULL, __ATOMIC_ACQ_REL);
	int status = 0;

	if (launch) /* nobody asked whether it had launched, and its stream may be gone */
		rs_shim_launch_retire(queue, launch, RS_UNVERIFIED);
	void *earlier = enter(queue);
	launch =
		rs_driver.get_capture_status(stream, &status) || status ? NULL : take_launch(queue);
	if (launch && !record(&launch->start, stream)) {
		rs_shim_launch_retire(queue, launch, RS_UNVERIFIED);
		launch = NULL;
	}
	leave(queue, earlier);
	if (launch)
		launch->stream = stream;
	*is_captured = status;
	return launch;
}

bool rs_shim_launch_add(struct rs_shim_launch *launch, struct rs_shim_op *op)
{
	rs_ref ref = rs_slot_ref(op);

	if (launch->op_count && launch->ops[launch->op_count - 1] == ref)
		return true;
	if (launch->op_count == launch->op_capacity) {
		uint32_t capacity = launch->op_capacity ? 2 * launch->op_capacity : 4;
		rs_ref *ops = realloc(launch->ops, capacity * sizeof *ops);
		if (!ops)
			return false;
		launch->ops = ops;
		launch->op_capacity = capacity;
	}
	launch->ops[launch->op_count++] = ref;
	__atomic_add_fetch(&op->launches_open, 1, __ATOMIC_ACQ_REL);
	rs_slot_rehold(op, ref, 0, RS_HOLD_WORK);
	return true;
}

static bool record_end(struct rs_shim_queue *queue, struct rs_shim_launch *launch)
{
	void *earlier = enter(queue);
	int status = 0;
	bool is_recorded = !rs_driver.get_capture_status(launch->stream, &status) && !status &&
			   record(&launch->end, launch->stream);

	leave(queue, earlier);
	return is_recorded;
}

static void submit(struct rs_shim_queue *queue, struct rs_shim_launch *launch)
{
	for (uint32_t i = 0; i < launch->op_count; i++) {
		struct rs_op_slot *op = rs_op_find(launch->ops[i]);
		if (op && RS_LOAD(op->shape.state) != RS_RUNNING)
			RS_STORE(op->shape.state, RS_QUEUED);
	}
	launch->next = NULL;
	pthread_mutex_lock(&queue->lock);
	if (queue->first)
		queue->last->next = launch;
	else
		RS_RELEASE(queue->first, launch);
	queue->last = launch;
	pthread_mutex_unlock(&queue->lock);
	rs_shim_poller_wake();
}

void rs_shim_launch_end(struct rs_shim_queue *queue, struct rs_shim_launch *launch, int result)
{
	if (result == RS_SHIM_IN_PROGRESS)
		RS_RELEASE(queue->deferred, launch);
	else if (result != RS_SHIM_SUCCESS)
		rs_shim_launch_retire(queue, launch, RS_FAILED);
	else if (!launch->op_count || !record_end(queue, launch))
		rs_shim_launch_retire(queue, launch, RS_UNVERIFIED);
	else
		submit(queue, launch);
}

void rs_shim_launch_end_deferred(struct rs_shim_queue *queue, int result)
{
	if (!queue || result == RS_SHIM_IN_PROGRESS || !RS_LOAD(queue->deferred))
		return;
	struct rs_shim_launch *launch =
		__atomic_exchange_n(&queue->deferred, NULL, __ATOMIC_ACQ_REL);
	if (launch)
		rs_shim_launch_end(queue, launch, result);
}

void rs_shim_launch_retire(struct rs_shim_queue *queue, struct rs_shim_launch *launch,
			   enum rs_state state)
{
	for (uint32_t i = 0; i < launch->op_count; i++) {
		struct rs_shim_op *op = rs_table_find(RS_OPS, launch->ops[i]);
		if (!op || __atomic_sub_fetch(&op->launches_open, 1, __ATOMIC_ACQ_REL))
			continue;
		if (state == RS_DONE)
			RS_STORE(op->slot.shape.source, RS_SOURCE_EVENTS);
		if (!rs_state_in_flight(state) && RS_LOAD(op->slot.shape.state) != RS_FAILED)
			RS_STORE(op->slot.shape.state, (uint8_t)state);
		rs_slot_rehold(op, launch->ops[i], RS_HOLD_WORK, 0);
	}
	launch->op_count = 0;
	launch->start_ns = 0;
	pthread_mutex_lock(&queue->lock);
	launch->next = queue->spare;
	queue->spare = launch;
	pthread_mutex_unlock(&queue->lock);
}
