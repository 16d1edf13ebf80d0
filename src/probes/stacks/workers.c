/*
 * A loader's workers are children, or under a fork server grandchildren, that run the same Python.
 */
#include <stdlib.h>

#include "probes/stacks/blocked.h"
#include "probes/stacks/stacks.h"
#include "store/files.h"
#include "store/kernel_files.h"

enum {
	MOST_WORKERS = 32
};

static struct rs_interpreter workers[MOST_WORKERS];

static void add_children(const struct rs_interpreter *own, pid_t parent, size_t *count)
{
	struct rs_kernel_text children =
		rs_kernel_text_of(rs_path_of("/proc/%d/task/%d/children", parent, parent).text);
	char *at = children.text;

	for (pid_t child; *count < MOST_WORKERS && (child = (pid_t)strtol(at, &at, 10)) > 0;) {
		/*
		 * A forked worker has our addresses: its code type's name points where ours does.
		 */
		uintptr_t ours[4], theirs[4];
		bool is_forked = rs_peek(own->pid, own->code_type, ours, sizeof ours) &&
				 rs_peek(child, own->code_type, theirs, sizeof theirs) &&
				 ours[3] == theirs[3];
		uintptr_t base = is_forked ? own->base : rs_mapping_in(child, own->base);
		if (base)
			workers[(*count)++] = rs_interpreter_moved(own, child, base);
	}
}

const struct rs_interpreter *rs_workers_find(const struct rs_interpreter *own, size_t *count)
{
	*count = 0;
	add_children(own, own->pid, count);
	for (size_t i = 0, children = *count; i < children; i++)
		add_children(own, workers[i].pid, count);
	return workers;
}
