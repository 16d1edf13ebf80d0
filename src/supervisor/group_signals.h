/*
 * group_signals.h - tells a signal for `run` alone from one for its whole process group or cgroup,
 * which the job has had too. A second SIGTERM or SIGINT makes many jobs skip their checkpoint.
 */
#ifndef RS_SUPERVISOR_GROUP_SIGNALS_H
#define RS_SUPERVISOR_GROUP_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A child in our process group, which reports the signals that it gets. */
struct rs_group_signals {
	pid_t pid;
	int reports;
	struct rs_group_signal {
		pid_t sender;
		int64_t at_ms;
	} latest[NSIG];
};

/* With signals blocked. After a failure, every signal seems to be for `run` alone. */
void rs_group_signals_init(struct rs_group_signals *group);
/* Waits a moment for the child's report. */
bool rs_group_signals_had(struct rs_group_signals *group, int signal_number, pid_t sender);
void rs_group_signals_fini(struct rs_group_signals *group);

#endif
