#include "export/encoding/terminal.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"

enum {
	LONGEST_LINE = 4096
};

void rs_terminal_style(struct rs_out *out, enum rs_style style)
{
	static const char *const codes[] = {
		[RS_PLAIN] = "\033[0m",  [RS_BOLD] = "\033[0;1m",    [RS_DIM] = "\033[0;2m",
		[RS_RED] = "\033[0;31m", [RS_YELLOW] = "\033[0;33m", [RS_GREEN] = "\033[0;32m",
	};

	if (out->colour)
		rs_out_text(out, codes[style]);
}

void rs_terminal_character(struct rs_out *out, const struct rs_character *character)
{
	if (rs_unicode_is_control(character->code))
		rs_out_char(out, '?');
	else if (character->length == 1)
		rs_out_char(out, *character->bytes);
	else
		rs_out_bytes(out, character->bytes, character->length);
}

void rs_terminal_text(struct rs_out *out, const char *text)
{
	for (struct rs_character character; rs_unicode_next(&text, &character);)
		rs_terminal_character(out, &character);
}

size_t rs_terminal_width(const char *text)
{
	size_t width = 0;

	for (struct rs_character character; rs_unicode_next(&text, &character);)
		width += rs_unicode_width(character.code);
	return width;
}

void rs_terminal_line(struct rs_out *out, enum rs_style style, const char *format, ...)
{
	char line[LONGEST_LINE];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof line, format, args);
	va_end(args);
	rs_terminal_style(out, style);
	rs_terminal_text(out, line);
	rs_terminal_style(out, RS_PLAIN);
	rs_out_char(out, '\n');
}

void rs_terminal_paragraph(struct rs_out *out, const char *bullet, const char *text)
{
	int indent = (int)strlen(bullet);
	size_t room = out->columns > 40 ? RS_MIN(out->columns, 110) - (size_t)indent - 1 : SIZE_MAX;

	do {
		size_t length = strlen(text);
		const char *space = length > room ? memrchr(text, ' ', room + 1) : NULL;
		length = space ? (size_t)(space - text) : length;
		rs_terminal_line(out, RS_PLAIN, "%-*s%.*s", indent, bullet, (int)length, text);
		text += length + (space != NULL);
		bullet = "";
	} while (*text);
}
