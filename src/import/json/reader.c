#include "import/json/reader.h"

#include "base/decimal.h"
#include "import/json/strings.h"

#define CUT_SHORT "it is cut short"

enum {
	LONGEST_WORD = 512
};

void rs_json_reader_fini(struct rs_json_reader *json)
{
	RS_CLEAR(json->unescaped);
}

static char fail(struct rs_json_reader *json, const char *trouble)
{
	if (!json->trouble)
		json->trouble = json->stream->trouble ? json->stream->trouble : trouble;
	return 0;
}

/*
 * Moves to the next byte that is neither blank nor a comma and returns it, or 0 if there is none.
 */
static inline char next_mark(struct rs_json_reader *json)
{
	struct rs_stream *stream = json->stream;

	while (!json->trouble) {
		const char *at = stream->at;
		while ((unsigned char)(*at - 1) < ' ' || *at == ',')
			at++;
		stream->at = at;
		if (*at)
			return *at;
		if (at < stream->end)
			stream->at++; /* a file that a crash cut short may end in zeros */
		else if (!rs_stream_fill(stream, 1))
			return json->depth || stream->trouble ? fail(json, CUT_SHORT) : '\0';
	}
	return 0;
}

enum rs_json_type rs_json_peek(struct rs_json_reader *json)
{
	switch (next_mark(json)) {
	case '{':
		return RS_JSON_OBJECT;
	case '[':
		return RS_JSON_ARRAY;
	case '"':
		return RS_JSON_STRING;
	case '}':
	case ']':
	case 0:
		return RS_JSON_NOTHING;
	default:
		return RS_JSON_WORD;
	}
}

static bool descend(struct rs_json_reader *json, bool is_object)
{
	if (json->depth == RS_JSON_DEEPEST)
		return fail(json, "it nests over 256 deep, which no real trace does");
	json->is_object[++json->depth] = is_object;
	json->stream->at++;
	return true;
}

static bool enter(struct rs_json_reader *json, char opening)
{
	if (next_mark(json) == opening)
		return descend(json, opening == '{');
	rs_json_skip(json);
	return false;
}

bool rs_json_object(struct rs_json_reader *json)
{
	return enter(json, '{');
}

bool rs_json_array(struct rs_json_reader *json)
{
	return enter(json, '[');
}

bool rs_json_item(struct rs_json_reader *json)
{
	char mark = next_mark(json);

	if (mark != '}' && mark != ']')
		return mark;
	if (!json->depth || json->is_object[json->depth] != (mark == '}'))
		return fail(json, "its brackets do not match");
	json->depth--;
	json->stream->at++;
	return false;
}

/* The text between the quotes, as it is written. */
static struct rs_slice take_string(struct rs_json_reader *json, enum rs_json_place place,
				   bool *has_escapes)
{
	struct rs_stream *stream = json->stream;
	size_t length = rs_json_string_length(stream, place, has_escapes);

	if (length == SIZE_MAX) {
		fail(json, stream->is_over
				   ? CUT_SHORT
				   : "it has a string over 64 MiB, which no real trace does");
		return (struct rs_slice){ "", 0 };
	}
	struct rs_slice text = { stream->at + 1, length };
	stream->at += length + 2;
	return text;
}

static struct rs_slice take_plain_string(struct rs_json_reader *json, enum rs_json_place place)
{
	bool has_escapes = false;
	struct rs_slice text = take_string(json, place, &has_escapes);

	if (!has_escapes)
		return text;
	RS_RESERVE(json->unescaped, text.length);
	return (struct rs_slice){ json->unescaped.items,
				  rs_json_unescape(text, json->unescaped.items) };
}

static enum rs_json_place value_place(const struct rs_json_reader *json)
{
	return json->is_object[json->depth] ? RS_JSON_IN_OBJECT : RS_JSON_IN_ARRAY;
}

/* The key's end was found by its colon, so the window holds that too. */
static void pass_colon(struct rs_json_reader *json)
{
	struct rs_stream *stream = json->stream;

	while (stream->at < stream->end && *stream->at++ != ':')
		;
}

bool rs_json_key(struct rs_json_reader *json, struct rs_slice *key)
{
	if (!rs_json_item(json))
		return false;
	if (*json->stream->at != '"')
		return fail(json, "it has a value where a key should be");
	*key = take_plain_string(json, RS_JSON_AS_KEY);
	pass_colon(json);
	return !json->trouble;
}

static struct rs_slice take_word(struct rs_json_reader *json)
{
	struct rs_stream *stream = json->stream;
	struct rs_slice word = { "", 0 };

	rs_stream_has(stream, LONGEST_WORD);
	const char *end = stream->at;
	while (rs_json_is_in_word(*end))
		end++;
	if (end == stream->end && (json->depth || !stream->is_over))
		fail(json, stream->is_over ? CUT_SHORT : "it is not JSON");
	else
		word = (struct rs_slice){ stream->at, (size_t)(end - stream->at) };
	stream->at = end;
	return word;
}

struct rs_slice rs_json_text(struct rs_json_reader *json)
{
	enum rs_json_type type = rs_json_peek(json);
	struct rs_slice nothing = { "", 0 };

	if (type == RS_JSON_STRING)
		return take_plain_string(json, value_place(json));
	if (type != RS_JSON_WORD) {
		rs_json_skip(json);
		return nothing;
	}
	struct rs_slice word = take_word(json);
	return rs_slice_is(word, "null") ? nothing : word;
}

bool rs_json_fixed(struct rs_json_reader *json, int decimals, int64_t *value)
{
	return rs_decimal_parse(rs_json_text(json), decimals, value);
}

bool rs_json_integer(struct rs_json_reader *json, int64_t *value)
{
	return rs_json_fixed(json, 0, value);
}

/* Takes a string or a word, or enters a container. */
static void pass_token(struct rs_json_reader *json)
{
	enum rs_json_type type = rs_json_peek(json);
	bool has_escapes;

	if (type == RS_JSON_STRING)
		take_string(json, value_place(json), &has_escapes);
	else if (type == RS_JSON_WORD)
		take_word(json);
	else if (type != RS_JSON_NOTHING)
		descend(json, type == RS_JSON_OBJECT);
}

static void rise_to(struct rs_json_reader *json, unsigned depth)
{
	struct rs_slice key;

	while (json->depth > depth && !json->trouble)
		if (json->is_object[json->depth] ? rs_json_key(json, &key) : rs_json_item(json))
			pass_token(json);
}

void rs_json_leave(struct rs_json_reader *json)
{
	if (json->depth)
		rise_to(json, json->depth - 1);
}

void rs_json_skip(struct rs_json_reader *json)
{
	unsigned depth = json->depth;

	pass_token(json);
	rise_to(json, depth);
}
