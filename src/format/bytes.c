#include "format/bytes.h"

#include <stdlib.h>
#include <string.h>

struct block_header {
	uint32_t length, checksum;
};

uint8_t *rs_buffer_room(struct rs_buffer *buffer, size_t wanted)
{
	if (buffer->failed)
		return NULL;
	if (!buffer->bytes || wanted > buffer->capacity - buffer->length) {
		size_t capacity = buffer->length + buffer->length / 2 + wanted + 256;
		uint8_t *bytes = realloc(buffer->bytes, capacity);
		if (!bytes) {
			buffer->failed = true;
			return NULL;
		}
		buffer->bytes = bytes;
		buffer->capacity = capacity;
	}
	return buffer->bytes + buffer->length;
}

void rs_buffer_add(struct rs_buffer *buffer, const void *bytes, size_t length)
{
	uint8_t *room = rs_buffer_room(buffer, length);

	if (room && length) {
		memcpy(room, bytes, length);
		buffer->length += length;
	}
}

void rs_buffer_add_varint(struct rs_buffer *buffer, uint64_t value)
{
	uint8_t bytes[10];

	rs_buffer_add(buffer, bytes, (size_t)(rs_put_varint(bytes, value) - bytes));
}

void rs_buffer_add_string(struct rs_buffer *buffer, const char *text)
{
	rs_buffer_add(buffer, text ? text : "", text ? strlen(text) + 1 : 1);
}

void rs_buffer_fini(struct rs_buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct rs_buffer){ 0 };
}

static uint64_t fold(uint64_t sum, uint64_t word)
{
	sum = (sum ^ word) * 0x9e3779b97f4a7c15U;
	return sum ^ sum >> 32;
}

uint64_t rs_checksum(const void *bytes, size_t length)
{
	const uint8_t *at = bytes;
	uint64_t sum = fold(1, ~(uint64_t)length), word;

	for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
		memcpy(&word, at, sizeof word);
		sum = fold(sum, word);
	}
	word = 0;
	if (length)
		memcpy(&word, at, length);
	return fold(sum, word);
}

size_t rs_block_begin(struct rs_buffer *buffer)
{
	size_t begin = buffer->length;

	rs_buffer_add(buffer, &(struct block_header){ 0 }, sizeof(struct block_header));
	return begin;
}

void rs_block_end(struct rs_buffer *buffer, size_t begin)
{
	struct block_header header;

	if (buffer->failed)
		return;
	header.length = (uint32_t)(buffer->length - begin - sizeof header);
	header.checksum =
		(uint32_t)rs_checksum(buffer->bytes + begin + sizeof header, header.length);
	memcpy(buffer->bytes + begin, &header, sizeof header);
}

struct rs_cursor rs_cursor_part(struct rs_cursor *cursor, uint64_t length)
{
	if (cursor->failed || length > rs_cursor_left(cursor)) {
		cursor->failed = true;
		return (struct rs_cursor){ .failed = true };
	}
	struct rs_cursor part = rs_cursor_over(cursor->at, length);
	cursor->at = part.end;
	return part;
}

void rs_cursor_copy(struct rs_cursor *cursor, void *out, size_t length)
{
	struct rs_cursor part = rs_cursor_part(cursor, length);

	if (part.at)
		memcpy(out, part.at, length);
	else
		memset(out, 0, length);
}

const char *rs_cursor_string(struct rs_cursor *cursor)
{
	const uint8_t *text = cursor->at;
	const uint8_t *end = text ? memchr(text, 0, rs_cursor_left(cursor)) : NULL;

	if (!end) {
		cursor->failed = true;
		return "";
	}
	cursor->at = end + 1;
	return (const char *)text;
}

bool rs_cursor_block(struct rs_cursor *cursor, struct rs_cursor *payload)
{
	struct rs_cursor rest = *cursor;
	struct block_header header;

	rs_cursor_copy(&rest, &header, sizeof header);
	*payload = rs_cursor_part(&rest, header.length);
	if (rest.failed || (uint32_t)rs_checksum(payload->at, header.length) != header.checksum)
		return false;
	*cursor = rest;
	return true;
}
