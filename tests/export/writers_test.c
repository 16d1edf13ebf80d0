#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>

#include "export/encoding/csv_field.h"
#include "export/encoding/json_writer.h"
#include "export/tables/sheet.h"
#include "unit_support/sketch.h"

#define BROKEN "\xef\xbf\xbd"

static void json_escapes_repairs_and_keeps_nanoseconds(void **state)
{
	struct rs_json_writer json = { .out = sketch_capture() };

	(void)state;
	rs_json_begin_array(&json, NULL);
	rs_json_put_string(&json, NULL, SKETCH_HOSTILE);
	rs_json_put_string(&json, NULL, "\xc0\x80 \xed\xa0\x80 \xf3\xa0\x81\x81 \xe2\x82");
	rs_json_put_double(&json, NULL, NAN);
	rs_json_put_ns_as_us(&json, NULL, SKETCH_EPOCH_NS);
	rs_json_put_ns_as_us(&json, NULL, -7);
	rs_json_put_int(&json, NULL, INT64_MIN);
	rs_json_end_array(&json);
	assert_string_equal(sketch_captured(json.out),
			    "[\"=1+1,\\\"q\\\"\\\\\\u000a\\u001b[2J\\u003c/script>" BROKEN
			    "\\u202e\xc3\xa9\\u202c\",\"" BROKEN BROKEN " " BROKEN BROKEN BROKEN
			    " \\udb40\\udc41 " BROKEN BROKEN
			    "\",null,1790000000123456.789,-0.007,-9223372036854775808]\n");
}

static void csv_fields_are_never_formulas(void **state)
{
	static const char *const cases[][2] = {
		{ "plain", "plain" }, { "", "" },        { " @x", "' @x" },
		{ "-1", "'-1" },      { "\t=1", "?=1" }, { "=a,\"b\"", "\"'=a,\"\"b\"\"\"" },
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT_OF(cases); i++) {
		struct rs_out *out = sketch_capture();
		rs_csv_field(out, cases[i][0]);
		assert_string_equal(sketch_captured(out), cases[i][1]);
	}
}

static void random_bytes_become_valid_harmless_text(void **state)
{
	static const char alphabet[] =
		"a\"\n\033\x7f\x80\x9b\xa0\xae\xbf\xc0\xc2\xe0\xe2\xed\xf0\xf4\xff";
	wchar_t decoded[32];

	(void)state;
	if (!setlocale(LC_CTYPE, "C.UTF-8"))
		skip();
	for (int round = 0; round < 3000; round++) {
		char text[16] = "";
		struct rs_out *out = sketch_capture();
		for (size_t i = 0; i + 1 < sizeof text; i++)
			text[i] = alphabet[sketch_below(sizeof alphabet - 1)];
		rs_terminal_text(out, text);
		size_t length = mbstowcs(decoded, sketch_captured(out), RS_COUNT_OF(decoded));
		assert_in_range(length, 4, 15);
		for (size_t i = 0; i < length; i++)
			assert_false(decoded[i] < ' ' ||
				     (decoded[i] >= 0x7f && decoded[i] < 0xa0) ||
				     decoded[i] == 0x202e || decoded[i] > 0x10ffff);
	}
}

static void integers_agree_with_printf(void **state)
{
	(void)state;
	for (int round = 0; round < 630; round++) {
		int64_t value = (sketch_below(INT64_MAX) >> round % 63) * (round % 2 ? 1 : -1);
		struct rs_out *out = sketch_capture();
		char expected[24];
		snprintf(expected, sizeof expected, "%" PRId64, value);
		rs_out_int(out, value);
		assert_string_equal(sketch_captured(out), expected);
	}
}

static void tables_align_and_drop_empty_columns(void **state)
{
	struct rs_out *out = sketch_capture();
	struct rs_sheet sheet = { .out = out };

	(void)state;
	for (uint64_t row = 0; row < 2; row++) {
		rs_sheet_row(&sheet);
		rs_sheet_text(&sheet, "name", "name", row ? "\xe6\x97\xa5\n" : "longer");
		rs_sheet_ns(&sheet, "none_us", "none", NAN);
		rs_sheet_ns(&sheet, "only_in_json_us", NULL, 1);
		rs_sheet_count(&sheet, "n", "n", RS_RED, row * 100);
	}
	rs_sheet_end(&sheet);
	assert_string_equal(sketch_captured(out), "  name      n\n"
						  "  longer    -\n"
						  "  \xe6\x97\xa5?     100\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(json_escapes_repairs_and_keeps_nanoseconds),
		cmocka_unit_test(csv_fields_are_never_formulas),
		cmocka_unit_test(random_bytes_become_valid_harmless_text),
		cmocka_unit_test(integers_agree_with_printf),
		cmocka_unit_test(tables_align_and_drop_empty_columns),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
