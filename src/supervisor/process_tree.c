#include "supervisor/process_tree.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "store/files.h"

/* Fields of /proc/PID/stat, counted from the one after the name. */
enum {
	STATE_FIELD = 0,
	PARENT_FIELD = 1,
	THREADS_FIELD = 17,
	STARTED_FIELD = 19
};

struct process_stat {
	pid_t parent;
	uint64_t started;
};

/* False once the process has ended. */
static bool read_process_stat(pid_t pid, struct process_stat *process_stat)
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
	process_stat->parent = (pid_t)strtol(fields[PARENT_FIELD], NULL, 10);
	process_stat->started = strtoull(fields[STARTED_FIELD], NULL, 10);
	return *fields[STATE_FIELD] != 'Z' || strtol(fields[THREADS_FIELD], NULL, 10) > 1;
}

static bool has_member(const rs_process_tree *tree, pid_t pid)
{
	RS_EACH(member, *tree)
		if (member->pid == pid)
			return true;
	return false;
}

void rs_process_tree_add(rs_process_tree *tree, pid_t pid)
{
	struct process_stat process_stat;

	if (pid > 0 && !has_member(tree, pid) && read_process_stat(pid, &process_stat))
		*RS_PUSH(*tree) = (struct rs_tree_member){ pid, process_stat.started };
}

static void drop_the_dead(rs_process_tree *tree)
{
	struct process_stat process_stat;
	size_t kept = 0;

	RS_EACH(member, *tree)
		if (read_process_stat(member->pid, &process_stat) &&
		    process_stat.started == member->started)
			tree->items[kept++] = *member;
	tree->count = kept;
}

/* Returns whether there were any new ones. */
static bool add_children(rs_process_tree *tree)
{
	DIR *listing = opendir("/proc");
	size_t before = tree->count;
	struct process_stat process_stat;

	if (!listing)
		return false;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && read_process_stat(pid, &process_stat) &&
		    has_member(tree, process_stat.parent))
			rs_process_tree_add(tree, pid);
	}
	closedir(listing);
	return tree->count > before;
}

size_t rs_process_tree_signal(rs_process_tree *tree, int signal_number)
{
	enum {
		MOST_PASSES = 8 /* a job that keeps forking must not hold us here */
	};

	drop_the_dead(tree);
	for (int pass = 0; pass < MOST_PASSES && add_children(tree);)
		pass++;
	RS_EACH(member, *tree)
		kill(member->pid, signal_number);
	return tree->count;
}
