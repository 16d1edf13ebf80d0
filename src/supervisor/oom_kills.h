/* oom_kills.h - tells the kernel's kill for memory from another SIGKILL, by its cgroup's count. */
#ifndef RS_SUPERVISOR_OOM_KILLS_H
#define RS_SUPERVISOR_OOM_KILLS_H

#include <stdbool.h>
#include <sys/types.h>

struct rs_oom_kills;

/* Release with free(). */
struct rs_oom_kills *rs_oom_kills_watch(pid_t pid);
/* Call it often; it reads the count once a second. */
void rs_oom_kills_update(struct rs_oom_kills *kills);
/* The count names no victim, so ask only of a process that SIGKILL has just ended. */
bool rs_oom_kills_just_rose(struct rs_oom_kills *kills);

#endif
