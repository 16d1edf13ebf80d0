/* strings.h - where a JSON string ends, when its writer may not have escaped it. */
#ifndef RS_IMPORT_JSON_STRINGS_H
#define RS_IMPORT_JSON_STRINGS_H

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

#endif
