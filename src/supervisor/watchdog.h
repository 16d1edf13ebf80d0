/* watchdog.h - names a hang while the job runs, for --hang-timeout. Nothing here waits. */
#ifndef RS_SUPERVISOR_WATCHDOG_H
#define RS_SUPERVISOR_WATCHDOG_H

#include "supervisor/helper.h"

struct rs_watchdog {
	const struct rs_setup *setup;
	struct rs_helper helper;
	int64_t silent_ms, asked_ms; /* for how long the helper has sent nothing, and as of when */
	bool has_warned;
};

/* Without --hang-timeout, it and the rest do nothing. */
void rs_watchdog_start(struct rs_watchdog *watchdog, const struct rs_setup *setup);
/* A process of the job has begun to record into this folder. */
void rs_watchdog_add(struct rs_watchdog *watchdog, const char *folder);
/* Prints what the helper has said, or that it has stopped. True if the job may be ended. */
bool rs_watchdog_relay(struct rs_watchdog *watchdog);
/* May be called again. */
void rs_watchdog_stop(struct rs_watchdog *watchdog);

#endif
