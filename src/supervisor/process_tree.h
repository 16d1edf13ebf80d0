/* process_tree.h - a job's own processes on this node, and ending them. */
#ifndef RS_SUPERVISOR_PROCESS_TREE_H
#define RS_SUPERVISOR_PROCESS_TREE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"

/* Ids are reused, so a process is known by when it started too. */
struct rs_tree_member {
	pid_t pid;
	uint64_t started;
};

/* Zeroed is empty. */
typedef RS_ARRAY(struct rs_tree_member) rs_process_tree;

void rs_process_tree_add(rs_process_tree *tree, pid_t pid);
/* Adds the members' descendants, then signals all. Returns how many live; 0 only counts them. */
size_t rs_process_tree_signal(rs_process_tree *tree, int signal_number);

#endif
