/*
 * table.h - an aligned table for a terminal. Cells are added row by row and may hold any bytes.
 * An empty cell is shown as "-", and a column that has only empty cells is left out.
 */
#ifndef RS_EXPORT_ENCODING_TABLE_H
#define RS_EXPORT_ENCODING_TABLE_H

#include "base/memory.h"
#include "export/encoding/terminal.h"

struct rs_column {
	const char *title;
	bool is_number; /* aligned to the right */
};

struct rs_cell {
	char *text;
	enum rs_style style;
};

/* Set the first two and zero the rest. */
struct rs_table {
	const struct rs_column *columns;
	size_t column_count;
	RS_ARRAY(struct rs_cell) cells;
};

/* Takes over the text, and cuts it if it is too long for a table. */
void rs_table_add(struct rs_table *table, enum rs_style style, char *text);
/* Writes the table, indented by two, and frees its cells. */
void rs_table_finish(struct rs_table *table, struct rs_out *out);

#endif
