/* The table of call sites. */
#include "export/tables/sections.h"

enum {
	MOST_ROWS = 10
};

static void put_row(struct rs_sheet *sheet, const struct rs_site_row *row, double total_ns)
{
	rs_sheet_row(sheet);
	rs_sheet_site(sheet, "site", "site", row->site);
	rs_sheet_text(sheet, "op", "operation", rs_kind_name(row->kind));
	rs_sheet_text(sheet, "group", NULL, row->groups == 1 ? row->group->name : NULL);
	if (row->groups == 1)
		rs_sheet_text(sheet, NULL, "group", row->group->label);
	else
		rs_sheet_format(sheet, "group", false, RS_PLAIN, "%u groups", row->groups);
	rs_sheet_mean_bytes(sheet, "mean_bytes", "mean size", row->mean_bytes);
	rs_sheet_count(sheet, "ops", "ops", RS_PLAIN, row->ops);
	rs_sheet_ns(sheet, "total_us", NULL, row->total_ns);
	rs_sheet_share(sheet, NULL, "time", row->total_ns / total_ns);
	rs_sheet_ns(sheet, "p50_us", "p50", row->p50_ns);
	rs_sheet_ns(sheet, "p99_us", "p99", row->p99_ns);
}

void rs_by_site_write(const struct rs_report *report, struct rs_sheet *sheet)
{
	size_t count = report->sites.rows.count;
	double total_ns = 0;

	RS_EACH(row, report->sites.rows)
		total_ns += fmax(row->total_ns, 0);
	rs_sheet_begin(sheet, "sites", "Call sites, by time spent", count);
	for (size_t i = 0; i < rs_sheet_shown(sheet, count, MOST_ROWS); i++)
		put_row(sheet, &report->sites.rows.items[i], total_ns);
	rs_sheet_end(sheet);
	rs_sheet_note_cut(sheet, count, MOST_ROWS);
}
