#include "import/native/blocks.h"

#include "format/folder_name.h"
#include "store/stored.h"

enum {
	HEAD_BYTES = 128,
	PIECE_BYTES = 256 << 10,
	LARGEST_BLOCK_BYTES = 16 << 20,
};

static struct rs_path log_path(const char *folder, uint64_t number)
{
	return rs_path_of("%s/" RS_LOG_FILE, folder, (unsigned)number);
}

static bool read_head(const char *folder, struct rs_log_head *head, struct rs_buffer *file)
{
	struct rs_path path = log_path(folder, head->number);
	struct rs_folder_name own = rs_folder_name_of(folder);
	struct rs_file_header header;
	struct rs_cursor block;
	struct stat about;

	if (stat(path.text, &about) || rs_file_read_part(path.text, 0, HEAD_BYTES, file))
		return false;
	struct rs_cursor in = rs_cursor_over(file->bytes, file->length);
	if (rs_file_header_read(&in, RS_FILE_LOG, &header) || !rs_cursor_block(&in, &block))
		return false;
	head->bytes = (uint64_t)about.st_size;
	head->first_offset = file->length - rs_cursor_left(&in);
	head->earlier_ops = rs_cursor_varint(&block);
	struct rs_folder_name owner = rs_folder_name_read(&block);
	rs_cursor_part(&in, 2 * sizeof(uint32_t));
	rs_cursor_varint(&in);
	head->first_ns = (int64_t)(rs_cursor_varint(&in) & INT64_MAX >> 2);
	return !in.failed &&
	       (!own.pid || !owner.pid || (own.pid == owner.pid && own.began_us == owner.began_us));
}

rs_log_heads rs_read_log_heads(const char *folder)
{
	struct rs_buffer numbers = { 0 }, file = { 0 };
	rs_log_heads heads = { 0 };

	rs_stored_list_logs(folder, &numbers);
	for (size_t i = 0; i < numbers.length / sizeof(uint64_t); i++) {
		struct rs_log_head head = { (unsigned)((uint64_t *)numbers.bytes)[i] };
		const struct rs_log_head *last = heads.count ? &heads.items[heads.count - 1] : NULL;
		/* A copy of another log, or one out of its place, would give operations twice. */
		if (read_head(folder, &head, &file) &&
		    (!last ||
		     (head.first_ns > last->first_ns && head.earlier_ops >= last->earlier_ops)))
			*RS_PUSH(heads) = head;
	}
	rs_buffer_fini(&numbers);
	rs_buffer_fini(&file);
	return heads;
}

uint64_t rs_count_log_bytes(const char *folder)
{
	struct rs_buffer numbers = { 0 };
	struct stat about;
	uint64_t bytes = 0;

	rs_stored_list_logs(folder, &numbers);
	for (size_t i = 0; i < numbers.length / sizeof(uint64_t); i++)
		if (!stat(log_path(folder, ((uint64_t *)numbers.bytes)[i]).text, &about))
			bytes += (uint64_t)about.st_size;
	rs_buffer_fini(&numbers);
	return bytes;
}

bool rs_read_block(struct rs_block_reader *reader, struct rs_block *block)
{
	for (uint32_t bytes = PIECE_BYTES; !rs_cursor_block(&reader->in, &block->entries);
	     bytes *= 8) {
		bool has_all = bytes > PIECE_BYTES && reader->piece.length < bytes / 8;
		if (has_all || bytes > LARGEST_BLOCK_BYTES ||
		    rs_file_read_part(log_path(reader->folder, reader->log).text, reader->offset,
				      bytes, &reader->piece))
			return false;
		reader->in = rs_cursor_over(reader->piece.bytes, reader->piece.length);
	}
	block->bytes = rs_cursor_left(&block->entries) + 2 * sizeof(uint32_t);
	reader->offset += block->bytes;
	block->ticks = rs_cursor_varint(&block->entries);
	block->monotonic_ns = (int64_t)(rs_cursor_varint(&block->entries) & INT64_MAX >> 2);
	return true;
}
