#include "import/inspector/record.h"

#include "base/pool.h"
#include "format/layout.h"
#include "import/nccl_names.h"

#define LATEST_US 4000000000000000
#define LONGEST_US 10000000000000
#define MOST_BYTES ((int64_t)1 << 42)
#define EARLY_SLACK_US 1000

/* Numbers are -1 until they are read, and times 0. */
struct fields {
	struct rs_json_reader *json;
	struct rs_model *model;
	struct rs_inspector_record *record;
	int64_t number, bytes, duration_us;
	int64_t written_us, called_us, first_start_us, last_stop_us;
	bool is_by_gpu, is_by_call;
};

static void read_members(struct fields *fields, void (*read)(struct fields *, struct rs_slice key))
{
	struct rs_slice key;

	for (bool more = rs_json_object(fields->json); more && rs_json_key(fields->json, &key);)
		read(fields, key);
}

static int64_t number_up_to(struct fields *fields, int64_t most)
{
	int64_t value = -1;

	rs_json_integer(fields->json, &value);
	return value >= 0 && value <= most ? value : -1;
}

static int64_t time_us(struct fields *fields)
{
	int64_t value = number_up_to(fields, LATEST_US);

	return RS_MAX(value, 0);
}

static const char *kept_text(struct fields *fields)
{
	struct rs_slice text = rs_json_text(fields->json);

	return !text.length || rs_slice_is(text, "unknown")
		       ? NULL
		       : rs_pool_add(fields->model->strings, text.at, text.length);
}

static void read_header(struct fields *fields, struct rs_slice key)
{
	if (rs_slice_is(key, "id"))
		fields->record->communicator = kept_text(fields);
	else if (rs_slice_is(key, "comm_name"))
		fields->record->name = kept_text(fields);
	else if (rs_slice_is(key, "rank"))
		fields->record->index = (int32_t)number_up_to(fields, RS_MOST_RANKS - 1);
	else if (rs_slice_is(key, "n_ranks"))
		fields->record->size = (int32_t)number_up_to(fields, RS_MOST_RANKS - 1);
	else
		rs_json_skip(fields->json);
}

static void read_metadata(struct fields *fields, struct rs_slice key)
{
	if (rs_slice_is(key, "hostname"))
		fields->record->host = kept_text(fields);
	else if (rs_slice_is(key, "pid"))
		fields->record->pid = (int32_t)number_up_to(fields, INT32_MAX);
	else if (rs_slice_is(key, "dump_timestamp_us"))
		fields->written_us = time_us(fields);
	else
		rs_json_skip(fields->json);
}

static void read_channel(struct fields *fields, struct rs_slice key)
{
	if (rs_slice_is(key, "kernel_start_ts")) {
		int64_t us = time_us(fields);
		if (us && (!fields->first_start_us || us < fields->first_start_us))
			fields->first_start_us = us;
	} else if (rs_slice_is(key, "kernel_stop_ts")) {
		int64_t us = time_us(fields);
		fields->last_stop_us = RS_MAX(fields->last_stop_us, us);
	} else {
		rs_json_skip(fields->json);
	}
}

/* Collectives and messages have the same keys after their prefixes. */
static struct rs_slice unprefixed(struct rs_slice key)
{
	size_t length = rs_slice_starts(key, "coll") ? 4 : rs_slice_starts(key, "p2p") ? 3 : 0;

	return (struct rs_slice){ key.at + length, key.length - length };
}

static void read_trace(struct fields *fields, struct rs_slice key)
{
	if (rs_slice_is(unprefixed(key), "_start_ts"))
		fields->called_us = time_us(fields);
	else if (!rs_slice_is(key, "kernel_events"))
		rs_json_skip(fields->json);
	else
		for (bool more = rs_json_array(fields->json); more && rs_json_item(fields->json);) {
			read_members(fields, read_channel);
			fields->record->channels += fields->record->channels < UINT8_MAX;
		}
}

