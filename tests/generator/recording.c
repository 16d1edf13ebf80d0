#include "recording.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/files.h"

#define HEARTBEAT_NS (100 * MS)
#define UNWRITTEN_BYTES (12 << 10)

#define FULL_LOG_BYTES (4 << 20)

struct recording {
	struct rs_codec codec;
	struct rs_buffer log; /* what is not in the file yet */
	uint64_t log_bytes, tickets[RS_TABLE_COUNT];
	struct rs_status status;
	unsigned full_logs;
	bool has_log;
};

struct writer {
	const struct job *job;
	const struct rank *rank;
	struct recording *recording;
	struct rs_codec *state_codec;
	struct rs_buffer state; /* entries that are still open */
};

static uint64_t ticks_at(const struct writer *writer, int64_t true_ns)
{
	if (true_ns > writer->rank->stop_ns)
		return 0;
	return (uint64_t)clock_monotonic_ns(writer->job,
					    job_host(writer->job, writer->rank->number), true_ns);
}

static void write_file(const struct writer *writer, const char *name, const struct rs_buffer *bytes,
		       uint64_t offset)
{
	const struct job *job = writer->job;
	int32_t rank = writer->rank->number, host = job_host(job, rank);
	int64_t began_ns = clock_epoch_ns(job, host) + clock_monotonic_ns(job, host, 0);
	struct rs_path folder = rs_path_of("%s/node%d-%d-%013llx", job->settings.folder, host,
					   catalog_pid(job, rank), (long long)began_ns / US);

	if (!offset && mkdir(folder.text, 0700) && errno != EEXIST)
		give_up(folder.text, strerror(errno));
	int fd = rs_file_open(rs_path_of("%s/%s", folder.text, name).text, O_WRONLY | O_CREAT);
	int err = fd < 0 ? fd : rs_file_write_at(fd, bytes->bytes, bytes->length, offset);
	if (err || bytes->failed)
		give_up(folder.text, strerror(err ? -err : ENOMEM));
	close(fd);
}

static void add_header(struct rs_buffer *out, enum rs_file_kind kind)
{
	struct rs_file_header header = rs_file_header_for(kind);

	rs_buffer_add(out, &header, sizeof header);
}

static uint32_t put(struct writer *writer, enum rs_table_id table, union rs_slot *slot,
		    bool is_open)
{
	struct recording *recording = writer->recording;

	slot->tag = ++recording->tickets[table] << RS_TICKET_SHIFT;
	if (is_open && writer->state_codec) {
		rs_encode(writer->state_codec, &writer->state, table, slot);
	} else {
		rs_encode(&recording->codec, &recording->log, table, slot);
		recording->status.logged_ops += table == RS_OPS;
	}
	return (uint32_t)recording->tickets[table];
}

static struct rs_op_shape shape_of(const struct job *job, const struct op *op)
{
	const struct settings *settings = &job->settings;
	struct rs_op_shape shape = {
		.group = op->role + 1,
		.peer = op->kind == RS_BROADCAST ? 0 : -1,
		.site = settings->style == STYLE_PLUGIN ? 0 : op->site,
		.kind = op->kind,
		.dtype = op->bytes < 1024 ? RS_FLOAT32 : RS_BFLOAT16,
	};

	if (op->toward)
		shape.peer = job_group(job, op->rank, op->role).index + op->toward;
	if (settings->style == STYLE_GLOO)
		return shape;
	shape.algorithm = op->toward ? 0 : NAME_RING;
	shape.protocol = op->toward ? 0 : NAME_SIMPLE;
	shape.channels = 2;
	if (settings->streams != STREAMS_UNKNOWN)
		shape.stream =
			settings->streams == STREAMS_SHARED && !op->is_on_side ? 1 : 2 + op->role;
	return shape;
}

/* The proxy thread notices a kernel's start and end a little after the GPU's timer saw them. */
static void take_gpu_times(const struct writer *writer, const struct op *op,
			   struct rs_op_slot *slot)
{
	int64_t timer_ns = 1000 * MS * (1 + op->rank % 97);
	uint64_t lag_ns = 500 + rs_hash_mix(op->rank, (uint64_t)op->start_ns) % (4 * US);

