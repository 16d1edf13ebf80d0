/* NPKit's dumps. Their files have no header, so only their names say what they are. */
#include <ctype.h>
#include <errno.h>

#include "base/decimal.h"
#include "base/pool.h"
#include "format/layout.h"
#include "import/importer.h"
#include "import/npkit/dump.h"

enum {
	EVENT_BYTES = 16
};

struct header {
	const char *path, *folder;
	bool is_named;
	struct rs_npkit_table table;
};

struct inputs {
	RS_ARRAY(struct rs_npkit_file) files;
	RS_ARRAY(struct header) headers;
};

static bool take_number_after(const char **name, const char *label, uint32_t *number)
{
	char *end;

	if (strncmp(*name, label, strlen(label)) != 0 ||
	    !isdigit((unsigned char)(*name)[strlen(label)]))
		return false;
	unsigned long value = strtoul(*name + strlen(label), &end, 10);
	*name = end;
	*number = (uint32_t)value;
	return value < RS_MOST_RANKS;
}

static bool parse_name(const char *name, struct rs_npkit_file *file)
{
	static const char *const labels[][2] = {
		[RS_NPKIT_CPU_NUMERATOR] = { "cpu_clock_period_num_rank_" },
		[RS_NPKIT_CPU_DENOMINATOR] = { "cpu_clock_period_den_rank_" },
		[RS_NPKIT_GPU_KHZ] = { "gpu_clock_rate_rank_" },
		[RS_NPKIT_GPU_EVENTS] = { "gpu_events_rank_", "_buf_" },
		[RS_NPKIT_CPU_EVENTS] = { "cpu_events_rank_", "_channel_" },
	};

	for (file->part = 0; file->part < RS_COUNT_OF(labels); file->part++) {
		const char *rest = name, *const *label = labels[file->part];
		if (take_number_after(&rest, label[0], &file->rank) &&
		    (!label[1] || take_number_after(&rest, label[1], &file->track)))
			return !*rest || strcmp(rest, ".gz") == 0 || strcmp(rest, ".zst") == 0;
	}
	return false;
}

static bool knows_name(const char *name)
{
	return parse_name(name, &(struct rs_npkit_file){ 0 });
}

static int score(struct rs_slice head)
{
	return rs_slice_starts(head, "#define NPKIT_EVENT_") ||
			       rs_slice_find(head, "\n#define NPKIT_EVENT_")
		       ? 50
		       : 0;
}

static void *begin(struct rs_model *model)
{
	(void)model;
	return RS_NEW(struct inputs, 1);
}

static uint64_t little_endian(const char *bytes, size_t count)
{
	uint64_t value = 0;

	while (count--)
		value = value << 8 | (unsigned char)bytes[count];
	return value;
}

static void read_events(const struct rs_input *input, struct rs_npkit_file *file)
{
	struct rs_stream *stream = input->stream;

	for (; rs_stream_has(stream, EVENT_BYTES); stream->at += EVENT_BYTES)
		if (*stream->at)
			*RS_PUSH(file->events) = (struct rs_npkit_event){
				.id = (unsigned char)*stream->at,
				.bytes = (uint32_t)little_endian(stream->at + 1, 4),
				.slot = (uint32_t)little_endian(stream->at + 5, 3),
				.ticks = little_endian(stream->at + 8, 8),
			};
	rs_input_warn_of_trouble(input, stream->trouble            ? stream->trouble
					: stream->at < stream->end ? "it is cut short"
								   : NULL);
}

static int64_t read_number(struct rs_stream *stream)
{
	struct rs_slice line = { "" };
	int64_t number = 0;

	rs_stream_line(stream, &line);
	while (line.length && line.at[line.length - 1] == ' ')
		line.length--;
	return rs_decimal_parse(line, 0, &number) && number > 0 ? number : 0;
}

static int load_header(const struct rs_input *input, const char *folder)
{
	struct inputs *inputs = input->shared;
	struct header header = { input->path, folder, input->is_named };

	if (!rs_npkit_read_header(input->model, input->stream, &header.table))
		return -ENOMSG;
	pthread_mutex_lock(&input->model->lock);
	*RS_PUSH(inputs->headers) = header;
	pthread_mutex_unlock(&input->model->lock);
	return 0;
}

static int load(const struct rs_input *input, struct rs_error *error)
{
	struct inputs *inputs = input->shared;
	const char *name = rs_file_name(input->path);
	struct rs_npkit_file file = {
		name == input->path ? rs_model_string(input->model, ".")
				    : rs_pool_add(input->model->strings, input->path,
						  (size_t)(name - 1 - input->path)),
	};

	(void)error;
	if (!parse_name(name, &file))
		return load_header(input, file.folder);
	if (file.part < RS_NPKIT_GPU_EVENTS)
		file.number = read_number(input->stream);
	else
		read_events(input, &file);
	pthread_mutex_lock(&input->model->lock);
	*RS_PUSH(inputs->files) = file;
	pthread_mutex_unlock(&input->model->lock);
	return 0;
}

static int compare_files(const void *left, const void *right)
{
	const struct rs_npkit_file *a = left, *b = right;

	if (a->folder != b->folder)
		return strverscmp(a->folder, b->folder);
	if (a->rank != b->rank)
		return RS_COMPARE(a->rank, b->rank);
	return a->part != b->part ? RS_COMPARE(a->part, b->part) : RS_COMPARE(a->track, b->track);
}

static int compare_headers(const void *left, const void *right)
{
	return strverscmp(((const struct header *)left)->path,
			  ((const struct header *)right)->path);
}

/* One that was named comes first, then one in the dump's own folder. NULL if there is none. */
static const struct header *header_for(const struct inputs *inputs, const char *folder)
{
	const struct header *best = NULL;

	RS_EACH(header, inputs->headers)
		if (!best || 2 * header->is_named + (header->folder == folder) >
				     2 * best->is_named + (best->folder == folder))
			best = header;
	return best;
}

static void finish(struct rs_model *model, void *shared)
{
	struct inputs *inputs = shared;
	struct rs_npkit_table table;

	RS_SORT(inputs->files, compare_files);
	RS_SORT(inputs->headers, compare_headers);
	for (size_t first = 0, end = 0; first < inputs->files.count; first = end) {
		const char *folder = inputs->files.items[first].folder;
		while (end < inputs->files.count && inputs->files.items[end].folder == folder)
			end++;
		struct rs_npkit_files dump = { inputs->files.items + first, end - first };
		const struct header *header = header_for(inputs, folder);
		rs_npkit_choose_table(model, &dump, header ? &header->table : NULL,
				      header ? header->path : NULL, &table);
		rs_npkit_add_ranks(model, &dump, &table);
	}
	RS_CLEAR(inputs->files);
	RS_CLEAR(inputs->headers);
	free(inputs);
}

const struct rs_importer rs_importer_npkit = {
	.id = "npkit",
	.name = "NPKit dumps",
	.worth_for_timing = 50,
	.worth_for_hangs = 30,
	.score = score,
	.knows_name = knows_name,
	.begin = begin,
	.load = load,
	.finish = finish,
};
