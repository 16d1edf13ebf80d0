#include <math.h>

#include "base/text.h"
#include "export/diff_writers.h"
#include "export/encoding/table.h"
#include "export/text/report.h"

enum {
	MOST_ROWS = 20
};

/* A change that may be noise stands in brackets. */
static void add_change(struct rs_table *table, const struct rs_change *change)
{
	rs_table_add_ns(table, change->ns[0]);
	rs_table_add_ns(table, change->ns[1]);
	if (isnan(change->share))
		rs_table_add_text(table, NULL);
	else if (rs_change_is_real(change))
		rs_table_add(table, change->share > 0 ? RS_RED : RS_GREEN, "%+.1f%%",
			     100 * change->share);
	else
		rs_table_add(table, RS_DIM, "(%+.1f%%)", 100 * change->share);
}

static void add_labels(struct rs_table *table, const char *const labels[2])
{
	if (labels[0] && labels[1] && strcmp(labels[0], labels[1]) != 0)
		rs_table_add(table, RS_YELLOW, "%s to %s", labels[0], labels[1]);
	else
		rs_table_add_text(table, labels[0] ? labels[0] : labels[1]);
}

static void write_collectives(const struct rs_diff *diff, bool every_row, struct rs_out *out)
{
	static const struct rs_column columns[] = {
		{ "group" },        { "operation" },    { "size", true },       { "time A", true },
		{ "B", true },      { "change", true }, { "transfer A", true }, { "B", true },
		{ "change", true }, { "algorithm" },    { "protocol" },
	};
	struct rs_table table = { columns, RS_COUNT_OF(columns) };
	size_t shown = 0;

	RS_EACH(row, diff->rows) {
		if (!every_row && (shown == MOST_ROWS || !rs_diff_row_differs(row)))
			break;
		shown++;
		rs_table_add_text(&table, row->role);
		rs_table_add_text(&table, rs_kind_name(row->kind));
		rs_table_add_text(
			&table, row->bytes == RS_NO_BYTES ? NULL : rs_human_bytes(row->bytes).text);
		add_change(&table, &row->duration);
		add_change(&table, &row->transfer);
		add_labels(&table, row->algorithm);
		add_labels(&table, row->protocol);
	}
	if (!shown)
		return;
	rs_text_write_heading(out, "Collectives; a change in brackets may be noise");
	rs_table_finish(&table, out);
	if (shown < diff->rows.count)
		rs_terminal_line(out, RS_DIM,
				 "  These %zu of %zu differ most; --all shows every row.", shown,
				 diff->rows.count);
}

static void write_facts(const struct rs_diff *diff, struct rs_out *out)
{
	static const struct rs_column columns[] = { { "kind" }, { "name" }, { "A" }, { "B" } };
	struct rs_table table = { columns, RS_COUNT_OF(columns) };

	if (!diff->facts.count)
		return;
	RS_EACH(fact, diff->facts) {
		rs_table_add_text(&table, fact->section);
		rs_table_add_text(&table, fact->key);
		for (int run = 0; run < 2; run++)
			rs_table_add_text(&table, fact->values[run] ? fact->values[run] : "(none)");
	}
	rs_text_write_heading(out, "Set-up");
	rs_table_finish(&table, out);
}

void rs_diff_write_text(const struct rs_diff *diff, bool every_row, struct rs_out *out)
{
	RS_EACH(finding, diff->findings)
		rs_terminal_paragraph(out, "", *finding);
	write_collectives(diff, every_row, out);
	write_facts(diff, out);
}
