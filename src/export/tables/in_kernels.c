/* The tables of spans marked inside kernels. */
#include "export/prose/phrases.h"
#include "export/tables/sections.h"

enum {
	MOST_ROWS = 10
};

static void put_finished(struct rs_sheet *sheet, const struct rs_device_row *row)
{
	rs_sheet_row(sheet);
	rs_sheet_text(sheet, "name", "span", row->name);
	rs_sheet_count(sheet, "count", "count", RS_PLAIN, row->count);
	rs_sheet_ns(sheet, "total_us", "total", row->total_ns);
	rs_sheet_ns(sheet, "p50_us", "p50", row->p50_ns);
	rs_sheet_ns(sheet, "p99_us", "p99", row->p99_ns);
	rs_sheet_mean_bytes(sheet, "mean_bytes", "mean size", row->mean_bytes);
	rs_sheet_gbs(sheet, "gbs", "GB/s a block", row->gbs);
}

static void put_open(struct rs_sheet *sheet, const struct rs_open_tracks *open)
{
	rs_sheet_row(sheet);
	rs_sheet_int(sheet, "rank", "rank", true, open->rank);
	rs_sheet_int(sheet, "device", "GPU", true, open->device);
	rs_sheet_int(sheet, "set", "set", true, open->set);
	rs_sheet_numbers(sheet, "tracks", "blocks", open->tracks.items, open->tracks.count);
	rs_sheet_text(sheet, NULL, "span", rs_say_open_names(open).text);
	rs_sheet_ns(sheet, "open_us", "open for", open->open_ns);
	if (!sheet->json)
		return;
	rs_json_begin_array(sheet->json, "names");
	RS_EACH(name, open->names)
		rs_json_put_string(sheet->json, NULL, *name);
	rs_json_end_array(sheet->json);
}

void rs_in_kernels_write(const struct rs_report *report, struct rs_sheet *sheet)
{
	const struct rs_in_kernels *section = &report->in_kernels;

	rs_sheet_begin(sheet, "device_spans", "Inside kernels, by time spent", section->rows.count);
	for (size_t i = 0; i < rs_sheet_shown(sheet, section->rows.count, MOST_ROWS); i++)
		put_finished(sheet, &section->rows.items[i]);
	rs_sheet_end(sheet);
	rs_sheet_note_cut(sheet, section->rows.count, MOST_ROWS);
	rs_sheet_begin(sheet, "open_device_spans", "Still open inside kernels",
		       section->open.count);
	for (size_t i = 0; i < rs_sheet_shown(sheet, section->open.count, MOST_ROWS); i++)
		put_open(sheet, &section->open.items[i]);
	rs_sheet_end(sheet);
	rs_sheet_note_cut(sheet, section->open.count, MOST_ROWS);
}
