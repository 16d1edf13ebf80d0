#include "cli/job/family.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "format/files.h"

/* Fields of /proc/PID/stat, counted from the one after the name. */
enum {
	STATE_FIELD = 0,
	PARENT_FIELD = 1,
	THREADS_FIELD = 17,
	STARTED_FIELD = 19
};

struct lineage {
	pid_t parent;
	uint64_t started;
};

/* False once the process has ended. */
static bool read_lineage(pid_t pid, struct lineage *lineage)
{
	char line[1024], *fields[STARTED_FIELD + 1], *rest = NULL;
	FILE *file = fopen(rs_path_of("/proc/%d/stat", (int)pid).text, "re");

	if (!file)
		return false;
	line[fread(line, 1, sizeof line - 1, file)] = '\0';
	fclose(file);
	char *name_end = strrchr(line, ')');
	for (size_t i = 0; i < RS_COUNT_OF(fields); i++) {
		fields[i] = name_end ? strtok_r(i ? NULL : name_end + 1, " ", &rest) : NULL;
		if (!fields[i])
			return false;
	}
	lineage->parent = (pid_t)strtol(fields[PARENT_FIELD], NULL, 10);
	lineage->started = strtoull(fields[STARTED_FIELD], NULL, 10);
	return *fields[STATE_FIELD] != 'Z' || strtol(fields[THREADS_FIELD], NULL, 10) > 1;
}

bool rs_process_descends_from(pid_t pid, pid_t ancestor)
{
	for (struct lineage lineage; pid > 1 && read_lineage(pid, &lineage); pid = lineage.parent)
		if (lineage.parent == ancestor)
			return true;
	return false;
}

static bool has_member(const rs_family *family, pid_t pid)
{
	RS_EACH(member, *family)
		if (member->pid == pid)
			return true;
	return false;
}

void rs_family_add(rs_family *family, pid_t pid)
{
	struct lineage lineage;

	if (pid > 0 && !has_member(family, pid) && read_lineage(pid, &lineage))
		*RS_PUSH(*family) = (struct rs_relative){ pid, lineage.started };
}

static void drop_the_dead(rs_family *family)
{
	struct lineage lineage;
	size_t kept = 0;

	RS_EACH(member, *family)
		if (read_lineage(member->pid, &lineage) && lineage.started == member->started)
			family->items[kept++] = *member;
	family->count = kept;
}

/* Returns whether there were any new ones. */
static bool add_children(rs_family *family)
{
	DIR *listing = opendir("/proc");
	size_t before = family->count;
	struct lineage lineage;

	if (!listing)
		return false;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && read_lineage(pid, &lineage) && has_member(family, lineage.parent))
			rs_family_add(family, pid);
	}
	closedir(listing);
	return family->count > before;
}

size_t rs_family_signal(rs_family *family, int signal_number)
{
	enum {
		MOST_PASSES = 8 /* a job that keeps forking must not hold us here */
	};

	drop_the_dead(family);
	for (int pass = 0; pass < MOST_PASSES && add_children(family);)
		pass++;
	RS_EACH(member, *family)
		kill(member->pid, signal_number);
	return family->count;
}
