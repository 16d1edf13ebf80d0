/*
 * MOCK_STUCK_AT is the kernel that never ends, and each waits MOCK_WAIT_US for a multiprocessor.
 * With MOCK_NETWORK, the tasks of a graph are reported at each replay, MOCK_REPORT_US late and with
 * a transfer. As in the real one, a broadcast has no event but its call from 2.29 on, and in 2.32
 * it shifts the stamps.
 */
#include "mock_launches.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KERNEL_NS 3000000

static _Thread_local void *batch;

int mock_setting(const char *name, int otherwise)
{
	const char *text = getenv(name);

	return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static int version(void)
{
	int number = 0;

	ncclGetVersion(&number);
	return number;
}

void mock_on_another_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, argument) || pthread_join(thread, NULL))
		abort();
}

void mock_start_plugin(struct comm *comm)
{
	static const int first_versions[] = { 22300, 22400, 22600, 22700, 22800, 22900, 23100 };
	const char *path = getenv("NCCL_PROFILER_PLUGIN");
	int interface = 0;

	while (interface < FAKE_NEWEST && version() >= first_versions[interface])
		interface++;
	if (!interface || !path || access(path, R_OK))
		return;
	fake_load(path, interface);
	fake_init(&comm->about);
}

void mock_stop_plugin(const struct comm *comm)
{
	if (comm->about.context)
		fake_finalize(&comm->about);
}

static void *start(const struct comm *comm, struct fake_event event)
{
	return comm->about.context ? fake_start(&comm->about, &event) : NULL;
}

void mock_add_task(struct comm *comm, struct fake_event task, int depth)
{
	int status = 0;

	if (comm->plan.count == MOST_TASKS)
		return;
	if (comm->stream)
		cuStreamIsCapturing(comm->stream, &status);
	if (!batch)
		batch = start(comm, (struct fake_event){ FAKE_GROUP_API, .depth = depth });
	struct fake_event call = task;
	call.type = task.type == FAKE_P2P ? FAKE_P2P_API : FAKE_COLL_API;
	call.parent = batch;
	call.stream = (uintptr_t)comm->stream;
	call.captured = comm->plan.is_captured = status;
	task.parent = start(comm, call);
	fake_stop(task.parent);
	comm->plan.comm = comm;
	comm->plan.tasks[comm->plan.count++] = task;
}

void mock_end_group(void)
{
	fake_stop(batch);
	batch = NULL;
}

static bool is_silent(const struct plan *plan)
{
	return strcmp(plan->tasks->func, "Broadcast") == 0 && version() >= 22902;
}

static void report_stamp(struct comm *comm, void *task)
{
	uint64_t stamp = fake_mask() & FAKE_KERNEL ? comm->stamps[++comm->host_count % 64] : 0;

	if (stamp)
		fake_stop(start(comm, (struct fake_event){ FAKE_KERNEL, task, .gpu_ns = stamp }));
}

/* NCCL reports the messages to oneself first. */
static void *report_tasks(void *argument)
{
	struct plan *plan = argument;
	struct comm *comm = plan->comm;
	void *group = start(comm, (struct fake_event){ FAKE_GROUP }), *handle = NULL;

	for (int to_others = 0; to_others < 2; to_others++)
		for (struct fake_event *task = plan->tasks; task < plan->tasks + plan->count;
		     task++) {
			task->group = group;
			if ((task->type != FAKE_P2P || task->peer != comm->about.rank) == to_others)
				fake_stop(handle = start(comm, *task));
		}
	if (handle && getenv("MOCK_NETWORK")) {
		void *transfer = fake_begin_transfer(&comm->about, handle, 0);
		if (!mock_setting("MOCK_STUCK_AT", 0) ||
		    comm->gpu_count < (unsigned)mock_setting("MOCK_STUCK_AT", 0))
			fake_stop(transfer);
	}
	fake_stop(group);
	if (handle && !plan->is_captured)
		report_stamp(comm, handle);
	return NULL;
}

static int64_t run_kernel(void *argument, int64_t start_ns)
{
	static _Atomic int launches;
	struct plan *plan = argument;
	struct comm *comm = plan->comm;
	int64_t wait_ns = 1000LL * mock_setting("MOCK_WAIT_US", 0);

	if (!is_silent(plan) || version() >= 23200)
		comm->stamps[++comm->gpu_count % 64] =
			is_silent(plan) ? 0 : (uint64_t)(start_ns + wait_ns + MOCK_TIMER_AHEAD_NS);
	if (plan->is_captured && !is_silent(plan) && getenv("MOCK_NETWORK")) {
		usleep((unsigned)mock_setting("MOCK_REPORT_US", 0));
		mock_on_another_thread(report_tasks, plan);
	}
	return ++launches == mock_setting("MOCK_STUCK_AT", 0)
		       ? -1
		       : wait_ns + mock_setting("MOCK_KERNEL_NS", KERNEL_NS);
}

void mock_launch_tasks(struct comm *comm)
{
	struct plan *plan = &comm->plan;

	if (!plan->count)
		return;
	if (plan->is_captured) /* the graph keeps it */
		plan = memcpy(malloc(sizeof *plan), plan, sizeof *plan);
	mock_wait_for_event(comm->stream);
	void *launch =
		is_silent(plan)
			? NULL
			: start(comm, (struct fake_event){ FAKE_LAUNCH,
							   .stream = (uintptr_t)comm->stream });
	mock_launch(comm->stream, comm->device, run_kernel, plan);
	fake_stop(launch);
	if (!is_silent(plan) && !(plan->is_captured && getenv("MOCK_NETWORK")))
		report_tasks(plan);
	comm->plan.count = 0;
}
