/* collectives.c - the text report's table of groups, operations and sizes. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "export/encoding/table.h"
#include "export/text/report.h"

enum {
	MOST_ROWS = 20
};

static const struct rs_column columns[] = {
	{ "group" },
	{ "ranks", true },
	{ "attempt", true },
	{ "operation" },
	{ "size", true },
	{ "count", true },
	{ "time", true },
	{ "p50", true },
	{ "p99", true },
	{ "algbw GB/s", true },
	{ "busbw GB/s", true },
	{ "waiting", true },
	{ "transfer busbw", true },
	{ "type" },
	{ "algorithm" },
};

struct sheet {
	struct rs_table table;
	double total_ns;
	bool has_restarts;
};

/* The rows of one operation that did not fit. */
struct rest {
	size_t rows;
	uint64_t count, least_bytes, most_bytes;
	double total_ns;
};

static void add_bandwidth(struct rs_table *table, double gbs)
{
	if (isfinite(gbs))
		rs_table_add(table, RS_PLAIN, "%.*f", gbs < 1 ? 3 : gbs < 100 ? 2 : 1, gbs);
	else
		rs_table_add_text(table, NULL);
}

static void add_pair(struct rs_table *table, const char *first, const char *between,
		     const char *second)
{
	if (first && second && *second && strcmp(first, second) != 0)
		rs_table_add(table, RS_PLAIN, "%s%s%s", first, between, second);
	else
		rs_table_add_text(table, first ? first : second);
}

static void add_row(struct sheet *sheet, const struct rs_collective_row *row)
{
	struct rs_table *table = &sheet->table;
	const struct rs_group *group = row->group;

	rs_table_add_text(table, group->label);
	rs_table_add_count(table, RS_PLAIN, (uint64_t)group->size);
	if (sheet->has_restarts)
		rs_table_add(table, RS_PLAIN, "%d", group->attempt);
	else
		rs_table_add_text(table, NULL);
	rs_table_add_text(table, rs_kind_name(row->kind));
	rs_table_add(table, RS_PLAIN, "%s%s", row->is_pooled ? "~" : "",
		     row->bytes == RS_NO_BYTES ? "" : rs_human_bytes(row->bytes).text);
	rs_table_add_count(table, RS_PLAIN, row->count);
	rs_table_add_percent(table, sheet->total_ns > 0 ? row->total_ns / sheet->total_ns : NAN);
	rs_table_add_ns(table, row->p50_ns);
	rs_table_add_ns(table, row->p99_ns);
	add_bandwidth(table, row->algbw_gbs);
	add_bandwidth(table, row->busbw_gbs);
	rs_table_add_percent(table, row->wait_ns / (row->wait_ns + row->transfer_ns));
	add_bandwidth(table, row->transfer_busbw_gbs);
	rs_table_add_text(table, row->dtype);
	add_pair(table, row->algorithm, "/", row->protocol);
}

static void add_to_rest(struct rest *rest, const struct rs_collective_row *row)
{
	rest->least_bytes = rest->rows++ ? RS_MIN(rest->least_bytes, row->bytes) : row->bytes;
	if (row->bytes != RS_NO_BYTES)
		rest->most_bytes = RS_MAX(rest->most_bytes, row->bytes);
	rest->count += row->count;
	rest->total_ns += fmax(row->total_ns, 0);
}

static void write_rest(const struct sheet *sheet, unsigned kind, const struct rest *rest,
		       struct rs_out *out)
{
	struct rs_text line = { 0 };

	rs_text_add(&line, "  + %zu more row%s: %" PRIu64 " %s", rest->rows,
		    rest->rows == 1 ? "" : "s", rest->count,
		    rs_kind_name(kind) ? rs_kind_name(kind) : "other");
	if (rest->least_bytes != RS_NO_BYTES)
		rs_text_add(&line, " of %s", rs_human_bytes(rest->least_bytes).text);
	if (rest->most_bytes > rest->least_bytes)
		rs_text_add(&line, " to %s", rs_human_bytes(rest->most_bytes).text);
	if (sheet->total_ns > 0)
		rs_text_add(&line, ", %.1f%% of the time", 100 * rest->total_ns / sheet->total_ns);
	rs_terminal_line(out, RS_PLAIN, "%s", line.items);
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

void rs_text_write_collectives(const struct rs_report *report, bool every_row, struct rs_out *out)
{
	RS_ARRAY(const struct rs_collective_row *) order = { 0 };
	struct sheet sheet = { .table = { columns, RS_COUNT_OF(columns) } };
	struct rest rests[RS_KIND_COUNT] = { 0 };

	RS_EACH(row, report->collectives.rows) {
		*RS_PUSH(order) = row;
		sheet.total_ns += fmax(row->total_ns, 0);
		sheet.has_restarts |= row->group->attempt > 0;
	}
	if (!order.count)
		return;
	RS_SORT(order, by_time_then_count);
	for (size_t i = 0; i < order.count; i++) {
		const struct rs_collective_row *row = order.items[i];
		if (every_row || i < MOST_ROWS)
			add_row(&sheet, row);
		else
			add_to_rest(&rests[row->kind < RS_KIND_COUNT ? row->kind : 0], row);
	}
	rs_text_write_heading(out, "Collectives, by time spent");
	rs_table_finish(&sheet.table, out);
	for (unsigned kind = 0; kind < RS_KIND_COUNT; kind++)
		if (rests[kind].rows)
			write_rest(&sheet, kind, &rests[kind], out);
	if (!every_row && order.count > MOST_ROWS)
		rs_terminal_line(out, RS_DIM, "  --all shows every row.");
	RS_CLEAR(order);
}
