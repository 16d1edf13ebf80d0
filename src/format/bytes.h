/* bytes.h - varints, strings and checksummed blocks, written to a buffer and read from one. */
#ifndef RS_FORMAT_BYTES_H
#define RS_FORMAT_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed is empty. After a failed allocation it takes nothing more and `failed` stays set. */
struct rs_buffer {
	uint8_t *bytes;
	size_t length, capacity;
	bool failed;
};

/* Lends room for `wanted` bytes past the end, or returns NULL. The caller advances length. */
uint8_t *rs_buffer_room(struct rs_buffer *buffer, size_t wanted);
void rs_buffer_add(struct rs_buffer *buffer, const void *bytes, size_t length);
void rs_buffer_add_varint(struct rs_buffer *buffer, uint64_t value);
/* With its terminator. NULL is written as the empty string. */
void rs_buffer_add_string(struct rs_buffer *buffer, const char *text);
void rs_buffer_fini(struct rs_buffer *buffer);

/* What is added between these two becomes a block. Pass the first's result to the second. */
size_t rs_block_begin(struct rs_buffer *buffer);
void rs_block_end(struct rs_buffer *buffer, size_t begin);

/* Reading past the end sets `failed` and gives zeros and empty strings. */
struct rs_cursor {
	const uint8_t *at, *end;
	bool failed;
};

static inline struct rs_cursor rs_cursor_over(const uint8_t *bytes, size_t length)
{
	return (struct rs_cursor){ bytes, bytes ? bytes + length : NULL, false };
}

static inline size_t rs_cursor_left(const struct rs_cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

/* Splits off the next `length` bytes. */
struct rs_cursor rs_cursor_part(struct rs_cursor *cursor, uint64_t length);
void rs_cursor_copy(struct rs_cursor *cursor, void *out, size_t length);
const char *rs_cursor_string(struct rs_cursor *cursor);
/* Gives the next block's payload. False, with the cursor unmoved, unless that block is intact. */
bool rs_cursor_block(struct rs_cursor *cursor, struct rs_cursor *payload);

static inline uint64_t rs_cursor_varint(struct rs_cursor *cursor)
{
	uint64_t value = 0;
	uint32_t word = UINT32_MAX;

	/* Nearly all fit in four bytes, which are taken apart at once. */
	if (__builtin_expect(cursor->end - cursor->at >= 4, 1))
		__builtin_memcpy(&word, cursor->at, sizeof word);
	uint32_t stops = ~word & 0x80808080;
	if (__builtin_expect(stops != 0, 1)) {
		cursor->at += __builtin_ctz(stops) / 8U + 1;
		word &= (stops ^ (stops - 1)) & 0x7f7f7f7f;
		word -= (word & 0x7f007f00) >> 1;
		return (word & 0xffff) | (word >> 16 << 14);
	}
	for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
		uint8_t byte = *cursor->at++;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor->failed = true;
	return 0;
}

/* Needs room for 10 bytes. */
static inline uint8_t *rs_put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

/* These map differences of either sign, taken modulo 2^64, to small numbers and back. */
static inline uint64_t rs_zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t rs_unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}

uint64_t rs_checksum(const void *bytes, size_t length);

#endif
