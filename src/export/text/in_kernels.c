/* in_kernels.c - the text report's tables of spans marked inside kernels. */
#include <math.h>

#include "export/encoding/table.h"
#include "export/text/report.h"

enum {
	MOST_ROWS = 10
};

static void finish(struct rs_table *table, const char *title, size_t shown, size_t count,
		   struct rs_out *out)
{
	if (!count)
		return;
	rs_text_write_heading(out, title);
	rs_table_finish(table, out);
	if (shown < count)
		rs_terminal_line(out, RS_DIM, "  %zu of %zu rows; --all shows every one.", shown,
				 count);
}

static void write_finished(const struct rs_in_kernels *section, size_t most, struct rs_out *out)
{
	static const struct rs_column columns[] = {
		{ "span" },      { "count", true },     { "total", true },        { "p50", true },
		{ "p99", true }, { "mean size", true }, { "GB/s a block", true },
	};
	struct rs_table table = { columns, RS_COUNT_OF(columns) };

	for (size_t i = 0; i < RS_MIN(section->rows.count, most); i++) {
		const struct rs_device_row *row = &section->rows.items[i];
		bool has_size = row->mean_bytes < (double)UINT64_MAX;
		rs_table_add_text(&table, row->name);
		rs_table_add_count(&table, RS_PLAIN, row->count);
		rs_table_add_ns(&table, row->total_ns);
		rs_table_add_ns(&table, row->p50_ns);
		rs_table_add_ns(&table, row->p99_ns);
		rs_table_add_text(&table,
				  has_size ? rs_human_bytes((uint64_t)row->mean_bytes).text : NULL);
		if (isnan(row->gbs))
			rs_table_add_text(&table, NULL);
		else
			rs_table_add(&table, RS_PLAIN, "%.2f", row->gbs);
	}
	finish(&table, "Inside kernels, by time spent", most, section->rows.count, out);
}

static void write_open(const struct rs_in_kernels *section, size_t most, struct rs_out *out)
{
	static const struct rs_column columns[] = {
		{ "rank", true }, { "GPU", true }, { "set", true },
		{ "blocks" },     { "span" },      { "open for", true },
	};
	struct rs_table table = { columns, RS_COUNT_OF(columns) };

	for (size_t i = 0; i < RS_MIN(section->open.count, most); i++) {
		const struct rs_open_tracks *open = &section->open.items[i];
		rs_table_add(&table, RS_PLAIN, "%d", open->rank->rank);
		rs_table_add(&table, RS_PLAIN, "%u", open->device);
		rs_table_add(&table, RS_PLAIN, "%d", open->set);
		rs_table_add_text(&table, rs_open_tracks_numbers(open).text);
		rs_table_add_text(&table, rs_open_tracks_names(open).text);
		rs_table_add_ns(&table, open->open_ns);
	}
	finish(&table, "Still open inside kernels", most, section->open.count, out);
}

void rs_text_write_in_kernels(const struct rs_report *report, bool every_row, struct rs_out *out)
{
	write_finished(&report->in_kernels, every_row ? SIZE_MAX : MOST_ROWS, out);
	write_open(&report->in_kernels, every_row ? SIZE_MAX : MOST_ROWS, out);
}
