#include "export/tables/sheet.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "model/label.h"

void rs_sheet_heading(struct rs_sheet *sheet, const char *heading)
{
	if (sheet->json)
		return;
	rs_out_char(sheet->out, '\n');
	rs_terminal_line(sheet->out, RS_BOLD, "%s", heading);
}

void rs_sheet_begin(struct rs_sheet *sheet, const char *key, const char *heading, size_t rows)
{
	sheet->rows = 0;
	if (sheet->json)
		rs_json_begin_array(sheet->json, key);
	else if (rows)
		rs_sheet_heading(sheet, heading);
}

void rs_sheet_open(struct rs_sheet *sheet, const char *key)
{
	if (sheet->json)
		rs_json_begin_object(sheet->json, key);
}

void rs_sheet_close(struct rs_sheet *sheet)
{
	if (sheet->json)
		rs_json_end_object(sheet->json);
}

void rs_sheet_row(struct rs_sheet *sheet)
{
	if (sheet->rows++)
		rs_sheet_close(sheet);
	rs_sheet_open(sheet, NULL);
}

void rs_sheet_end(struct rs_sheet *sheet)
{
	if (sheet->rows)
		rs_sheet_close(sheet);
	if (sheet->json)
		rs_json_end_array(sheet->json);
	sheet->table.columns = sheet->columns.items;
	sheet->table.column_count = sheet->columns.count;
	if (sheet->columns.count)
		rs_table_finish(&sheet->table, sheet->out);
	RS_CLEAR(sheet->columns);
}

void rs_sheet_note(struct rs_sheet *sheet, enum rs_style style, const char *format, ...)
{
	struct rs_text line = { 0 };
	va_list args;

	if (sheet->json)
		return;
	va_start(args, format);
	rs_text_add_list(&line, format, args);
	va_end(args);
	rs_terminal_line(sheet->out, style, "  %s", line.items);
	RS_CLEAR(line);
}

static bool is_shown(const struct rs_sheet *sheet, const char *title)
{
	return !sheet->json && title;
}

static bool is_written(const struct rs_sheet *sheet, const char *key)
{
	return sheet->json && key;
}

void rs_sheet_format(struct rs_sheet *sheet, const char *title, bool is_number, enum rs_style style,
		     const char *format, ...)
{
	struct rs_text cell = { 0 };
	va_list args;

	if (!is_shown(sheet, title))
		return;
	if (sheet->rows == 1)
		*RS_PUSH(sheet->columns) = (struct rs_column){ title, is_number };
	va_start(args, format);
	rs_text_add_list(&cell, format, args);
	va_end(args);
	rs_table_add(&sheet->table, style, rs_text_take(&cell));
}

/* Leaves the cell empty unless the value is finite. */
static void show_figure(struct rs_sheet *sheet, const char *title, double value, const char *text)
{
	rs_sheet_format(sheet, title, true, RS_PLAIN, "%s", isfinite(value) ? text : "");
}

void rs_sheet_bool(struct rs_sheet *sheet, const char *key, bool value)
{
	if (sheet->json)
		rs_json_put_bool(sheet->json, key, value);
}

void rs_sheet_text(struct rs_sheet *sheet, const char *key, const char *title, const char *text)
{
	if (is_written(sheet, key))
		(sheet->put_text ? sheet->put_text : rs_json_put_string)(sheet->json, key, text);
	rs_sheet_format(sheet, title, false, RS_PLAIN, "%s", text ? text : "");
}

void rs_sheet_int(struct rs_sheet *sheet, const char *key, const char *title, bool is_known,
		  int64_t value)
{
	if (is_written(sheet, key))
		rs_json_put_int_if(sheet->json, key, is_known, value);
	/* With a precision of 0, printf gives nothing for 0. */
	rs_sheet_format(sheet, title, true, RS_PLAIN, "%.*" PRId64, is_known, is_known ? value : 0);
}

void rs_sheet_count(struct rs_sheet *sheet, const char *key, const char *title, enum rs_style style,
		    uint64_t count)
{
	if (is_written(sheet, key))
		rs_json_put_uint(sheet->json, key, count);
	rs_sheet_format(sheet, title, true, style, "%.0" PRIu64, count);
}

void rs_sheet_ns(struct rs_sheet *sheet, const char *key, const char *title, double ns)
{
	if (is_written(sheet, key))
		rs_json_put_double(sheet->json, key, ns / 1000);
	else if (is_shown(sheet, title))
		show_figure(sheet, title, ns, rs_human_ns(ns).text);
}

void rs_sheet_share(struct rs_sheet *sheet, const char *key, const char *title, double share)
{
	if (is_written(sheet, key))
		rs_json_put_double(sheet->json, key, 100 * share);
	else if (isfinite(share))
		rs_sheet_format(sheet, title, true, RS_PLAIN, "%.1f%%", 100 * share);
	else
		show_figure(sheet, title, share, "");
}

void rs_sheet_gbs(struct rs_sheet *sheet, const char *key, const char *title, double gbs)
{
	if (is_written(sheet, key))
		rs_json_put_double(sheet->json, key, gbs);
	else if (isfinite(gbs))
		rs_sheet_format(sheet, title, true, RS_PLAIN, "%.*f",
				gbs < 1     ? 3
				: gbs < 100 ? 2
					    : 1,
				gbs);
	else
		show_figure(sheet, title, gbs, "");
}

void rs_sheet_mean_bytes(struct rs_sheet *sheet, const char *key, const char *title, double bytes)
{
	if (is_written(sheet, key))
		rs_json_put_double(sheet->json, key, bytes);
	else if (is_shown(sheet, title))
		show_figure(sheet, title, bytes,
			    rs_human_bytes((uint64_t)fmin(bytes, 0x1p63)).text);
}

void rs_sheet_site(struct rs_sheet *sheet, const char *key, const char *title, const char *site)
{
	rs_sheet_text(sheet, key, title,
		      sheet->json && site ? rs_site_line(site).text : rs_site_label(site));
	rs_sheet_text(sheet, "via", NULL, rs_site_via(site));
}

void rs_sheet_numbers(struct rs_sheet *sheet, const char *key, const char *title,
		      const int32_t *numbers, size_t count)
{
	struct rs_text ranges = { 0 };

	if (is_written(sheet, key) && !sheet->put_text) {
		rs_json_put_numbers(sheet->json, key, numbers, count);
		return;
	}
	rs_text_add_ranges(&ranges, numbers, count, 6);
	rs_sheet_text(sheet, key, title, rs_text_phrase(&ranges).text);
}

size_t rs_sheet_shown(const struct rs_sheet *sheet, size_t count, size_t most)
{
	return sheet->every_row ? count : RS_MIN(count, most);
}

void rs_sheet_note_cut(struct rs_sheet *sheet, size_t count, size_t most)
{
	if (!sheet->every_row && count > most)
		rs_sheet_note(sheet, RS_DIM, "%zu of %zu rows; --all shows every one.", most,
			      count);
}