static void read_operation(struct fields *fields, struct rs_slice whole_key)
{
	struct rs_slice key = unprefixed(whole_key);

	if (!key.length) {
		fields->record->kind = rs_kind_of_nccl_function(rs_json_text(fields->json));
	} else if (rs_slice_is(key, "_sn")) {
		fields->number = number_up_to(fields, INT32_MAX);
	} else if (rs_slice_is(key, "_peer")) {
		fields->record->peer = (int32_t)number_up_to(fields, RS_MOST_RANKS - 1);
	} else if (rs_slice_is(key, "_msg_size_bytes")) {
		fields->bytes = number_up_to(fields, MOST_BYTES);
	} else if (rs_slice_is(key, "_exec_time_us")) {
		fields->duration_us = number_up_to(fields, LONGEST_US);
	} else if (rs_slice_is(key, "_timing_source")) {
		struct rs_slice source = rs_json_text(fields->json);
		fields->is_by_gpu = rs_slice_is(source, "kernel_gpu");
		fields->is_by_call = rs_slice_is(source, "collective_cpu");
	} else if (rs_slice_is(key, "event_trace_ts")) {
		read_members(fields, read_trace);
	} else {
		rs_json_skip(fields->json);
	}
}

static void read_part(struct fields *fields, struct rs_slice key)
{
	if (rs_slice_is(key, "header"))
		read_members(fields, read_header);
	else if (rs_slice_is(key, "metadata"))
		read_members(fields, read_metadata);
	else if (rs_slice_is(unprefixed(key), "_perf"))
		read_members(fields, read_operation);
	else
		rs_json_skip(fields->json);
}

/* The length is by the GPU's timer, and the place by when the proxy saw the last channel stop. */
static void set_times(const struct fields *fields, struct rs_op *op)
{
	int64_t end_us = fields->last_stop_us ? fields->last_stop_us : fields->written_us;
	int64_t start_us = end_us - fields->duration_us;

	op->enqueue_ns = fields->called_us ? fields->called_us * 1000 : RS_NO_TIME;
	op->start_ns = RS_NO_TIME;
	op->end_ns = end_us * 1000;
	if (fields->duration_us < 0 || fields->is_by_call)
		return;
	op->source = !fields->last_stop_us ? RS_SOURCE_APPROXIMATE
		     : fields->is_by_gpu   ? RS_SOURCE_KERNEL
					   : RS_SOURCE_PROXY;
	/* A kernel cannot start before its call, so that sample was an older kernel's. */
	if (fields->first_start_us && start_us < fields->called_us - EARLY_SLACK_US) {
		start_us = RS_MIN(fields->first_start_us, end_us);
		op->source = RS_SOURCE_PROXY;
	}
	op->start_ns = start_us * 1000;
	op->enqueue_ns = RS_MIN(op->enqueue_ns, op->start_ns);
}

bool rs_inspector_read_record(struct rs_json_reader *json, struct rs_model *model,
			      struct rs_inspector_record *record)
{
	struct fields fields = {
		json, model, record, .number = -1, .bytes = -1, .duration_us = -1
	};

	*record = (struct rs_inspector_record){ .index = -1, .peer = -1 };
	read_members(&fields, read_part);
	if (json->trouble || !record->communicator || record->index < 0 ||
	    record->index >= record->size || fields.number < 0 ||
	    !(fields.written_us || fields.last_stop_us))
		return false;
	record->pid = RS_MAX(record->pid, 0);
	record->peer = record->peer < record->size ? record->peer : -1;
	record->op = (struct rs_op){
		.bytes = fields.bytes < 0 ? RS_NO_BYTES : (uint64_t)fields.bytes,
		.seq = (uint32_t)fields.number + !rs_kind_is_p2p(record->kind),
		.state = RS_DONE,
	};
	set_times(&fields, &record->op);
	return true;
}
