#include "format/seal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/ring_file.h"

/* The rename makes the state appear whole even while another reader seals the same ring. */
static int install_state(const char *folder, const struct rs_buffer *state)
{
	struct rs_path draft = rs_path_of("%s/.sealing-%d", folder, (int)getpid());
	int fd = rs_file_open(draft.text, O_WRONLY | O_CREAT | O_TRUNC);

	if (fd < 0)
		return fd;
	int err = rs_file_write_at(fd, state->bytes, state->length, 0);
	if (close(fd) && !err)
		err = -errno;
	if (!err && rename(draft.text, rs_path_of("%s/" RS_STATE_FILE, folder, 0).text))
		err = -errno;
	unlink(err ? draft.text : rs_path_of("%s/" RS_STATE_FILE, folder, 1).text);
	return err;
}

static bool is_outdated(const struct rs_status *ring_status, const char *folder)
{
	struct rs_buffer file = { 0 };
	struct rs_state_image image;
	bool outdated = !rs_state_read_newest(folder, &file, &image) &&
			rs_state_outdates_ring(&image.status, ring_status);

	rs_buffer_fini(&file);
	return outdated;
}

static int seal_ring(const char *ring_path, const struct rs_ring_file *ring, const char *folder,
		     const struct rs_witness *witness)
{
	struct rs_status status = rs_ring_status(ring->view.header);
	struct rs_buffer state = { 0 };

	if (!witness && is_outdated(&status, folder))
		return unlink(ring_path) ? -errno : 0;
	status.generation = UINT64_MAX;
	if (status.ending == RS_ENDING_UNKNOWN) {
		status.ending = witness ? witness->ending : RS_ENDING_VANISHED;
		status.status = witness ? witness->status : 0;
		status.ended_realtime_ns = witness ? witness->realtime_ns : 0;
	}
	int err = rs_state_capture(&ring->view, &status, NULL, &state);
	if (!err)
		err = install_state(folder, &state);
	if (!err)
		unlink(ring_path);
	rs_buffer_fini(&state);
	return err;
}

/* A stall may have kept the process from making its folder. One that has been removed stays so. */
static int provide_folder(const struct rs_ring_file *ring, const char *folder)
{
	if (!RS_LOAD(ring->view.header->catalog_tail))
		return rs_folder_make(folder);
	return mkdir(folder, 0700) && errno != EEXIST ? -errno : 0;
}

int rs_seal(const char *process_folder, const struct rs_witness *witness)
{
	struct rs_path path = rs_ring_locate(process_folder);
	struct rs_ring_file ring;
	int err = rs_ring_file_open(path.text, &ring);

	if (err)
		return err == -ENOENT ? 0 : err;
	err = ring.writer_lives ? -EBUSY : provide_folder(&ring, process_folder);
	if (!err)
		err = seal_ring(path.text, &ring, process_folder, witness);
	rs_ring_file_close(&ring);
	return err;
}

/* Its maker was killed, or has yet to lock it, and will then see that it has gone. */
static void remove_unfinished(const char *path)
{
	int fd = rs_file_open(path, O_RDONLY);
	struct stat about;

	if (fd < 0)
		return;
	if (!flock(fd, LOCK_EX | LOCK_NB) && !rs_file_status(fd, &about) && about.st_nlink)
		unlink(path);
	close(fd);
}

static void seal_orphan(const char *path)
{
	struct rs_ring_file ring;
	struct stat about;

	if (lstat(path, &about) || about.st_uid != geteuid())
		return;
	int err = rs_ring_file_open(path, &ring);
	if (err == -EBADMSG && !ring.writer_lives)
		remove_unfinished(path);
	if (err)
		return;
	if (!ring.writer_lives) {
		const struct rs_ring_header *header = ring.view.header;
		struct rs_path folder =
			rs_path_of("%.*s", (int)sizeof header->folder, header->folder);
		err = provide_folder(&ring, folder.text);
		if (!err)
			err = seal_ring(path, &ring, folder.text, NULL);
		if (err == -ENOENT || err == -ENOTDIR)
			unlink(path);
	}
	rs_ring_file_close(&ring);
}

void rs_seal_orphans(void)
{
	struct rs_path prefix = rs_node_ring_prefix();

	for (unsigned i = 0; rs_node_folder(i); i++) {
		DIR *folder = opendir(rs_node_folder(i));
		if (!folder)
			continue;
		for (struct dirent *entry; (entry = readdir(folder));) {
			const char *suffix = strrchr(entry->d_name, '.');
			if (strncmp(entry->d_name, prefix.text, strlen(prefix.text)) == 0 &&
			    suffix && strcmp(suffix, ".ring") == 0)
				seal_orphan(
					rs_path_of("%s/%s", rs_node_folder(i), entry->d_name).text);
		}
		closedir(folder);
	}
}
