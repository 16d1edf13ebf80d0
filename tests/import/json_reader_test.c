/* Streams and the JSON reader, on text as untidy as profilers write it. */
#include <stdio.h>
#include <zlib.h>
#include <zstd.h>

#include "base/decimal.h"
#include "base/text.h"
#include "import/json/reader.h"
#include "unit_support/sketch.h"

/* Writes a value back with no quotes or blanks, and its strings between angle brackets. */
static void echo(struct rs_json_reader *json, struct rs_text *out) // NOLINT(misc-no-recursion)
{
	enum rs_json_type type = rs_json_peek(json);
	struct rs_slice text;

	if (type == RS_JSON_OBJECT && rs_json_object(json)) {
		for (rs_text_add(out, "{"); rs_json_key(json, &text); echo(json, out))
			rs_text_add(out, "%.*s=", (int)text.length, text.at);
		rs_text_add(out, "}");
	} else if (type == RS_JSON_ARRAY && rs_json_array(json)) {
		for (rs_text_add(out, "["); rs_json_item(json);)
			echo(json, out);
		rs_text_add(out, "]");
	} else {
		text = rs_json_text(json);
		rs_text_add(out, "<%.*s>", (int)text.length, text.at);
	}
}

static void assert_reads(const void *bytes, size_t length, const char *expected,
			 const char *trouble)
{
	struct rs_json_reader json = { .stream = rs_stream_over(bytes, length) };
	struct rs_text out = { 0 };

	while (rs_json_peek(&json))
		echo(&json, &out);
	char *found = rs_text_take(&out);
	if (expected)
		assert_string_equal(found, expected);
	assert_non_null(strstr(json.trouble ? json.trouble : "fine", trouble));
	free(found);
	rs_stream_close(json.stream);
	rs_json_reader_fini(&json);
}

static void untidy_text_is_read(void **state)
{
	static const char *const cases[][2] = {
		{ "{\"a\": [1, -2.5e3, null, \"x\"], \"b\": {}}", "{a=[<1><-2.5e3><><x>]b={}}" },
		{ "\xef\xbb\xbf{\r\n\"a\"\r\n:\t1,}\r\n[2,,]", "{a=<1>}[<2>]" },
		{ "{\"n\": \"say \"hi\", you\", \"t\": 1}", "{n=<say \"hi\", you>t=<1>}" },
		{ "{\"n\": \"f(\"a\", \"b\")\", \"t\": 1}", "{n=<f(\"a\", \"b\")>t=<1>}" },
		{ "{\"n\": \"{\"a\"} x\"}", "{n=<{\"a\"} x>}" },
		{ "{\"n\": \"ends in \"\", \"t\": 1}", "{n=<ends in \">t=<1>}" },
		{ "{\"n\": \"C:\\dir\\\", \"t\": 1}", "{n=<C:\\dir\\>t=<1>}" },
		{ "{\"n\": \"\\x41 \\u12 \xff\x01\n\"}", "{n=<\\x41 \\u12 \xff\x01\n>}" },
		{ "[\"\\u00e9\\ud83d\\ude00\\ud83d\\n\\\"\\\\\"]",
		  "[<\xc3\xa9\xf0\x9f\x98\x80\xef\xbf\xbd\n\"\\>]" },
		{ "{\"n\": \"a\\\", \", \"t\": \"\\\"k\\\": 1\"}", "{n=<a\", >t=<\"k\": 1>}" },
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT_OF(cases); i++)
		assert_reads(cases[i][0], strlen(cases[i][0]), cases[i][1], "fine");
	assert_reads("\xff\xfe[\0\"\0\xe9\0\"\0]\0", 12, "[<\xc3\xa9>]", "fine");
}

static void add_random_string(struct rs_text *json, struct rs_text *echoed)
{
	static const char alphabet[] = "\"\"\"\\,,::{}[] a1";

	rs_text_add(json, "\"");
	for (int64_t count = sketch_below(7); count; count--) {
		char byte = alphabet[sketch_below(sizeof alphabet - 1)];
		rs_text_add(json, "%s%c", byte == '"' || byte == '\\' ? "\\" : "", byte);
		rs_text_add(echoed, "%c", byte);
	}
	rs_text_add(json, "\"");
}

