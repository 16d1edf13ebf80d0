/* The table of the whole run's steps. A terminal has it only where some detail is gone. */
#include "export/tables/sections.h"

enum {
	MOST_ROWS = 12,
	MOST_IN_JSON = 400,
};

static const char *cause_of(const struct rs_step_run *run)
{
	static const char *const names[RS_OUTLINE_PART_COUNT] = {
		[RS_OUTLINE_LOADER] = "data_loader", [RS_OUTLINE_GC] = "gc"
	};

	if (run->cause >= RS_OUTLINE_CPU_WAIT)
		return rs_metric_name(run->cause - RS_OUTLINE_CPU_WAIT);
	return run->cause || !run->troubles
		       ? names[run->cause]
		       : rs_metric_name((unsigned)__builtin_ctz(run->troubles));
}

static void put_run(struct rs_sheet *sheet, const struct rs_step_run *run, bool has_restarts)
{
	rs_sheet_row(sheet);
	rs_sheet_int(sheet, "attempt", has_restarts ? "attempt" : NULL, true, run->attempt);
	rs_sheet_int(sheet, "first_step", "from step", true, (int64_t)run->first);
	rs_sheet_count(sheet, "steps", "steps", RS_PLAIN, run->count);
	rs_sheet_ns(sheet, "mean_us", "mean", run->total_ns / (double)run->count);
	rs_sheet_ns(sheet, "longest_us", "longest", run->longest_ns);
	rs_sheet_ns(sheet, "waiting_us", "waiting", run->wait_ns / (double)run->count);
	rs_sheet_int(sheet, "late_rank", "late rank", run->late_rank >= 0, run->late_rank);
	rs_sheet_text(sheet, "cause", "cause", cause_of(run));
	rs_sheet_text(sheet, NULL, "kept", run->has_detail ? "in detail" : "in outline");
	rs_sheet_bool(sheet, "detail", run->has_detail);
}

void rs_history_write(const struct rs_report *report, struct rs_sheet *sheet)
{
	const struct rs_history *history = &report->history;

	if (!sheet->json && !history->has_outline)
		return;
	rs_step_runs runs =
		rs_history_coarsen(history, sheet->every_row ? MOST_IN_JSON : MOST_ROWS);
	rs_sheet_open(sheet, "history");
	rs_sheet_int(sheet, "attempt", NULL, true, history->attempt);
	rs_sheet_int(sheet, "detail_from_step", NULL, history->detail_from_step != RS_NO_STEP,
		     (int64_t)history->detail_from_step);
	rs_sheet_int(sheet, "slowed_from_step", NULL, history->slowed_from_step != RS_NO_STEP,
		     (int64_t)history->slowed_from_step);
	rs_sheet_ns(sheet, "before_us", NULL, history->before_ns);
	rs_sheet_ns(sheet, "after_us", NULL, history->after_ns);
	rs_sheet_close(sheet);
	rs_sheet_begin(sheet, "whole_run", "The whole run", runs.count);
	RS_EACH(run, runs)
		put_run(sheet, run, report->goodput.attempts.count > 1);
	rs_sheet_end(sheet);
	RS_CLEAR(runs);
}
