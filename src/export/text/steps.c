/* steps.c - the text report's step time, and its table of steps. */
#include <inttypes.h>

#include "base/stats.h"
#include "base/text.h"
#include "export/encoding/table.h"
#include "export/text/report.h"

enum {
	AT_EACH_END = 3,
	SLOWEST = 5,
	MOST_ROWS = 2 * AT_EACH_END + SLOWEST
};

static const struct rs_column columns[] = {
	{ "attempt", true }, { "step", true }, { "time", true },
	{ "ops", true },     { "comm", true }, { "data loader", true },
	{ "on rank", true }, { "gc", true },   { "on rank", true },
};

static void add_pause(struct rs_table *table, struct rs_longest pause)
{
	if (pause.ns > 0) {
		rs_table_add_ns(table, pause.ns);
		rs_table_add(table, RS_PLAIN, "%d", pause.rank);
	} else {
		rs_table_add_text(table, NULL);
		rs_table_add_text(table, NULL);
	}
}

static void add_row(struct rs_table *table, const struct rs_step_row *row, bool has_restarts)
{
	if (has_restarts)
		rs_table_add(table, RS_PLAIN, "%d", row->attempt);
	else
		rs_table_add_text(table, NULL);
	rs_table_add(table, RS_PLAIN, "%" PRIu64, row->number);
	rs_table_add_ns(table, row->duration.ns);
	rs_table_add_count(table, RS_PLAIN, row->ops);
	rs_table_add_ns(table, row->comm.ns);
	add_pause(table, row->data_loader);
	add_pause(table, row->gc);
}

/* Marks the SLOWEST longest of more rows than that; of equals, the earliest. */
static void mark_slowest(const struct rs_step_row *rows, size_t count, bool *is_shown)
{
	double *durations = RS_NEW(double, count);
	size_t marked = 0;

	for (size_t i = 0; i < count; i++)
		durations[i] = rows[i].duration.ns;
	double least_ns = rs_select(durations, count, count - SLOWEST);
	free(durations);
	for (size_t i = 0; i < count; i++) {
		is_shown[i] = rows[i].duration.ns > least_ns;
		marked += is_shown[i];
	}
	for (size_t i = 0; i < count && marked < SLOWEST; i++) {
		if (rows[i].duration.ns == least_ns) {
			is_shown[i] = true;
			marked++;
		}
	}
}

void rs_text_write_steps(const struct rs_report *report, bool every_row, struct rs_out *out)
{
	const struct rs_step_row *rows = report->steps.rows.items;
	size_t count = report->steps.rows.count;
	struct rs_table table = { columns, RS_COUNT_OF(columns) };
	bool is_cut = !every_row && count > MOST_ROWS;

	if (!count)
		return;
	bool *is_slow = RS_NEW(bool, count);
	if (is_cut)
		mark_slowest(rows + AT_EACH_END, count - AT_EACH_END - AT_EACH_END,
			     is_slow + AT_EACH_END);
	for (size_t i = 0; i < count; i++)
		if (!is_cut || is_slow[i] || i < AT_EACH_END || i >= count - AT_EACH_END)
			add_row(&table, &rows[i], rows[count - 1].attempt > 0);
	free(is_slow);

	rs_text_write_heading(out, "Steps, with the most that any rank spent");
	rs_terminal_line(out, RS_PLAIN, "  %zu step%s: median %s, p99 %s", count,
			 count == 1 ? "" : "s", rs_human_ns(report->steps.p50_ns).text,
			 rs_human_ns(report->steps.p99_ns).text);
	if (report->steps.are_inferred)
		rs_terminal_line(out, RS_DIM,
				 "  The job marks no steps; these are inferred from how its "
				 "operations repeat.");
	rs_table_finish(&table, out);
	if (is_cut)
		rs_terminal_line(out, RS_DIM,
				 "  The first, the slowest and the last; --all shows every step.");
}
