#include "supervisor/launch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/map.h"
#include "base/memory.h"

static const char *text_in(const char *variable)
{
	const char *text = getenv(variable);

	return text ? text : "";
}

static long number_in(const char *variable)
{
	return strtol(text_in(variable), NULL, 10);
}

static void name_by_hash(struct rs_launch *launch, const char *kind, const char *identity,
			 const char *more)
{
	uint64_t hash = rs_hash_mix(rs_hash_bytes(identity, strlen(identity)),
				    rs_hash_bytes(more, strlen(more)));

	if (*identity || *more)
		snprintf(launch->name, sizeof launch->name, "%s-%010" PRIx64, kind, hash >> 24);
}

/* Open MPI 4 has only 16 bits of its namespace vary, but also draws a random key. */
static void name_open_mpi(struct rs_launch *launch)
{
	name_by_hash(launch, "mpi", text_in("PMIX_NAMESPACE"),
		     text_in("OMPI_MCA_orte_precondition_transports"));
}

static void name_slurm(struct rs_launch *launch)
{
	snprintf(launch->name, sizeof launch->name, "slurm-%ld.%ld", number_in("SLURM_JOB_ID"),
		 number_in("SLURM_STEP_ID"));
}

/* MPICH exports no job id, but each node's proxy has mpiexec's address among its arguments. */
static void name_hydra(struct rs_launch *launch)
{
	struct ucred proxy;
	socklen_t length = sizeof proxy;
	char path[64], words[1024] = { 0 };

	if (getsockopt((int)number_in("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &proxy, &length) < 0)
		return;
	snprintf(path, sizeof path, "/proc/%d/cmdline", proxy.pid);
	FILE *file = fopen(path, "re");
	if (!file)
		return;
	size_t size = fread(words, 1, sizeof words - 2, file);
	fclose(file);
	for (const char *word = words; word < words + size; word += strlen(word) + 1)
		if (strcmp(word, "--control-port") == 0)
			name_by_hash(launch, "mpi", word + strlen(word) + 1, "");
}

static void name_torchrun(struct rs_launch *launch)
{
	const char *id = text_in("TORCHELASTIC_RUN_ID");

	if (strcmp(id, "none") != 0)
		name_by_hash(launch, "torchrun", id, "");
}

/* mpirun comes before Slurm, because it starts its own daemons with srun. */
static const struct {
	const char *sign, *task, *size, *local_task;
	void (*name)(struct rs_launch *launch);
} launchers[] = {
	{ "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
	  "OMPI_COMM_WORLD_LOCAL_RANK", name_open_mpi },
	{ "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", name_hydra },
	{ "SLURM_STEP_ID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", name_slurm },
	{ "RANK", "RANK", "WORLD_SIZE", "LOCAL_RANK", name_torchrun },
};

/* A launch of one task does not count: it may be a shell in which many jobs are run in turn. */
static void find_task(struct rs_launch *launch)
{
	for (size_t i = 0; i < RS_COUNT_OF(launchers); i++) {
		if (!getenv(launchers[i].sign) || number_in(launchers[i].size) < 2)
			continue;
		launch->has_siblings = true;
		launch->task = number_in(launchers[i].task);
		launch->local_task = number_in(launchers[i].local_task);
		launchers[i].name(launch);
		return;
	}
}

static void find_spreader(struct rs_launch *launch, const char *word)
{
	static const char inside[] = "put 'ringside run' after it";
	static const struct {
		const char *program, *remedy, *flag;
	} spreaders[] = {
		{ "mpirun", "put 'ringside run' after it, or give Open MPI", "-x" },
		{ "mpiexec", "put 'ringside run' after it, or give Open MPI", "-x" },
		{ "srun", "put 'ringside run' after it, or give it --export=ALL" },
		{ "sbatch", "put 'ringside run' in the batch script" },
		{ "docker", "mount the library and the folder, and give it", "-e" },
		{ "podman", "mount the library and the folder, and give it", "-e" },
		{ "apptainer", inside },
		{ "singularity", inside },
		{ "ssh", inside },
		{ "pdsh", inside },
		{ "sudo", inside },
	};
	const char *name = basename(word);
	/* Debian has mpirun.openmpi beside mpirun.mpich. */
	size_t length = strncmp(name, "mpi", 3) == 0 ? strcspn(name, ".") : strlen(name);

	for (size_t i = 0; i < RS_COUNT_OF(spreaders) && !launch->spreader; i++) {
		if (strlen(spreaders[i].program) != length ||
		    strncmp(name, spreaders[i].program, length) != 0)
			continue;
		launch->spreader = spreaders[i].program;
		launch->remedy = spreaders[i].remedy;
		launch->flag = spreaders[i].flag;
	}
}

/* torchrun takes N or MIN:MAX. */
static bool is_many_nodes(const char *nodes)
{
	return strcmp(nodes, "1") != 0 && strcmp(nodes, "1:1") != 0;
}

static bool asks_for_nodes(const char *const *word)
{
	static const char flag[] = "--nnodes";

	if (strncmp(*word, flag, sizeof flag - 1) != 0)
		return false;
	const char *nodes = (*word)[sizeof flag - 1] ? *word + sizeof flag : word[1];
	return nodes && is_many_nodes(nodes);
}

struct rs_launch rs_launch_detect(const char *const *command)
{
	struct rs_launch launch = { 0 };
	const char *nodes = getenv("PET_NNODES"); /* torchrun's --nnodes, as Kubeflow gives it */
	bool spans_nodes = nodes && is_many_nodes(nodes);

	find_task(&launch);
	for (const char *const *word = command; *word; word++) {
		find_spreader(&launch, *word);
		spans_nodes |= asks_for_nodes(word);
	}
	launch.has_siblings |= spans_nodes && !launch.spreader;
	return launch;
}
