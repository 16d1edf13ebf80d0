/* state.h - an image of all that a ring holds and its folder may not: what a state file stores. */
#ifndef RS_FORMAT_STATE_H
#define RS_FORMAT_STATE_H

#include "format/codec.h"
#include "format/folder_name.h"

struct rs_state_image {
	struct rs_status status;
	uint64_t catalog_offset;
	struct rs_cursor catalog; /* the catalog from that offset on */
	struct rs_cursor entries;
	struct rs_folder_name owner;
	unsigned broken_files; /* rs_state_read_newest() sets a bit for each that it cannot use */
};

/* A mapped ring, with its geometry checked and copied out of reach of the writer. */
struct rs_ring_view {
	const struct rs_ring_header *header;
	struct rs_extent tables[RS_TABLE_COUNT], catalog;
};

/* Copies a slot that may be changing. False unless it holds an entry that is in no log. */
static inline bool rs_slot_copy(const void *slot, enum rs_table_id table, union rs_slot *copy)
{
	const uint64_t *words = slot;
	uint64_t tag = RS_ACQUIRE(words[0]); /* pairs with the release that commits an entry */

	if (!(tag & RS_TAG_USED))
		return false;
		/* Acquiring each word keeps the tag's second reading after them. */
#pragma GCC unroll 10
	for (size_t i = 1; i < rs_slot_bytes(table) / sizeof *words; i++)
		copy->words[i] = RS_ACQUIRE(words[i]);
	copy->tag = tag;
	return RS_LOAD(words[0]) >> RS_TICKET_SHIFT == tag >> RS_TICKET_SHIFT;
}

struct rs_status rs_ring_status(const struct rs_ring_header *header);

/*
 * Replaces `out` with a whole state file. `candidates`, if not NULL, has for each table a bitmap
 * of the only slots that may be in use. Returns 0 or -ENOMEM.
 */
int rs_state_capture(const struct rs_ring_view *ring, const struct rs_status *status,
		     uint64_t *const *candidates, struct rs_buffer *out);
/* The image borrows from `file`. Fails as rs_file_header_read() does. */
int rs_state_parse(const struct rs_buffer *file, struct rs_state_image *image);
/* States are synced and rings are not, so a ring on disk may be old after its node has crashed. */
bool rs_state_outdates_ring(const struct rs_status *state, const struct rs_status *ring);

#endif
