/* The heat map: for each band and column, the worst step of the worst rank, and which they were. */
#include <math.h>

#include "export/html/parts.h"

static void put_cell(struct rs_page *page, const struct rs_band *band, enum rs_measure measure,
		     size_t column)
{
	const struct rs_worst_step *worst = NULL;
	uint32_t worst_place = 0;

	for (const uint32_t *place = band->places; place < band->places + band->count; place++) {
		const struct rs_worst_step *cell =
			&rs_lateness_row(page->lateness, *place, measure)[column];
		if (!isnan(cell->ns) && (!worst || cell->ns > worst->ns)) {
			worst = cell;
			worst_place = *place;
		}
	}
	if (!worst) {
		rs_json_put_null(&page->json, NULL);
		return;
	}
	rs_json_begin_array(&page->json, NULL);
	rs_json_put_double(&page->json, NULL, roundf(worst->ns));
	rs_json_put_int(&page->json, NULL, page->attempt.items[worst_place].rank);
	rs_json_put_uint(&page->json, NULL, worst->step);
	rs_json_end_array(&page->json);
}

static void put_layer(struct rs_page *page, const char *key, enum rs_measure measure)
{
	rs_json_begin_array(&page->json, key);
	RS_EACH(band, page->bands) {
		rs_json_begin_array(&page->json, NULL);
		for (size_t column = 0; column < page->lateness->column_count; column++)
			put_cell(page, band, measure, column);
		rs_json_end_array(&page->json);
	}
	rs_json_end_array(&page->json);
}

static void put_column(struct rs_page *page, size_t index)
{
	const struct rs_lateness *lateness = page->lateness;
	struct rs_interval time = lateness->columns[index];
	uint64_t first = lateness->first_step + index * lateness->steps_per_column;
	uint64_t more = RS_MIN(lateness->steps_per_column - 1, lateness->last_step - first);
	struct rs_json_writer *json = &page->json;

	rs_json_begin_object(json, NULL);
	rs_json_put_uint(json, "first", first);
	rs_json_put_uint(json, "last", first + more);
	if (time.start_ns != RS_NO_TIME) {
		rs_json_put_uint(json, "start", rs_page_ns(page, time.start_ns));
		rs_json_put_uint(json, "end", rs_page_ns(page, time.end_ns));
	}
	rs_json_end_object(json);
}

void rs_page_put_heat(struct rs_page *page)
{
	struct rs_json_writer *json = &page->json;

	rs_json_begin_object(json, "heat");
	rs_json_put_bool(json, "hasSteps", page->lateness->has_steps);
	rs_json_begin_array(json, "columns");
	for (size_t i = 0; i < page->lateness->column_count; i++)
		put_column(page, i);
	rs_json_end_array(json);
	put_layer(page, "late", RS_MEASURE_LATE);
	put_layer(page, "wait", RS_MEASURE_WAIT);
	put_layer(page, "transfer", RS_MEASURE_TRANSFER);
	rs_json_end_object(json);
}
