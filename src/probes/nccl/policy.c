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

/* What kernel events take for each rank and communicator before v7, and what else NCCL needs. */
#define POOL_BYTES ((uint64_t)34 << 20)
#define HEADROOM_BYTES ((uint64_t)48 << 20)

struct rs_nccl_policy rs_nccl_policy = { .wants_kernels = true };

static int32_t unlaunched_comms;
static int library_version;
static bool kernels_are_chosen, captures_are_watched;
static struct {
	int *nccls; /* NCCL has one for the process, and reads it at each call */
	int ours, next_plugins;
} mask;

static void publish_mask(void)
{
	int *nccls = RS_LOAD(mask.nccls), ours = RS_LOAD(mask.ours);
	int all = ours | RS_LOAD(mask.next_plugins) |
		  (ours && RS_LOAD(rs_nccl_policy.wants_kernels) ? RS_NCCL_KERNEL_CH : 0);

	if (nccls && RS_LOAD(*nccls) != all)
		RS_STORE(*nccls, all);
}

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

static void check_room(const struct rs_nccl_greeting *greeting, uint64_t comms, bool has_witness)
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
	if (!has_witness)
		rs_warn(RS_TROUBLE_KERNEL_EVENTS,
			"GPU times are off: /dev/shm has %llu MiB free, and NCCL could crash "
			"unless it has "
			"%llu "
			"MiB for kernel events; enlarge it (docker run --shm-size=1g)",
			(unsigned long long)(room >> 20), (unsigned long long)(needed >> 20));
}

/*
 * From 2.26.2 to 2.27.7 NCCL merges the kernel events of a batch, and fails the communicator if
 * their protocols differ. In 2.31 they cost a tenth of an all-reduce.
 */
static bool kernel_events_do_harm(int version)
{
	return (version >= 22602 && version <= 22707) || version / 100 == 231;
}

/*
 * Beside a witness, kernel events only sharpen its times. They would add a host function to a
 * graph, as NCCL reads the mask before it reports a capture, so another probe must watch captures.
 */
static bool kernel_events_help(const struct rs_nccl_greeting *greeting,
			       const struct rs_witness *witness)
{
	if (witness)
		return rs_witness_can_check_stamps(witness) && RS_LOAD(captures_are_watched);
	return greeting->version >= 3 && !rs_policy_is_interposed(greeting);
}

static void decide_on_kernels(const struct rs_nccl_greeting *greeting,
			      const struct rs_witness *witness)
{
	enum rs_choice choice = rs_setting_choice("RINGSIDE_KERNEL_EVENTS");
	int32_t comms = greeting->size == 1
				? 0
				: __atomic_add_fetch(&unlaunched_comms, 1, __ATOMIC_RELAXED);
	int version = RS_LOAD(library_version);

	RS_STORE(kernels_are_chosen, choice == RS_CHOSEN_ON && greeting->version >= 3);
	if (RS_LOAD(kernels_are_chosen))
		return;
	if (choice == RS_CHOSEN_OFF || !kernel_events_help(greeting, witness)) {
		turn_kernels_off();
	} else if (kernel_events_do_harm(version)) {
		turn_kernels_off();
		if (!witness)
			rs_warn(RS_TROUBLE_KERNEL_EVENTS,
				"GPU times are off: kernel events can fail or slow a job in NCCL "
				"%d.%d, and nothing else sees this communicator's streams; use "
				"2.28 "
				"to 2.30, or 2.32 or later",
				version / 10000, version / 100 % 100);
	} else if (RS_LOAD(rs_nccl_policy.wants_kernels) && greeting->version < 7) {
		check_room(greeting, comms > 1 ? (uint64_t)comms : 1, witness);
	}
}

/* Records NCCL's version once for each recording. A forked child has its own. */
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

void rs_policy_greet(const struct rs_nccl_greeting *greeting, const struct rs_witness *witness)
{
	int ours =
		RS_NCCL_GROUP | RS_NCCL_COLL | RS_NCCL_P2P | RS_NCCL_PROXY_OP | RS_NCCL_PROXY_STEP;

	RS_STORE(rs_nccl_policy.has_started, true);
	introduce(greeting);
	decide_on_kernels(greeting, witness);
	if (greeting->version >= 5)
		ours |= RS_NCCL_GROUP_API | RS_NCCL_COLL_API | RS_NCCL_P2P_API;
	if (greeting->version >= 6)
		ours |= RS_NCCL_CE_COLL;
	if (witness)
		ours |= RS_NCCL_KERNEL_LAUNCH;
	RS_STORE(mask.ours, RS_LOAD(mask.ours) | ours);
	RS_STORE(mask.nccls, greeting->mask);
	publish_mask();
}

void rs_policy_decline(const struct rs_nccl_greeting *greeting)
{
	RS_STORE(rs_nccl_policy.last_declined_id, greeting->id);
	RS_STORE(mask.ours, 0);
	RS_STORE(mask.nccls, greeting->mask);
	publish_mask();
}

void rs_policy_add_events(int events)
{
	RS_STORE(mask.next_plugins, events);
	publish_mask();
}

void rs_policy_spare_kernel_events(void)
{
	if (!RS_LOAD(rs_nccl_policy.wants_kernels) || RS_LOAD(kernels_are_chosen))
		return;
	turn_kernels_off();
	publish_mask();
}

void rs_python_watches_captures(void)
{
	RS_STORE(captures_are_watched, true);
}

void rs_python_capture_begins(void)
{
	RS_STORE(captures_are_watched, false); /* for communicators that are yet to be made */
	/* With no witness, kernel events are the only sign of a replay. */
	if (RS_LOAD(mask.ours) & RS_NCCL_KERNEL_LAUNCH)
		rs_policy_spare_kernel_events();
}

RS_RARE void rs_policy_room_taken(void)
{
	__atomic_sub_fetch(&unlaunched_comms, 1, __ATOMIC_RELAXED);
}
