#include "probes/nccl/policy.h"

#include <dlfcn.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "probes/nccl/proxy.h"
#include "recorder/identity.h"
#include "recorder/journal.h"
#include "recorder/recorder.h"
#include "recorder/settings.h"
#include "recorder/warn.h"

/* What kernel events make NCCL take for each rank and communicator, and what else it needs. */
#define POOL_BYTES ((uint64_t)34 << 20)
#define HEADROOM_BYTES ((uint64_t)48 << 20)

struct rs_nccl_policy rs_nccl_policy = { .wants_kernels = true };

static int32_t unlaunched_comms;
static int library_version;

static int version_in(void *library)
{
	int (*get_version)(int *) = (int (*)(int *))dlsym(library, "ncclGetVersion");
	int version = 0;

	return get_version && !get_version(&version) ? version : 0;
}

/* Python loads NCCL privately, so the global scope may not have it. */
static int find_version(const void *caller)
{
	Dl_info about;
	void *library = caller && dladdr(caller, &about) && about.dli_fname
				? dlopen(about.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
				: NULL;
	int version = library ? version_in(library) : 0;

	if (library)
		dlclose(library);
	return version ? version : version_in(RTLD_DEFAULT);
}

static void turn_kernels_off(void)
{
	RS_STORE(rs_nccl_policy.wants_kernels, false);
}

static void check_room(const struct rs_nccl_greeting *greeting, uint64_t comms)
{
	int32_t local_ranks = greeting->nodes > 0 && greeting->size > 0
				      ? (greeting->size - 1) / greeting->nodes + 1
				      : 1;
	static const char *const counts[] = { "LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
					      "SLURM_NTASKS_PER_NODE", "MPI_LOCALNRANKS" };
	struct statvfs shm = { 0 };

	for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
		if (rs_setting_count(counts[i]) > local_ranks)
			local_ranks = rs_setting_count(counts[i]);
	uint64_t needed = comms * (uint64_t)local_ranks * POOL_BYTES + HEADROOM_BYTES;
	bool is_unlimited = !statvfs("/dev/shm", &shm) && !shm.f_blocks;
	uint64_t room = (uint64_t)shm.f_bavail * shm.f_frsize;
	if (is_unlimited || room >= needed)
		return;
	turn_kernels_off();
	rs_warn(RS_TROUBLE_KERNEL_EVENTS,
		"GPU times are off: /dev/shm has %llu MiB free, and NCCL could crash unless it has "
		"%llu "
		"MiB for kernel events; enlarge it (docker run --shm-size=1g)",
		(unsigned long long)(room >> 20), (unsigned long long)(needed >> 20));
}

static void decide_on_kernels(const struct rs_nccl_greeting *greeting)
{
	enum rs_choice choice = rs_setting_choice("RINGSIDE_KERNEL_EVENTS");
	int32_t comms = greeting->size == 1
				? 0
				: __atomic_add_fetch(&unlaunched_comms, 1, __ATOMIC_RELAXED);
	int version = RS_LOAD(library_version);

	if (choice == RS_CHOSEN_ON && greeting->version >= 3)
		return;
	if (choice == RS_CHOSEN_OFF || greeting->version < 3) {
		turn_kernels_off();
	} else if (version / 100 == 231) {
		turn_kernels_off();
		rs_warn(RS_TROUBLE_KERNEL_EVENTS,
			"GPU times are off: kernel events are slow and wrong in NCCL 2.31; use "
			"another "
			"version, or force them with RINGSIDE_KERNEL_EVENTS=on");
	} else if (RS_LOAD(rs_nccl_policy.wants_kernels)) {
		check_room(greeting, comms > 1 ? (uint64_t)comms : 1);
	}
}

/* Once for each recording, which a forked child has its own of. */
static void introduce(const struct rs_nccl_greeting *greeting)
{
	static unsigned introduced;
	unsigned recording = rs_recorder_forks() + 1;

	RS_STORE(rs_nccl_policy.pid, getpid());
	if (!RS_LOAD(library_version))
		RS_STORE(library_version,
			 find_version(greeting->logger ? greeting->logger : greeting->caller));
	if (__atomic_exchange_n(&introduced, recording, __ATOMIC_RELAXED) == recording)
		return;
	int version = RS_LOAD(library_version);
	if (version)
		rs_journal_fact("version.nccl", "%d.%d.%d", version / 10000, version / 100 % 100,
				version % 100);
	rs_journal_fact("version.nccl_profiler_interface", "%d", greeting->version);
	rs_identity_record_settings();
	RS_STORE(rs_nccl_policy.links_end,
		 rs_setting_count("NCCL_P2P_USE_CUDA_MEMCPY") <= 0 &&
			 rs_setting_count("NCCL_SHM_USE_CUDA_MEMCPY") <= 0);
	if (rs_setting_is_on("RINGSIDE_NET"))
		rs_proxy_time_steps();
}

int rs_policy_greet(const struct rs_nccl_greeting *greeting)
{
	int mask =
		RS_NCCL_GROUP | RS_NCCL_COLL | RS_NCCL_P2P | RS_NCCL_PROXY_OP | RS_NCCL_PROXY_STEP;

	RS_STORE(rs_nccl_policy.has_started, true);
	introduce(greeting);
	decide_on_kernels(greeting);
	if (RS_LOAD(rs_nccl_policy.wants_kernels))
		mask |= RS_NCCL_KERNEL_CH;
	if (greeting->version >= 5)
		mask |= RS_NCCL_GROUP_API | RS_NCCL_COLL_API | RS_NCCL_P2P_API;
	return greeting->version >= 6 ? mask | RS_NCCL_CE_COLL : mask;
}

RS_RARE void rs_policy_room_taken(void)
{
	__atomic_sub_fetch(&unlaunched_comms, 1, __ATOMIC_RELAXED);
}
