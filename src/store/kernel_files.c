#include "store/kernel_files.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CGROUPS "/sys/fs/cgroup"
#define UNLIMITED ((int64_t)1 << 62) /* as version 1 says it of memory */

struct rs_kernel_text rs_kernel_text_of(const char *path)
{
	struct rs_kernel_text file;
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t used = 0;

	for (ssize_t length;
	     fd >= 0 && (length = read(fd, file.text + used, sizeof file.text - 1 - used)) > 0;)
		used += (size_t)length;
	file.text[used] = 0;
	if (fd >= 0)
		close(fd);
	return file;
}

int64_t rs_kernel_field(const struct rs_kernel_text *file, const char *key)
{
	for (const char *at = file->text; (at = strstr(at, key)); at++)
		if (at == file->text || isspace((unsigned char)at[-1]))
			return strtoll(at + strlen(key), NULL, 10);
	return -1;
}

int64_t rs_kernel_column(const char *path, int column)
{
	struct rs_kernel_text file = rs_kernel_text_of(path);
	int64_t number = -1;

	for (char *at = file.text, *end; column-- >= 0; at = end) {
		number = strtoll(at, &end, 10);
		if (end == at)
			return -1;
	}
	return number;
}

/*
 * Lines are "ID:CONTROLLERS:PATH", and version 2's has no controllers. It may name no folder here.
 */
static struct rs_path cgroup_of(pid_t pid, const char *controller)
{
	struct rs_kernel_text lines = rs_kernel_text_of(rs_path_of("/proc/%d/cgroup", pid).text);
	struct rs_path found = { 0 };
	char *rest = lines.text;

	for (char *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		if (!line)
			continue;
		if (strstr(rs_path_of(",%s,", controllers).text,
			   rs_path_of(",%s,", controller).text))
			return rs_path_of(CGROUPS "/%s%s", controller, line);
		if (!*controllers)
			found = rs_path_of(CGROUPS "%s", line);
	}
	return found;
}

static void go_up(struct rs_path *folder)
{
	char *slash = strrchr(folder->text, '/');

	*(slash && slash >= folder->text + strlen(CGROUPS) ? slash : folder->text) = 0;
}

struct rs_path rs_cgroup_with_limit(pid_t pid, const char *controller, const char *v2_file,
				    const char *v1_file, int64_t *limit)
{
	struct rs_path folder = cgroup_of(pid, controller);

	for (; *folder.text; go_up(&folder)) {
		*limit = rs_kernel_column(rs_path_of("%s/%s", folder.text, v2_file).text, 0);
		if (*limit <= 0)
			*limit =
				rs_kernel_column(rs_path_of("%s/%s", folder.text, v1_file).text, 0);
		if (*limit > 0 && *limit < UNLIMITED)
			break;
	}
	return folder;
}

struct rs_path rs_oom_counter_of(pid_t pid)
{
	static const char *const files[] = { "memory.events", "memory.oom_control" };
	struct rs_path folder = cgroup_of(pid, "memory");

	/* One that is dying has left its cgroup, and no longer has a program. */
	if (access(rs_path_of("/proc/%d/exe", pid).text, F_OK))
		return (struct rs_path){ 0 };
	for (; *folder.text; go_up(&folder))
		for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
			struct rs_path path = rs_path_of("%s/%s", folder.text, files[i]);
			if (!access(path.text, R_OK))
				return path;
		}
	return rs_path_of("/proc/vmstat");
}
