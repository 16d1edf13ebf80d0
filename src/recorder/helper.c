/* By system calls: a library that wraps sockets would take our number for one of the job's. */
#include "recorder/helper.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/spawn.h"
#include "store/files.h"

struct rs_helper_program rs_helper_program(void)
{
	struct link_map *loader;
	Dl_info own;

	if (!dladdr((void *)rs_helper_main, &own))
		return (struct rs_helper_program){ 0 };
	const ElfW(Ehdr) *header = own.dli_fbase;
	void *handle = (uintptr_t)header + header->e_entry == (uintptr_t)rs_helper_main
			       ? dlopen(LD_SO, RTLD_LAZY | RTLD_NOLOAD)
			       : NULL;
	if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &loader))
		return (struct rs_helper_program){ 0 };
	return (struct rs_helper_program){ loader->l_name, own.dli_fname };
}

int rs_helper_start(const struct rs_helper_program *program, char *const *environment, int type,
		    struct rs_own_socket *ours)
{
	char *arguments[] = { (char *)program->loader, (char *)program->library, NULL };
	int ends[2];

	if (syscall(SYS_socketpair, AF_UNIX, type | SOCK_CLOEXEC, 0, ends))
		return -errno;
	int err = rs_spawn_detached(arguments, environment, ends[1]);
	syscall(SYS_close, ends[1]);
	if (err)
		syscall(SYS_close, ends[0]);
	return err ? err : rs_own_socket_take(ours, ends[0]);
}

int rs_own_socket_take(struct rs_own_socket *socket, int fd)
{
	struct stat about = { 0 };
	int err = fd < 0 ? -errno : rs_file_status(fd, &about);

	*socket = (struct rs_own_socket){ fd, about.st_dev, about.st_ino };
	return err;
}

bool rs_own_socket_is_open(const struct rs_own_socket *socket)
{
	struct stat about;

	return socket->inode && !rs_file_status(socket->fd, &about) &&
	       about.st_dev == socket->device && about.st_ino == socket->inode;
}

void rs_own_socket_close(struct rs_own_socket *socket)
{
	if (rs_own_socket_is_open(socket))
		syscall(SYS_close, socket->fd);
	socket->inode = 0;
}
