#include "export/diff_writers.h"
#include "export/json/report.h"

static void put_change(struct rs_json_writer *json, const char *key, const struct rs_change *change)
{
	rs_json_begin_object(json, key);
	rs_json_put_string(json, "verdict", rs_trend_name(change->trend));
	rs_json_put_double(json, "a_us", change->ns[0] / 1000);
	rs_json_put_double(json, "b_us", change->ns[1] / 1000);
	rs_json_put_double(json, "change_pct", 100 * change->share);
	rs_json_put_double(json, "low_pct", 100 * change->low);
	rs_json_put_double(json, "high_pct", 100 * change->high);
	rs_json_end_object(json);
}

static void put_row(struct rs_json_writer *json, const struct rs_diff_row *row)
{
	rs_json_begin_object(json, NULL);
	rs_json_put_string(json, "role", row->role);
	rs_json_put_string(json, "backend", row->backend);
	rs_json_put_string(json, "op", rs_kind_name(row->kind));
	rs_json_put_int_if(json, "bytes", row->bytes <= INT64_MAX, (int64_t)row->bytes);
	rs_json_put_bool(json, "differs", rs_diff_row_differs(row));
	for (int run = 0; run < 2; run++) {
		rs_json_begin_object(json, run ? "b" : "a");
		rs_json_put_uint(json, "ops", row->ops[run]);
		rs_json_put_string(json, "algorithm", row->algorithm[run]);
		rs_json_put_string(json, "protocol", row->protocol[run]);
		rs_json_end_object(json);
	}
	put_change(json, "duration", &row->duration);
	put_change(json, "transfer", &row->transfer);
	rs_json_end_object(json);
}

static void put_fact(struct rs_json_writer *json, const struct rs_diff_fact *fact)
{
	rs_json_begin_object(json, NULL);
	rs_json_put_string(json, "kind", fact->section);
	rs_json_put_string(json, "name", fact->key);
	rs_json_put_string(json, "a", fact->values[0]);
	rs_json_put_string(json, "b", fact->values[1]);
	rs_json_end_object(json);
}

void rs_diff_write_json(const struct rs_diff *diff, struct rs_out *out)
{
	struct rs_json_writer json = { .out = out, .line_depth = 2 };

	rs_json_begin_object(&json, NULL);
	rs_json_put_int(&json, "schema", 1);
	rs_json_begin_array(&json, "findings");
	RS_EACH(finding, diff->findings)
		rs_json_put_string(&json, NULL, *finding);
	rs_json_end_array(&json);
	put_change(&json, "step_time", &diff->step_time);
	rs_json_begin_array(&json, "collectives");
	RS_EACH(row, diff->rows)
		put_row(&json, row);
	rs_json_end_array(&json);
	rs_json_begin_array(&json, "facts");
	RS_EACH(fact, diff->facts)
		put_fact(&json, fact);
	rs_json_end_array(&json);
	for (int run = 0; run < 2; run++) {
		rs_json_begin_object(&json, run ? "b" : "a");
		rs_json_put_uint(&json, "steps", diff->steps[run]);
		rs_json_put_warnings(&json, diff->models[run]);
		rs_json_end_object(&json);
	}
	rs_json_end_object(&json);
}
