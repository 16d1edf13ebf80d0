#include "format/state.h"

#include <errno.h>
#include <stdlib.h>

#include "format/header.h"
#include "format/path.h"

/* Several heartbeats: a ring that is up to date is never this far behind a state. */
#define OUTDATED_RING_NS 500e6

static void load_words(void *to, const void *from, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = RS_ACQUIRE(*(const uint64_t *)((const char *)from + at));
		__builtin_memcpy((char *)to + at, &word, sizeof word);
	}
}

struct rs_status rs_ring_status(const struct rs_ring_header *header)
{
	struct rs_status status;
	uint64_t beats;

	load_words(&status, &header->status, sizeof status);
	do {
		beats = RS_ACQUIRE(header->beat_count); /* pairs with the heartbeat's release */
		load_words(&status.beat, &header->beats[beats & 1], sizeof status.beat);
	} while (RS_LOAD(header->beat_count) != beats);
	return status;
}

static void capture_catalog(const struct rs_ring_view *ring, struct rs_buffer *out)
{
	const uint8_t *bytes = (const uint8_t *)ring->header + ring->catalog.offset;
	uint64_t tail = RS_ACQUIRE(ring->header->catalog_tail);
	uint64_t length = RS_ACQUIRE(ring->header->catalog_head) - tail;

	if (length > ring->catalog.count)
		length = 0;
	rs_buffer_add_varint(out, tail);
	rs_buffer_add_varint(out, length);
	uint8_t *room = rs_buffer_room(out, length);
	if (!room)
		return;
	/* Bytes overwritten meanwhile are in the catalog file by now, which readers prefer. */
	for (uint64_t i = 0; i < length; i++)
		room[i] = RS_LOAD(bytes[(tail + i) & (ring->catalog.count - 1)]);
	out->length += length;
}

static void capture_table(const struct rs_ring_view *ring, enum rs_table_id table,
			  const uint64_t *candidates, struct rs_codec *codec, struct rs_buffer *out)
{
	const struct rs_extent *extent = &ring->tables[table];
	const char *slots = (const char *)ring->header + extent->offset;
	union rs_slot copy;

	for (size_t word = 0; word < extent->count / 64; word++)
		for (uint64_t bits = candidates ? candidates[word] : ~0ULL; bits;
		     bits &= bits - 1) {
			size_t index = word * 64 + (size_t)__builtin_ctzll(bits);
			if (!rs_slot_copy(slots + index * extent->stride, table, &copy))
				continue;
			if (table != RS_LINKS || copy.link.progress_ticks)
				rs_encode(codec, out, table, &copy);
		}
}

int rs_state_capture(const struct rs_ring_view *ring, const struct rs_status *status,
		     uint64_t *const *candidates, struct rs_buffer *out)
{
	struct rs_file_header header = rs_file_header_for(RS_FILE_STATE);
	struct rs_codec *codec = calloc(1, sizeof *codec);

	if (!codec)
		return -ENOMEM;
	out->length = 0;
	out->failed = false;
	rs_buffer_add(out, &header, sizeof header);
	size_t block = rs_block_begin(out);
	rs_buffer_add(out, status, sizeof *status);
	capture_catalog(ring, out);
	for (enum rs_table_id table = 0; table < RS_TABLE_COUNT; table++)
		capture_table(ring, table, candidates ? candidates[table] : NULL, codec, out);
	rs_block_end(out, block);
	block = rs_block_begin(out);
	rs_folder_name_write(
		out,
		rs_path_of("%.*s", (int)sizeof ring->header->folder, ring->header->folder).text);
	rs_block_end(out, block);
	free(codec);
	return out->failed ? -ENOMEM : 0;
}

int rs_state_parse(const struct rs_buffer *file, struct rs_state_image *image)
{
	struct rs_cursor in = rs_cursor_over(file->bytes, file->length), payload, owner;
	struct rs_file_header header;
	int err = rs_file_header_read(&in, RS_FILE_STATE, &header);

	if (err)
		return err;
	if (!rs_cursor_block(&in, &payload))
		return -EBADMSG;
	rs_cursor_copy(&payload, &image->status, sizeof image->status);
	image->catalog_offset = rs_cursor_varint(&payload);
	image->catalog = rs_cursor_part(&payload, rs_cursor_varint(&payload));
	image->entries = payload;
	image->owner = rs_cursor_block(&in, &owner) ? rs_folder_name_read(&owner)
						    : (struct rs_folder_name){ 0 };
	return payload.failed ? -EBADMSG : 0;
}

bool rs_state_outdates_ring(const struct rs_status *state, const struct rs_status *ring)
{
	return (double)state->beat.monotonic_ns - (double)ring->beat.monotonic_ns >
	       OUTDATED_RING_NS;
}
