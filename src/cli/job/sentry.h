/* sentry.h - the aide that names a hang while the job runs, for --hang-timeout. */
#ifndef RS_CLI_JOB_SENTRY_H
#define RS_CLI_JOB_SENTRY_H

#include "cli/job/aide.h"

/* An aide's work: watches the folder until `run` ends. */
void rs_sentry_watch(const struct rs_setup *setup);
/* In `run`: prints what the sentry has said. Never waits for it. True if it has found a hang. */
bool rs_sentry_relay(struct rs_aide *sentry);

#endif
