/* The tables of what changed between two runs. */
#include "export/diff_writers.h"
#include "export/json/warnings.h"
#include "export/prose/prose.h"
#include "export/tables/sections.h"

enum {
	MOST_ROWS = 20
};

/* A change that may be noise stands in brackets. With no title, a terminal shows none of it. */
static void put_change(struct rs_sheet *sheet, const char *key, const char *title,
		       const struct rs_change *change)
{
	const char *change_title = title ? "change" : NULL;

	rs_sheet_open(sheet, key);
	rs_sheet_text(sheet, "verdict", NULL, rs_trend_name(change->trend));
	rs_sheet_ns(sheet, "a_us", title, change->ns[0]);
	rs_sheet_ns(sheet, "b_us", title ? "B" : NULL, change->ns[1]);
	if (sheet->json || isnan(change->share))
		rs_sheet_share(sheet, "change_pct", change_title, change->share);
	else if (rs_change_is_real(change))
		rs_sheet_format(sheet, change_title, true, change->share > 0 ? RS_RED : RS_GREEN,
				"%+.1f%%", 100 * change->share);
	else
		rs_sheet_format(sheet, change_title, true, RS_DIM, "(%+.1f%%)",
				100 * change->share);
	rs_sheet_share(sheet, "low_pct", NULL, change->low);
	rs_sheet_share(sheet, "high_pct", NULL, change->high);
	rs_sheet_close(sheet);
}

static void show_labels(struct rs_sheet *sheet, const char *title, const char *const labels[2])
{
	if (labels[0] && labels[1] && strcmp(labels[0], labels[1]) != 0)
		rs_sheet_format(sheet, title, false, RS_YELLOW, "%s to %s", labels[0], labels[1]);
	else
		rs_sheet_text(sheet, NULL, title, labels[0] ? labels[0] : labels[1]);
}

static void put_collective(struct rs_sheet *sheet, const struct rs_diff_row *row)
{
	rs_sheet_row(sheet);
	rs_sheet_text(sheet, "role", "group", row->role);
	rs_sheet_text(sheet, "backend", NULL, row->backend);
	rs_sheet_text(sheet, "op", "operation", rs_kind_name(row->kind));
	rs_sheet_int(sheet, "bytes", NULL, row->bytes <= INT64_MAX, (int64_t)row->bytes);
	rs_sheet_mean_bytes(sheet, NULL, "size",
			    row->bytes == RS_NO_BYTES ? NAN : (double)row->bytes);
	rs_sheet_bool(sheet, "differs", rs_diff_row_differs(row));
	put_change(sheet, "duration", "time A", &row->duration);
	put_change(sheet, "transfer", "transfer A", &row->transfer);
	show_labels(sheet, "algorithm", row->algorithm);
	show_labels(sheet, "protocol", row->protocol);
	for (int run = 0; run < 2; run++) {
		rs_sheet_open(sheet, run ? "b" : "a");
		rs_sheet_count(sheet, "ops", NULL, RS_PLAIN, row->ops[run]);
		rs_sheet_text(sheet, "algorithm", NULL, row->algorithm[run]);
		rs_sheet_text(sheet, "protocol", NULL, row->protocol[run]);
		rs_sheet_close(sheet);
	}
}

static void write_losses(const struct rs_diff *diff, struct rs_sheet *sheet)
{
	rs_sheet_begin(sheet, "losses", "Losses, in a mean step", diff->loss_changes.count);
	RS_EACH(change, diff->loss_changes) {
		rs_sheet_row(sheet);
		rs_sheet_text(sheet, "kind", "loss", rs_loss_kind_name(change->kind));
		rs_sheet_ns(sheet, "a_us", "A", change->ns[0]);
		rs_sheet_share(sheet, "a_pct", "share", change->shares[0]);
		rs_sheet_ns(sheet, "b_us", "B", change->ns[1]);
		rs_sheet_share(sheet, "b_pct", "share", change->shares[1]);
		rs_sheet_bool(sheet, "differs", change->differs);
	}
	rs_sheet_end(sheet);
}

static void write_tables(const struct rs_diff *diff, struct rs_sheet *sheet)
{
	size_t shown = 0;

	put_change(sheet, "step_time", NULL, &diff->step_time);
	write_losses(diff, sheet);
	while (shown < diff->rows.count &&
	       (sheet->every_row ||
		(shown < MOST_ROWS && rs_diff_row_differs(&diff->rows.items[shown]))))
		shown++;
	rs_sheet_begin(sheet, "collectives", "Collectives; a change in brackets may be noise",
		       shown);
	for (size_t i = 0; i < shown; i++)
		put_collective(sheet, &diff->rows.items[i]);
	rs_sheet_end(sheet);
	if (shown && shown < diff->rows.count)
		rs_sheet_note(sheet, RS_DIM, "These %zu of %zu differ most; --all shows every row.",
			      shown, diff->rows.count);
	rs_sheet_begin(sheet, "facts", "Set-up", diff->facts.count);
	RS_EACH(fact, diff->facts) {
		const char *none = sheet->json ? NULL : "(none)";
		rs_sheet_row(sheet);
		rs_sheet_text(sheet, "kind", "kind", fact->section);
		rs_sheet_text(sheet, "name", "name", fact->key);
		rs_sheet_text(sheet, "a", "A", fact->values[0] ? fact->values[0] : none);
		rs_sheet_text(sheet, "b", "B", fact->values[1] ? fact->values[1] : none);
	}
	rs_sheet_end(sheet);
}

void rs_diff_write_text(const struct rs_diff *diff, bool every_row, struct rs_out *out)
{
	rs_prose findings = rs_prose_of_diff(diff);

	rs_prose_write(&findings, out);
	write_tables(diff, &(struct rs_sheet){ .out = out, .every_row = every_row });
	rs_prose_fini(&findings);
}

void rs_diff_write_json(const struct rs_diff *diff, struct rs_out *out)
{
	struct rs_json_writer json = { .out = out, .line_depth = 2 };
	struct rs_sheet sheet = { &json, .every_row = true };
	rs_prose findings = rs_prose_of_diff(diff);

	rs_json_begin_object(&json, NULL);
	rs_json_put_int(&json, "schema", 1);
	rs_prose_put(&findings, &json, "findings");
	write_tables(diff, &sheet);
	for (int run = 0; run < 2; run++) {
		rs_json_begin_object(&json, run ? "b" : "a");
		rs_json_put_uint(&json, "steps", diff->steps[run]);
		rs_sheet_losses(&sheet, diff->losses[run]);
		rs_json_put_warnings(&json, diff->models[run]);
		rs_json_end_object(&json);
	}
	rs_json_end_object(&json);
	rs_prose_fini(&findings);
}
