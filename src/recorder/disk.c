#include "recorder/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "store/files.h"

/* A request to the I/O helper. Its data follows it, and the reply is the same with no data. */
struct call {
	enum rs_disk_action action;
	int err;
	struct rs_disk_file file;
	uint64_t length, offset;
};

static int identify(struct rs_disk_file *file, int fd)
{
	struct stat about = { 0 };
	int err = fd < 0 ? fd : rs_file_status(fd, &about);

	*file = (struct rs_disk_file){ fd, about.st_dev, about.st_ino };
	if (err && fd >= 0)
		close(fd);
	return err;
}

static int check(const struct rs_disk_file *file)
{
	struct stat about;

	if (!file->inode || rs_file_status(file->fd, &about) || about.st_dev != file->device ||
	    about.st_ino != file->inode)
		return -EBADF;
	return about.st_nlink || !S_ISREG(about.st_mode) ? 0 : -ENOENT;
}

static int perform(struct call *call, const void *bytes)
{
	int fd = call->file.fd;

	switch (call->action) {
	case RS_DISK_MAKE_FOLDER:
		return rs_process_folder_make(bytes);
	case RS_DISK_REMOVE:
		return unlink(bytes) ? -errno : 0;
	case RS_DISK_OPEN:
		return identify(&call->file, rs_file_open(bytes, O_WRONLY | O_CREAT));
	case RS_DISK_CHECK:
		return check(&call->file);
	case RS_DISK_WRITE:
		return rs_file_write_at(fd, bytes, call->length, call->offset);
	case RS_DISK_TRUNCATE:
		return ftruncate(fd, (off_t)call->offset) ? -errno : 0;
	case RS_DISK_SYNC:
		return fdatasync(fd) && errno != EINVAL && errno != ENOSYS ? -errno : 0;
	default:
		return check(&call->file) == -EBADF || !close(fd) ? 0 : -errno;
	}
}

/* Uses raw system calls: a library that wraps sockets would take our descriptor for the job's. */
static bool transfer(long system_call, int socket, const void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		long count = syscall(system_call, socket, (const char *)bytes + done, length - done,
				     MSG_NOSIGNAL, NULL, 0);
		if (count <= 0 && (!count || errno != EINTR))
			return false;
		done += count > 0 ? (size_t)count : 0;
	}
	return true;
}

void rs_disk_serve(void)
{
	struct rs_buffer bytes = { 0 };
	struct call call = { 0 };

	while (transfer(SYS_recvfrom, STDIN_FILENO, &call, sizeof call) &&
	       rs_buffer_room(&bytes, call.length + 1) &&
	       transfer(SYS_recvfrom, STDIN_FILENO, bytes.bytes, call.length)) {
		call.err = perform(&call, bytes.bytes);
		transfer(SYS_sendto, STDIN_FILENO, &call, sizeof call);
	}
}

void rs_disk_init(struct rs_disk *disk, bool is_local)
{
	*disk = (struct rs_disk){ is_local ? (struct rs_helper_program){ 0 }
					   : rs_helper_program() };
}

static int call_server(struct rs_disk *disk, struct call *call, const void *bytes)
{
	int err = rs_own_socket_is_open(&disk->socket)
			  ? 0
			  : rs_helper_start(&disk->program, (char *[]){ NULL }, SOCK_STREAM,
					    &disk->socket);
	int socket = disk->socket.fd;

	if (err)
		return err;
	if (transfer(SYS_sendto, socket, call, sizeof *call) &&
	    transfer(SYS_sendto, socket, bytes, call->length) &&
	    transfer(SYS_recvfrom, socket, call, sizeof *call))
		return call->err;
	rs_disk_fini(disk); /* it was killed; the next call starts another */
	return call->action == RS_DISK_CHECK ? -EBADF : -EPIPE;
}

int rs_disk_call(struct rs_disk *disk, enum rs_disk_action action, struct rs_disk_file *file,
		 const void *bytes, size_t length, uint64_t offset)
{
	struct call call = { action, .length = length, .offset = offset };

	if (file)
		call.file = *file;
	int err = disk->program.loader ? call_server(disk, &call, bytes) : perform(&call, bytes);
	if (file)
		*file = call.file;
	return err;
}

int rs_disk_call_on_path(struct rs_disk *disk, enum rs_disk_action action,
			 struct rs_disk_file *file, const char *path)
{
	return rs_disk_call(disk, action, file, path, strlen(path) + 1, 0);
}

void rs_disk_fini(struct rs_disk *disk)
{
	if (rs_own_socket_is_open(&disk->socket))
		syscall(SYS_shutdown, disk->socket.fd, SHUT_RDWR);
	rs_own_socket_close(&disk->socket);
}
