/*
 * Profilers write names with quotes and backslashes in them as they are. So a quote closes a string
 * only if what follows it could follow a string there. In valid JSON that is the first quote that
 * is not escaped.
 */
#include "import/json/strings.h"

#include "base/utf8.h"
#include "import/json/reader.h"

enum {
	LOOKAHEAD_BYTES = 4096
};

/* In the checks below a zero byte is the end of the buffer, and counts as a match. */
static bool is_key(const char *at)
{
	if (*at != '"')
		return !*at;
	for (at = rs_json_find_special(at + 1); *at == '\\' && at[1];)
		at = rs_json_find_special(at + 2);
	if (*at != '"')
		return true;
	at = rs_json_skip_blanks(at + 1);
	return *at == ':' || !*at;
}

/* After a closing bracket come more of them, and then another value or the end. */
static bool may_follow_bracket(const char *at)
{
	do
		at = rs_json_skip_blanks(at + 1);
	while (*at == '}' || *at == ']');
	if (*at != ',')
		return !*at || *at == '{' || *at == '[' || at[-1] == '\n';
	return strchr("\"{[]}-0123456789tfnNI,", *rs_json_skip_blanks(at + 1));
}

static inline bool may_follow_string(const char *at, enum rs_json_place place)
{
	at = rs_json_skip_blanks(at);
	if (place == RS_JSON_AS_KEY)
		return *at == ':';
	if (*at == (place == RS_JSON_IN_OBJECT ? '}' : ']'))
		return may_follow_bracket(at);
	if (*at != ',')
		return !*at;
	at = rs_json_skip_blanks(at + 1);
	if (place == RS_JSON_IN_ARRAY)
		return strchr("\"{[]-0123456789tfnNI,", *at);
	return *at == '}' || *at == ',' || is_key(at);
}

/*
 * A name may end in a bare backslash, as a Windows path does. Then the quote after it is followed
 * by a key, whose own quotes an escaped string would have had to escape. Valid JSON can look like
 * that only if a string ends in an escaped quote and a comma, and then a comma starts the seeming
 * key.
 */
static bool closes_after_backslash(const char *at, enum rs_json_place place)
{
	at = rs_json_skip_blanks(at);
	if (place != RS_JSON_IN_OBJECT)
		return false;
	if (*at == '}')
		return at[-1] == '\n' || at[1] == '\n' || at[1] == '\r' ||
		       (at[1] == ',' && (at[2] == '\n' || at[2] == '\r'));
	if (*at != ',')
		return false;
	at = rs_json_skip_blanks(at + 1);
	return *at == '"' && at[1] && !strchr(",}]", *rs_json_skip_blanks(at + 1)) && is_key(at);
}

size_t rs_json_string_length(struct rs_stream *stream, enum rs_json_place place, bool *has_escapes)
{
	for (size_t offset = 1;;) {
		const char *at = rs_json_find_special(stream->at + offset);
		offset = (size_t)(at - stream->at);
		if (stream->end - at < LOOKAHEAD_BYTES && !stream->is_over) {
			if (offset > RS_JSON_LONGEST_STRING)
				return SIZE_MAX;
			rs_stream_fill(stream, 2 * offset + LOOKAHEAD_BYTES);
			continue;
		}
		if (at >= stream->end)
			return SIZE_MAX;
		if (*at == '"' && may_follow_string(at + 1, place))
			return offset - 1;
		if (*at == '\\') {
			*has_escapes = true;
			if (at[1] == '"' && closes_after_backslash(at + 2, place))
				return offset;
			offset += at + 1 < stream->end;
		}
		offset++;
	}
}

static bool read_unit(const char *at, const char *end, uint32_t *unit)
{
	if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
		return false;
	*unit = 0;
	for (int i = 2; i < 6; i++) {
		unsigned digit = (unsigned)at[i] - '0', letter = ((unsigned)at[i] | 0x20) - 'a';
		if (digit > 9 && letter > 5)
			return false;
		*unit = *unit << 4 | (digit > 9 ? letter + 10 : digit);
	}
	return true;
}

size_t rs_json_unescape(struct rs_slice text, char *into)
{
	static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
	const char *at = text.at, *end = text.at + text.length;
	size_t count = 0;

	while (at < end) {
		const char *letter =
			*at == '\\' && at + 1 < end && at[1] ? strchr(letters, at[1]) : NULL;
		uint32_t point, low;
		if (letter) {
			into[count++] = meanings[letter - letters];
			at += 2;
		} else if (read_unit(at, end, &point)) {
			at += 6;
			if (rs_is_high_surrogate(point) && read_unit(at, end, &low) &&
			    rs_is_low_surrogate(low)) {
				point = rs_join_surrogates(point, low);
				at += 6;
			}
			count += rs_utf8_put(into + count, point);
		} else {
			into[count++] = *at++;
		}
	}
	return count;
}
