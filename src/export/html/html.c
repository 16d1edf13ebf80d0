#include <inttypes.h>

#include "base/text.h"
#include "export/html/parts.h"

/* An operation in flight lasts for as long as its rank was seen. */
static struct rs_interval find_time(const struct rs_page *page)
{
	struct rs_interval time = { RS_NO_TIME, RS_NO_TIME };

	RS_EACH(row, page->report->ranks.rows) {
		if (row->latest->attempt != page->attempt.number)
			continue;
		struct rs_interval own = rs_rank_extent(row->latest);
		rs_extent_cover(&time, own.start_ns);
		rs_extent_cover(&time, own.end_ns);
		if (row->latest->ops.count && own.start_ns != RS_NO_TIME && row->in_flight)
			time.end_ns = RS_MAX(time.end_ns, row->latest->last_seen_ns);
	}
	return time;
}

static void put_job(struct rs_page *page, const struct rs_html_subject *subject)
{
	struct rs_json_writer *json = &page->json;
	const struct rs_report *report = page->report;
	struct rs_map hosts = { 0 };
	struct rs_text origin = { 0 };
	struct rs_interval extent = page->time;
	uint64_t ops = 0;

	RS_EACH(row, report->ranks.rows) {
		ops += row->ops;
		if (report->model->is_window)
			rs_extent_cover(&extent, row->extent.start_ns);
		if (row->latest->host)
			rs_map_at(&hosts, (uintptr_t)row->latest->host);
	}
	if (page->time.start_ns != RS_NO_TIME)
		rs_text_add(&origin, "%" PRId64, page->time.start_ns);
	rs_json_begin_object(json, "job");
	rs_page_put_text(json, "title", subject->title, RS_NAME_BYTES);
	rs_page_put_text(json, "window", subject->window, RS_NAME_BYTES);
	rs_json_put_string(json, "version", RS_VERSION);
	rs_json_put_string(json, "origin", origin.items);
	rs_json_put_uint(json, "duration", rs_page_ns(page, page->time.end_ns));
	rs_json_put_uint(json, "length", rs_elapsed_ns(extent.start_ns, extent.end_ns));
	rs_json_put_bool(json, "isLong", report->model->is_window);
	rs_json_put_uint(json, "ranks", report->ranks.rows.count);
	rs_json_put_uint(json, "hosts", hosts.count);
	rs_json_put_uint(json, "ops", ops);
	rs_json_put_int(json, "attempt", page->attempt.number);
	rs_json_put_uint(json, "steps", report->steps.count);
	rs_json_put_double(json, "stepTime", report->steps.p50_ns);
	rs_json_put_bool(json, "stepsAreInferred", report->steps.are_inferred);
	rs_json_end_object(json);
	rs_map_fini(&hosts);
	RS_CLEAR(origin);
}

static void write_data(const struct rs_html_subject *subject, struct rs_out *out)
{
	struct rs_page page = { .report = subject->report,
				.diagnosis = subject->diagnosis,
				.lateness = subject->lateness,
				.attempt = rs_model_last_attempt(subject->report->model),
				.json = { .out = out, .line_depth = 1 } };

	page.time = find_time(&page);
	rs_page_make_bands(&page);
	rs_json_begin_object(&page.json, NULL);
	put_job(&page, subject);
	rs_page_put_findings(&page);
	rs_page_put_losses(&page);
	rs_page_put_flames(&page);
	rs_page_put_waits(&page);
	rs_page_put_bands(&page);
	rs_page_put_heat(&page);
	rs_page_put_timeline(&page);
	rs_page_put_bandwidth(&page);
	rs_page_put_overlap(&page);
	rs_json_end_object(&page.json);
	RS_CLEAR(page.shown);
	RS_CLEAR(page.bands);
}

void rs_html_write(const struct rs_html_subject *subject, struct rs_out *out)
{
	const char *text = (const char *)rs_page_template, *gap = strstr(text, RS_PAGE_DATA);

	rs_out_bytes(out, text, (size_t)(gap - text));
	write_data(subject, out);
	rs_out_text(out, gap + strlen(RS_PAGE_DATA));
}
