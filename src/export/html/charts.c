/* The two small charts: bandwidth against size, and overlap by rank. */
#include <math.h>

#include "export/html/parts.h"

enum {
	MOST_POINTS = 200,
	SIZES_IN_AN_OCTAVE = 2,
};

/* Rows of like groups, one operation and nearly one size. */
struct point {
	RS_ARRAY(struct rs_collective_row) rows;
	double total_ns;
	uint64_t count;
};
typedef RS_ARRAY(struct point) point_list;

/* The transfer's bandwidth where it is known, as waiting is no fault of the network's. */
static double pace_of(const struct rs_collective_row *row)
{
	return isfinite(row->transfer_busbw_gbs) ? row->transfer_busbw_gbs : row->busbw_gbs;
}

static int compare_paces(const void *left, const void *right)
{
	return RS_COMPARE(pace_of(left), pace_of(right));
}

static int compare_points(const void *left, const void *right)
{
	return RS_COMPARE(((const struct point *)right)->total_ns,
			  ((const struct point *)left)->total_ns);
}

static point_list gather_points(const struct rs_by_collective *collectives)
{
	point_list points = { 0 };
	struct rs_map numbers = { 0 };

	RS_EACH(row, collectives->rows) {
		if (!isfinite(row->busbw_gbs) || row->busbw_gbs <= 0 || !row->bytes)
			continue;
		uint64_t size = (uint64_t)(SIZES_IN_AN_OCTAVE * log2((double)row->bytes));
		uint64_t family =
			rs_hash_mix((uintptr_t)row->group->description, (uint32_t)row->group->size);
		size_t number = rs_map_number(&numbers, rs_hash_mix(family, size << 8 | row->kind));
		if (number >= points.count)
			*RS_PUSH(points) = (struct point){ 0 };
		struct point *point = &points.items[number];
		*RS_PUSH(point->rows) = *row;
		point->total_ns += row->total_ns;
		point->count += row->count;
	}
	rs_map_fini(&numbers);
	RS_SORT(points, compare_points);
	return points;
}

static void put_point(struct rs_json_writer *json, struct point *point)
{
	RS_SORT(point->rows, compare_paces);
	const struct rs_collective_row *slowest = point->rows.items;
	const struct rs_collective_row *median = slowest + point->rows.count / 2;

	rs_json_begin_object(json, NULL);
	rs_json_put_string(json, "op", rs_kind_name(median->kind));
	rs_page_put_text(json, "group", median->group->label, RS_NAME_BYTES);
	rs_json_put_uint(json, "rows", point->rows.count);
	rs_json_put_uint(json, "count", point->count);
	rs_json_put_uint(json, "bytes", median->bytes);
	rs_json_put_double(json, "p50", median->p50_ns);
	rs_json_put_double(json, "whole", median->busbw_gbs);
	rs_json_put_double(json, "transfer", median->transfer_busbw_gbs);
	rs_json_put_double(json, "slowest", pace_of(slowest));
	rs_page_put_text(json, "slowestGroup", slowest->group->label, RS_NAME_BYTES);
	rs_json_end_object(json);
}

void rs_page_put_bandwidth(struct rs_page *page)
{
	point_list points = gather_points(&page->report->collectives);

	rs_json_put_uint(&page->json, "pointCount", points.count);
	rs_json_begin_array(&page->json, "bandwidth");
	RS_EACH(point, points) {
		if (point < points.items + MOST_POINTS)
			put_point(&page->json, point);
		RS_CLEAR(point->rows);
	}
	rs_json_end_array(&page->json);
	RS_CLEAR(points);
}

static int place_rank(const void *rank, const void *row)
{
	return RS_COMPARE(*(const int32_t *)rank, ((const struct rs_rank_row *)row)->latest->rank);
}

static const struct rs_rank_row *most_exposed(const struct rs_page *page,
					      const struct rs_band *band)
{
	const struct rs_by_rank *ranks = &page->report->ranks;
	const struct rs_rank_row *worst = NULL;

	for (size_t i = 0; i < band->count; i++) {
		const struct rs_rank_row *row =
			bsearch(&page->attempt.items[band->places[i]].rank, ranks->rows.items,
				ranks->rows.count, sizeof *row, place_rank);
		if (row && !isnan(row->overlap_ns) &&
		    (!worst || row->comm_ns - row->overlap_ns > worst->comm_ns - worst->overlap_ns))
			worst = row;
	}
	return worst;
}

void rs_page_put_overlap(struct rs_page *page)
{
	struct rs_json_writer *json = &page->json;

	rs_json_begin_array(json, "overlap");
	RS_EACH(band, page->bands) {
		const struct rs_rank_row *row = most_exposed(page, band);
		if (!row)
			continue;
		rs_json_begin_object(json, NULL);
		rs_json_put_int(json, "band", band - page->bands.items);
		rs_json_put_int(json, "rank", row->latest->rank);
		rs_json_put_double(json, "compute", row->compute_ns - row->overlap_ns);
		rs_json_put_double(json, "hidden", row->overlap_ns);
		rs_json_put_double(json, "exposed", row->comm_ns - row->overlap_ns);
		rs_json_put_double(json, "idle", row->idle_ns);
		rs_json_end_object(json);
	}
	rs_json_end_array(json);
}