	if (!slot->start_ticks)
		return;
	slot->gpu_start_ns = slot->start_ticks + (uint64_t)timer_ns;
	slot->start_ticks = 0;
	if (!slot->end_ticks)
		return;
	slot->gpu_end_ns = ticks_at(writer, op->end_ns) + (uint64_t)timer_ns;
	slot->end_ticks += lag_ns;
	slot->shape.source = RS_SOURCE_KERNEL;
}

static void add_network(struct writer *writer, const struct op *op, uint32_t ticket, unsigned state)
{
	struct rs_span_slot spans[MOST_NET_SPANS];
	struct rs_link_slot links[MOST_LINKS];
	bool has_spans = state == RS_DONE && writer->job->settings.net;
	size_t span_count = has_spans ? network_spans(writer->job, op, spans) : 0;
	size_t link_count = state == RS_RUNNING ? network_links(writer->job, op, links) : 0;

	for (size_t i = 0; i < span_count; i++) {
		union rs_slot slot = { .span = spans[i] };
		slot.span.start = ticks_at(writer, (int64_t)slot.span.start);
		slot.span.end = ticks_at(writer, (int64_t)slot.span.end);
		slot.span.op = ticket;
		put(writer, RS_SPANS, &slot, false);
	}
	for (size_t i = 0; i < link_count; i++) {
		union rs_slot slot = { .link = links[i] };
		slot.link.progress_ticks = ticks_at(
			writer, RS_MIN((int64_t)slot.link.progress_ticks, writer->rank->stop_ns));
		slot.link.op = ticket;
		put(writer, RS_LINKS, &slot, true);
	}
}

static void add_op(struct writer *writer, const struct op *op)
{
	const struct settings *settings = &writer->job->settings;
	union rs_slot slot = { .op = { .enqueue_ticks = ticks_at(writer, op->enqueue_ns),
				       .start_ticks = ticks_at(writer, op->start_ns),
				       .end_ticks = ticks_at(writer, op->end_ns),
				       .bytes = op->bytes,
				       .seq = op->seq,
				       .shape = shape_of(writer->job, op) } };
	unsigned state = slot.op.start_ticks ? RS_RUNNING : RS_QUEUED;

	if (!slot.op.enqueue_ticks)
		return;
	if (slot.op.end_ticks)
		state = op->has_failed ? RS_FAILED : RS_DONE;
	if (settings->fault == FAULT_FIRST_CALL) {
		state = RS_CALLED;
		slot.op.seq = 0; /* a call is numbered when it launches */
	}
	slot.op.shape.state = state;
	if (settings->style == STYLE_GLOO || op->has_failed)
		slot.op.shape.source = RS_SOURCE_HOST;
	else
		take_gpu_times(writer, op, &slot.op);
	add_network(writer, op, put(writer, RS_OPS, &slot, rs_state_in_flight(state)), state);
}

static void add_span(struct writer *writer, const struct host_span *span)
{
	static const uint16_t names[RS_SPAN_KIND_COUNT] = { [RS_SPAN_DATA_LOADER] = NAME_LOADER,
							    [RS_SPAN_GC] = NAME_GC,
							    [RS_SPAN_CONNECT] = NAME_CONNECT };
	union rs_slot slot = { .span = { .start = ticks_at(writer, span->start_ns),
					 .end = ticks_at(writer, span->end_ns),
					 .value = span->kind == RS_SPAN_STEP ? span->step : 0,
					 .shape = { .name = names[span->kind],
						    .kind = span->kind } } };

	if (slot.span.start && writer->job->settings.style != STYLE_PLUGIN)
		put(writer, RS_SPANS, &slot, !slot.span.end);
}

