/* supervisor.h - what `ringside run` does around a job. Whatever else fails, the command runs. */
#ifndef RS_SUPERVISOR_SUPERVISOR_H
#define RS_SUPERVISOR_SUPERVISOR_H

#include "supervisor/setup.h"

/* Returns the status to exit with. */
int rs_run_supervised(const char *const *command, struct rs_setup *setup);
/* Becomes the command, and returns only if that cannot be run. */
int rs_run_unrecorded(const char *const *command);

#endif