/* Long enough to slide the window, with strings that look like structure. */
static void make_valid_json(struct rs_text *json, struct rs_text *echoed)
{
	static const char *const blanks[] = { "", " ", "\r\n  " };

	rs_text_add(json, "[");
	rs_text_add(echoed, "[");
	for (int i = 0; i < 30000; i++) {
		bool is_object = sketch_below(2);
		const char *blank = blanks[sketch_below(3)];
		rs_text_add(json, "%s%s%c", i ? "," : "", blank, is_object ? '{' : '[');
		rs_text_add(echoed, is_object ? "{" : "[");
		for (int64_t left = sketch_below(4); left; left--) {
			if (is_object) {
				add_random_string(json, echoed);
				rs_text_add(json, ":%s", blank);
			}
			rs_text_add(echoed, is_object ? "=<" : "<");
			add_random_string(json, echoed);
			rs_text_add(json, "%s%s", left > 1 ? "," : "", blank);
			rs_text_add(echoed, ">");
		}
		rs_text_add(json, is_object ? "}" : "]");
		rs_text_add(echoed, is_object ? "}" : "]");
	}
	rs_text_add(json, "]");
	rs_text_add(echoed, "]");
}

static size_t gzip(char *into, size_t room, char *text, size_t length)
{
	z_stream stream = { .next_in = (Bytef *)text,
			    .avail_in = (uInt)length,
			    .next_out = (Bytef *)into,
			    .avail_out = (uInt)room };

	deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
	assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
	deflateEnd(&stream);
	return stream.total_out;
}

static void valid_text_is_never_taken_for_untidy(void **state)
{
	struct rs_text json = { 0 }, echoed = { 0 };

	(void)state;
	make_valid_json(&json, &echoed);
	assert_reads(json.items, json.count, echoed.items, "fine");
	assert_reads(json.items, json.count / 2, NULL, "cut short");

	char *packed = RS_NEW(char, json.count);
	size_t half = json.count / 2, length = gzip(packed, json.count, json.items, half);
	length += gzip(packed + length, json.count - length, json.items + half, json.count - half);
	assert_reads(packed, length, echoed.items, "fine");
	assert_reads(packed, length + 100, echoed.items, "fine");
	assert_reads(packed, length - 3, echoed.items, "cut short");
	packed[length - 6] ^= 1;
	assert_reads(packed, length, NULL, "damaged");

	length = ZSTD_compress(packed, json.count, json.items, json.count, 1);
	assert_reads(packed, length, echoed.items, "fine");
	assert_reads(packed, length / 2, NULL, "cut short");
	free(packed);
	free(rs_text_take(&json));
	free(rs_text_take(&echoed));
}

static void limits_are_kept(void **state)
{
	enum {
		BYTES = 1 << 20,
		FRAMES = 300
	};
	char *text = RS_NEW(char, BYTES), *packed = RS_NEW(char, BYTES);

	(void)state;
	memset(text, '[', BYTES);
	assert_reads(text, BYTES, NULL, "nests");
	memset(text, ' ', BYTES);
	size_t length = ZSTD_compress(packed + 1000, 1000, text, BYTES, 1);
	for (size_t i = 0; i < FRAMES; i++)
		memcpy(packed + 2000 + i * length, packed + 1000, length);
	struct rs_stream *stream = rs_stream_over(packed + 2000, FRAMES * length);
	while (rs_stream_fill(stream, 1))
		stream->at = stream->end;
	assert_non_null(strstr(stream->trouble, "expands"));
	rs_stream_close(stream);
	free(text);
	free(packed);
}

static void lines_lose_their_endings(void **state)
{
	static const char text[] = "one\r\n\ntwo\nlast";
	static const char *const expected[] = { "one", "", "two", "last" };
	struct rs_stream *stream = rs_stream_over(text, strlen(text));
	struct rs_slice line;

	(void)state;
	for (size_t i = 0; i < RS_COUNT_OF(expected); i++)
		assert_true(rs_stream_line(stream, &line) && rs_slice_is(line, expected[i]));
	assert_false(rs_stream_line(stream, &line));
	rs_stream_close(stream);
}

static int64_t parsed(const char *text, int decimals)
{
	int64_t value = -7;

	rs_decimal_parse((struct rs_slice){ text, strlen(text) }, decimals, &value);
	return value;
}

static void decimals_are_exact(void **state)
{
	(void)state;
	assert_int_equal(parsed("1790000000123456.789", 3), 1790000000123456789);
	assert_int_equal(parsed("1.7900000001234567885e15", 3), 1790000000123456789);
	assert_int_equal(parsed("-0.0015", 3), -2);
	assert_int_equal(parsed("0.00000000000000000000000000001E+30", 0), 10);
	assert_int_equal(parsed("5e-999999999999", 3), 0);
	static const char *const refused[] = {
		"", "-", "1e", "1x", "NaN", "1e19", "9223372036854775808"
	};
	for (size_t i = 0; i < RS_COUNT_OF(refused); i++)
		assert_int_equal(parsed(refused[i], 0), -7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(untidy_text_is_read),
		cmocka_unit_test(valid_text_is_never_taken_for_untidy),
		cmocka_unit_test(limits_are_kept),
		cmocka_unit_test(lines_lose_their_endings),
		cmocka_unit_test(decimals_are_exact),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
