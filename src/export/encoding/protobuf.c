#include "export/encoding/protobuf.h"

#include <string.h>

#include "base/memory.h"
#include "export/encoding/unicode.h"

enum {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_SIZED = 2,
	LONGEST_VARINT = 10
};

static size_t encode(unsigned char *to, uint64_t value)
{
	size_t length = 0;

	for (; value >= 0x80; value >>= 7)
		to[length++] = (unsigned char)(value | 0x80);
	to[length++] = (unsigned char)value;
	return length;
}

static void append(struct rs_protobuf *buffer, uint64_t value)
{
	RS_RESERVE(*buffer, buffer->count + LONGEST_VARINT);
	buffer->count += encode(buffer->items + buffer->count, value);
}

void rs_protobuf_varint(struct rs_protobuf *buffer, unsigned field, uint64_t value)
{
	append(buffer, field << 3 | WIRE_VARINT);
	append(buffer, value);
}

void rs_protobuf_fixed64(struct rs_protobuf *buffer, unsigned field, uint64_t value)
{
	append(buffer, field << 3 | WIRE_FIXED64);
	for (unsigned shift = 0; shift < 64; shift += 8)
		*RS_PUSH(*buffer) = (unsigned char)(value >> shift);
}

void rs_protobuf_string(struct rs_protobuf *buffer, unsigned field, const char *text)
{
	size_t begun = rs_protobuf_begin(buffer, field);

	for (struct rs_character character; rs_unicode_next(&text, &character);)
		for (size_t i = 0; i < character.length; i++)
			*RS_PUSH(*buffer) = (unsigned char)character.bytes[i];
	rs_protobuf_end(buffer, begun);
}

/* Leaves one byte for the length, which is enough for most messages. */
size_t rs_protobuf_begin(struct rs_protobuf *buffer, unsigned field)
{
	append(buffer, field << 3 | WIRE_SIZED);
	append(buffer, 0);
	return buffer->count;
}

void rs_protobuf_end(struct rs_protobuf *buffer, size_t begun)
{
	unsigned char prefix[LONGEST_VARINT];
	size_t length = buffer->count - begun, extra = encode(prefix, length) - 1;

	if (extra) {
		RS_RESERVE(*buffer, buffer->count + extra);
		memmove(buffer->items + begun + extra, buffer->items + begun, length);
		buffer->count += extra;
	}
	memcpy(buffer->items + begun - 1, prefix, extra + 1);
}
