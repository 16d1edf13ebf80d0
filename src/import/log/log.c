/* A job's output: NCCL's messages, and the statements of a failure, anywhere in any text. */
#include <ctype.h>
#include <errno.h>

#include "base/pool.h"
#include "base/text.h"
#include "import/importer.h"
#include "import/log/output.h"
#include "import/numbering.h"

/* How far a file that was not named is searched for its first known line. */
enum {
	SEARCH_OF_A_LOG_BYTES = 256 << 20,
	SEARCH_OF_ALL_OTHERS_BYTES = 64 << 20,
};

enum {
	MOST_WITH_ONE_PID = 4096,
	SURE_VOTES = 8,
	MANY_MESSAGES = 1 << 18, /* after which a diagnosis keeps only the latest calls */
};

struct log {
	const struct rs_input *input;
	rs_log_processes processes;
	struct rs_map by_spelling; /* of host and process id: the process's number, plus one */
	struct rs_map last_by_pid; /* likewise */
	RS_ARRAY(uint64_t) earlier_by_pid; /* beside the processes, likewise */
	struct rs_map votes;               /* by spelling of a host, and process */
	const char *version;               /* older versions print it with no header */
	bool is_torn;
	uint64_t messages;
	struct rs_log_output output;
	struct rs_text plain; /* the line at hand, without its colours */
};

struct job {
	rs_log_processes processes;
	rs_log_outputs outputs;
	bool is_asked_of; /* a file was named, to be diagnosed */
};

static int score(struct rs_slice head)
{
	struct rs_slice rest = head;
	struct rs_log_message message;

	if (rs_log_next_message(&rest, &message))
		return 10;
	return !memchr(head.at, 0, RS_MIN(head.length, 4096));
}

static void *begin(struct rs_model *model)
{
	(void)model;
	return RS_NEW(struct job, 1);
}

static size_t length_from_first_letter(struct rs_slice name)
{
	size_t at = 0;

	while (at < name.length && !isalpha((unsigned char)name.at[at]))
		at++;
	return at < name.length ? name.length - at : name.length;
}

/* Compares two host names from their ends, as other output may have left digits before either. */
static bool ends_alike(const struct rs_log_process *process, const struct rs_log_message *message)
{
	struct rs_slice known = { process->common.host, strlen(process->common.host) };
	struct rs_slice other = message->host;
	size_t common = RS_MIN(known.length, other.length);

	if (process->host_votes < SURE_VOTES && message->before.length)
		common = RS_MIN(common, length_from_first_letter(known));
	return memcmp(known.at + known.length - common, other.at + other.length - common, common) ==
	       0;
}

static uint64_t add_process(struct log *log, int32_t pid)
{
	struct rs_log_process *process = RS_NEW(struct rs_log_process, 1);
	uint64_t *last = rs_map_at(&log->last_by_pid, (uint64_t)pid);

	*process = (struct rs_log_process){ .model = log->input->model,
					    .order = log->processes.count,
					    .rank = -1 };
	rs_rank_init(&process->common);
	process->common.pid = pid;
	process->common.path = log->input->path;
	*RS_PUSH(log->processes) = process;
	if (log->output.last_ending_line)
		*RS_PUSH(log->output.drafts) = (struct rs_draft){ .is_start = true };
	*RS_PUSH(log->earlier_by_pid) = *last;
	return *last = log->processes.count;
}

/* Other output may be stuck to the front of a host's name, or have cut it. */
static uint64_t find_lookalike(const struct log *log, const struct rs_log_message *message)
{
	const uint64_t *last = rs_map_find(&log->last_by_pid, (uint64_t)message->pid);
	uint64_t number = last ? *last : 0;

	for (int tries = 0; number && tries < MOST_WITH_ONE_PID; tries++) {
		if (ends_alike(log->processes.items[number - 1], message))
			return number;
		number = log->earlier_by_pid.items[number - 1];
	}
	return 0;
}

/* The spelling that most lines have wins. */
static void vote_for_host(struct log *log, struct rs_log_process *process, struct rs_slice host)
{
	const char *leader = process->common.host;

	if (leader && rs_slice_is(host, leader)) {
		process->host_votes++;
		return;
	}
	uint64_t votes = ++*rs_map_at(
		&log->votes, rs_hash_mix(rs_hash_bytes(host.at, host.length), process->order));
	if (votes <= process->host_votes)
		return;
	if (leader)
		*rs_map_at(&log->votes, rs_hash_mix(rs_hash_bytes(leader, strlen(leader)),
						    process->order)) = process->host_votes;
	process->host_votes = votes;
	process->common.host = rs_pool_add(process->model->strings, host.at, host.length);
}

static struct rs_log_process *speaker_of(struct log *log, const struct rs_log_message *message)
{
	uint64_t *number =
		rs_map_at(&log->by_spelling,
			  rs_hash_mix(rs_hash_bytes(message->host.at, message->host.length),
				      (uint64_t)message->pid));
	/*
	 * NCCL prints this once a process. A restarted container repeats the host and process id.
	 */
	bool begins = rs_slice_starts(message->text, "cudaDriverVersion");

