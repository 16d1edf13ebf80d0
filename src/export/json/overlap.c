#include "export/json/overlap.h"

static void put_rank(struct rs_json_writer *json, const struct rs_gpu_rank *row)
{
	rs_json_begin_object(json, NULL);
	rs_json_put_int(json, "rank", row->rank);
	rs_json_put_uint(json, "kernels", row->kernels);
	rs_json_put_uint(json, "comm_kernels", row->comm_kernels);
	rs_json_put_uint(json, "copies", row->copies);
	rs_json_put_double(json, "traced_us", row->traced_ns / 1e3);
	rs_json_end_object(json);
}

static void put_step(struct rs_json_writer *json, const struct rs_overlap_step *row)
{
	rs_json_begin_object(json, NULL);
	rs_json_put_uint(json, "step", row->number);
	rs_json_put_int(json, "attempt", row->attempt);
	rs_json_put_uint(json, "ranks", row->ranks);
	rs_json_put_double(json, "compute_us", row->compute_ns / 1e3);
	rs_json_put_double(json, "comm_us", row->comm_ns / 1e3);
	rs_json_put_double(json, "overlap_us", row->overlap_ns / 1e3);
	rs_json_put_double(json, "exposed_us", (row->comm_ns - row->overlap_ns) / 1e3);
	rs_json_put_double(json, "idle_us", row->idle_ns / 1e3);
	rs_json_end_object(json);
}

static void put_exposure(struct rs_json_writer *json, const struct rs_exposure *row)
{
	rs_json_begin_object(json, NULL);
	rs_json_put_string(json, "op", rs_kind_name(row->kind));
	rs_json_put_string(json, "site", row->site);
	rs_json_put_string(json, "group", row->group->name);
	rs_json_put_string(json, "description", row->group->description);
	rs_json_put_uint(json, "ops", row->ops);
	rs_json_put_double(json, "mean_bytes", row->bytes / (double)row->ops);
	rs_json_put_double(json, "total_us", row->total_ns / 1e3);
	rs_json_put_double(json, "exposed_us", row->exposed_ns / 1e3);
	rs_json_end_object(json);
}

void rs_json_put_overlap(struct rs_json_writer *json, const struct rs_overlap *overlap)
{
	rs_json_begin_array(json, "gpu");
	RS_EACH(row, overlap->ranks)
		put_rank(json, row);
	rs_json_end_array(json);
	rs_json_begin_array(json, "step_overlap");
	RS_EACH(row, overlap->steps)
		put_step(json, row);
	rs_json_end_array(json);
	rs_json_begin_array(json, "exposed");
	RS_EACH(row, overlap->exposures)
		put_exposure(json, row);
	rs_json_end_array(json);
}
