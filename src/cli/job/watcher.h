/* watcher.h - witnesses the end of each recording process, and has the clerk seal its folder. */
#ifndef RS_CLI_JOB_WATCHER_H
#define RS_CLI_JOB_WATCHER_H

#include "cli/job/clerk.h"
#include "cli/job/family.h"

struct rs_watcher;

/* Returns NULL where the system lacks the means; every other function accepts that. */
struct rs_watcher *rs_watcher_create(struct rs_clerk *clerk);
void rs_watcher_close(struct rs_watcher *watcher);

/* Lends the value for RS_WATCHER_VARIABLE; empty for no watcher. */
const char *rs_watcher_name(const struct rs_watcher *watcher);
/* A descriptor that is readable when rs_watcher_update() has work to do, or -1. */
int rs_watcher_fd(const struct rs_watcher *watcher);
/* Never waits. Call it also several times a second, for what no descriptor signals. */
void rs_watcher_update(struct rs_watcher *watcher);
/* Adds the recording processes that live, which may have outlived their parents. */
void rs_watcher_add_living(const struct rs_watcher *watcher, rs_family *family);
/* The job has ended with this wait status: hands all that is left to the clerk. */
void rs_watcher_finish(struct rs_watcher *watcher, pid_t job, int wait_status);

#endif
