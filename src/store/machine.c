#include "store/machine.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/bytes.h"

int64_t rs_machine_boot(void)
{
	char id[36];
	int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return 0;
	ssize_t length = read(fd, id, sizeof id);
	close(fd);
	return length > 0 ? (int64_t)rs_checksum(id, (size_t)length) : 0;
}

int64_t rs_machine_pid_space(void)
{
	int64_t boot = rs_machine_boot();
	struct stat about;

	return boot && !stat("/proc/self/ns/pid", &about) ? boot ^ (int64_t)about.st_ino : 0;
}
