/*
 * sheet.h - where a table goes: a terminal, JSON or the page. A table is one function that puts a
 * row's cells, so each column is described once. A cell has a JSON key and a column title; with
 * NULL for either it is left out there. Every row puts the same titles.
 */
#ifndef RS_EXPORT_TABLES_SHEET_H
#define RS_EXPORT_TABLES_SHEET_H

#include "export/encoding/json_writer.h"
#include "export/encoding/table.h"

/* Set either `json` or `out`, and zero the rest. */
struct rs_sheet {
	struct rs_json_writer *json;
	struct rs_out *out;
	bool every_row; /* otherwise a long table keeps its most telling rows */
	/* For the page, whose JSON is shown to people; otherwise NULL. */
	void (*put_text)(struct rs_json_writer *json, const char *key, const char *text);

	struct rs_table table;
	RS_ARRAY(struct rs_column) columns;
	size_t rows;
};

/* On a terminal, a table with no rows has no heading either. */
void rs_sheet_begin(struct rs_sheet *sheet, const char *key, const char *heading, size_t rows);
void rs_sheet_row(struct rs_sheet *sheet);
void rs_sheet_end(struct rs_sheet *sheet);

/* Only on a terminal. */
void rs_sheet_heading(struct rs_sheet *sheet, const char *heading);
void rs_sheet_note(struct rs_sheet *sheet, enum rs_style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void rs_sheet_format(struct rs_sheet *sheet, const char *title, bool is_number, enum rs_style style,
		     const char *format, ...) __attribute__((format(printf, 5, 6)));

/* Only in JSON. The cells between these two are an object's. */
void rs_sheet_open(struct rs_sheet *sheet, const char *key);
void rs_sheet_close(struct rs_sheet *sheet);
void rs_sheet_bool(struct rs_sheet *sheet, const char *key, bool value);

/* What is unknown is null, or an empty cell: NULL, NAN, or a number that is not `is_known`. */
void rs_sheet_text(struct rs_sheet *sheet, const char *key, const char *title, const char *text);
void rs_sheet_int(struct rs_sheet *sheet, const char *key, const char *title, bool is_known,
		  int64_t value);
/* A terminal leaves 0 empty. */
void rs_sheet_count(struct rs_sheet *sheet, const char *key, const char *title, enum rs_style style,
		    uint64_t count);
/* Microseconds in JSON. */
void rs_sheet_ns(struct rs_sheet *sheet, const char *key, const char *title, double ns);
/* A percentage in both. */
void rs_sheet_share(struct rs_sheet *sheet, const char *key, const char *title, double share);
void rs_sheet_gbs(struct rs_sheet *sheet, const char *key, const char *title, double gbs);
void rs_sheet_mean_bytes(struct rs_sheet *sheet, const char *key, const char *title, double bytes);
/* A terminal shows the file without its folders. */
void rs_sheet_site(struct rs_sheet *sheet, const char *key, const char *title, const char *site);
/* Ascending. People get ranges. */
void rs_sheet_numbers(struct rs_sheet *sheet, const char *key, const char *title,
		      const int32_t *numbers, size_t count);

/* How many of a table's first rows to show; and the note for one that was cut so. */
size_t rs_sheet_shown(const struct rs_sheet *sheet, size_t count, size_t most);
void rs_sheet_note_cut(struct rs_sheet *sheet, size_t count, size_t most);

#endif
