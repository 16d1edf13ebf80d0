#include "supervisor/pidfd.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* We may be built with older headers than the kernel that we run on. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

struct process_info {
	uint64_t mask, cgroup;
	uint32_t ids[11];
	int32_t wait_status;
};
_Static_assert(sizeof(struct process_info) == 64, "the first version of struct pidfd_info");

#define GET_INFO _IOWR(0xff, 11, struct process_info)
#define INFO_EXIT 8U

int rs_pidfd_open(pid_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

/* Linux 6.15 and later keep the status of a process that has been reaped. */
static bool status_of_reaped(int pidfd, int *wait_status)
{
	struct process_info info = { .mask = INFO_EXIT };

	if (ioctl(pidfd, GET_INFO, &info) < 0 || !(info.mask & INFO_EXIT))
		return false;
	*wait_status = info.wait_status;
	return true;
}

/* Until then it is field 52 of /proc/PID/stat, where 0 may also mean that it is withheld. */
static bool status_of_zombie(pid_t pid, int *wait_status)
{
	char path[64], line[2048];

	snprintf(path, sizeof path, "/proc/%d/stat", pid);
	FILE *file = fopen(path, "re");
	if (!file)
		return false;
	line[fread(line, 1, sizeof line - 1, file)] = '\0';
	fclose(file);

	const char *field = strrchr(line, ')');
	if (!field || strncmp(field, ") Z ", 4) != 0)
		return false;
	for (int number = 2; field && number < 52; number++)
		field = strchr(field + 1, ' ');
	*wait_status = field ? (int)strtol(field, NULL, 10) : 0;
	return *wait_status != 0;
}

bool rs_pidfd_status(int pidfd, pid_t pid, int *wait_status)
{
	return status_of_reaped(pidfd, wait_status) || status_of_zombie(pid, wait_status);
}
