/*
 * ringside-quirks QUIRK IDLE_MS - one of two ranks of an NCCL whose reports mislead, with no GPU
 * for a witness. Prints how long each all-reduce truly ran, in ns, then idles and finalizes.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fake_nccl.h"

enum {
	OPS = 24,
	MOST_CHANNELS = 256,
	BRIEF_NS = 1000000
};

static const struct quirk {
	const char *name, *algorithm;
	int interface, channels;
	int tick_ns;
	bool has_silent_broadcast; /* the GPU counts its work, and the host does not */
	bool stamps_end_early;     /* only the first thread stamps */
	bool has_endless_transfers;
	bool ends_in_a_replay; /* of a symmetric kernel, which has no stamps */
	bool ends_with_a_late_transfer;
} quirks[] = {
	{ "none", "RING", 7, 4, 1 },
	{ "silent-broadcast", "RING", 7, 4, 1, .has_silent_broadcast = true },
	{ "nvls", "NVLS", 7, 16, 1, .stamps_end_early = true },
	{ "collnet", "COLLNET_DIRECT", 5, 0, 1, .has_endless_transfers = true },
	{ "symmetric-replay", "RING", 7, 4, 1, .ends_in_a_replay = true },
	{ "late-transfer", "TREE", 7, 4, 1, .ends_with_a_late_transfer = true },
	{ "many-channels", "RING", 5, 112, 1 },
	{ "slow-timer", "RING", 5, 4, 10 },
}, *quirk;

static struct fake_comm comm = { .id = 0x5700, .nodes = 1, .size = 2 };

struct kernel {
	int64_t start_ns, end_ns;
};

static struct kernel run_kernel(int64_t ns)
{
	fake_sleep_ns(BRIEF_NS);
	struct kernel kernel = { fake_now_ns() };
	fake_sleep_ns(ns);
	kernel.end_ns = fake_now_ns();
	return kernel;
}

static void report_stamps(void *operation, struct kernel kernel)
{
	struct fake_event event = { FAKE_KERNEL, operation,
				    .gpu_ns = (uint64_t)(kernel.start_ns / quirk->tick_ns) };
	int64_t end_ns = quirk->stamps_end_early ? kernel.start_ns + 1000 : kernel.end_ns;
	void *channels[MOST_CHANNELS];
	int count = quirk->channels;

	for (event.channel = 0; event.channel < count; event.channel++)
		channels[event.channel] = fake_start(&comm, &event);
	for (int i = 0; i < count; i++) {
		/* The last channel is the slowest, so that leaving any out shows. */
		int64_t own_ns = i < count - 1 ? (kernel.start_ns + end_ns) / 2 : end_ns;
		fake_state(channels[i], FAKE_KERNEL_STOP, (uint64_t)(own_ns / quirk->tick_ns));
		fake_stop(channels[i]);
	}
}

static void *enqueue(bool is_captured)
{
	struct fake_event call = fake_all_reduce(1 << 20, quirk->channels);
	void *operation;

	call.algo = quirk->algorithm;
	call.captured = is_captured;
	fake_enqueue(&comm, &call, 1, &operation);
	return operation;
}

/* NCCL tells of the call, and of no launch or task. */
static struct kernel broadcast_silently(void)
{
	void *group = fake_start(&comm, &(struct fake_event){ FAKE_GROUP_API, .depth = 1 });

	fake_stop(fake_start(&comm, &(struct fake_event){ FAKE_COLL_API, group, .func = "Broadcast",
							  .dtype = "ncclInt8", .count = 64 }));
	fake_stop(group);
	return run_kernel(BRIEF_NS);
}

static void run_all_reduces(void)
{
	struct kernel before =
		quirk->has_silent_broadcast ? broadcast_silently() : (struct kernel){ 0 };
	void *operation = NULL;

	for (int i = 0; i < OPS; i++) {
		operation = enqueue(false);
		if (quirk->has_endless_transfers)
			fake_start(&comm, &(struct fake_event){ FAKE_PROXY_OP, operation,
								.peer = comm.size, .steps = 4,
								.pid = getpid() });
		struct kernel kernel = run_kernel((1 + 3 * (i % 3)) * (int64_t)BRIEF_NS);
		report_stamps(operation, before.start_ns ? before : kernel);
		before = before.start_ns ? kernel : before;
		printf("%lld\n", (long long)(kernel.end_ns - kernel.start_ns));
	}
	if (quirk->ends_with_a_late_transfer)
		fake_begin_transfer(&comm, operation, 0);
}

int main(int argc, char **argv)
{
	const char *rank = getenv("RANK");

	for (size_t i = 0; argc == 3 && i < sizeof(quirks) / sizeof(*quirks); i++)
		if (strcmp(quirks[i].name, argv[1]) == 0)
			quirk = &quirks[i];
	if (!quirk || !rank)
		fake_fail("usage: RANK=R ringside-quirks QUIRK IDLE_MS; quirks.c lists the quirks");
	comm.rank = (int)strtol(rank, NULL, 10);
	fake_load(NULL, quirk->interface);
	fake_init(&comm);
	run_all_reduces();
	if (quirk->ends_in_a_replay)
		enqueue(true);
	fflush(stdout);
	fake_sleep_ns(strtol(argv[2], NULL, 10) * 1000000);
	fake_finalize(&comm);
	return 0;
}
