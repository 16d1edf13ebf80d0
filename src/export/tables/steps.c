/* The step time, and the table of steps. */
#include "base/stats.h"
#include "base/text.h"
#include "export/tables/sections.h"

enum {
	AT_EACH_END = 3,
	SLOWEST = 5,
	MOST_ROWS = 2 * AT_EACH_END + SLOWEST
};

static void put_pause(struct rs_sheet *sheet, const char *key, const char *rank_key,
		      const char *title, struct rs_longest pause)
{
	rs_sheet_ns(sheet, key, title, sheet->json || pause.ns > 0 ? pause.ns : NAN);
	rs_sheet_int(sheet, rank_key, "on rank", pause.ns > 0, pause.rank);
}

static void put_row(struct rs_sheet *sheet, const struct rs_report *report,
		    const struct rs_step_row *row)
{
	int32_t last_attempt = report->model->ranks.items[report->model->ranks.count - 1].attempt;

	rs_sheet_row(sheet);
	rs_sheet_int(sheet, "attempt", last_attempt ? "attempt" : NULL, true, row->attempt);
	rs_sheet_int(sheet, "step", "step", true, (int64_t)row->number);
	rs_sheet_int(sheet, "ranks", NULL, true, row->ranks);
	rs_sheet_ns(sheet, "duration_us", "time", row->duration.ns);
	rs_sheet_count(sheet, "ops", "ops", RS_PLAIN, row->ops);
	rs_sheet_ns(sheet, "comm_us", "comm", row->comm.ns);
	put_pause(sheet, "data_loader_us", "data_loader_rank", "data loader", row->data_loader);
	put_pause(sheet, "gc_us", "gc_rank", "gc", row->gc);
	rs_sheet_ns(sheet, "mean_us", NULL, row->total_ns / row->ranks);
	rs_sheet_parts(sheet, row->parts_ns);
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

static void note_step_time(const struct rs_report *report, struct rs_sheet *sheet)
{
	const struct rs_by_step *steps = &report->steps;

	rs_sheet_note(sheet, RS_PLAIN, "%zu step%s: median %s, p99 %s", (size_t)steps->count,
		      steps->count == 1 ? "" : "s", rs_human_ns(steps->p50_ns).text,
		      rs_human_ns(steps->p99_ns).text);
	if (!isnan(report->losses.start_up_ns))
		rs_sheet_note(sheet, RS_PLAIN,
			      "Start-up and the first step took %s, and count in no loss.",
			      rs_human_ns(report->losses.start_up_ns).text);
	if (steps->are_inferred)
		rs_sheet_note(sheet, RS_DIM,
			      "The job marks no steps; these are inferred from how its operations "
			      "repeat.");
}

void rs_by_step_write(const struct rs_report *report, struct rs_sheet *sheet)
{
	const struct rs_step_row *rows = report->steps.rows.items;
	size_t count = report->steps.rows.count;
	bool is_cut = !sheet->every_row && count > MOST_ROWS;
	bool *is_slow = RS_NEW(bool, count);

	rs_sheet_open(sheet, "step_time");
	rs_sheet_count(sheet, "count", NULL, RS_PLAIN, report->steps.count);
	rs_sheet_ns(sheet, "p50_us", NULL, report->steps.p50_ns);
	rs_sheet_ns(sheet, "p99_us", NULL, report->steps.p99_ns);
	rs_sheet_bool(sheet, "inferred", report->steps.are_inferred);
	rs_sheet_close(sheet);
	if (is_cut)
		mark_slowest(rows + AT_EACH_END, count - AT_EACH_END - AT_EACH_END,
			     is_slow + AT_EACH_END);
	rs_sheet_begin(sheet, "steps", "Steps, with the most that any rank spent", count);
	if (count)
		note_step_time(report, sheet);
	for (size_t i = 0; i < count; i++)
		if (!is_cut || is_slow[i] || i < AT_EACH_END || i >= count - AT_EACH_END)
			put_row(sheet, report, &rows[i]);
	rs_sheet_end(sheet);
	free(is_slow);
	if (is_cut)
		rs_sheet_note(sheet, RS_DIM,
			      "The first, the slowest and the last; --all shows every step.");
}
