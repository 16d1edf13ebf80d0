/* ranks.c - the text report's table of ranks. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "export/encoding/table.h"
#include "export/text/report.h"

enum {
	MOST_ROWS = 16
};

static const struct rs_column columns[] = {
	{ "rank", true },    { "host" },          { "ops", true },     { "in flight", true },
	{ "lost", true },    { "comm", true },    { "waiting", true }, { "transfer", true },
	{ "compute", true }, { "overlap", true }, { "exposed", true }, { "idle", true },
	{ "clock", true },   { "ending" },
};

static bool ended_badly(const struct rs_rank *rank)
{
	return rank->ending == RS_ENDING_SIGNALED || rank->ending == RS_ENDING_VANISHED ||
	       (rank->ending == RS_ENDING_EXITED && rank->status);
}

static void add_ending(struct rs_table *table, const struct rs_rank *rank)
{
	enum rs_style style = ended_badly(rank) ? RS_RED : RS_PLAIN;
	const char *name = rs_ending_name(rank->ending);

	if (rank->ending == RS_ENDING_EXITED)
		rs_table_add(table, style, "exit %d", rank->status);
	else if (rank->ending == RS_ENDING_SIGNALED)
		rs_table_add(table, style, "signal %d", rank->status);
	else
		rs_table_add(table, style, "%s", name ? name : "");
}

static void add_row(struct rs_table *table, const struct rs_rank_row *row)
{
	double offset_ns = row->latest->clock_offset_ns;

	rs_table_add(table, RS_PLAIN, "%d", row->latest->rank);
	rs_table_add_text(table, row->latest->host);
	rs_table_add(table, RS_PLAIN, "%" PRIu64, row->ops);
	rs_table_add_count(table, RS_YELLOW, row->in_flight);
	rs_table_add_count(table, RS_RED, row->lost_ops);
	rs_table_add_ns(table, row->comm_ns);
	rs_table_add_ns(table, row->wait_ns);
	rs_table_add_ns(table, row->transfer_ns);
	rs_table_add_ns(table, row->compute_ns);
	rs_table_add_percent(table, row->comm_ns > 0 ? row->overlap_ns / row->comm_ns : NAN);
	rs_table_add_ns(table, row->comm_ns - row->overlap_ns);
	rs_table_add_ns(table, row->idle_ns);
	rs_table_add_ns(table, offset_ns == 0 ? NAN : offset_ns);
	add_ending(table, row->latest);
}

/* An untimed rank sorts as the one that communicates least. */
static int by_comm(const void *left, const void *right)
{
	const struct rs_rank_row *a = *(const struct rs_rank_row *const *)left;
	const struct rs_rank_row *b = *(const struct rs_rank_row *const *)right;
	int order = RS_COMPARE(fmax(a->comm_ns, 0), fmax(b->comm_ns, 0));

	return order ? order : RS_COMPARE(a, b);
}

static bool is_troubled(const struct rs_rank_row *row)
{
	return row->lost_ops || row->in_flight || ended_badly(row->latest);
}

/* Up to half are of the rarer sort, troubled or not; the rest have the least and the most comm. */
static void choose_rows(const struct rs_rank_row *rows, size_t count, bool *chosen)
{
	RS_ARRAY(const struct rs_rank_row *) others = { 0 };
	size_t troubled = 0, room = MOST_ROWS;

	for (size_t i = 0; i < count; i++)
		troubled += is_troubled(&rows[i]);
	for (size_t i = 0; i < count; i++) {
		chosen[i] =
			room > MOST_ROWS / 2 && is_troubled(&rows[i]) == (troubled <= count / 2);
		if (chosen[i])
			room--;
		else
			*RS_PUSH(others) = &rows[i];
	}
	RS_SORT(others, by_comm);
	for (size_t i = 0; i < room && i < others.count; i++)
		chosen[others.items[i % 2 ? others.count - 1 - i / 2 : i / 2] - rows] = true;
	RS_CLEAR(others);
}

/* Said only when some times are not of the best kind. */
static void write_sources(const struct rs_by_rank *section, struct rs_out *out)
{
	static const char *const phrases[RS_SOURCE_COUNT] = {
		[RS_SOURCE_NONE] = "not timed",
		[RS_SOURCE_CHANNELS] = "timed on some channels only",
		[RS_SOURCE_REPAIRED] = "timed from repaired GPU samples",
		[RS_SOURCE_PROXY] = "timed by the network proxy",
		[RS_SOURCE_PROXY_END] = "ended by the network proxy's clock",
		[RS_SOURCE_FIRST_THREAD] =
			"with no known end, as NCCL stamps only their first thread",
		[RS_SOURCE_START_MARKER] = "replayed with no known end",
		[RS_SOURCE_APPROXIMATE] = "timed approximately",
	};
	struct rs_text line = { 0 };

	for (unsigned source = 0; source < RS_SOURCE_COUNT; source++) {
		uint64_t count = 0;
		RS_EACH(row, section->rows)
			count += row->by_source[source];
		if (count && phrases[source])
			rs_text_add(&line, "%s%" PRIu64 " %s", line.count ? ", " : "", count,
				    phrases[source]);
	}
	if (line.count)
		rs_terminal_line(out, RS_DIM, "  Operations: %s.", line.items);
	RS_CLEAR(line);
}

void rs_text_write_ranks(const struct rs_report *report, bool every_row, struct rs_out *out)
{
	const struct rs_rank_row *rows = report->ranks.rows.items;
	size_t count = report->ranks.rows.count;
	struct rs_table table = { columns, RS_COUNT_OF(columns) };

	if (!count)
		return;
	bool *chosen = RS_NEW(bool, count);
	choose_rows(rows, count, chosen);
	for (size_t i = 0; i < count; i++)
		if (every_row || chosen[i])
			add_row(&table, &rows[i]);
	free(chosen);
	rs_text_write_heading(out, "Ranks");
	rs_table_finish(&table, out);
	if (!every_row && count > MOST_ROWS)
		rs_terminal_line(out, RS_DIM,
				 "  These %d of %zu ranks stand out most; --all shows every one.",
				 MOST_ROWS, count);
	write_sources(&report->ranks, out);
}