	if (!*number)
		*number = find_lookalike(log, message);
	if (!*number || (begins && log->processes.items[*number - 1]->has_begun))
		*number = add_process(log, message->pid);
	struct rs_log_process *process = log->processes.items[*number - 1];
	process->has_begun |= begins;
	process->line = log->output.line;
	process->keeps_few_calls = ++log->messages > MANY_MESSAGES && log->input->is_about_a_hang;
	vote_for_host(log, process, message->host);
	return process;
}

static bool has_piece_of_call(struct rs_slice text)
{
	return rs_slice_find(text, " [nranks=") && rs_slice_find(text, " comm 0x");
}

static void read_messages(struct log *log, struct rs_slice line)
{
	struct rs_log_message message;

	while (rs_log_next_message(&line, &message))
		log->is_torn |= !rs_log_process_hear(speaker_of(log, &message), &message) ||
				has_piece_of_call(message.before);
	log->is_torn |= has_piece_of_call(line);
	struct rs_slice version = rs_log_word_after(line, "NCCL version ");
	if (!log->version && rs_slice_starts(version, "2.") && rs_slice_find(version, "+"))
		log->version = rs_pool_add(log->input->model->strings, version.at, version.length);
}

static bool is_named_like_a_log(const char *path)
{
	static const char *const signs[] = { "log", "out", "err", "nccl", "slurm", ".o" };

	for (size_t i = 0; i < RS_COUNT_OF(signs); i++)
		if (strcasestr(rs_file_name(path), signs[i]) &&
		    !strcasestr(rs_file_name(path), ".json") &&
		    !strcasestr(rs_file_name(path), ".csv"))
			return true;
	return false;
}

/* Takes out what a terminal would obey: ESC, then "[", parameters and a letter. */
static struct rs_slice without_colours(struct rs_text *plain, struct rs_slice line)
{
	RS_RESERVE(*plain, line.length + 1);
	plain->count = 0;
	for (size_t at = 0; at < line.length; at++)
		if (line.at[at] != '\033')
			plain->items[plain->count++] = line.at[at];
		else if (at + 1 < line.length && line.at[++at] == '[')
			while (++at < line.length && line.at[at] < '@')
				;
	plain->items[plain->count] = '\0';
	return (struct rs_slice){ plain->items, plain->count };
}

/* What follows a carriage return was drawn over what came before, and has its own prefixes. */
static void read_line(struct log *log, struct rs_slice line)
{
	if (memchr(line.at, '\033', line.length))
		line = without_colours(&log->plain, line);
	for (const char *end = line.at + line.length; line.at < end; line.at += line.length + 1) {
		const char *stop = memchr(line.at, '\r', (size_t)(end - line.at));
		line.length = (size_t)((stop ? stop : end) - line.at);
		if (rs_log_scan(&log->output, line))
			read_messages(log, line);
	}
}

/* Returns false if it gave up before the end. */
static bool read_lines(struct log *log)
{
	const struct rs_input *input = log->input;
	uint64_t search_bytes =
		is_named_like_a_log(input->path)
			? SEARCH_OF_A_LOG_BYTES
			: SEARCH_OF_ALL_OTHERS_BYTES / RS_MAX(input->count, 1) + RS_HEAD_BYTES;
	struct rs_slice line;

	while (rs_stream_line(input->stream, &line)) {
		log->output.line++;
		read_line(log, line);
		if (input->stream->cut_a_line)
			rs_model_warn(input->model, "line-too-long",
				      "%s:%llu: this line is over %s, and its rest is not read; "
				      "break it up, as with `fold -w 4000`",
				      input->path, (unsigned long long)log->output.line,
				      rs_human_bytes(RS_LONGEST_LINE).text);
		if (log->processes.count || log->output.drafts.count)
			continue;
		if (!input->is_named && rs_stream_offset(input->stream) > search_bytes)
			return false;
	}
	return true;
}

static void hand_over(struct log *log, bool is_log)
{
	struct job *job = log->input->shared;
	struct rs_model *model = log->input->model;
	struct rs_fact version = { rs_model_string(model, "nccl"), log->version };

	RS_EACH(each, log->processes) {
		struct rs_log_process *process = *each;
		if (version.value)
			rs_log_add_facts(&process->common,
					 &(struct rs_rank){ .versions = { &version, 1 } });
		if (log->processes.count == 1 && process->common.rank < 0)
			process->common.rank = rs_rank_named_in(log->input->path);
		process->is_torn = log->is_torn;
	}
	pthread_mutex_lock(&model->lock);
	RS_EACH(process, log->processes)
		*RS_PUSH(job->processes) = *process;
	if (is_log)
		*RS_PUSH(job->outputs) = log->output;
	else
		rs_log_output_fini(&log->output);
	job->is_asked_of |=
		log->input->is_about_a_hang && (log->input->is_named || log->output.drafts.count);
	pthread_mutex_unlock(&model->lock);
}

