/* The bar of where the time went, and the step time over the run. */
#include "export/html/parts.h"
#include "export/tables/sections.h"

enum {
	MOST_POINTS = 400
};

static void put_name(struct rs_json_writer *json, const char *key, const char *text)
{
	rs_page_put_text(json, key, text, RS_NAME_BYTES);
}

/* A point stands for a few steps: their mean, and the longest, so that no pause is lost. */
static void put_point(struct rs_json_writer *json, const struct rs_step_run *run)
{
	rs_json_begin_array(json, NULL);
	rs_json_put_uint(json, NULL, run->first);
	rs_json_put_uint(json, NULL, run->first + run->count - 1);
	rs_json_put_double(json, NULL, round(run->total_ns / (double)run->count));
	rs_json_put_double(json, NULL, round(run->longest_ns));
	rs_json_put_bool(json, NULL, run->has_detail);
	rs_json_end_array(json);
}

void rs_page_put_losses(struct rs_page *page)
{
	const struct rs_losses *losses = &page->report->losses;
	struct rs_sheet sheet = { &page->json, .every_row = true, .put_text = put_name };
	const struct rs_history *history = &page->report->history;
	rs_step_runs points = { 0 };

	rs_sheet_losses(&sheet, losses);
	rs_sheet_open(&sheet, "parts");
	rs_sheet_parts(&sheet, losses->fault ? NULL : losses->parts_ns);
	rs_sheet_close(&sheet);
	rs_json_begin_array(&page->json, "stepTimes");
	RS_EACH(run, history->runs)
		if (run->attempt == history->attempt)
			*RS_PUSH(points) = *run;
	rs_step_runs_coarsen(&points, MOST_POINTS);
	RS_EACH(point, points)
		put_point(&page->json, point);
	rs_json_end_array(&page->json);
	rs_json_put_int_if(&page->json, "slowedFrom",
			   history->has_outline && history->slowed_from_step != RS_NO_STEP,
			   (int64_t)history->slowed_from_step);
	RS_CLEAR(points);
}
