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

/* Text too long for a table is cut. */
void rs_table_add(struct rs_table *table, enum rs_style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Each gives an empty cell for what is unknown or none: NULL, NAN, a count of 0. */
void rs_table_add_text(struct rs_table *table, const char *text);
void rs_table_add_ns(struct rs_table *table, double ns);
void rs_table_add_percent(struct rs_table *table, double share);
void rs_table_add_count(struct rs_table *table, enum rs_style style, uint64_t count);
/* Writes the table, indented by two, and frees its cells. */
void rs_table_finish(struct rs_table *table, struct rs_out *out);

#endif
