/* blocked.h - the system call that a thread is in, and what that waits for. */
#ifndef RS_STACKS_BLOCKED_H
#define RS_STACKS_BLOCKED_H

#include "probes/stacks/interpreter.h"

struct rs_system_call {
	const char *name; /* NULL when the thread runs, or is in a call that we do not name */
	uint64_t key;     /* equal while the call and its arguments are */
	uint64_t stack_pointer;
	char file[RS_LONGEST_TEXT]; /* that it reads, writes or opens; or empty */
};

void rs_system_call_read(pid_t pid, pid_t thread, struct rs_system_call *call);
/* Rises whenever the thread runs. */
uint64_t rs_thread_time_slices(pid_t pid, pid_t thread);
/* Slow. The library that probably made the call, by the first address on its stack; or empty. */
void rs_system_call_find_library(pid_t pid, const struct rs_system_call *call,
				 char library[RS_LONGEST_TEXT]);
/* Slow. Where a descendant has mapped the file that this process has at `base`; or 0. */
uintptr_t rs_mapping_in(pid_t pid, uintptr_t base);

static inline bool rs_system_call_is_on_storage(const struct rs_system_call *call)
{
	return call->name && *call->file && strncmp(call->file, "/dev/", 5) != 0 &&
	       !strchr(call->file, '[');
}

#endif
