/*
 * helper.h - this library run as a detached program, for calls that could hold up the job's exit.
 */
#ifndef RS_RECORDER_HELPER_H
#define RS_RECORDER_HELPER_H

#include <stdbool.h>
#include <sys/types.h>

/* In the helper's environment. Without it, the helper writes the recording. */
#define RS_HELPER_ROLE "RINGSIDE_HELPER"

/* The library's entry point. The probes define it, as they know all the roles. */
void rs_helper_main(void);

struct rs_helper_program {
	const char *loader, *library; /* NULL where these sources are linked into a program */
};

/* The job may close any descriptor and use its number again, so ours are known by their inodes. */
struct rs_own_socket {
	int fd;
	dev_t device;
	ino_t inode; /* 0 for none */
};

struct rs_helper_program rs_helper_program(void);
/* Gives it one end of a pair of sockets as its standard input. Returns 0 or -errno. */
int rs_helper_start(const struct rs_helper_program *program, char *const *environment, int type,
		    struct rs_own_socket *ours);

/* `fd` may be what a failed call returned. Returns 0 or -errno. */
int rs_own_socket_take(struct rs_own_socket *socket, int fd);
bool rs_own_socket_is_open(const struct rs_own_socket *socket);
void rs_own_socket_close(struct rs_own_socket *socket);

#endif
