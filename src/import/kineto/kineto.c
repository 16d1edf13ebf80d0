/* PyTorch profiler traces: Chrome's trace format, as the Kineto library writes it. */
#include <errno.h>

#include "import/kineto/trace.h"

struct job {
	pthread_mutex_t lock;
	RS_ARRAY(struct rs_kineto_rank) ranks;
};

static int score(struct rs_slice head)
{
	static const char *const signs[] = {
		"\"distributedInfo\"", "\"deviceProperties\"", "\"cpu_op\"",
		"\"External id\"",     "\"external id\"",      "\"ProfilerStep#",
		"\"cuda_runtime\"",    "\"python_function\"",  "\"user_annotation\"",
	};
	size_t blanks = 0;

	while (blanks < head.length && (unsigned char)head.at[blanks] <= ' ')
		blanks++;
	if (blanks == head.length || (head.at[blanks] != '{' && head.at[blanks] != '[') ||
	    rs_slice_find(head, "\"exportedByRingside\""))
		return 0;
	for (size_t i = 0; i < RS_COUNT_OF(signs); i++)
		if (rs_slice_find(head, signs[i]))
			return 80;
	return rs_slice_find(head, "\"traceEvents\"") ? 30 : 0;
}

static void read_group(struct rs_kineto_trace *trace)
{
	struct rs_kineto_group group = { .size = -1, .first = -1, .stride = -1 };
	struct rs_slice key;

	for (bool more = rs_json_object(trace->json); more && rs_json_key(trace->json, &key);)
		if (rs_slice_is(key, "pg_name"))
			group.name = rs_kineto_read_string(trace);
		else if (rs_slice_is(key, "pg_desc"))
			group.description = rs_kineto_read_string(trace);
		else if (rs_slice_is(key, "backend_config"))
			group.backends = rs_kineto_read_string(trace);
		else if (rs_slice_is(key, "pg_size"))
			group.size = rs_kineto_small_number(rs_json_text(trace->json));
		else if (rs_slice_is(key, "ranks"))
			group.ranks = rs_kineto_read_ranks(trace);
		else
			rs_json_skip(trace->json);
	if (group.name)
		*RS_PUSH(trace->groups) = group;
}

static void read_distributed_info(struct rs_kineto_trace *trace)
{
	struct rs_json_reader *json = trace->json;
	struct rs_slice key;

	trace->is_kineto = true;
	for (bool more = rs_json_object(json); more && rs_json_key(json, &key);)
		if (rs_slice_is(key, "rank"))
			trace->rank = rs_kineto_small_number(rs_json_text(json));
		else if (rs_slice_is(key, "world_size"))
			trace->world_size = rs_kineto_small_number(rs_json_text(json));
		else if (rs_slice_is(key, "backend"))
			trace->backend = rs_kineto_read_string(trace);
		else if (rs_slice_is(key, "nccl_version"))
			trace->nccl_version = rs_kineto_read_string(trace);
		else if (rs_slice_is(key, "pg_config"))
			for (bool has_more = rs_json_array(json); has_more && rs_json_item(json);)
				read_group(trace);
		else
			rs_json_skip(json);
}

static void read_trace(struct rs_kineto_trace *trace)
{
	struct rs_json_reader *json = trace->json;
	struct rs_slice key;

	if (rs_json_peek(json) == RS_JSON_ARRAY) {
		rs_kineto_read_events(trace);
		return;
	}
	for (bool more = rs_json_object(json); more && rs_json_key(json, &key);) {
		trace->is_kineto |= rs_slice_is(key, "deviceProperties");
		trace->is_our_export |= rs_slice_is(key, "exportedByRingside");
		if (rs_slice_is(key, "traceEvents"))
			rs_kineto_read_events(trace);
		else if (rs_slice_is(key, "distributedInfo"))
			read_distributed_info(trace);
		else if (rs_slice_is(key, "baseTimeNanoseconds"))
			rs_json_integer(json, &trace->base_ns);
		else if (rs_slice_is(key, "host_name"))
			trace->host = rs_kineto_read_string(trace);
		else
			rs_json_skip(json);
	}
	if (trace->base_ns < 0 || trace->base_ns > RS_KINETO_LATEST_NS)
		trace->base_ns = 0;
}

