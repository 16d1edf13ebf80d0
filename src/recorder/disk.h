/*
 * disk.h - the writer's calls on the output folder. Linux holds a process's exit for as long as a
 * file server holds one of its calls, so for a folder that is not local they are made by another
 * process, which nothing waits for. That is this library, run as a program.
 */
#ifndef RS_RECORDER_DISK_H
#define RS_RECORDER_DISK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "recorder/helper.h"

enum rs_disk_action {
	RS_DISK_MAKE_FOLDER, /* a process's, at the path */
	RS_DISK_REMOVE,      /* the path */
	RS_DISK_OPEN,        /* the path, which is made if absent; sets the file */
	RS_DISK_CHECK,    /* -EBADF if the file is not open any more, -ENOENT if it was removed */
	RS_DISK_WRITE,    /* the bytes, at the offset */
	RS_DISK_TRUNCATE, /* at the offset */
	RS_DISK_SYNC,
	RS_DISK_CLOSE,
};

/* A job may close our descriptors and get their numbers for its own, so a number is not enough. */
struct rs_disk_file {
	int fd;
	uint64_t device, inode;
};

struct rs_disk {
	struct rs_helper_program program; /* none where the calls are made directly */
	struct rs_own_socket socket;
};

/* Touches no file. */
void rs_disk_init(struct rs_disk *disk, bool is_local);
/* From one thread. A path counts as bytes, with its zero. Returns 0 or -errno. */
int rs_disk_call(struct rs_disk *disk, enum rs_disk_action action, struct rs_disk_file *file,
		 const void *bytes, size_t length, uint64_t offset);
int rs_disk_call_on_path(struct rs_disk *disk, enum rs_disk_action action,
			 struct rs_disk_file *file, const char *path);
void rs_disk_fini(struct rs_disk *disk);

/* In the helper: makes the calls that come on standard input, until that ends. */
void rs_disk_serve(void);

#endif
