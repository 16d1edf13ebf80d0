/* strings.h - where a JSON string ends, when its writer may not have escaped it. */
#ifndef RS_IMPORT_JSON_STRINGS_H
#define RS_IMPORT_JSON_STRINGS_H

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/stream.h"

enum rs_json_place {
	RS_JSON_AS_KEY,
	RS_JSON_IN_OBJECT,
	RS_JSON_IN_ARRAY,
};

/*
 * The bytes between the quote at the stream's `at` and the one that closes it, all of which the
 * window then holds; SIZE_MAX if the text ends first or the string is too long.
 */
size_t rs_json_string_length(struct rs_stream *stream, enum rs_json_place place, bool *has_escapes);
/* Writes no more than the text's length, and returns how much. A bad escape stays as it is. */
size_t rs_json_unescape(struct rs_slice text, char *into);

/* The first quote, backslash or zero. The window's padding stops it. */
static inline const char *rs_json_find_special(const char *at)
{
#ifdef __SSE2__
	for (;; at += sizeof(__m128i)) {
		__m128i bytes = _mm_loadu_si128((const __m128i *)at);
		__m128i found = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
					     _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
		int mask = _mm_movemask_epi8(
			_mm_or_si128(found, _mm_cmpeq_epi8(bytes, _mm_setzero_si128())));
		if (mask)
			return at + __builtin_ctz((unsigned)mask);
	}
#else
	return at + strcspn(at, "\"\\");
#endif
}

static inline const char *rs_json_skip_blanks(const char *at)
{
	while ((unsigned char)(*at - 1) < ' ')
		at++;
	return at;
}

static inline bool rs_json_is_in_word(char byte)
{
	return (unsigned char)byte > ' ' && byte != ',' && byte != '}' && byte != ']';
}

#endif
