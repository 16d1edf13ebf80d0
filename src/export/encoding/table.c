#include "export/encoding/table.h"

#include "export/encoding/unicode.h"

enum {
	WIDEST_CELL = 48,
	GAP = 2
};

static void shorten(char *text)
{
	static const char ellipsis[] = "...";
	const char *at = text;
	struct rs_character character;

	if (rs_terminal_width(text) <= WIDEST_CELL)
		return;
	for (size_t width = 0;
	     width + sizeof ellipsis < WIDEST_CELL && rs_unicode_next(&at, &character);)
		width += rs_unicode_width(character.code);
	if (strlen(at) >= strlen(ellipsis))
		memcpy(text + (at - text), ellipsis, sizeof ellipsis);
}

void rs_table_add(struct rs_table *table, enum rs_style style, char *text)
{
	shorten(text);
	*RS_PUSH(table->cells) = (struct rs_cell){ text, style };
}

/* 0 for a column to leave out. */
static size_t column_width(const struct rs_table *table, size_t column)
{
	size_t width = 0, title = strlen(table->columns[column].title);

	for (size_t i = column; i < table->cells.count; i += table->column_count) {
		size_t cell = rs_terminal_width(table->cells.items[i].text);
		width = RS_MAX(width, cell);
	}
	return width ? RS_MAX(width, title) : 0;
}

/* NULL cells stand for the titles. Spaces are owed until text follows, so none end a line. */
static void write_row(const struct rs_table *table, const size_t *widths,
		      const struct rs_cell *cells, struct rs_out *out)
{
	size_t owed = 0;

	for (size_t i = 0; i < table->column_count; i++) {
		if (!widths[i])
			continue;
		const char *text = cells ? cells[i].text : table->columns[i].title;
		enum rs_style style = cells && *text ? cells[i].style : RS_DIM;
		if (cells && !*text)
			text = "-";
		size_t spare = widths[i] - rs_terminal_width(text);
		size_t before = table->columns[i].is_number ? spare : 0;
		rs_out_format(out, "%*s", (int)(owed + GAP + before), "");
		rs_terminal_style(out, style);
		rs_terminal_text(out, text);
		owed = spare - before;
	}
	rs_terminal_style(out, RS_PLAIN);
	rs_out_char(out, '\n');
}

void rs_table_finish(struct rs_table *table, struct rs_out *out)
{
	size_t *widths = RS_NEW(size_t, table->column_count);

	for (size_t i = 0; i < table->column_count; i++)
		widths[i] = column_width(table, i);
	if (table->cells.count)
		write_row(table, widths, NULL, out);
	for (size_t i = 0; i + table->column_count <= table->cells.count; i += table->column_count)
		write_row(table, widths, &table->cells.items[i], out);
	free(widths);
	RS_EACH(cell, table->cells)
		free(cell->text);
	RS_CLEAR(table->cells);
}
