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

/* Where the text first occurs, or NULL. On a line, memmem() spends most of its time on a table. */
static inline const char *rs_slice_find(struct rs_slice slice, const char *text)
{
	size_t length = strlen(text), key = length > 1 && *text == ' ';

	if (!length || !slice.at || slice.length < length)
		return length ? NULL : slice.at;
	const char *end = slice.at + slice.length - length + key + 1;
	for (const char *at = slice.at + key; (at = memchr(at, text[key], (size_t)(end - at)));
	     at++)
		if (memcmp(at - key, text, length) == 0)
			return at - key;
	return NULL;
}

#endif