static int load(const struct rs_input *input, struct rs_error *error)
{
	struct log log = { input, .output = { input->model, input->path } };

	(void)error;
	if (!read_lines(&log) && is_named_like_a_log(input->path))
		rs_model_warn(
			input->model, "log-unsearched",
			"%s has no known line in its first %s; name it to have all of it read",
			input->path, rs_human_bytes(SEARCH_OF_A_LOG_BYTES).text);
	bool is_log = log.processes.count || log.output.drafts.count ||
		      (input->is_named && input->is_about_a_hang);
	int err = is_log ? 0 : -ENOMSG;
	if (!err)
		rs_input_warn_of_trouble(input, input->stream->trouble);
	hand_over(&log, is_log || is_named_like_a_log(input->path));
	RS_CLEAR(log.plain);
	RS_CLEAR(log.processes);
	RS_CLEAR(log.earlier_by_pid);
	rs_map_fini(&log.by_spelling);
	rs_map_fini(&log.last_by_pid);
	rs_map_fini(&log.votes);
	return err;
}

static int compare_processes(const void *left, const void *right)
{
	const struct rs_log_process *a = *(struct rs_log_process *const *)left;
	const struct rs_log_process *b = *(struct rs_log_process *const *)right;
	int order = strverscmp(a->common.path, b->common.path);

	return order ? order : RS_COMPARE(a->order, b->order);
}

/* A launcher may write a process's output to two files. The fuller copy is kept. */
static void drop_copies(rs_log_processes *processes)
{
	struct rs_map places = { 0 };
	size_t kept = 0;

	RS_EACH(each, *processes) {
		struct rs_log_process *process = *each;
		uint64_t key =
			rs_hash_mix((uintptr_t)process->common.host, (uint64_t)process->common.pid);
		uint64_t *place = rs_map_at(
			&places,
			process->gpus.count
				? rs_hash_mix(key, process->gpus.items->memberships.items->key)
				: key);
		struct rs_log_process **other = *place ? &processes->items[*place - 1] : NULL;
		if (!other || (*other)->common.path == process->common.path) {
			processes->items[kept++] = process;
			*place = kept;
		} else if ((*other)->messages < process->messages) {
			rs_log_process_close(*other);
			*other = process;
		} else {
			rs_log_process_close(process);
		}
	}
	processes->count = kept;
	rs_map_fini(&places);
}

static int compare_outputs(const void *left, const void *right)
{
	return strverscmp(((const struct rs_log_output *)left)->path,
			  ((const struct rs_log_output *)right)->path);
}

/* Adds ranks that appear only in errors and exits. A log that names none still gets one. */
static void add_named_ranks(struct rs_model *model, const struct job *job, int32_t restarts)
{
	struct rs_map present = { 0 };
	struct rs_rank like, rank;

	rs_rank_init(&like);
	like.attempt = model->ranks.count ? 0 : restarts;
	like.is_logged = like.hides_ends = true;
	RS_EACH(known, model->ranks)
		if (known->attempt >= like.attempt) {
			like.attempt = known->attempt;
			like.launch_key = known->launch_key;
			like.began_ns = known->began_ns;
		}
	RS_EACH(known, model->ranks)
		if (known->attempt == like.attempt)
			rs_map_at(&present, (uint64_t)known->rank);
	RS_EACH(said, model->statements.all)
		if (said->rank >= 0 && !rs_map_find(&present, (uint64_t)said->rank)) {
			rs_map_at(&present, (uint64_t)said->rank);
			rank = like;
			rank.rank = said->rank;
			rank.path = said->path;
			rs_model_add_rank(model, &rank);
		}
	if (!model->ranks.count && job->is_asked_of && job->outputs.count) {
		like.rank = 0;
		like.path = job->outputs.items->path;
		rs_model_add_rank(model, &like);
	}
	rs_map_fini(&present);
}

static void finish(struct rs_model *model, void *shared)
{
	struct job *job = shared;
	bool is_alone = !model->ranks.count, has_statements = false;

	RS_SORT(job->processes, compare_processes);
	RS_SORT(job->outputs, compare_outputs);
	drop_copies(&job->processes);
	int32_t restarts = rs_log_keep_last_failure(model, &job->outputs);
	RS_EACH(output, job->outputs)
		RS_EACH(draft, output->drafts)
			has_statements |= job->is_asked_of && (draft->said.is_fatal ||
							       draft->said.kind == RS_SAID_EXIT);
	if (job->processes.count)
		rs_log_add_ranks(model, &job->processes, has_statements);
	rs_log_add_statements(model, &job->outputs, &job->processes);
	if (is_alone)
		add_named_ranks(model, job, restarts);
	RS_EACH(process, job->processes)
		rs_log_process_close(*process);
	RS_EACH(output, job->outputs)
		rs_log_output_fini(output);
	RS_CLEAR(job->processes);
	RS_CLEAR(job->outputs);
	free(job);
}

const struct rs_importer rs_importer_log = {
	.id = "log",
	.name = "job logs",
	.worth_for_timing = 10,
	.worth_for_hangs = 10,
	.supplements = true,
	.score = score,
	.begin = begin,
	.load = load,
	.finish = finish,
};
