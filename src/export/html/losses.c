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
static void put_point(struct rs_json_writer *json, const struct rs_losses *losses, size_t first,
		      size_t end)
{
	double total_ns = 0, most_ns = 0;

	for (size_t step = first; step < end; step++) {
		double ns = 0;
		for (int part = 0; part < RS_PART_COUNT; part++)
			ns += losses->step_parts_ns[step][part];
		total_ns += ns;
		most_ns = fmax(most_ns, ns);
	}
	rs_json_begin_array(json, NULL);
	rs_json_put_uint(json, NULL, losses->first_step + first);
	rs_json_put_uint(json, NULL, losses->first_step + end - 1);
	rs_json_put_double(json, NULL, round(total_ns / (double)(end - first)));
	rs_json_put_double(json, NULL, round(most_ns));
	rs_json_end_array(json);
}

void rs_page_put_losses(struct rs_page *page)
{
	const struct rs_losses *losses = &page->report->losses;
	struct rs_sheet sheet = { &page->json, .every_row = true, .put_text = put_name };
	size_t points = losses->has_steps ? RS_MIN(losses->step_count, MOST_POINTS) : 0;

	rs_sheet_losses(&sheet, losses);
	rs_sheet_open(&sheet, "parts");
	rs_sheet_parts(&sheet, losses->fault ? NULL : losses->parts_ns);
	rs_sheet_close(&sheet);
	rs_json_begin_array(&page->json, "stepTimes");
	for (size_t i = 0; i < points; i++)
		put_point(&page->json, losses, i * losses->step_count / points,
			  (i + 1) * losses->step_count / points);
	rs_json_end_array(&page->json);
}