static void add_block(struct writer *writer, int64_t now_ns)
{
	struct recording *recording = writer->recording;
	struct rs_buffer *log = &recording->log;

	if (!recording->has_log) {
		add_header(log, RS_FILE_LOG);
		size_t first = rs_block_begin(log);
		rs_buffer_add_varint(log, recording->status.logged_ops);
		rs_block_end(log, first);
		recording->has_log = true;
		memset(&recording->codec, 0, sizeof recording->codec);
	}
	size_t block = rs_block_begin(log);
	rs_buffer_add_varint(log, ticks_at(writer, now_ns));
	rs_buffer_add_varint(log, ticks_at(writer, now_ns));
	RS_EACH(op, writer->rank->ops)
		add_op(writer, op);
	RS_EACH(span, writer->rank->spans)
		add_span(writer, span);
	rs_block_end(log, block);
	if (log->length < UNWRITTEN_BYTES && !writer->state_codec)
		return;
	write_file(
		writer,
		rs_path_of(RS_LOG_FILE, (unsigned)writer->job->settings.wrap + recording->full_logs)
			.text,
		log, recording->log_bytes);
	recording->log_bytes += log->length;
	log->length = 0;
	if (recording->log_bytes >= FULL_LOG_BYTES) {
		recording->full_logs++;
		recording->log_bytes = 0;
		recording->has_log = false;
	}
}

static bool begin(struct job *job, struct rank *rank, struct writer *writer)
{
	if (!job->is_recorded || rank->number == job->unrecorded)
		return false;
	if (!rank->recording)
		rank->recording = RS_NEW(struct recording, 1);
	*writer = (struct writer){ job, rank, rank->recording };
	return true;
}

void recording_add(struct job *job, struct rank *rank)
{
	struct writer writer;

	if (!begin(job, rank, &writer))
		return;
	struct rs_status *status = &rank->recording->status;
	/* Each rank has lost a different share, all of it from before the fault. */
	if (!job->settings.wrap ||
	    rank->step > job_draw(job, 'w', rank->number, job->plan.step + 1)) {
		add_block(&writer, RS_MIN(rank->host_ns, rank->stop_ns));
		return;
	}
	rank->recording->tickets[RS_OPS] += rank->ops.count;
	status->logged_ops += rank->ops.count;
	status->lost[RS_LOST_OPS_DISK_LIMIT] += rank->ops.count;
}

static void set_ending(const struct writer *writer, struct rs_status *status)
{
	const struct job *job = writer->job;
	const struct rank *rank = writer->rank;
	int64_t epoch_ns = clock_epoch_ns(job, job_host(job, rank->number));
	int64_t beat_ns = rank->stop_ns - job_draw(job, 'h', rank->number, HEARTBEAT_NS);
	int64_t ticks = (int64_t)ticks_at(writer, beat_ns);

	status->beat = (struct rs_beat){ (uint64_t)ticks, ticks, epoch_ns + ticks };
	status->ending = RS_ENDING_VANISHED;
	if (!rank->signal || job->settings.witness == WITNESS_STATUS) {
		status->ending = rank->signal ? RS_ENDING_SIGNALED : RS_ENDING_EXITED;
		status->status = rank->signal ? rank->signal : rank->exit_status;
	}
	if (!rank->signal || job->settings.witness != WITNESS_NONE)
		status->ended_realtime_ns = epoch_ns + (int64_t)ticks_at(writer, rank->stop_ns);
}

void recording_close(struct job *job, struct rank *rank)
{
	struct writer writer;
	struct rs_buffer file = { 0 };

	if (!begin(job, rank, &writer))
		return;
	struct recording *recording = rank->recording;
	writer.state_codec = RS_NEW(struct rs_codec, 1);
	add_block(&writer, rank->stop_ns);
	job->op_count += recording->tickets[RS_OPS];

	add_header(&file, RS_FILE_CATALOG);
	catalog_describe(job, rank, &file);
	write_file(&writer, RS_CATALOG_FILE, &file, 0);
	size_t catalog_bytes = file.length - sizeof(struct rs_file_header);

	set_ending(&writer, &recording->status);
	file.length = 0;
	add_header(&file, RS_FILE_STATE);
	size_t block = rs_block_begin(&file);
	rs_buffer_add(&file, &recording->status, sizeof recording->status);
	rs_buffer_add_varint(&file, catalog_bytes);
	rs_buffer_add_varint(&file, 0);
	rs_buffer_add(&file, writer.state.bytes, writer.state.length);
	rs_block_end(&file, block);
	write_file(&writer, rs_path_of(RS_STATE_FILE, 0).text, &file, 0);

	rs_buffer_fini(&file);
	rs_buffer_fini(&writer.state);
	rs_buffer_fini(&recording->log);
	free(writer.state_codec);
	free(recording);
	rank->recording = NULL;
}
