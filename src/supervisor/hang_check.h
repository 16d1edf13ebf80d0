/* hang_check.h - the watchdog's helper: notices a silence, and diagnoses it from the tail. */
#ifndef RS_SUPERVISOR_HANG_CHECK_H
#define RS_SUPERVISOR_HANG_CHECK_H

#include "supervisor/setup.h"

/* It receives the folders of processes, and sends text or one of these. */
enum rs_hang_check_byte {
	RS_HANG_CHECK_MAY_KILL, /* this job's ranks wait for one another, and none progresses; or
				   --stuck-timeout is over */
	RS_HANG_CHECK_ALIVE,
};

/* Until `run` ends. */
void rs_hang_check_run(const struct rs_setup *setup);

#endif
