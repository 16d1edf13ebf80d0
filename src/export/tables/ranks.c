/* The table of ranks. */
#include <inttypes.h>

#include "base/text.h"
#include "export/tables/sections.h"

enum {
	MOST_ROWS = 16
};

static bool ended_badly(const struct rs_rank *rank)
{
	return rank->ending == RS_ENDING_SIGNALED || rank->ending == RS_ENDING_VANISHED ||
	       (rank->ending == RS_ENDING_EXITED && rank->status);
}

/* An object of the counts that are not zero. */
static void put_counts(struct rs_json_writer *json, const char *key, const uint64_t *counts,
		       unsigned count, const char *(*name_of)(unsigned))
{
	rs_json_begin_object(json, key);
	for (unsigned i = 0; i < count; i++)
		if (counts[i])
			rs_json_put_uint(json, name_of(i) ? name_of(i) : "none", counts[i]);
	rs_json_end_object(json);
}

static void put_facts(struct rs_json_writer *json, const char *key, const struct rs_fact *facts,
		      size_t count)
{
	rs_json_begin_object(json, key);
	for (size_t i = 0; i < count; i++)
		if (facts[i].key)
			rs_json_put_string(json, facts[i].key, facts[i].value);
	rs_json_end_object(json);
}

static void put_ending(struct rs_sheet *sheet, const struct rs_rank *rank)
{
	enum rs_style style = ended_badly(rank) ? RS_RED : RS_PLAIN;
	const char *name = rs_ending_name(rank->ending);
	bool has_exited = rank->ending == RS_ENDING_EXITED;

	if (has_exited || rank->ending == RS_ENDING_SIGNALED)
		rs_sheet_format(sheet, "ending", false, style, "%s %d",
				has_exited ? "exit" : "signal", rank->status);
	else
		rs_sheet_format(sheet, "ending", false, style, "%s", name ? name : "");
	rs_sheet_text(sheet, "ending", NULL, name);
	rs_sheet_int(sheet, "exit_status", NULL, has_exited, rank->status);
	rs_sheet_int(sheet, "signal", NULL, rank->ending == RS_ENDING_SIGNALED, rank->status);
}

static void put_details(struct rs_json_writer *json, const struct rs_rank_row *row)
{
	const struct rs_rank *rank = row->latest;

	put_counts(json, "lost_by_cause", row->lost, RS_LOST_COUNT, rs_lost_name);
	put_counts(json, "ops_by_state", row->by_state, RS_STATE_COUNT, rs_state_name);
	put_counts(json, "ops_by_source", row->by_source, RS_SOURCE_COUNT, rs_source_name);
	put_facts(json, "versions", rank->versions.items, rank->versions.count);
	put_facts(json, "settings", rank->settings.items, rank->settings.count);
	rs_json_begin_array(json, "transports");
	RS_EACH(transport, rank->transports)
		rs_json_put_string(json, NULL, *transport);
	rs_json_end_array(json);
}

static void put_row(struct rs_sheet *sheet, const struct rs_rank_row *row)
{
	const struct rs_rank *rank = row->latest;

	rs_sheet_row(sheet);
	rs_sheet_int(sheet, "rank", "rank", true, rank->rank);
	rs_sheet_text(sheet, "host", "host", rank->host);
	rs_sheet_int(sheet, "ops", "ops", true, (int64_t)row->ops);
	rs_sheet_count(sheet, NULL, "in flight", RS_YELLOW, row->in_flight);
	rs_sheet_count(sheet, "lost", "lost", RS_RED, row->lost_ops);
	rs_sheet_ns(sheet, "comm_us", "comm", row->comm_ns);
	rs_sheet_ns(sheet, "wait_us", "waiting", row->wait_ns);
	rs_sheet_ns(sheet, "transfer_us", "transfer", row->transfer_ns);
	rs_sheet_ns(sheet, "compute_us", "compute", row->compute_ns);
	rs_sheet_ns(sheet, "overlap_us", NULL, row->overlap_ns);
	rs_sheet_share(sheet, NULL, "overlap", row->overlap_ns / row->comm_ns);
	rs_sheet_ns(sheet, "exposed_us", "exposed", row->comm_ns - row->overlap_ns);
	rs_sheet_ns(sheet, "copy_us", "copies",
		    sheet->json || row->copy_ns > 0 ? row->copy_ns : NAN);
	rs_sheet_ns(sheet, "idle_us", "idle", row->idle_ns);
	rs_sheet_ns(sheet, "clock_offset_us", "clock",
		    sheet->json || rank->clock_offset_ns != 0 ? rank->clock_offset_ns : NAN);
	rs_sheet_ns(sheet, "clock_error_us", NULL, rank->clock_error_ns);
	rs_sheet_int(sheet, "attempts", NULL, true, row->attempts);
	rs_sheet_int(sheet, "pid", NULL, rank->pid > 0, rank->pid);
	rs_sheet_text(sheet, "network", NULL, rank->network);
	rs_sheet_int(sheet, "channels", NULL, rank->channels, rank->channels);
	put_ending(sheet, rank);
	if (sheet->json)
		put_details(sheet->json, row);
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

/*
 * Chooses the rows to show. Up to half are the minority, troubled ranks or untroubled; the rest are
 * those with the least and the most communication time.
 */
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

/* Notes where times came from, if some are from a less exact source. */
static void note_sources(const struct rs_by_rank *section, struct rs_sheet *sheet)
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
		[RS_SOURCE_LATE_WAIT] = "over before the job waited for them, at an unknown time",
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
		rs_sheet_note(sheet, RS_DIM, "Operations: %s.", line.items);
	RS_CLEAR(line);
}

void rs_by_rank_write(const struct rs_report *report, struct rs_sheet *sheet)
{
	const struct rs_rank_row *rows = report->ranks.rows.items;
	size_t count = report->ranks.rows.count;
	bool *chosen = RS_NEW(bool, count);

	choose_rows(rows, count, chosen);
	rs_sheet_begin(sheet, "ranks", "Ranks", count);
	for (size_t i = 0; i < count; i++)
		if (sheet->every_row || chosen[i])
			put_row(sheet, &rows[i]);
	rs_sheet_end(sheet);
	free(chosen);
	if (!sheet->every_row && count > MOST_ROWS)
		rs_sheet_note(sheet, RS_DIM,
			      "These %d of %zu ranks stand out most; --all shows every one.",
			      MOST_ROWS, count);
	note_sources(&report->ranks, sheet);
}
