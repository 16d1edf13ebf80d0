#include "recorder/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "recorder/settings.h"
#include "recorder/table.h"
#include "recorder/warn.h"
#include "store/mounts.h"
#include "store/ring_file.h"

#define SMALLEST_RING_BYTES ((size_t)64 << 10)
/* NCCL crashes when /dev/shm runs out, so a small one is left to it. */
#define SHM_RESERVE_BYTES ((uint64_t)512 << 20)

uint64_t rs_largest_file_bytes(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) ? UINT64_MAX : limit.rlim_cur;
}

/* Half goes to operations, a quarter to spans, an eighth to links, a sixteenth to the catalog. */
static size_t lay_out(struct rs_ring_header *header, size_t budget_bytes)
{
	size_t share = (size_t)1 << (63 - __builtin_clzll(budget_bytes)), offset = sizeof *header;

	for (size_t id = 0; id <= RS_TABLE_COUNT; id++) {
		struct rs_extent *extent =
			id < RS_TABLE_COUNT ? &header->tables[id] : &header->catalog;
		uint32_t stride = id < RS_TABLE_COUNT ? RS_STRIDE(id) : 1;
		share /= 2;
		*extent = (struct rs_extent){ offset, (uint32_t)(share / stride), stride };
		offset += share;
	}
	return offset;
}

static int map_ring(struct rs_ring_mapping *ring, int fd, const char *folder, size_t budget_bytes)
{
	struct rs_ring_header header = { 0 };
	size_t bytes = lay_out(&header, budget_bytes);

	/* Left sparse, the file would turn a full disk into SIGBUS in the job. */
	int err = fd < 0 ? 0 : -posix_fallocate(fd, 0, (off_t)bytes);
	if (err)
		return err;
	char *mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			     fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
	if (mapping == MAP_FAILED)
		return -errno;
	madvise(mapping, bytes, MADV_DONTFORK);
	memset(mapping, 0, bytes); /* takes the page faults now, not on the hot path */
	snprintf(header.folder, sizeof header.folder, "%s", folder);
	memcpy(mapping, &header, sizeof header);
	ring->header = (struct rs_ring_header *)mapping;
	ring->bytes = bytes;
	header.file = rs_file_header_for(RS_FILE_RING);
	memcpy(mapping, &header.file, sizeof header.file);
	return 0;
}

/* The mapping keeps this lock until the process dies or calls exec, and readers test it. */
static int create_locked(const char *path)
{
	for (int try = 0; try < 5; try++) {
		int fd = rs_file_open(path, O_RDWR | O_CREAT | O_EXCL);
		struct stat about;
		if (fd < 0)
			return fd;
		flock(fd, LOCK_EX);
		/* Before the lock, a reader may have taken it for an orphan. */
		if (rs_file_status(fd, &about) || about.st_nlink)
			return fd;
		close(fd);
	}
	return -ENOENT;
}

static int create_file(struct rs_ring_mapping *ring, const char *path, const char *folder,
		       size_t budget_bytes)
{
	uint64_t largest = rs_largest_file_bytes();

	if (largest < SMALLEST_RING_BYTES)
		return -EFBIG;
	int fd = create_locked(path);
	if (fd < 0)
		return fd;
	int err = map_ring(ring, fd, folder, largest < budget_bytes ? largest : budget_bytes);
	close(fd);
	if (err) {
		unlink(path);
		return err;
	}
	ring->path = rs_path_of("%s", path);
	if (largest < budget_bytes)
		rs_warn(RS_TROUBLE_STORAGE,
			"the file size limit of %llu bytes shrinks the ring in %s, so a burst may "
			"lose "
			"records; raise it with ulimit -f",
			(unsigned long long)largest, folder);
	return 0;
}

int rs_ring_create_in_folder(struct rs_ring_mapping *ring, const char *folder, size_t budget_bytes)
{
	struct statfs system;

	if (rs_setting("RINGSIDE_RING_DIR"))
		return -EREMOTE;
	if (statfs(folder, &system))
		return -errno;
	if (strncmp(folder, "/dev/shm/", 9) == 0 &&
	    (uint64_t)system.f_bavail * (uint64_t)system.f_bsize < SHM_RESERVE_BYTES)
		return -EREMOTE;
	return create_file(ring, rs_path_of("%s/" RS_RING_FILE, folder).text, folder, budget_bytes);
}

static int create_in_node_folder(struct rs_ring_mapping *ring, const char *node_folder,
				 const char *folder, size_t budget_bytes)
{
	struct statfs system;

	if (!rs_is_local(node_folder))
		return -EREMOTE;
	if (statfs(node_folder, &system))
		return -errno;
	if (strcmp(node_folder, "/dev/shm") == 0 &&
	    (uint64_t)system.f_bavail * (uint64_t)system.f_bsize < SHM_RESERVE_BYTES + budget_bytes)
		return -ENOSPC;
	return create_file(ring, rs_node_ring_path(node_folder, folder).text, folder, budget_bytes);
}

int rs_ring_create_on_node(struct rs_ring_mapping *ring, const char *folder, size_t budget_bytes)
{
	int first_err = 0;

	for (unsigned i = 0; rs_node_folder(i); i++) {
		int err = create_in_node_folder(ring, rs_node_folder(i), folder, budget_bytes);
		if (!err && i)
			rs_warn(RS_TROUBLE_STORAGE,
				"%s cannot take the ring (%s), so it is in %s; give it more room, "
				"or set "
				"RINGSIDE_RING_DIR to a local folder",
				rs_node_folder(0), strerror(-first_err), rs_node_folder(i));
		if (!err)
			return 0;
		first_err = first_err ? first_err : err;
	}
	rs_warn(RS_TROUBLE_STORAGE,
		"no file can hold the ring for %s (%s), so a kill loses the last second; check "
		"ulimit "
		"-f, or set RINGSIDE_RING_DIR to a local folder with room",
		folder, strerror(-first_err));
	ring->path.text[0] = 0;
	return map_ring(ring, -1, folder, budget_bytes);
}

void rs_ring_discard(struct rs_ring_mapping *ring)
{
	unlink(ring->path.text);
	munmap(ring->header, ring->bytes);
	ring->header = NULL;
}
