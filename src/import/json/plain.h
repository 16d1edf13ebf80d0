/*
 * plain.h - a short cut through the millions of small, tidy objects of a trace.
 *
 * An object is plain if it is short, has no backslash, and each of its quotes stands beside a
 * delimiter. Its end is then found 64 bytes at a time, and its members are lent from the window.
 * Nothing is taken from the reader until rs_json_plain_pass(), so whatever turns out odd can still
 * be read the tolerant way.
 */
#ifndef RS_IMPORT_JSON_PLAIN_H
#define RS_IMPORT_JSON_PLAIN_H

#include "import/json/reader.h"
#include "import/json/strings.h"

struct rs_json_plain {
	const char *at, *end; /* the end is just past the closing brace */
	bool is_odd;          /* it is not JSON after all */
};

/* After rs_json_item(): enters the item, if it is a plain object. */
bool rs_json_plain_begin(struct rs_json_reader *json, struct rs_json_plain *object);

static inline void rs_json_plain_pass(struct rs_json_reader *json,
				      const struct rs_json_plain *object)
{
	json->stream->at = object->end;
}

/*
 * Past the brace that closes the one at `at`, or NULL if the object is not plain or goes on beyond
 * the limit. These read up to 63 bytes past the limit. The second serves where AVX2 is missing.
 */
const char *rs_json_plain_end(const char *at, const char *limit);
const char *rs_json_plain_end_portably(const char *at, const char *limit);

/* After a key: skips its value, an object or an array. */
void rs_json_plain_skip(struct rs_json_plain *object);

static inline struct rs_slice rs_json_plain_string(struct rs_json_plain *object)
{
	const char *first = object->at + 1, *quote = rs_json_find_special(first);

	if (*quote != '"' || quote >= object->end) {
		object->is_odd = true;
		return (struct rs_slice){ "", 0 };
	}
	object->at = rs_json_skip_blanks(quote + 1);
	return (struct rs_slice){ first, (size_t)(quote - first) };
}

/* False once the innermost object has been left, or is odd. Take one value after each key. */
static inline bool rs_json_plain_key(struct rs_json_plain *object, struct rs_slice *key)
{
	if (object->is_odd)
		return false;
	object->at = rs_json_skip_blanks(object->at + (*object->at == ','));
	if (*object->at != '"') {
		object->is_odd = *object->at != '}' || object->at >= object->end;
		object->at = object->is_odd ? object->at : rs_json_skip_blanks(object->at + 1);
		return false;
	}
	*key = rs_json_plain_string(object);
	object->is_odd |= *object->at != ':';
	if (!object->is_odd)
		object->at = rs_json_skip_blanks(object->at + 1);
	return !object->is_odd;
}

/* Enters the value if it is an object, and otherwise leaves it to be taken. */
static inline bool rs_json_plain_object(struct rs_json_plain *object)
{
	bool is_object = *object->at == '{';

	object->at += is_object;
	return is_object;
}

/* As rs_json_text(), but lent for as long as the window stays. */
static inline struct rs_slice rs_json_plain_text(struct rs_json_plain *object)
{
	struct rs_slice text = { object->at, 0 };

	if (*object->at == '"') {
		text = rs_json_plain_string(object);
	} else if (*object->at == '{' || *object->at == '[') {
		rs_json_plain_skip(object);
	} else {
		while (rs_json_is_in_word(text.at[text.length]))
			text.length++;
		object->at = rs_json_skip_blanks(text.at + text.length);
		text.length = rs_slice_is(text, "null") ? 0 : text.length;
	}
	object->is_odd |= *object->at != ',' && *object->at != '}';
	return text;
}

#endif