/* In a fused trace every event has a rank, in its arguments or in the name of its process. */
static bool settle_fused_ranks(struct rs_kineto_trace *trace)
{
	bool is_fused = trace->processes.count, has_several = false;

	RS_EACH(process, trace->processes) {
		const uint64_t *labelled = rs_map_find(&trace->labelled_ranks, process->id);
		if (process->rank < 0 && labelled)
			process->rank = (int32_t)*labelled;
		is_fused &= process->rank >= 0;
		has_several |= process->rank != trace->processes.items->rank;
	}
	return is_fused && (has_several || trace->rank < 0);
}

static void add_rank(const struct rs_kineto_trace *trace, struct rs_kineto_process *process,
		     const char *host)
{
	struct job *job = trace->input->shared;
	struct rs_kineto_rank rank = { 0 };

	rs_rank_init(&rank.rank);
	rank.rank.rank = process->rank;
	rank.rank.world_size = RS_MAX(trace->world_size, 0);
	rank.rank.pid = process->pid;
	rank.rank.host = host;
	rank.rank.path = trace->input->path;
	if (trace->nccl_version)
		*RS_PUSH(rank.rank.versions) =
			(struct rs_fact){ rs_model_string(trace->input->model, "nccl"),
					  trace->nccl_version };
	rs_kineto_fill_rank(trace, process, &rank);
	rs_kineto_process_fini(process);
	pthread_mutex_lock(&job->lock);
	*RS_PUSH(job->ranks) = rank;
	pthread_mutex_unlock(&job->lock);
}

static void add_ranks(struct rs_kineto_trace *trace)
{
	RS_ARRAY(struct rs_kineto_process) ranks = { 0 };
	struct rs_map numbers = { 0 };
	bool is_fused = settle_fused_ranks(trace);

	if (!trace->processes.count)
		*RS_PUSH(trace->processes) = (struct rs_kineto_process){ 0 };
	RS_EACH(process, trace->processes) {
		int32_t rank = is_fused ? process->rank : trace->rank;
		size_t number = rs_map_number(&numbers, (uint64_t)rank);
		if (number == ranks.count)
			*RS_PUSH(ranks) = (struct rs_kineto_process){ .rank = rank };
		rs_kineto_process_absorb(&ranks.items[number], process);
	}
	/* The header of a fused trace is one rank's. */
	RS_EACH(rank, ranks)
		add_rank(trace, rank, ranks.count == 1 ? trace->host : NULL);
	RS_CLEAR(ranks);
	rs_map_fini(&numbers);
}

static void close_trace(struct rs_kineto_trace *trace)
{
	RS_EACH(process, trace->processes)
		rs_kineto_process_fini(process);
	RS_CLEAR(trace->processes);
	RS_CLEAR(trace->groups);
	RS_CLEAR(trace->name_copy);
	rs_map_fini(&trace->process_numbers);
	rs_map_fini(&trace->labelled_ranks);
	free(trace);
}

/* False if the next value is no trace, or breaks off before its first event of any use. */
static bool load_trace(const struct rs_input *input, struct rs_json_reader *json)
{
	struct rs_kineto_trace *trace = RS_NEW(struct rs_kineto_trace, 1);

	trace->input = input;
	trace->json = json;
	trace->rank = trace->world_size = -1;
	read_trace(trace);
	bool is_usable = trace->is_kineto && !trace->is_our_export &&
			 (trace->processes.count || !json->trouble);
	if (is_usable)
		add_ranks(trace);
	if (is_usable && trace->untimed_events)
		rs_model_warn(input->model, "untimed-events",
			      "%s: %llu events have no usable start or duration, and are left out",
			      input->path, (unsigned long long)trace->untimed_events);
	close_trace(trace);
	return is_usable;
}

