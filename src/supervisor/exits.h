/* exits.h - sees each recording process end, and hands its folder to the finalizer. */
#ifndef RS_SUPERVISOR_EXITS_H
#define RS_SUPERVISOR_EXITS_H

#include "supervisor/finalizer.h"
#include "supervisor/process_tree.h"
#include "supervisor/watchdog.h"

struct rs_exits;

/* Returns NULL where the system lacks the means; every other function accepts that. */
struct rs_exits *rs_exits_create(void);
/* Before the first update. The watchdog is told of each process as it starts. */
void rs_exits_report_to(struct rs_exits *exits, struct rs_finalizer *finalizer,
			struct rs_watchdog *watchdog);
void rs_exits_close(struct rs_exits *exits);

/* Lends the name of the socket at which processes announce themselves. Not for NULL. */
const char *rs_exits_name(const struct rs_exits *exits);
/* A descriptor that is readable when rs_exits_update() has work to do, or -1. */
int rs_exits_fd(const struct rs_exits *exits);
/* Never waits. Call it also several times a second, for what no descriptor signals. */
void rs_exits_update(struct rs_exits *exits);
/* Adds the recording processes that live, which may have outlived their parents. */
void rs_exits_add_living(const struct rs_exits *exits, rs_process_tree *tree);
/* The job has ended with this wait status: hands all that is left to the finalizer. */
void rs_exits_finish(struct rs_exits *exits, pid_t job, int wait_status);

#endif
