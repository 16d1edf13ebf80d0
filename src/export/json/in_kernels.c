#include "export/json/in_kernels.h"

static void put_row(struct rs_json_writer *json, const struct rs_device_row *row)
{
	rs_json_begin_object(json, NULL);
	rs_json_put_string(json, "name", row->name);
	rs_json_put_uint(json, "count", row->count);
	rs_json_put_double(json, "total_us", row->total_ns / 1000);
	rs_json_put_double(json, "p50_us", row->p50_ns / 1000);
	rs_json_put_double(json, "p99_us", row->p99_ns / 1000);
	rs_json_put_double(json, "mean_bytes", row->mean_bytes);
	rs_json_put_double(json, "gbs", row->gbs);
	rs_json_end_object(json);
}

static void put_open(struct rs_json_writer *json, const struct rs_open_tracks *open)
{
	rs_json_begin_object(json, NULL);
	rs_json_put_int(json, "rank", open->rank->rank);
	rs_json_put_int(json, "device", open->device);
	rs_json_put_int(json, "set", open->set);
	rs_json_begin_array(json, "tracks");
	RS_EACH(track, open->tracks)
		rs_json_put_int(json, NULL, *track);
	rs_json_end_array(json);
	rs_json_begin_array(json, "names");
	RS_EACH(name, open->names)
		rs_json_put_string(json, NULL, *name);
	rs_json_end_array(json);
	rs_json_put_double(json, "open_us", open->open_ns / 1000);
	rs_json_end_object(json);
}

void rs_json_put_in_kernels(struct rs_json_writer *json, const struct rs_in_kernels *section)
{
	rs_json_begin_array(json, "device_spans");
	RS_EACH(row, section->rows)
		put_row(json, row);
	rs_json_end_array(json);
	rs_json_begin_array(json, "open_device_spans");
	RS_EACH(open, section->open)
		put_open(json, open);
	rs_json_end_array(json);
}
