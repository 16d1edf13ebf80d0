/* The table of groups, operations and sizes. */
#include <inttypes.h>

#include "base/text.h"
#include "export/tables/sections.h"

enum {
	MOST_ROWS = 20
};

/* The rows of one operation that did not fit. */
struct rest {
	size_t rows;
	uint64_t count, least_bytes, most_bytes;
	double total_ns;
};

static void put_method(struct rs_sheet *sheet, const char *algorithm, const char *protocol)
{
	rs_sheet_text(sheet, "algorithm", NULL, algorithm);
	rs_sheet_text(sheet, "protocol", NULL, protocol);
	if (algorithm && protocol && *protocol && strcmp(algorithm, protocol) != 0)
		rs_sheet_format(sheet, "algorithm", false, RS_PLAIN, "%s/%s", algorithm, protocol);
	else
		rs_sheet_text(sheet, NULL, "algorithm", algorithm ? algorithm : protocol);
}

static void put_row(struct rs_sheet *sheet, const struct rs_collective_row *row, double total_ns,
		    bool has_restarts)
{
	const struct rs_group *group = row->group;

	rs_sheet_row(sheet);
	rs_sheet_text(sheet, "group", "group", sheet->json ? group->name : group->label);
	rs_sheet_text(sheet, "description", NULL, group->description);
	rs_sheet_text(sheet, "backend", NULL, group->backend);
	rs_sheet_int(sheet, "group_size", "ranks", group->size > 0, group->size);
	rs_sheet_int(sheet, "attempt", has_restarts ? "attempt" : NULL, true, group->attempt);
	rs_sheet_text(sheet, "op", "operation", rs_kind_name(row->kind));
	if (row->bytes == RS_NO_BYTES)
		rs_sheet_int(sheet, "bytes", "size", false, 0);
	else if (sheet->json)
		rs_sheet_count(sheet, "bytes", NULL, RS_PLAIN, row->bytes);
	else
		rs_sheet_format(sheet, "size", true, RS_PLAIN, "%s%s", row->is_pooled ? "~" : "",
				rs_human_bytes(row->bytes).text);
	rs_sheet_bool(sheet, "pooled", row->is_pooled);
	rs_sheet_count(sheet, "count", "count", RS_PLAIN, row->count);
	rs_sheet_ns(sheet, "total_us", NULL, row->total_ns);
	rs_sheet_share(sheet, NULL, "time", row->total_ns / total_ns);
	rs_sheet_ns(sheet, "p50_us", "p50", row->p50_ns);
	rs_sheet_ns(sheet, "p99_us", "p99", row->p99_ns);
	rs_sheet_ns(sheet, "max_us", NULL, row->max_ns);
	rs_sheet_gbs(sheet, "algbw_gbs", "algbw GB/s", row->algbw_gbs);
	rs_sheet_gbs(sheet, "busbw_gbs", "busbw GB/s", row->busbw_gbs);
	rs_sheet_count(sheet, "timed_ops", NULL, RS_PLAIN, row->timed_ops);
	rs_sheet_count(sheet, "split_ops", NULL, RS_PLAIN, row->split_ops);
	rs_sheet_ns(sheet, "wait_us", NULL, row->wait_ns);
	rs_sheet_share(sheet, NULL, "waiting", row->wait_ns / (row->wait_ns + row->transfer_ns));
	rs_sheet_ns(sheet, "transfer_us", NULL, row->transfer_ns);
	rs_sheet_ns(sheet, "transfer_p50_us", NULL, row->transfer_p50_ns);
	rs_sheet_gbs(sheet, "transfer_algbw_gbs", NULL, row->transfer_algbw_gbs);
	rs_sheet_gbs(sheet, "transfer_busbw_gbs", "transfer busbw", row->transfer_busbw_gbs);
	rs_sheet_text(sheet, "dtype", "type", row->dtype);
	put_method(sheet, row->algorithm, row->protocol);
}

static void add_to_rest(struct rest *rest, const struct rs_collective_row *row)
{
	rest->least_bytes = rest->rows++ ? RS_MIN(rest->least_bytes, row->bytes) : row->bytes;
	if (row->bytes != RS_NO_BYTES)
		rest->most_bytes = RS_MAX(rest->most_bytes, row->bytes);
	rest->count += row->count;
	rest->total_ns += fmax(row->total_ns, 0);
}

static void note_rest(struct rs_sheet *sheet, unsigned kind, const struct rest *rest,
		      double total_ns)
{
	struct rs_text line = { 0 };

	rs_text_add(&line, "+ %zu more row%s: %" PRIu64 " %s", rest->rows,
		    rest->rows == 1 ? "" : "s", rest->count,
		    rs_kind_name(kind) ? rs_kind_name(kind) : "other");
	if (rest->least_bytes != RS_NO_BYTES)
		rs_text_add(&line, " of %s", rs_human_bytes(rest->least_bytes).text);
	if (rest->most_bytes > rest->least_bytes)
		rs_text_add(&line, " to %s", rs_human_bytes(rest->most_bytes).text);
	if (total_ns > 0)
		rs_text_add(&line, ", %.1f%% of the time", 100 * rest->total_ns / total_ns);
	rs_sheet_note(sheet, RS_PLAIN, "%s", line.items);
	RS_CLEAR(line);
}

static int by_time_then_count(const void *left, const void *right)
{
	const struct rs_collective_row *a = *(const struct rs_collective_row *const *)left;
	const struct rs_collective_row *b = *(const struct rs_collective_row *const *)right;
	int order = RS_COMPARE(fmax(b->total_ns, 0), fmax(a->total_ns, 0));

	if (!order)
		order = RS_COMPARE(b->count, a->count);
	return order ? order : RS_COMPARE(a, b);
}

void rs_by_collective_write(const struct rs_report *report, struct rs_sheet *sheet)
{
	RS_ARRAY(const struct rs_collective_row *) order = { 0 };
	struct rest rests[RS_KIND_COUNT] = { 0 };
	bool has_restarts = false;
	double total_ns = 0;

	RS_EACH(row, report->collectives.rows) {
		*RS_PUSH(order) = row;
		total_ns += fmax(row->total_ns, 0);
		has_restarts |= row->group->attempt > 0;
	}
	if (!sheet->json)
		RS_SORT(order, by_time_then_count);
	rs_sheet_begin(sheet, "collectives", "Collectives, by time spent", order.count);
	for (size_t i = 0; i < order.count; i++) {
		const struct rs_collective_row *row = order.items[i];
		if (sheet->every_row || i < MOST_ROWS)
			put_row(sheet, row, total_ns, has_restarts);
		else
			add_to_rest(&rests[row->kind < RS_KIND_COUNT ? row->kind : 0], row);
	}
	rs_sheet_end(sheet);
	for (unsigned kind = 0; kind < RS_KIND_COUNT; kind++)
		if (rests[kind].rows)
			note_rest(sheet, kind, &rests[kind], total_ns);
	if (!sheet->every_row && order.count > MOST_ROWS)
		rs_sheet_note(sheet, RS_DIM, "--all shows every row.");
	RS_CLEAR(order);
}
