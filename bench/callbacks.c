/*
 * bench-callbacks OPERATIONS RATE nvlink|network - the CPU that $NCCL_PROFILER_PLUGIN spends on an
 * all-reduce, at RATE operations a second (0: flat out). Prints one line of JSON. Over NVLink it
 * has four channels; over the network it has one, and the steps of 8 KiB between two ranks.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "descriptor.h"

enum {
	VERSION = 5,
	MOST_CHANNELS = 4,
	NETWORK_STEPS = 2,
	KERNEL_NS = 5000, /* NCCL Inspector logs no kernel shorter than a microsecond */
	BURST = 200,
	SETTLE_NS = 200000000
};

/* Filled once, so that the loop costs little beside the plugin. */
static struct descriptor api_group, api, launch, group, coll, kernel, transfers[2], step;
static struct fake_comm comm = { .id = 0xbe7c4, .name = "bench", .nodes = 1, .size = 8 };
static const struct fake_plugin *plugin;
static int mask, channel_count;
static bool uses_network;

static void set_word(struct descriptor *descriptor, int offset, uint64_t value)
{
	memcpy(descriptor->bytes + offset, &value, sizeof(value));
}

static void *start(struct descriptor *descriptor, void *parent)
{
	void *handle = NULL;

	set_word(descriptor, 8, (uintptr_t)parent);
	plugin->start(comm.context, &handle, descriptor);
	return handle;
}

static void stop(void *handle)
{
	if (handle)
		plugin->stop(handle);
}

static void enter(void *handle, int state, uint64_t *argument)
{
	if (handle)
		plugin->state(handle, state, argument);
}

static void start_kernel(void *operation, void **channels, uint64_t gpu_ns)
{
	set_word(&kernel, 32, gpu_ns);
	for (int i = 0; mask & FAKE_KERNEL && i < channel_count; i++) {
		set_word(&kernel, 24, (uint64_t)i);
		channels[i] = start(&kernel, operation);
	}
}

static void end_kernel(void **channels, uint64_t gpu_ns)
{
	for (int i = 0; i < channel_count; i++) {
		enter(channels[i], FAKE_KERNEL_STOP, &gpu_ns);
		stop(channels[i]);
	}
}

static void run_steps(void *transfer, bool sends)
{
	static const int waits[2][3] = { { 10, 11, 12 }, { 8, FAKE_PEER_WAIT, 9 } };
	uint64_t bytes = 4096;

	for (uint64_t i = 0; mask & FAKE_PROXY_STEP && i < NETWORK_STEPS; i++) {
		set_word(&step, 24, i);
		void *handle = start(&step, transfer);
		for (int wait = 0; wait < 3; wait++)
			enter(handle, waits[sends][wait], &bytes);
		stop(handle);
	}
}

/* In the order that real NCCL has: the kernel ends between the ends of its two transfers. */
static void run_on_proxy(void *operation)
{
	uint64_t gpu_ns = mask & FAKE_KERNEL ? (uint64_t)fake_now_ns() : 0;
	void *channels[MOST_CHANNELS] = { 0 }, *links[2] = { 0 };
	int link_count = uses_network && mask & FAKE_PROXY_OP ? 2 : 0;

	for (int sends = 0; sends < link_count; sends++)
		links[sends] = start(&transfers[sends], operation);
	for (int sends = 0; sends < link_count; sends++)
		enter(links[sends], FAKE_IN_PROGRESS, &(uint64_t){ 0 });
	start_kernel(operation, channels, gpu_ns - KERNEL_NS);
	for (int sends = 0; sends < link_count; sends++)
		run_steps(links[sends], sends);
	stop(links[1]);
	end_kernel(channels, gpu_ns);
	stop(links[0]);
}

static void all_reduce(void)
{
	void *calls = start(&api_group, NULL);

	set_word(&coll, 24, comm.seq++);
	enter(calls, FAKE_GROUP_OPENED, NULL);
	void *call = start(&api, calls);
	stop(call);
	enter(calls, FAKE_GROUP_CLOSING, NULL);
	if (mask & FAKE_LAUNCH)
		stop(start(&launch, calls));
	void *plan = start(&group, NULL);
	set_word(&coll, 104, (uintptr_t)plan);
	void *operation = start(&coll, call);
	stop(operation);
	stop(plan);
	stop(calls);
	run_on_proxy(operation);
}

static void prepare(void)
{
	struct fake_event event = fake_all_reduce(1 << 18, channel_count);

	fake_load(NULL, VERSION);
	fake_init(&comm);
	plugin = fake_plugin();
	mask = fake_mask();
	descriptor_fill(&coll, VERSION, &comm, &event);
	event.type = FAKE_COLL_API;
	descriptor_fill(&api, VERSION, &comm, &event);
	descriptor_fill(&api_group, VERSION, &comm,
			&(struct fake_event){ FAKE_GROUP_API, .depth = 1 });
	descriptor_fill(&launch, VERSION, &comm, &(struct fake_event){ FAKE_LAUNCH });
	descriptor_fill(&group, VERSION, &comm, &(struct fake_event){ FAKE_GROUP });
	descriptor_fill(&kernel, VERSION, &comm, &(struct fake_event){ FAKE_KERNEL });
	descriptor_fill(&step, VERSION, &comm, &(struct fake_event){ FAKE_PROXY_STEP });
	for (int sends = 0; sends < 2; sends++)
		descriptor_fill(&transfers[sends], VERSION, &comm,
				&(struct fake_event){ FAKE_PROXY_OP, .pid = getpid(), .peer = 1,
						      .steps = NETWORK_STEPS, .sends = sends });
}

static double cpu_ns(clockid_t clock)
{
	struct timespec used;

	clock_gettime(clock, &used);
	return (double)used.tv_sec * 1e9 + (double)used.tv_nsec;
}

static long peak_resident_kib(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];
	long kib = 0;

	if (!status)
		return 0;
	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, "VmHWM:", 6))
			kib = strtol(line + 6, NULL, 10);
	fclose(status);
	return kib;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		fake_fail("usage: bench-callbacks OPERATIONS RATE nvlink|network");
	long count = strtol(argv[1], NULL, 10), rate = strtol(argv[2], NULL, 10);

	uses_network = strcmp(argv[3], "network") == 0;
	channel_count = uses_network ? 1 : MOST_CHANNELS;
	prepare();
	int64_t began_ns = fake_now_ns();
	double thread_ns = -cpu_ns(CLOCK_THREAD_CPUTIME_ID);
	double process_ns = -cpu_ns(CLOCK_PROCESS_CPUTIME_ID);
	for (long i = 0; i < count; i++) {
		if (rate && i % BURST == 0)
			fake_sleep_ns(began_ns + i * 1000000000 / rate - fake_now_ns());
		all_reduce();
	}
	thread_ns += cpu_ns(CLOCK_THREAD_CPUTIME_ID);
	if (rate) /* the background threads' backlog counts too */
		fake_sleep_ns(SETTLE_NS);
	fake_finalize(&comm);
	process_ns += cpu_ns(CLOCK_PROCESS_CPUTIME_ID);
	printf("{\"thread_ns\": %.1f, \"process_ns\": %.1f, \"resident_kib\": %ld}\n",
	       thread_ns / (double)count, process_ns / (double)count, peak_resident_kib());
	return 0;
}
