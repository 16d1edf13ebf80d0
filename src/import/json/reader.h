/*
 * reader.h - JSON, pulled a value at a time from a stream, as profilers really write it.
 *
 * Bare quotes, bad escapes and stray bytes in a string are kept as text, and spare commas are
 * passed over. A value of another type than was asked for is skipped. Once the text ends early or
 * makes no sense, `trouble` is set, all loops end and all values are absent, so a reader needs to
 * check only once, at the end.
 *
 *	for (bool more = rs_json_object(json); more && rs_json_key(json, &key);)
 *		if (rs_slice_is(key, "rank"))
 *			rs_json_integer(json, &rank);
 *		else
 *			rs_json_skip(json);
 */
#ifndef RS_IMPORT_JSON_READER_H
#define RS_IMPORT_JSON_READER_H

#include "base/memory.h"
#include "base/stream.h"

enum {
	RS_JSON_DEEPEST = 256,
	RS_JSON_LONGEST_STRING = 64 << 20,
};

enum rs_json_type {
	RS_JSON_NOTHING, /* the text or the container ends here */
	RS_JSON_OBJECT,
	RS_JSON_ARRAY,
	RS_JSON_STRING,
	RS_JSON_WORD, /* a number, true, false, null or NaN */
};

/* Set the stream and zero the rest. */
struct rs_json_reader {
	struct rs_stream *stream;
	const char *trouble; /* such as "it is cut short" */
	unsigned depth;
	bool is_object[RS_JSON_DEEPEST + 1]; /* by depth */
	RS_ARRAY(char) unescaped;
};

void rs_json_reader_fini(struct rs_json_reader *json);
/* Of the next value. Several may follow each other at the top, as in JSON Lines. */
enum rs_json_type rs_json_peek(struct rs_json_reader *json);

/* These enter the next value. Then call rs_json_key() or rs_json_item() until it returns false, and
 * take exactly one value after each that returned true. */
bool rs_json_object(struct rs_json_reader *json);
bool rs_json_array(struct rs_json_reader *json);
/* The key is lent until the next call. */
bool rs_json_key(struct rs_json_reader *json, struct rs_slice *key);
bool rs_json_item(struct rs_json_reader *json);
/* Skips the rest of the innermost container, and leaves it. */
void rs_json_leave(struct rs_json_reader *json);

/* A string, or a word as it is written; empty for null or a container. Lent until the next call. */
struct rs_slice rs_json_text(struct rs_json_reader *json);
/* A number, quoted or not, times 10^decimals and rounded, with no loss to floating point. These
 * leave *value alone and return false for anything else, or for a number out of range. */
bool rs_json_fixed(struct rs_json_reader *json, int decimals, int64_t *value);
bool rs_json_integer(struct rs_json_reader *json, int64_t *value);
void rs_json_skip(struct rs_json_reader *json);

#endif
