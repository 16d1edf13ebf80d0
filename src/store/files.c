#include "store/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Far above what a recorder writes to one file. */
#define LARGEST_FILE_BYTES ((off_t)1 << 30)

const struct rs_held_files *rs_held_files;

void rs_folder_list(const char *path, void (*visit)(void *, const char *name), void *context)
{
	DIR *folder =
		rs_held_files && rs_held_files->list(path, visit, context) ? NULL : opendir(path);

	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));)
		visit(context, entry->d_name);
	closedir(folder);
}

static int open_regular(const char *path, int flags, struct stat *about)
{
	int fd = rs_held_files ? rs_held_files->open(path) : -ENOENT;

	/* Without O_NONBLOCK, a pipe under one of our names would block the open for good. */
	if (fd < 0)
		fd = open(path, flags | O_CLOEXEC | O_NONBLOCK | (flags & O_CREAT ? O_NOFOLLOW : 0),
			  0600);
	if (fd < 0)
		return rs_held_files && errno == ENOTDIR ? -ENOENT : -errno;
	if (rs_file_status(fd, about) || !S_ISREG(about->st_mode)) {
		close(fd);
		return -EINVAL;
	}
	if (fd > STDERR_FILENO)
		return fd;
	/* A job that closed its standard streams may still print to their numbers. */
	int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return moved < 0 ? -EMFILE : moved;
}

int rs_file_open(const char *path, int flags)
{
	return open_regular(path, flags, &(struct stat){ 0 });
}

static int read_rest(int fd, off_t offset, off_t size, struct rs_buffer *content)
{
	if (size > LARGEST_FILE_BYTES)
		return -EFBIG;
	size = size > offset ? size - offset : 0;
	if (!rs_buffer_room(content, (size_t)size))
		return -ENOMEM;
	while (content->length < (size_t)size) {
		ssize_t got =
			pread(fd, content->bytes + content->length, (size_t)size - content->length,
			      offset + (off_t)content->length);
		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0)
			return got ? -errno : 0;
		content->length += (size_t)got;
	}
	return 0;
}

int rs_file_read(const char *path, struct rs_buffer *content)
{
	return rs_file_read_part(path, 0, UINT32_MAX, content);
}

int rs_file_read_part(const char *path, uint64_t offset, uint32_t most, struct rs_buffer *content)
{
	struct stat about = { 0 };
	int fd = open_regular(path, O_RDONLY, &about);

	content->length = 0;
	if (fd < 0)
		return fd;
	int err = read_rest(fd, (off_t)offset,
			    about.st_size < (off_t)offset + most ? about.st_size
								 : (off_t)offset + most,
			    content);
	close(fd);
	return err;
}

int rs_file_write_at(int fd, const void *bytes, size_t length, uint64_t offset)
{
	for (size_t done = 0; done < length;) {
		ssize_t put = pwrite(fd, (const char *)bytes + done, length - done,
				     (off_t)(offset + done));
		if (put < 0 && errno == EINTR)
			continue;
		if (put <= 0)
			return put ? -errno : -EIO;
		done += (size_t)put;
	}
	return 0;
}

int rs_folder_make(const char *path)
{
	struct rs_path partial = rs_path_of("%s", path);

	if (!mkdir(path, 0700) || errno == EEXIST)
		return 0;
	for (char *slash = partial.text; *slash && (slash = strchr(slash + 1, '/'));) {
		if (!slash[strspn(slash, "/")])
			break;
		*slash = 0;
		mkdir(partial.text, 0777);
		*slash = '/';
	}
	return mkdir(path, 0700) && errno != EEXIST ? -errno : 0;
}

int rs_process_folder_make(const char *path)
{
	const char *slash = strrchr(path, '/');
	int err = slash && slash > path
			  ? rs_folder_make(rs_path_of("%.*s", (int)(slash - path), path).text)
			  : 0;

	return err ? err : rs_folder_make(path);
}

int rs_file_status(int fd, struct stat *about)
{
	return syscall(SYS_fstat, fd, about) ? -errno : 0;
}

bool rs_is_own_file(const char *path)
{
	struct stat about;

	return !lstat(path, &about) && about.st_uid == geteuid();
}
