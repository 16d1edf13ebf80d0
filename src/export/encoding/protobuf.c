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

/* Returns where the value goes, with room for any number. */
static unsigned char *begin_field(struct rs_protobuf *buffer, unsigned field, unsigned wire)
{
	RS_RESERVE(*buffer, buffer->count + 2 * (size_t)LONGEST_VARINT);
	unsigned char *at = buffer->items + buffer->count;
	return at + encode(at, field << 3 | wire);
}

void rs_protobuf_varint(struct rs_protobuf *buffer, unsigned field, uint64_t value)
{
	unsigned char *at = begin_field(buffer, field, WIRE_VARINT);

	at += encode(at, value);
	buffer->count = (size_t)(at - buffer->items);
}

void rs_protobuf_fixed64(struct rs_protobuf *buffer, unsigned field, uint64_t value)
{
	unsigned char *at = begin_field(buffer, field, WIRE_FIXED64);

	for (unsigned shift = 0; shift < 64; shift += 8)
		*at++ = (unsigned char)(value >> shift);
	buffer->count = (size_t)(at - buffer->items);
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
	unsigned char *at = begin_field(buffer, field, WIRE_SIZED);

	buffer->count = (size_t)(at + 1 - buffer->items);
	return buffer->count;
}

void rs_protobuf_end(struct rs_protobuf *buffer, size_t begun)
{
	unsigned char prefix[LONGEST_VARINT];
	size_t length = buffer->count - begun, extra = encode(prefix, length) - 1;

	if (!extra) {
		buffer->items[begun - 1] = (unsigned char)length;
		return;
	}
	RS_RESERVE(*buffer, buffer->count + extra);
	memmove(buffer->items + begun + extra, buffer->items + begun, length);
	buffer->count += extra;
	memcpy(buffer->items + begun - 1, prefix, extra + 1);
}
