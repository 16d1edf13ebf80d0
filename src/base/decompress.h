/* decompress.h - gzip and zstd, a piece at a time. Members that follow each other are one text. */
#ifndef RS_BASE_DECOMPRESS_H
#define RS_BASE_DECOMPRESS_H

#include <stdbool.h>
#include <stddef.h>

struct rs_decompressor;

/* Bytes that are yet to be taken, or room that is yet to be filled. */
struct rs_piece {
	unsigned char *at;
	size_t length;
};

/* NULL if bytes that begin like this are not compressed. Four are enough to tell. */
struct rs_decompressor *rs_decompressor_create(const unsigned char *head, size_t length);
/* Accepts NULL. */
void rs_decompressor_close(struct rs_decompressor *decompressor);
/* Advances both pieces as far as it can. False if the data is damaged. */
bool rs_decompress(struct rs_decompressor *decompressor, struct rs_piece *in, struct rs_piece *out);
/* Whether the input could end here. */
bool rs_decompressor_is_whole(const struct rs_decompressor *decompressor);

#endif
