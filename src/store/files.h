/* files.h - reading and writing the files of a process folder. Each returns 0 or -errno. */
#ifndef RS_STORE_FILES_H
#define RS_STORE_FILES_H

#include <sys/stat.h>
#include <sys/types.h>

#include "format/header.h"
#include "format/path.h"

#define RS_RING_FILE "ring"
#define RS_CATALOG_FILE "catalog"
#define RS_NODE_FOLDER_FILE "node-folder" /* names the folder that the user chose for the ring */
#define RS_LOG_FILE "log-%06u"
#define RS_STATE_FILE "state-%u"

/* Files that a reader holds in memory, as if they lay at their paths. NULL for none. */
struct rs_held_files {
	int (*open)(const char *path); /* a descriptor, or -ENOENT */
	/* False if it does not hold that folder. */
	bool (*list)(const char *folder, void (*visit)(void *, const char *name), void *context);
};
extern const struct rs_held_files *rs_held_files;

/* On a node, others may have made a file of any name. */
bool rs_is_own_file(const char *path);
/* Visits the names in a folder. */
void rs_folder_list(const char *path, void (*visit)(void *, const char *name), void *context);
/* Returns a descriptor of a regular file that is private to the user, or -errno. */
int rs_file_open(const char *path, int flags);
/* Replaces the buffer's content. */
int rs_file_read(const char *path, struct rs_buffer *content);
int rs_file_read_part(const char *path, uint64_t offset, uint32_t most, struct rs_buffer *content);
int rs_file_write_at(int fd, const void *bytes, size_t length, uint64_t offset);

/*
 * Makes it private, and any above it as `mkdir -p` would. Returns 0, also if it exists, or -errno.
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
