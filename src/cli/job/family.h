/* family.h - a job's own processes on this node, and ending them. */
#ifndef RS_CLI_JOB_FAMILY_H
#define RS_CLI_JOB_FAMILY_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"

/* Ids are reused, so a process is known by when it started too. */
struct rs_relative {
	pid_t pid;
	uint64_t started;
};

/* Zeroed is empty. */
typedef RS_ARRAY(struct rs_relative) rs_family;

bool rs_process_descends_from(pid_t pid, pid_t ancestor);

void rs_family_add(rs_family *family, pid_t pid);
/* Adds the members' descendants, then signals all. Returns how many live; 0 only counts them. */
size_t rs_family_signal(rs_family *family, int signal_number);

#endif
