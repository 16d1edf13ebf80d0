/* chrome.c - the timeline in Chrome's JSON trace format. */
#include <inttypes.h>
#include <stdio.h>

#include "base/intervals.h"
#include "export/encoding/json_writer.h"
#include "export/formats.h"
#include "export/timeline/timeline.h"

struct chrome {
	struct rs_json_writer json;
	/* Readers keep times in doubles, which cannot hold nanoseconds since 1970. */
	int64_t origin_ns;
};

static void begin_event(struct rs_json_writer *json, const char *phase, const char *name,
			uint32_t process, uint32_t track)
{
	rs_json_begin_object(json, NULL);
	rs_json_put_string(json, "ph", phase);
	rs_json_put_string(json, "name", name);
	rs_json_put_uint(json, "pid", process);
	rs_json_put_uint(json, "tid", track);
}

static void put_name(struct rs_json_writer *json, const char *what, uint32_t process,
		     uint32_t track, const char *name)
{
	begin_event(json, "M", what, process, track);
	rs_json_begin_object(json, "args");
	rs_json_put_string(json, "name", name);
	rs_json_end_object(json);
	rs_json_end_object(json);
}

static void put_process(void *context, uint32_t process, const char *name)
{
	put_name(&((struct chrome *)context)->json, "process_name", process, process, name);
}

static void put_track(void *context, uint32_t process, uint32_t track, const char *name)
{
	put_name(&((struct chrome *)context)->json, "thread_name", process, track, name);
}

static void put_elapsed(struct rs_json_writer *json, const char *key, int64_t from_ns,
			int64_t to_ns)
{
	rs_json_put_ns_as_us(json, key, (int64_t)RS_MIN(rs_elapsed_ns(from_ns, to_ns), INT64_MAX));
}

static void put_flow(struct rs_json_writer *json, const struct rs_slice *slice)
{
	char id[24];

	snprintf(id, sizeof id, "0x%" PRIx64, slice->flow);
	rs_json_put_string(json, "bind_id", id);
	if (slice->flow_arrives)
		rs_json_put_bool(json, "flow_in", true);
	if (slice->flow_leaves)
		rs_json_put_bool(json, "flow_out", true);
}

static void put_slice(void *context, const struct rs_slice *slice)
{
	struct chrome *chrome = context;
	struct rs_json_writer *json = &chrome->json;

	begin_event(json, slice->is_instant ? "i" : "X", slice->name, slice->process, slice->track);
	rs_json_put_string(json, "cat", slice->category);
	put_elapsed(json, "ts", chrome->origin_ns, slice->start_ns);
	if (slice->is_instant)
		rs_json_put_string(json, "s", "t");
	else
		put_elapsed(json, "dur", slice->start_ns, slice->end_ns);
	if (slice->flow)
		put_flow(json, slice);
	rs_json_begin_object(json, "args");
	for (size_t i = 0; i < slice->detail_count; i++) {
		const struct rs_detail *detail = &slice->details[i];
		if (detail->text)
			rs_json_put_string(json, detail->key, detail->text);
		else
			rs_json_put_int(json, detail->key, detail->number);
	}
	rs_json_end_object(json);
	rs_json_end_object(json);
}

static bool begin(void *context, int64_t origin_ns)
{
	struct chrome *chrome = context;

	chrome->origin_ns = origin_ns;
	return !chrome->json.out->error;
}

void rs_export_chrome(struct rs_models *models, struct rs_out *out)
{
	static const struct rs_timeline_sink sink = { put_process, put_track, put_slice, begin };
	struct chrome chrome = { { .out = out, .line_depth = 2 } };

	rs_json_begin_object(&chrome.json, NULL);
	/* First, so that the file is never taken for a trace of the PyTorch profiler. */
	rs_json_put_bool(&chrome.json, "exportedByRingside", true);
	rs_json_begin_array(&chrome.json, "traceEvents");
	rs_timeline_walk(models, &sink, &chrome);
	rs_json_end_array(&chrome.json);
	rs_json_put_string(&chrome.json, "displayTimeUnit", "ns");
	rs_json_put_int(&chrome.json, "baseTimeNanoseconds", chrome.origin_ns);
	rs_json_end_object(&chrome.json);
}
