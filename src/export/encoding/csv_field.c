#include "export/encoding/csv_field.h"

#include "export/encoding/terminal.h"
#include "export/encoding/unicode.h"

static bool is_formula(const char *text)
{
	text += strspn(text, " ");
	return *text && strchr("=+-@", *text);
}

void rs_csv_field(struct rs_out *out, const char *text)
{
	if (!text)
		return;
	/* Spreadsheets in many locales split at semicolons. */
	bool quoted = strpbrk(text, "\",;");

	if (quoted)
		rs_out_char(out, '"');
	if (is_formula(text))
		rs_out_char(out, '\'');
	for (struct rs_character character; rs_unicode_next(&text, &character);) {
		if (character.code == '"')
			rs_out_char(out, '"');
		rs_terminal_character(out, &character);
	}
	if (quoted)
		rs_out_char(out, '"');
}