static int load(const struct rs_input *input, struct rs_error *error)
{
	struct rs_json_reader json = { .stream = input->stream };
	bool has_trace = false;

	/* `cat` joins traces, compressed or not, into one file. */
	while (rs_json_peek(&json) != RS_JSON_NOTHING && load_trace(input, &json))
		has_trace = true;
	rs_json_reader_fini(&json);
	if (has_trace) {
		rs_input_warn_of_trouble(input, json.trouble);
		return 0;
	}
	if (!json.trouble)
		return -ENOMSG;
	return rs_fail(
		error, -EBADMSG,
		"%s: %s at byte %llu, before any event of use; copy or export the trace again",
		input->path, json.trouble, (unsigned long long)rs_stream_offset(input->stream));
}

static void *begin(struct rs_model *model)
{
	struct job *job = RS_NEW(struct job, 1);

	(void)model;
	pthread_mutex_init(&job->lock, NULL);
	return job;
}

static void warn_of_gaps(struct rs_model *model, const struct rs_kineto_rank *rank)
{
	size_t timed = 0, sized = 0;

	RS_EACH(op, rank->rank.ops) {
		timed += rs_op_is_timed(op);
		sized += op->bytes != RS_NO_BYTES;
	}
	if (rank->assumes_groups)
		rs_model_warn(model, "groups-assumed",
			      "the traces do not say on which group each call was made, so all "
			      "are taken to be the whole job's; if it has smaller groups, record "
			      "it with `ringside run` for true bandwidths and blame");
	if (rank->rank.ops.count && !timed && rank->rank.world_size != 1)
		rs_model_warn(model, "calls-untimed",
			      "a trace has the calls but not their kernels, so their times are "
			      "unknown; add ProfilerActivity.CUDA to the profiler's activities");
	if (rank->rank.ops.count && !sized)
		rs_model_warn(model, "sizes-unknown",
			      "a trace does not give the sizes of its calls; profile with "
			      "record_shapes=True");
}

static int compare_ranks(const void *left, const void *right)
{
	const struct rs_kineto_rank *a = left, *b = right;
	int order = strverscmp(a->rank.path, b->rank.path);

	return order ? order : RS_COMPARE(a->rank.rank, b->rank.rank);
}

/* Equal for a file and its own `.gz`, and for one that was downloaded twice. */
static uint64_t fingerprint_of(const struct rs_rank *rank)
{
	struct rs_interval extent = rs_rank_extent(rank);
	const uint64_t fields[] = { (uint64_t)rank->pid,       (uintptr_t)rank->host,
				    rank->ops.count,           rank->spans.count,
				    (uint64_t)extent.start_ns, (uint64_t)extent.end_ns,
				    (uint64_t)rank->rank };

	return rs_hash_bytes(fields, sizeof fields);
}

static void drop_copies(struct rs_model *model, struct job *job)
{
	struct rs_map places = { 0 };
	size_t kept = 0;

	RS_EACH(rank, job->ranks) {
		size_t place = rs_map_number(&places, fingerprint_of(&rank->rank));
		if (place == kept) {
			job->ranks.items[kept++] = *rank;
			continue;
		}
		rs_model_warn(model, "copy-unused", "%s is a copy of %s, and is left out",
			      rank->rank.path, job->ranks.items[place].rank.path);
		rs_rank_fini(&rank->rank);
		free(rank->places);
	}
	job->ranks.count = kept;
	rs_map_fini(&places);
}

static void finish(struct rs_model *model, void *shared)
{
	struct job *job = shared;

	RS_SORT(job->ranks, compare_ranks);
	drop_copies(model, job);
	rs_kineto_number(model, job->ranks.items, job->ranks.count);
	RS_EACH(rank, job->ranks) {
		warn_of_gaps(model, rank);
		rs_model_add_rank(model, &rank->rank);
		free(rank->places);
	}
	RS_CLEAR(job->ranks);
	pthread_mutex_destroy(&job->lock);
	free(job);
}

const struct rs_importer rs_importer_kineto = {
	.id = "kineto",
	.name = "PyTorch profiler traces",
	.worth_for_timing = 90,
	.worth_for_hangs = 60,
	.score = score,
	.begin = begin,
	.load = load,
	.finish = finish,
};
