/* kernel_files.h - figures from /proc and /sys, and the cgroups of a process. -1 is unknown. */
#ifndef RS_STORE_KERNEL_FILES_H
#define RS_STORE_KERNEL_FILES_H

#include "store/files.h"

/* The start of a file; empty if it cannot be read. */
struct rs_kernel_text {
	char text[8192];
};

struct rs_kernel_text rs_kernel_text_of(const char *path);
/* The number after the first word that begins with `key`. */
int64_t rs_kernel_field(const struct rs_kernel_text *file, const char *key);
/* Of the numbers with which a file begins, counted from 0. */
int64_t rs_kernel_column(const char *path, int column);

/* The nearest cgroup from the process's upwards that has a limit in either file; or empty. */
struct rs_path rs_cgroup_with_limit(pid_t pid, const char *controller, const char *v2_file,
				    const char *v1_file, int64_t *limit);
/* The file whose "oom_kill " counts that process if it is killed for memory; empty once it has
 * ended. */
struct rs_path rs_oom_counter_of(pid_t pid);

#endif
