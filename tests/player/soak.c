/*
 * ringside-soak ROUNDS OPERATIONS - so many operations a round through $NCCL_PROFILER_PLUGIN, as
 * fast as it takes them. Each round has a communicator of its own, beside one that lives all
 * through. After a round it prints "paused" and waits for a line.
 */
#include <stdlib.h>
#include <string.h>

#include "descriptor.h"

enum {
	INTERFACE = 5,
	ELEMENTS = 256,
	FULL_EVERY = 256,
	PARENT_AT = 8,
	GPU_TIME_AT = 32,
};

/* Filling descriptors anew would take longer than the plugin does. */
struct prepared {
	struct descriptor batch, call, group, launch, kernel;
};

static void prepare(struct prepared *events, const struct fake_comm *comm)
{
	struct fake_event call = fake_all_reduce(ELEMENTS, 1);

	descriptor_fill(&events->launch, INTERFACE, comm, &call);
	call.type = FAKE_COLL_API;
	descriptor_fill(&events->call, INTERFACE, comm, &call);
	descriptor_fill(&events->batch, INTERFACE, comm,
			&(struct fake_event){ FAKE_GROUP_API, .depth = 1 });
	descriptor_fill(&events->group, INTERFACE, comm, &(struct fake_event){ FAKE_GROUP });
	descriptor_fill(&events->kernel, INTERFACE, comm, &(struct fake_event){ FAKE_KERNEL });
}

static void *start(const struct fake_plugin *plugin, const struct fake_comm *comm,
		   struct descriptor *event, void *parent)
{
	void *handle;

	memcpy(event->bytes + PARENT_AT, (void *)&parent, sizeof parent);
	plugin->start(comm->context, &handle, event);
	return handle;
}

static void run_lean(const struct fake_comm *comm, struct prepared *events, uint64_t gpu_ns)
{
	const struct fake_plugin *plugin = fake_plugin();
	void *batch = start(plugin, comm, &events->batch, NULL);
	void *call = start(plugin, comm, &events->call, batch);

	start(plugin, comm, &events->group, NULL);
	void *task = start(plugin, comm, &events->launch, call);
	plugin->stop(batch);
	memcpy(events->kernel.bytes + GPU_TIME_AT, &gpu_ns, sizeof gpu_ns);
	plugin->state(start(plugin, comm, &events->kernel, task), FAKE_KERNEL_STOP, &gpu_ns);
}

/* A tree over the network, on several channels. */
static void run_full(struct fake_comm *comm)
{
	struct fake_event call = fake_all_reduce(ELEMENTS, 4);
	void *task;

	call.algo = "TREE";
	fake_enqueue(comm, &call, 1, &task);
	void *transfer = fake_begin_transfer(comm, task, 0);
	fake_run(comm, task, call.channels, true);
	fake_step(comm, transfer, 0);
	fake_stop(transfer);
}

static void run_round(struct fake_comm *lasting, uint64_t id, long count)
{
	struct fake_comm passing = { .id = id, .nodes = 2, .size = 2 };
	struct prepared events;

	fake_init(&passing);
	prepare(&events, lasting);
	for (long i = 1; i <= count; i++)
		if (i % FULL_EVERY)
			run_lean(lasting, &events, (uint64_t)fake_now_ns());
		else
			run_full(&passing);
	fake_finalize(&passing);
}

int main(int argc, char **argv)
{
	struct fake_comm lasting = { .id = 1, .nodes = 2, .size = 2 };

	if (argc != 3)
		fake_fail("usage: ringside-soak ROUNDS OPERATIONS");
	fake_load(NULL, INTERFACE);
	fake_init(&lasting);
	for (long round = 0; round < strtol(argv[1], NULL, 10); round++) {
		run_round(&lasting, (uint64_t)round + 2, strtol(argv[2], NULL, 10));
		fake_pause();
	}
	fake_finalize(&lasting);
	return 0;
}
