/* ring_file.h - a ring as seen from outside the process that writes it. */
#ifndef RS_STORE_RING_FILE_H
#define RS_STORE_RING_FILE_H

#include "format/state.h"
#include "store/files.h"

#define RS_NODE_RING_SUFFIX ".ring"

struct rs_ring_file {
	struct rs_ring_view view;
	size_t bytes;
	bool writer_lives; /* it holds a lock on the file for as long as it has it mapped */
};

/* Maps it for reading. Fails as rs_file_header_read() does, or with another -errno. */
int rs_ring_file_open(const char *path, struct rs_ring_file *ring);
void rs_ring_file_close(struct rs_ring_file *ring);

/* The index-th folder of this node in which rings may lie, or NULL after the last. */
const char *rs_node_folder(unsigned index);
/* The start of the names of this user's rings in such a folder. */
struct rs_path rs_node_ring_prefix(void);
struct rs_path rs_node_ring_path(const char *node_folder, const char *process_folder);

/*
 * The ring of a process, in its folder or on this node, where its pending state may have replaced
 * it. The path is empty if there is neither.
 */
struct rs_path rs_ring_locate(const char *process_folder);

/*
 * Reads the newer of a folder's state files into `file`, which the image borrows from. If neither
 * is intact it returns -EPROTONOSUPPORT for a newer format, or else -ENOENT. -EACCES is passed on.
 */
int rs_state_read_newest(const char *folder, struct rs_buffer *file, struct rs_state_image *image);

#endif
