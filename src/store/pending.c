#include "store/pending.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "store/ring_file.h"

struct rs_path rs_pending_path(const char *ring_path)
{
	const char *suffix = strrchr(ring_path, '.');

	if (!suffix || strcmp(suffix, RS_NODE_RING_SUFFIX) != 0)
		return (struct rs_path){ "" };
	return rs_path_of("%.*s" RS_PENDING_SUFFIX, (int)(suffix - ring_path), ring_path);
}

static int write_pending(int fd, const struct rs_buffer *state, const char *process_folder)
{
	struct rs_buffer folder = { 0 };
	size_t block = rs_block_begin(&folder);

	rs_buffer_add_string(&folder, process_folder);
	rs_block_end(&folder, block);
	int err = folder.failed ? -ENOMEM : rs_file_write_at(fd, state->bytes, state->length, 0);
	if (!err)
		err = rs_file_write_at(fd, folder.bytes, folder.length, state->length);
	rs_buffer_fini(&folder);
	return err;
}

/* The lock makes two commands take turns, and the second finds the ring gone. */
int rs_pending_write(const char *ring_path, const struct rs_buffer *state,
		     const char *process_folder)
{
	struct rs_path path = rs_pending_path(ring_path);
	int fd = rs_file_open(path.text, O_WRONLY | O_CREAT), err = 0;
	struct stat about;

	if (fd < 0)
		return fd;
	if (rs_file_status(fd, &about) || about.st_uid != geteuid() || flock(fd, LOCK_EX) ||
	    rs_file_status(fd, &about) || !about.st_nlink) {
		err = -EBUSY;
	} else if (!access(ring_path, F_OK)) {
		err = write_pending(fd, state, process_folder);
		unlink(err ? path.text : ring_path);
	} else if (!about.st_size) {
		unlink(path.text);
	}
	close(fd);
	return err;
}

int rs_pending_read(const char *ring_path, struct rs_buffer *state, struct rs_path *process_folder)
{
	struct rs_path path = rs_pending_path(ring_path);
	int err = rs_is_own_file(path.text) ? rs_file_read(path.text, state) : -ENOENT;

	if (err || !state->length)
		return err ? err : -ENOENT;
	struct rs_cursor in = rs_cursor_over(state->bytes, state->length), block;
	struct rs_file_header header;
	err = rs_file_header_read(&in, RS_FILE_STATE, &header);
	if (err)
		return err;
	for (int own_blocks = 2; own_blocks--;)
		if (!rs_cursor_block(&in, &block))
			return -EBADMSG;
	state->length -= rs_cursor_left(&in);
	const char *folder = rs_cursor_block(&in, &block) ? rs_cursor_string(&block) : NULL;
	if (!folder || block.failed)
		return -EBADMSG;
	*process_folder = rs_path_of("%s", folder);
	return 0;
}
