/* Shared memory and the output folder. */
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/doctor/checks.h"
#include "store/files.h"
#include "store/mounts.h"

#define MIB ((uint64_t)1 << 20)
#define USUAL_GROUPS 4

static uint64_t room_in(const struct statfs *system)
{
	return system->f_blocks ? (uint64_t)system->f_bavail * (uint64_t)system->f_bsize
				: UINT64_MAX;
}

static uint64_t count_gpus(void)
{
	glob_t found;
	uint64_t count = glob("/dev/dri/renderD*", 0, NULL, &found) ? 1 : found.gl_pathc;

	globfree(&found);
	return count;
}

static void check_shared_memory(struct rs_checkup *checkup)
{
	uint64_t wanted = (count_gpus() * USUAL_GROUPS * 34 + 48) * MIB;
	struct statfs system;
	uint64_t room = statfs("/dev/shm", &system) ? 0 : room_in(&system);
	bool has_amd_gpus = !access("/dev/kfd", F_OK);

	if (room >= wanted || !has_amd_gpus)
		rs_checkup_add(
			checkup, "/dev/shm", NULL, "%s",
			room >= wanted
				? "has room for NCCL's kernel events"
				: "is small, but on NVIDIA's GPUs Ringside needs none of it");
	else
		rs_checkup_add(checkup, "/dev/shm", "small-shm",
			       "/dev/shm has %s free, and RCCL's kernel events take 34 MiB for "
			       "each rank and communicator, so GPU times may be off; "
			       "enlarge it (docker run --shm-size=1g)",
			       rs_human_bytes(room).text);
}

/*
 * Prints an errno, the room and whether a ring can lie there, for the nearest folder that exists.
 */
static void ask_folder(const char *folder)
{
	struct rs_path path = rs_path_of("%s%s/.", *folder == '/' ? "" : "./", folder);
	struct statfs system = { 0 };

	for (char *slash;
	     access(path.text, F_OK) && errno == ENOENT && (slash = strrchr(path.text, '/'));)
		slash[slash == path.text] = 0;
	int err = access(path.text, W_OK | X_OK) || statfs(path.text, &system) ? errno : 0;
	printf("%d %llu %d\n", err, (unsigned long long)room_in(&system), rs_is_local(folder));
}

static void check_folder(struct rs_checkup *checkup, const char *folder)
{
	const char *answer = rs_ask_child(checkup, ask_folder, folder);
	char *rest;

	if (!answer) {
		rs_checkup_add(checkup, "output", "output-folder",
			       "%s does not answer; check its file system, or choose another "
			       "folder with -o",
			       folder);
		return;
	}
	int err = (int)strtol(answer, &rest, 10);
	uint64_t room = strtoull(rest, &rest, 10);
	if (err)
		rs_checkup_add(checkup, "output", "output-folder",
			       "%s cannot be written (%s), so nothing will be recorded; choose "
			       "another folder with -o or RINGSIDE_DIR",
			       folder, strerror(err));
	else if (room < 256 * MIB)
		rs_checkup_add(checkup, "output", "output-folder",
			       "%s has only %s free, and each process may take 256 MiB; make room, "
			       "or lower --disk",
			       folder, rs_human_bytes(room).text);
	else if (strtol(rest, NULL, 10))
		rs_checkup_add(checkup, "output", NULL,
			       "%s is local, so a kill loses nothing; on several nodes, copy their "
			       "folders together",
			       folder);
	else
		rs_checkup_add(checkup, "output", NULL,
			       "%s cannot hold the rings, so they stay on each node and records "
			       "reach it within a second",
			       folder);
}

void rs_check_storage(struct rs_checkup *checkup, const char *output_folder)
{
	check_shared_memory(checkup);
	check_folder(checkup, output_folder);
}
