/* files.h - reading and writing the files of a process folder. Each returns 0 or -errno. */
#ifndef RS_FORMAT_FILES_H
#define RS_FORMAT_FILES_H

#include <limits.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "format/bytes.h"
#include "format/layout.h"

#define RS_RING_FILE "ring"
#define RS_CATALOG_FILE "catalog"
#define RS_NODE_FOLDER_FILE "node-folder" /* names the folder that the user chose for the ring */
#define RS_LOG_FILE "log-%06u"
#define RS_STATE_FILE "state-%u"

struct rs_path {
	char text[PATH_MAX];
};

/* A path that is too long comes out empty, and so names no file. */
struct rs_path rs_path_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

struct rs_file_header rs_file_header_for(enum rs_file_kind kind);
/* Skips the header. -EPROTONOSUPPORT for a newer version, -EBADMSG for anything else amiss. */
int rs_file_header_read(struct rs_cursor *cursor, enum rs_file_kind kind,
			struct rs_file_header *header);

/* Files that a reader holds in memory, as if they lay at their paths. NULL for none. */
struct rs_held_files {
	int (*open)(const char *path); /* a descriptor, or -ENOENT */
	/* False if it does not hold that folder. */
	bool (*list)(const char *folder, void (*visit)(void *, const char *name), void *context);
};
extern const struct rs_held_files *rs_held_files;

/* Visits the names in a folder. */
void rs_folder_list(const char *path, void (*visit)(void *, const char *name), void *context);
/* Returns a descriptor of a regular file that is private to the user, or -errno. */
int rs_file_open(const char *path, int flags);
/* Replaces the buffer's content. */
int rs_file_read(const char *path, struct rs_buffer *content);
int rs_file_read_part(const char *path, uint64_t offset, uint32_t most, struct rs_buffer *content);
int rs_file_write_at(int fd, const void *bytes, size_t length, uint64_t offset);

/* Makes it private, and any above it as `mkdir -p` would. Returns 0, also if it exists, or -errno.
 */
int rs_folder_make(const char *path);
/* The same, with the output folder above it private too. */
int rs_process_folder_make(const char *path);
/*
 * fstat(), past any preloaded wrapper. The recorder still writes when the destructors of those
 * have run, and libfaketime's would then crash the job.
 */
int rs_file_status(int fd, struct stat *about);

#endif
