/* slice.h - lent bytes, with no terminator. */
#ifndef RS_BASE_SLICE_H
#define RS_BASE_SLICE_H

#include <stdbool.h>
#include <string.h>

struct rs_slice {
	const char *at;
	size_t length;
};

/* With a literal, these compile to a few comparisons. */
static inline bool rs_slice_starts(struct rs_slice slice, const char *text)
{
	return slice.length >= strlen(text) && memcmp(slice.at, text, strlen(text)) == 0;
}

static inline bool rs_slice_is(struct rs_slice slice, const char *text)
{
	return slice.length == strlen(text) && memcmp(slice.at, text, strlen(text)) == 0;
}

/* Where the text first occurs, or NULL. */
static inline const char *rs_slice_find(struct rs_slice slice, const char *text)
{
	return slice.length ? memmem(slice.at, slice.length, text, strlen(text)) : NULL;
}

#endif
