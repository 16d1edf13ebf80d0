#include "import/native/held.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "import/importer.h"
#include "store/files.h"

struct file {
	char *path;
	struct rs_text content;
	size_t earlier; /* in its folder, plus one */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static RS_ARRAY(struct file) files;
static struct rs_map by_path, last_by_folder; /* places, plus one */

static uint64_t key_of(const char *path)
{
	return rs_hash_bytes(path, strlen(path));
}

static int open_held(const char *path)
{
	const uint64_t *place = rs_map_find(&by_path, key_of(path));
	const struct rs_text *content = place ? &files.items[*place - 1].content : NULL;
	int fd = content ? memfd_create("ringside", MFD_CLOEXEC) : -1;

	if (fd >= 0 && !rs_file_write_at(fd, content->items, content->count, 0))
		return fd;
	if (fd >= 0)
		close(fd);
	return -ENOENT;
}

static bool list_held(const char *folder, void (*visit)(void *, const char *), void *context)
{
	const uint64_t *last = rs_map_find(&last_by_folder, key_of(folder));

	for (size_t place = last ? *last : 0; place; place = files.items[place - 1].earlier)
		visit(context, rs_file_name(files.items[place - 1].path));
	return last;
}

bool rs_hold_if_ours(const char *path, struct rs_stream *stream)
{
	static const struct rs_held_files held = { open_held, list_held };
	struct rs_text name = { 0 }, content = { 0 };
	const char *slash = strrchr(path, '/');

	if (!slash || !rs_stream_has(stream, sizeof(struct rs_file_header)) ||
	    memcmp(stream->at, RS_MAGIC, strlen(RS_MAGIC)) != 0 || stream->at[strlen(RS_MAGIC) + 1])
		return false;
	rs_stream_read_rest(stream, &content);
	rs_text_add(&name, "%s", path);
	pthread_mutex_lock(&lock);
	uint64_t *last = rs_map_at(&last_by_folder, rs_hash_bytes(path, (size_t)(slash - path)));
	uint64_t *place = rs_map_at(&by_path, key_of(path));
	*RS_PUSH(files) = (struct file){ name.items, content, *last };
	*last = *place ? *last : files.count;
	*place = files.count;
	rs_held_files = &held;
	pthread_mutex_unlock(&lock);
	return true;
}

bool rs_folder_is_held(const char *path)
{
	return rs_map_find(&last_by_folder, key_of(path));
}

void rs_release_held_files(void)
{
	rs_held_files = NULL;
	RS_EACH(file, files) {
		free(file->path);
		RS_CLEAR(file->content);
	}
	RS_CLEAR(files);
	rs_map_fini(&by_path);
	rs_map_fini(&last_by_folder);
}
