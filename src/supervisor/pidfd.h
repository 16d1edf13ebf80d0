/* pidfd.h - what Linux tells about a process that is not our child. */
#ifndef RS_SUPERVISOR_PIDFD_H
#define RS_SUPERVISOR_PIDFD_H

#include <stdbool.h>
#include <sys/types.h>

/* A descriptor that becomes readable when the process ends, or -1, as before Linux 5.3. */
int rs_pidfd_open(pid_t pid);
/* Gives the wait status of a process that has ended, if the kernel reveals it now. */
bool rs_pidfd_status(int pidfd, pid_t pid, int *wait_status);

#endif
