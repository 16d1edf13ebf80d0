#include "export/top/screen.h"

#include "base/memory.h"

/* Where the text stops fitting. */
static const char *end_of_fit(const char *text, size_t width)
{
	struct rs_character character;

	for (const char *next = text; rs_unicode_next(&next, &character); text = next) {
		size_t cells = rs_unicode_width(character.code);
		if (cells > width)
			break;
		width -= cells;
	}
	return text;
}

/* A line is erased before it is written: erasing after it would take a full line's last cell. */
static void begin_line(const struct rs_screen *screen)
{
	if (!screen->column && screen->rows != SIZE_MAX)
		rs_out_format(screen->out, "\033[%zuH\033[K", screen->row + 1);
}

static void write_part(struct rs_screen *screen, enum rs_style style, const char *text,
		       const char *end)
{
	struct rs_character character;

	if (screen->row >= screen->rows || text == end)
		return;
	begin_line(screen);
	for (; screen->spaces; screen->spaces--, screen->column++)
		rs_out_char(screen->out, ' ');
	rs_terminal_style(screen->out, style);
	while (text < end && rs_unicode_next(&text, &character)) {
		rs_terminal_character(screen->out, &character);
		screen->column += rs_unicode_width(character.code);
	}
	rs_terminal_style(screen->out, RS_PLAIN);
}

void rs_screen_put(struct rs_screen *screen, enum rs_style style, const char *text, size_t width)
{
	static const char ellipsis[] = "...";
	size_t used = screen->column + screen->spaces;

	if (used >= screen->columns)
		return;
	width = RS_MIN(width, screen->columns - used);
	const char *end = end_of_fit(text, width);
	if (*end && width > strlen(ellipsis)) {
		write_part(screen, style, text, end_of_fit(text, width - strlen(ellipsis)));
		write_part(screen, style, ellipsis, ellipsis + strlen(ellipsis));
	} else {
		write_part(screen, style, text, end);
	}
}

void rs_screen_end_line(struct rs_screen *screen)
{
	if (screen->rows == SIZE_MAX)
		rs_out_char(screen->out, '\n');
	else if (screen->row < screen->rows)
		begin_line(screen);
	screen->row++;
	screen->column = screen->spaces = 0;
}

void rs_screen_line(struct rs_screen *screen, enum rs_style style, const char *text)
{
	rs_screen_put(screen, style, text, SIZE_MAX);
	rs_screen_end_line(screen);
}

void rs_screen_paragraph(struct rs_screen *screen, enum rs_style style, const char *text,
			 size_t most_lines)
{
	for (const char *end; most_lines > 1 && *(end = end_of_fit(text, screen->columns));
	     most_lines--) {
		const char *space = memrchr(text, ' ', (size_t)(end - text) + 1);
		write_part(screen, style, text, space ? space : end);
		rs_screen_end_line(screen);
		text = space ? space + 1 : end;
	}
	rs_screen_line(screen, style, text);
}
