/* The tables of attempts, of the job's time, and of the hosts that were at fault. */
#include "export/prose/prose.h"
#include "export/tables/sections.h"

static const struct {
	const char *key, *title;
} uses[RS_USE_COUNT] = {
	{ "useful_us", "useful" },
	{ "start_up_us", "start-up" },
	{ "checkpoints_us", "checkpoints" },
	{ "hanging_us", "hanging" },
	{ "gap_us", "gap" },
	{ "repeated_us", "done again" },
	{ "other_us", NULL },
};

static void put_uses(struct rs_sheet *sheet, const struct rs_goodput *goodput, const double *ns,
		     bool has_titles)
{
	for (int use = 0; use < RS_USE_COUNT; use++) {
		bool is_known = !isnan(goodput->total_ns) &&
				(use != RS_USE_REPEATED || goodput->knows_repeats || ns[use] > 0);
		rs_sheet_ns(sheet, uses[use].key, has_titles ? uses[use].title : NULL,
			    is_known && (sheet->json || ns[use] > 0) ? ns[use] : NAN);
	}
}

static void put_hosts(struct rs_json_writer *json, const struct rs_attempt *attempt)
{
	struct rs_map seen = { 0 };

	rs_json_begin_array(json, "hosts");
	RS_EACH(rank, *attempt)
		if (rank->host && !(*rs_map_at(&seen, (uintptr_t)rank->host))++)
			rs_json_put_string(json, NULL, rank->host);
	rs_json_end_array(json);
	rs_map_fini(&seen);
}

static void put_attempt(struct rs_sheet *sheet, const struct rs_goodput *goodput,
			const struct rs_attempt_row *row)
{
	const struct rs_diagnosis *diagnosis = &row->diagnosis;
	bool has_times = row->time.start_ns != RS_NO_TIME;

	rs_sheet_row(sheet);
	rs_sheet_int(sheet, "attempt", "attempt", true, row->attempt.number);
	rs_sheet_int(sheet, "ranks", "ranks", true, row->attempt.world_size);
	rs_sheet_text(sheet, "verdict", "ended", rs_verdict_name(diagnosis->verdict));
	rs_sheet_text(sheet, "cause", "cause",
		      diagnosis->verdict == RS_VERDICT_HEALTHY
			      ? NULL
			      : rs_failure_name(diagnosis->cause.failure));
	rs_sheet_numbers(sheet, "culprits", "culprits", diagnosis->culprits.items,
			 diagnosis->culprits.count);
	rs_sheet_int(sheet, "began_ns", NULL, has_times, row->time.start_ns);
	rs_sheet_ns(sheet, "duration_us", "time",
		    has_times ? (double)rs_elapsed_ns(row->time.start_ns, row->time.end_ns) : NAN);
	rs_sheet_int(sheet, "steps", "steps", !isnan(goodput->total_ns), (int64_t)row->steps);
	rs_sheet_int(sheet, "first_step", NULL, row->first_step != RS_NO_STEP,
		     (int64_t)row->first_step);
	rs_sheet_int(sheet, "repeated_steps", NULL, goodput->knows_repeats || row->repeated_steps,
		     (int64_t)row->repeated_steps);
	put_uses(sheet, goodput, row->ns, true);
	if (!sheet->json)
		return;
	struct rs_answer answer = rs_prose_of_diagnosis(row->view, diagnosis);
	rs_sheet_text(sheet, "answer", NULL, answer.text);
	rs_answer_fini(&answer);
	put_hosts(sheet->json, &row->attempt);
}

void rs_goodput_write(const struct rs_report *report, struct rs_sheet *sheet)
{
	const struct rs_goodput *goodput = &report->goodput;

	if (!sheet->json && goodput->attempts.count < 2)
		return;
	rs_sheet_begin(sheet, "attempts", "Attempts", goodput->attempts.count);
	RS_EACH(row, goodput->attempts)
		put_attempt(sheet, goodput, row);
	rs_sheet_end(sheet);
	if (!sheet->json)
		return;
	char *excluded = rs_excluded_hosts(goodput);
	rs_sheet_open(sheet, "goodput");
	rs_sheet_share(sheet, "goodput_pct", NULL, goodput->ns[RS_USE_USEFUL] / goodput->total_ns);
	rs_sheet_ns(sheet, "total_us", NULL, goodput->total_ns);
	put_uses(sheet, goodput, goodput->ns, false);
	rs_sheet_text(sheet, "exclude", NULL, *excluded ? excluded : NULL);
	rs_sheet_close(sheet);
	free(excluded);
	rs_sheet_begin(sheet, "faulty_hosts", NULL, 0);
	RS_EACH(host, goodput->hosts) {
		rs_sheet_row(sheet);
		rs_sheet_text(sheet, "host", NULL, host->host);
		rs_sheet_numbers(sheet, "attempts", NULL, host->attempts.items,
				 host->attempts.count);
	}
	rs_sheet_end(sheet);
}
