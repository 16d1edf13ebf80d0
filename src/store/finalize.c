#include "store/finalize.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/mounts.h"
#include "store/pending.h"
#include "store/ring_file.h"

/* The rename makes the state appear whole even while another reader finalizes the same ring. */
static int install_state(const char *folder, const struct rs_buffer *state)
{
	struct rs_path draft = rs_path_of("%s/.finalizing-%d", folder, (int)getpid());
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

/* What a dead process left. Its ring is gone once the state has been pending. */
struct remains {
	const char *ring_path;
	struct rs_buffer state;
	struct rs_path folder;
};

static int capture(const struct rs_ring_file *ring, const struct rs_exit *seen_exit,
		   struct remains *remains)
{
	const struct rs_ring_header *header = ring->view.header;
	struct rs_status status = rs_ring_status(header);

	status.generation = UINT64_MAX;
	if (status.ending == RS_ENDING_UNKNOWN) {
		status.ending = seen_exit ? seen_exit->ending : RS_ENDING_VANISHED;
		status.status = seen_exit ? seen_exit->status : 0;
		status.ended_realtime_ns = seen_exit ? seen_exit->realtime_ns : 0;
	}
	remains->folder = rs_path_of("%.*s", (int)sizeof header->folder, header->folder);
	return rs_state_capture(&ring->view, &status, NULL, &remains->state);
}

/*
 * Saves a node's ring as a pending state. It leaves the folder alone, which may be full or stalled.
 */
static int gather(struct remains *remains, const struct rs_exit *seen_exit)
{
	struct rs_ring_file ring;
	int err = rs_ring_file_open(remains->ring_path, &ring);

	if (err == -ENOENT)
		return rs_pending_read(remains->ring_path, &remains->state, &remains->folder);
	err = ring.writer_lives ? -EBUSY : err ? err : capture(&ring, seen_exit, remains);
	rs_ring_file_close(&ring);
	if (!err && *rs_pending_path(remains->ring_path).text)
		rs_pending_write(remains->ring_path, &remains->state, remains->folder.text);
	return err;
}

static void discard(const struct remains *remains)
{
	unlink(remains->ring_path);
	unlink(rs_pending_path(remains->ring_path).text);
}

/* A stall may have kept the process from making its folder. One that has been removed stays so. */
static int provide_folder(const struct rs_state_image *image, const char *folder)
{
	if (!image->catalog_offset)
		return rs_process_folder_make(folder);
	return mkdir(folder, 0700) && errno != EEXIST ? -errno : 0;
}

static int deliver(const struct remains *remains, const char *folder)
{
	struct rs_state_image image;
	int err = rs_state_parse(&remains->state, &image);

	if (!err)
		err = provide_folder(&image, folder);
	/* Whoever saw the end saw it on this boot, so no crash of the node has aged the ring. */
	if (!err && (image.status.ended_realtime_ns || !is_outdated(&image.status, folder)))
		err = install_state(folder, &remains->state);
	if (!err)
		discard(remains);
	return err;
}

int rs_finalize(const char *process_folder, const struct rs_exit *seen_exit)
{
	struct rs_path ring_path = rs_ring_locate(process_folder);
	struct remains remains = { .ring_path = ring_path.text };
	int err = gather(&remains, seen_exit);

	if (err)
		err = err == -ENOENT ? 0 : err;
	else
		err = deliver(&remains, process_folder);
	rs_buffer_fini(&remains.state);
	return err;
}

/*
 * Removes a half-made ring that nobody has locked. A maker that is still alive notices and retries.
 */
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

static void collect_orphan(const char *ring_path, bool *should_deliver)
{
	const bool delivers = *should_deliver;
	struct remains remains = { .ring_path = ring_path };
	bool has_ring = !access(ring_path, F_OK);

	if (has_ring ? !rs_is_own_file(ring_path) : !delivers)
		return;
	int err = gather(&remains, NULL);
	if (has_ring && err == -EBADMSG) {
		remove_unfinished(ring_path);
	} else if (!has_ring && (err == -EBADMSG || err == -ENOENT)) {
		unlink(rs_pending_path(ring_path).text);
	} else if (!err && delivers) {
		err = deliver(&remains, remains.folder.text);
		if (err == -ENOENT || err == -ENOTDIR)
			discard(&remains);
	}
	rs_buffer_fini(&remains.state);
}

static void visit_node_rings(void (*visit)(const char *ring_path, bool *flag), bool *flag)
{
	struct rs_path prefix = rs_node_ring_prefix();

	for (unsigned i = 0; rs_node_folder(i); i++) {
		DIR *folder = rs_is_local(rs_node_folder(i)) ? opendir(rs_node_folder(i)) : NULL;
		if (!folder)
			continue;
		for (struct dirent *entry; (entry = readdir(folder));) {
			const char *name = entry->d_name, *suffix = strrchr(name, '.');
			if (strncmp(name, prefix.text, strlen(prefix.text)) != 0 || !suffix ||
			    (strcmp(suffix, RS_NODE_RING_SUFFIX) != 0 &&
			     strcmp(suffix, RS_PENDING_SUFFIX) != 0))
				continue;
			visit(rs_path_of("%s/%.*s" RS_NODE_RING_SUFFIX, rs_node_folder(i),
					 (int)(suffix - name), name)
				      .text,
			      flag);
		}
		closedir(folder);
	}
}

static void note_orphan(const char *ring_path, bool *has_any)
{
	struct rs_ring_file ring;

	rs_ring_file_open(ring_path, &ring);
	*has_any |= !ring.writer_lives;
	rs_ring_file_close(&ring);
}

bool rs_has_orphans(void)
{
	bool has_any = false;

	visit_node_rings(note_orphan, &has_any);
	return has_any;
}

void rs_make_orphans_pending(void)
{
	visit_node_rings(collect_orphan, &(bool){ false });
}

/* Every ring is made pending first, as one stalled folder blocks the rest of the round. */
void rs_finalize_orphans(void)
{
	rs_make_orphans_pending();
	visit_node_rings(collect_orphan, &(bool){ true });
}
