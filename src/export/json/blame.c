#include "export/json/blame.h"

static void put_straggler(struct rs_json_writer *json, const struct rs_straggler *straggler)
{
	rs_json_begin_object(json, NULL);
	rs_json_put_int(json, "rank", straggler->rank);
	rs_json_put_string(json, "cause", rs_cause_name(straggler->cause));
	rs_json_put_double(json, "gain_pct", straggler->gain_pct);
	rs_json_put_bool(json, "masked", straggler->is_masked);
	rs_json_put_string(json, "detail", straggler->detail);
	rs_json_put_int_if(json, "peer", straggler->peer >= 0, straggler->peer);
	rs_json_put_string(json, "op", rs_kind_name(straggler->kind));
	rs_json_put_string(json, "site", straggler->site);
	rs_json_put_double(json, "late_us", straggler->late_ns / 1e3);
	rs_json_put_double(json, "cured_step_us", straggler->cured_step_ns / 1e3);
	rs_json_begin_array(json, "steps");
	RS_EACH(step, straggler->steps)
		rs_json_put_uint(json, NULL, *step);
	rs_json_end_array(json);
	rs_json_end_object(json);
}

void rs_json_put_blame(struct rs_json_writer *json, const struct rs_blame *blame)
{
	rs_json_begin_array(json, "findings");
	RS_EACH(finding, blame->findings)
		rs_json_put_string(json, NULL, *finding);
	rs_json_end_array(json);
	rs_json_begin_array(json, "stragglers");
	RS_EACH(straggler, blame->stragglers)
		put_straggler(json, straggler);
	rs_json_end_array(json);
	rs_json_put_double(json, "all_cured_gain_pct", blame->all_cured_gain_pct);
	rs_json_put_double(json, "free_communication_gain_pct", blame->free_communication_gain_pct);
}
