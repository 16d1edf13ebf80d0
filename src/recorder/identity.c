#include "recorder/identity.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "format/secrets.h"
#include "recorder/clock.h"
#include "recorder/journal.h"
#include "recorder/settings.h"
#include "store/machine.h"

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

/* The innermost launcher comes first: torchrun under srun, mpirun inside a Slurm allocation. */
static const struct {
	const char *rank, *world_size;
} launchers[] = {
	{ "RANK", "WORLD_SIZE" },
	{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE" },
	{ "PMI_RANK", "PMI_SIZE" },
	{ "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE" },
	{ "PMIX_RANK", "SLURM_STEP_NUM_TASKS" },
	{ "SLURM_PROCID", "SLURM_NTASKS" },
};

/* These tell one launch from another. Only their hash is stored. */
static const char *const launch_variables[] = {
	"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT",
	"MASTER_PORT",         "SLURM_JOB_ID",
	"SLURM_STEP_ID",       "SLURM_RESTART_COUNT",
	"PMIX_NAMESPACE",      "OMPI_MCA_ess_base_jobid",
};

static const char *const setting_prefixes[] = { "NCCL_", "TORCH_NCCL_", "RCCL_", "MSCCL" };

/* NCCL goes by NCCL_HOSTID where it is set, and its logs and ours should agree. */
struct rs_path rs_identity_host(void)
{
	struct rs_path name = { 0 };

	if (rs_setting("NCCL_HOSTID"))
		return rs_path_of("%.255s", rs_setting("NCCL_HOSTID"));
	gethostname(name.text, HOST_NAME_MAX);
	return name;
}

struct rs_path rs_identity_name(void)
{
	struct rs_path host = rs_identity_host();

	for (char *at = host.text; *at; at++)
		if (!isalnum((unsigned char)*at) && *at != '-')
			*at = '_';
	/* A forked child or a process after exec may share the rest, but not the counter. */
	uint64_t stamp =
		(uint64_t)rs_clock.origin.realtime_ns / 1000 + (rs_clock.origin.ticks & 0xff);
	return rs_path_of("%.64s-%d-%llx", host.text, (int)getpid(), (unsigned long long)stamp);
}

static void record_launch(void)
{
	uint64_t launch = 0;
	int32_t restarts = rs_setting_count("TORCHELASTIC_RESTART_COUNT");

	for (size_t i = 0; i < COUNT_OF(launchers); i++) {
		if (rs_setting_count(launchers[i].rank) < 0)
			continue;
		rs_journal_fact("rank", "%d", rs_setting_count(launchers[i].rank));
		if (rs_setting_count(launchers[i].world_size) > 0)
			rs_journal_fact("world_size", "%d",
					rs_setting_count(launchers[i].world_size));
		break;
	}
	if (restarts <= 0)
		restarts = rs_setting_count("SLURM_RESTART_COUNT");
	if (restarts > 0)
		rs_journal_fact("restarts", "%d", restarts);
	for (size_t i = 0; i < COUNT_OF(launch_variables); i++) {
		const char *value = rs_setting(launch_variables[i]);
		if (value)
			launch = launch * 31 + i + rs_checksum(value, strlen(value));
	}
	if (launch)
		rs_journal_fact("launch", "%lld", (long long)launch);
}

void rs_identity_record(void)
{
	const struct rs_beat *origin = &rs_clock.origin;

	rs_journal_fact("clock.ticks", "%lld", (long long)origin->ticks);
	rs_journal_fact("clock.monotonic_ns", "%lld", (long long)origin->monotonic_ns);
	rs_journal_fact("clock.epoch_ns", "%lld",
			(long long)(origin->realtime_ns - origin->monotonic_ns));
	rs_journal_fact("clock.ticks_per_second", "%lld",
			(long long)(1e9 / rs_ns_per_tick() + 0.5));
	rs_journal_fact("host", "%s", rs_identity_host().text);
	rs_journal_fact("pid", "%d", (int)getpid());
	rs_journal_fact("version.ringside", "%s", RS_VERSION);
	if (rs_machine_boot())
		rs_journal_fact("boot", "%lld", (long long)rs_machine_boot());
	rs_journal_fact("pid_space", "%lld", (long long)rs_machine_pid_space());
	if (rs_setting_is_on("RINGSIDE_GPU")) {
		const char *injection = rs_setting("CUDA_INJECTION64_PATH");
		rs_journal_fact("gpu.injection", "%s", injection ? injection : "");
	}
	record_launch();
	rs_identity_record_settings();
}

static bool is_library_setting(const char *name)
{
	bool wanted = false;

	for (size_t i = 0; i < COUNT_OF(setting_prefixes); i++)
		wanted |= strncmp(name, setting_prefixes[i], strlen(setting_prefixes[i])) == 0;
	return wanted;
}

void rs_identity_record_settings(void)
{
	static const char prefix[] = "setting.";
	char key[160];

	for (char **entry = environ; entry && *entry; entry++) {
		const char *equals = strchr(*entry, '=');
		if (!equals)
			continue;
		snprintf(key, sizeof key, "%s%.*s", prefix, (int)(equals - *entry), *entry);
		const char *name = key + strlen(prefix), *value = equals + 1;
		if (is_library_setting(name))
			rs_journal_fact(key, "%s",
					rs_setting_is_public(name, value) ? value
									  : rs_conceal(value).text);
	}
}
