#include "base/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

void rs_keep_only_descriptor(int fd)
{
	dup2(fd, STDERR_FILENO);
	int nothing = open("/dev/null", O_RDWR);
	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);

	DIR *listing = opendir("/proc/self/fd");
	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		int other = (int)strtol(entry->d_name, NULL, 10);

		if (other > STDERR_FILENO && other != dirfd(listing))
			close(other);
	}
	closedir(listing);
}
