#include "store/ring_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/pending.h"

#define NODE_RING_PREFIX "ringside-%u-"

/* Extents stand in order and apart, so `taken_bytes` moves on to this one's end. */
static bool extent_fits(const struct rs_extent *extent, size_t least_stride, size_t file_bytes,
			uint64_t *taken_bytes)
{
	uint64_t start = *taken_bytes, bytes = (uint64_t)extent->count * extent->stride;

	*taken_bytes = extent->offset + bytes;
	return extent->count >= 64 && !(extent->count & (extent->count - 1)) &&
	       extent->stride >= least_stride && (least_stride == 1 || extent->stride % 8 == 0) &&
	       extent->offset % 8 == 0 && extent->offset >= start && extent->offset <= file_bytes &&
	       bytes <= file_bytes - extent->offset;
}

static int check_geometry(struct rs_ring_file *ring)
{
	struct rs_ring_view *view = &ring->view;
	const uint8_t *bytes = (const uint8_t *)view->header;
	struct rs_cursor in = { bytes, bytes + ring->bytes, false };
	struct rs_file_header file;
	uint64_t taken_bytes = sizeof *view->header;
	int err = rs_file_header_read(&in, RS_FILE_RING, &file);

	if (err)
		return err;
	memcpy(view->tables, view->header->tables, sizeof view->tables);
	view->catalog = view->header->catalog;
	for (enum rs_table_id table = 0; table < RS_TABLE_COUNT; table++)
		if (!extent_fits(&view->tables[table], rs_slot_bytes(table), ring->bytes,
				 &taken_bytes))
			return -EBADMSG;
	return extent_fits(&view->catalog, 1, ring->bytes, &taken_bytes) ? 0 : -EBADMSG;
}

int rs_ring_file_open(const char *path, struct rs_ring_file *ring)
{
	int fd = rs_file_open(path, O_RDONLY), err = 0;

	*ring = (struct rs_ring_file){ 0 };
	if (fd < 0)
		return fd;
	if (flock(fd, LOCK_SH | LOCK_NB))
		ring->writer_lives = errno == EWOULDBLOCK;
	else
		flock(fd, LOCK_UN);

	off_t size = lseek(fd, 0, SEEK_END);
	if (size < (off_t)sizeof(struct rs_ring_header)) {
		err = -EBADMSG;
		goto done;
	}
	void *mapping = mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, fd, 0);
	if (mapping == MAP_FAILED) {
		err = -errno;
		goto done;
	}
	ring->view.header = mapping;
	ring->bytes = (size_t)size;
	err = check_geometry(ring);
	if (err)
		rs_ring_file_close(ring);
done:
	close(fd);
	return err;
}

void rs_ring_file_close(struct rs_ring_file *ring)
{
	if (ring->view.header)
		munmap((void *)ring->view.header, ring->bytes);
	ring->view.header = NULL;
}

const char *rs_node_folder(unsigned index)
{
	const char *chosen = getenv("RINGSIDE_RING_DIR");
	const char *folders[] = { chosen, "/dev/shm", "/tmp" };

	index += !chosen || !*chosen;
	return index < sizeof folders / sizeof *folders ? folders[index] : NULL;
}

struct rs_path rs_node_ring_prefix(void)
{
	return rs_path_of(NODE_RING_PREFIX, (unsigned)geteuid());
}

struct rs_path rs_node_ring_path(const char *node_folder, const char *process_folder)
{
	size_t end = strlen(process_folder), start;

	while (end && process_folder[end - 1] == '/')
		end--;
	for (start = end; start && process_folder[start - 1] != '/';)
		start--;
	return rs_path_of("%s/" NODE_RING_PREFIX "%.*s" RS_NODE_RING_SUFFIX, node_folder,
			  (unsigned)geteuid(), (int)(end - start), process_folder + start);
}

static bool is_own_ring(const char *node_folder, const char *process_folder, struct rs_path *path)
{
	*path = rs_node_ring_path(node_folder, process_folder);
	return rs_is_own_file(path->text) || rs_is_own_file(rs_pending_path(path->text).text);
}

static bool is_in_chosen_folder(const char *process_folder, struct rs_path *path)
{
	struct rs_buffer chosen = { 0 };
	bool found = !rs_file_read(rs_path_of("%s/" RS_NODE_FOLDER_FILE, process_folder).text,
				   &chosen) &&
		     is_own_ring(rs_path_of("%.*s", (int)chosen.length, chosen.bytes).text,
				 process_folder, path);

	rs_buffer_fini(&chosen);
	return found;
}

struct rs_path rs_ring_locate(const char *process_folder)
{
	struct rs_path path = rs_path_of("%s/" RS_RING_FILE, process_folder);

	if (!access(path.text, F_OK) || is_in_chosen_folder(process_folder, &path))
		return path;
	for (unsigned i = 0; rs_node_folder(i); i++)
		if (is_own_ring(rs_node_folder(i), process_folder, &path))
			return path;
	path.text[0] = 0;
	return path;
}

int rs_state_read_newest(const char *folder, struct rs_buffer *file, struct rs_state_image *image)
{
	int result = -ENOENT;
	unsigned broken_files = 0;

	for (unsigned number = 0; number < 2; number++) {
		struct rs_buffer other = { 0 };
		struct rs_state_image parsed;
		int err =
			rs_file_read(rs_path_of("%s/" RS_STATE_FILE, folder, number).text, &other);
		if (!err)
			err = rs_state_parse(&other, &parsed);
		if (!err && (result || parsed.status.generation >= image->status.generation)) {
			rs_buffer_fini(file);
			*file = other;
			*image = parsed;
			result = 0;
			continue;
		}
		rs_buffer_fini(&other);
		if (err == -EACCES)
			return err;
		result = result && err == -EPROTONOSUPPORT ? err : result;
		broken_files |= (unsigned)(err && err != -ENOENT) << number;
	}
	image->broken_files = broken_files;
	return result;
}
