#include "export/encoding/json_writer.h"

#include <math.h>
#include <stdio.h>

#include "export/encoding/unicode.h"

static bool is_plain(unsigned char byte)
{
	return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\' && byte != '<';
}

static void write_special(struct rs_out *out, const struct rs_character *character)
{
	uint32_t code = character->code;

	if (code == '"' || code == '\\')
		rs_out_format(out, "\\%c", (char)code);
	else if (code != '<' && !rs_unicode_is_control(code))
		rs_out_bytes(out, character->bytes, character->length);
	else if (code <= 0xffff)
		rs_out_format(out, "\\u%04x", code);
	else
		rs_out_format(out, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10),
			      0xdc00 + (code & 0x3ff));
}

static void write_string(struct rs_out *out, const char *text)
{
	struct rs_character character;

	rs_out_char(out, '"');
	for (;;) {
		const char *run = text;
		while (is_plain((unsigned char)*text))
			text++;
		rs_out_bytes(out, run, (size_t)(text - run));
		if (!rs_unicode_next(&text, &character))
			break;
		write_special(out, &character);
	}
	rs_out_char(out, '"');
}

static void new_line(struct rs_json_writer *json)
{
	rs_out_char(json->out, '\n');
	for (unsigned i = 0; i < json->depth; i++)
		rs_out_char(json->out, ' ');
}

static void begin_value(struct rs_json_writer *json, const char *key)
{
	if (json->needs_comma)
		rs_out_char(json->out, ',');
	if (json->depth && json->depth <= json->line_depth)
		new_line(json);
	if (key) {
		write_string(json->out, key);
		rs_out_char(json->out, ':');
	}
	json->needs_comma = true;
}

static void begin(struct rs_json_writer *json, const char *key, char bracket)
{
	begin_value(json, key);
	rs_out_char(json->out, bracket);
	json->depth++;
	json->needs_comma = false;
}

static void end(struct rs_json_writer *json, char bracket)
{
	json->depth--;
	if (json->needs_comma && json->depth < json->line_depth)
		new_line(json);
	rs_out_char(json->out, bracket);
	json->needs_comma = json->depth > 0;
	if (!json->depth)
		rs_out_char(json->out, '\n');
}

void rs_json_begin_object(struct rs_json_writer *json, const char *key)
{
	begin(json, key, '{');
}

void rs_json_end_object(struct rs_json_writer *json)
{
	end(json, '}');
}

void rs_json_begin_array(struct rs_json_writer *json, const char *key)
{
	begin(json, key, '[');
}

void rs_json_end_array(struct rs_json_writer *json)
{
	end(json, ']');
}

static void put_word(struct rs_json_writer *json, const char *key, const char *word)
{
	begin_value(json, key);
	rs_out_text(json->out, word);
}

void rs_json_put_null(struct rs_json_writer *json, const char *key)
{
	put_word(json, key, "null");
}

void rs_json_put_bool(struct rs_json_writer *json, const char *key, bool value)
{
	put_word(json, key, value ? "true" : "false");
}

void rs_json_put_int(struct rs_json_writer *json, const char *key, int64_t value)
{
	begin_value(json, key);
	rs_out_int(json->out, value);
}

void rs_json_put_uint(struct rs_json_writer *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	rs_out_uint(json->out, value);
}

void rs_json_put_int_if(struct rs_json_writer *json, const char *key, bool is_known, int64_t value)
{
	if (is_known)
		rs_json_put_int(json, key, value);
	else
		rs_json_put_null(json, key);
}

void rs_json_put_double(struct rs_json_writer *json, const char *key, double value)
{
	char digits[32] = "null";

	/* Most are whole nanoseconds in microseconds. Printf would write the same, but slowly. */
	int64_t ns = fabs(value) < 1e11 ? (int64_t)rint(value * 1000) : 0;
	if (ns % 10 && (double)ns / 1000 == value) {
		rs_json_put_ns_as_us(json, key, ns);
		return;
	}
	if (isfinite(value))
		snprintf(digits, sizeof digits, "%.15g", value);
	put_word(json, key, digits);
}

void rs_json_put_ns_as_us(struct rs_json_writer *json, const char *key, int64_t ns)
{
	begin_value(json, key);
	rs_out_ns_as_us(json->out, ns);
}

void rs_json_put_string(struct rs_json_writer *json, const char *key, const char *text)
{
	if (!text) {
		rs_json_put_null(json, key);
		return;
	}
	begin_value(json, key);
	write_string(json->out, text);
}

void rs_json_put_numbers(struct rs_json_writer *json, const char *key, const int32_t *numbers,
			 size_t count)
{
	unsigned line_depth = json->line_depth;

	rs_json_begin_array(json, key);
	json->line_depth = 0;
	for (size_t i = 0; i < count; i++)
		rs_json_put_int(json, NULL, numbers[i]);
	rs_json_end_array(json);
	json->line_depth = line_depth;
}
