/* protobuf.h - encodes one protocol buffer in memory. Zeroed is empty; release with RS_CLEAR. */
#ifndef RS_EXPORT_ENCODING_PROTOBUF_H
#define RS_EXPORT_ENCODING_PROTOBUF_H

#include <stddef.h>
#include <stdint.h>

struct rs_protobuf {
	unsigned char *items;
	size_t count, capacity;
};

void rs_protobuf_varint(struct rs_protobuf *buffer, unsigned field, uint64_t value);
void rs_protobuf_fixed64(struct rs_protobuf *buffer, unsigned field, uint64_t value);
/* Bytes that are not UTF-8 become U+FFFD. */
void rs_protobuf_string(struct rs_protobuf *buffer, unsigned field, const char *text);
/* Begins a nested message. Pass the result to rs_protobuf_end(), innermost first. */
size_t rs_protobuf_begin(struct rs_protobuf *buffer, unsigned field);
void rs_protobuf_end(struct rs_protobuf *buffer, size_t begun);

#endif
