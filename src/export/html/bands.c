/* Rows for any number of ranks. A band shows its worst member, never a mean, so nobody can hide. */
#include <math.h>

#include "export/html/parts.h"

enum {
	MOST_BANDS = 64,
	MOST_NAMED = 8, /* of culprits, and of stragglers; each can split a band in three */
};

static void mark_rank(const struct rs_page *page, const char **marks, int32_t number,
		      const char *mark)
{
	const struct rs_rank *rank = rs_attempt_rank(&page->attempt, number);

	if (rank && !marks[rank - page->attempt.items])
		marks[rank - page->attempt.items] = mark;
}

/*
 * A mark for each rank, by its place in the attempt: at most `most` culprits and stragglers each.
 */
static const char **make_marks(const struct rs_page *page, size_t most)
{
	const char **marks = RS_NEW(const char *, page->attempt.count);
	const struct rs_losses *losses = &page->report->losses;

	for (size_t i = 0; i < RS_MIN(page->diagnosis->culprits.count, most); i++)
		mark_rank(page, marks, page->diagnosis->culprits.items[i], "culprit");
	for (size_t i = 0; i < RS_MIN(losses->stragglers.count, most); i++)
		mark_rank(page, marks, losses->stragglers.items[i].rank, "slow");
	return marks;
}

static double total_lateness_ns(const struct rs_lateness *lateness, size_t place)
{
	double total_ns = 0;

	for (size_t i = 0; i < lateness->column_count; i++)
		total_ns += fmaxf(rs_lateness_row(lateness, place, RS_MEASURE_LATE)[i].ns, 0);
	return total_ns;
}

static void choose_latest(const struct rs_page *page, struct rs_band *band, const char **marks)
{
	double most_ns = -1;

	for (const uint32_t *place = band->places; place < band->places + band->count; place++) {
		double ns = marks[*place] ? INFINITY : total_lateness_ns(page->lateness, *place);
		if (ns > most_ns) {
			most_ns = ns;
			band->latest = *place;
			band->mark = marks[*place];
		}
	}
}

void rs_page_make_bands(struct rs_page *page)
{
	const char **alone = make_marks(page, MOST_NAMED), **marks = make_marks(page, SIZE_MAX);

	for (uint32_t place = 0; place < page->attempt.count; place++)
		if (!page->attempt.items[place].is_hidden)
			*RS_PUSH(page->shown) = place;
	size_t width = (page->shown.count + MOST_BANDS - 1) / MOST_BANDS;
	for (size_t i = 0; i < page->shown.count; i++) {
		const uint32_t *place = &page->shown.items[i];
		if (i % width == 0 || alone[place[0]] || alone[place[-1]])
			*RS_PUSH(page->bands) = (struct rs_band){ .places = place };
		page->bands.items[page->bands.count - 1].count++;
	}
	RS_EACH(band, page->bands)
		choose_latest(page, band, marks);
	free(alone);
	free(marks);
}

void rs_page_put_bands(struct rs_page *page)
{
	struct rs_json_writer *json = &page->json;
	const struct rs_rank *ranks = page->attempt.items;

	rs_json_begin_array(json, "bands");
	RS_EACH(band, page->bands) {
		rs_json_begin_object(json, NULL);
		rs_json_put_int(json, "first", ranks[band->places[0]].rank);
		rs_json_put_int(json, "last", ranks[band->places[band->count - 1]].rank);
		rs_json_put_uint(json, "count", band->count);
		rs_json_put_int(json, "latest", ranks[band->latest].rank);
		rs_page_put_text(json, "host", ranks[band->latest].host, RS_NAME_BYTES);
		rs_json_put_string(json, "mark", band->mark);
		rs_json_end_object(json);
	}
	rs_json_end_array(json);
}
