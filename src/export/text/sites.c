/* sites.c - the text report's table of call sites. */
#include <math.h>

#include "export/encoding/table.h"
#include "export/text/report.h"
#include "model/label.h"

enum {
	MOST_ROWS = 10
};

static const struct rs_column columns[] = {
	{ "site" },      { "operation" },  { "group" },     { "mean size", true },
	{ "ops", true }, { "time", true }, { "p50", true }, { "p99", true },
};

static void add_row(struct rs_table *table, const struct rs_site_row *row, double total_ns)
{
	bool has_size = row->mean_bytes < (double)UINT64_MAX;

	rs_table_add_text(table, rs_site_label(row->site));
	rs_table_add_text(table, rs_kind_name(row->kind));
	if (row->groups == 1)
		rs_table_add_text(table, row->group->label);
	else
		rs_table_add(table, RS_PLAIN, "%u groups", row->groups);
	rs_table_add_text(table, has_size ? rs_human_bytes((uint64_t)row->mean_bytes).text : NULL);
	rs_table_add_count(table, RS_PLAIN, row->ops);
	rs_table_add_percent(table, total_ns > 0 ? row->total_ns / total_ns : NAN);
	rs_table_add_ns(table, row->p50_ns);
	rs_table_add_ns(table, row->p99_ns);
}

void rs_text_write_sites(const struct rs_report *report, bool every_row, struct rs_out *out)
{
	struct rs_table table = { columns, RS_COUNT_OF(columns) };
	size_t count = report->sites.rows.count;
	size_t shown = every_row ? count : RS_MIN(count, MOST_ROWS);
	double total_ns = 0;

	if (!count)
		return;
	RS_EACH(row, report->sites.rows)
		total_ns += fmax(row->total_ns, 0);
	for (size_t i = 0; i < shown; i++)
		add_row(&table, &report->sites.rows.items[i], total_ns);
	rs_text_write_heading(out, "Call sites, by time spent");
	rs_table_finish(&table, out);
	if (shown < count)
		rs_terminal_line(out, RS_DIM, "  %zu of %zu rows; --all shows every one.", shown,
				 count);
}
