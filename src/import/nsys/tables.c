/* An export's tables, as spans and facts. Times count from the start of the session. */
#include "base/decimal.h"
#include "base/pool.h"
#include "format/kernel_names.h"
#include "format/layout.h"
#include "import/nccl_names.h"
#include "import/nsys/export.h"

#define LONGEST_NS ((int64_t)1 << 61)
#define COLUMNS(...) ((const char *const[]){ __VA_ARGS__, NULL })

enum {
	LONGEST_NAME = 4096,
	MOST_GPUS = 4096,
	MOST_SETTINGS = 1024,
	ID_BITS = 24, /* a global id ends in a process's id and then a thread's */
	NVTX_MARK = 34,
	NVTX_PUSH_POP = 59,
	NVTX_START_END = 60,
	NVTXT_PUSH_POP = 70,
	NVTXT_START_END = 71,
};

enum {
	START,
	END,
	OWNER,
	DEVICE,
	STREAM,
	MORE
};

struct reading {
	struct rs_nsys_export *export;
	struct rs_rank common;
	int64_t epoch_ns;
	int rank_trust;
	struct rs_pool *all_strings;
	struct rs_map strings, kept_strings;      /* by id, in that pool and in the model's */
	struct rs_map gpus, first_gpus, launches; /* each gives an index plus one */
};

static const char *kept(const struct reading *reading, struct rs_slice text)
{
	return text.length ? rs_pool_add(reading->export->model->strings, text.at,
					 RS_MIN(text.length, LONGEST_NAME))
			   : NULL;
}

static void read_string(void *context, struct rs_row *row)
{
	struct reading *reading = context;
	uint64_t id = (uint64_t)rs_row_integer(row, 0, -1);
	struct rs_slice text = rs_row_text(row, 1);

	*rs_map_at(&reading->strings, id) = (uintptr_t)rs_pool_add(
		reading->all_strings, text.at, RS_MIN(text.length, LONGEST_NAME));
}

static const char *string_in(struct reading *reading, struct rs_row *row, int column)
{
	uint64_t id = (uint64_t)rs_row_integer(row, column, INT64_MIN);
	const uint64_t *text = rs_map_find(&reading->strings, id);
	uint64_t *known = text ? rs_map_at(&reading->kept_strings, id) : NULL;

	if (known && !*known)
		*known = (uintptr_t)rs_model_string(reading->export->model,
						    (const char *)(uintptr_t)*text);
	return known ? (const char *)(uintptr_t)*known : NULL;
}

static int64_t time_in(const struct reading *reading, struct rs_row *row, int column)
{
	int64_t ns = rs_row_integer(row, column, RS_NO_TIME);

	return ns > -LONGEST_NS / 2 && ns < LONGEST_NS ? reading->epoch_ns + ns : RS_NO_TIME;
}

static uint64_t process_in(struct rs_row *row)
{
	return (uint64_t)rs_row_integer(row, OWNER, 0) >> ID_BITS;
}

static void read_epoch(void *context, struct rs_row *row)
{
	int64_t ns = rs_row_integer(row, 0, 0);

	((struct reading *)context)->epoch_ns = ns > 0 && ns < LONGEST_NS ? ns : 0;
}

static void read_system(void *context, struct rs_row *row)
{
	struct reading *reading = context;

	if (rs_slice_is(rs_row_text(row, 0), "Hostname"))
		reading->common.host = kept(reading, rs_row_text(row, 1));
}

/* NAME="value". Only ranks and NCCL's settings are kept: the rest may hold secrets. */
static void read_variable(void *context, struct rs_row *row)
{
	static const char *const rank_names[] = { "SLURM_PROCID", "PMI_RANK",
						  "OMPI_COMM_WORLD_RANK", "RANK" };
	struct reading *reading = context;
	struct rs_slice text = rs_row_text(row, 1);
	const char *equals = rs_slice_find(text, "=");
	int64_t number;

	if (!equals || !rs_slice_is(rs_row_text(row, 0), "PROCESS_0:ENVIRONMENT_VARIABLE"))
		return;
	struct rs_slice name = { text.at, (size_t)(equals - text.at) };
	struct rs_slice value = { equals + 1, text.length - name.length - 1 };
	if (value.length > 1 && *value.at == '"')
		value = (struct rs_slice){ value.at + 1, value.length - 2 };
	if (rs_slice_starts(name, "NCCL_") && reading->common.settings.count < MOST_SETTINGS)
		*RS_PUSH(reading->common.settings) =
			(struct rs_fact){ kept(reading, name), kept(reading, value) };
	for (int trust = reading->rank_trust; trust < (int)RS_COUNT_OF(rank_names); trust++)
		if (rs_slice_is(name, rank_names[trust]) && rs_decimal_parse(value, 0, &number) &&
		    number >= 0 && number < RS_MOST_RANKS) {
			reading->common.rank = (int32_t)number;
			reading->rank_trust = trust;
		}
}

/* Copies do not make a process's second GPU a rank. NULL if there are too many. */
static struct rs_nsys_gpu *gpu_in(struct reading *reading, struct rs_row *row, bool is_copy)
{
	rs_nsys_gpus *gpus = &reading->export->gpus;
	uint64_t process = process_in(row);
	int32_t device = (uint8_t)rs_row_integer(row, DEVICE, 0);
	uint64_t *number = rs_map_at(&reading->gpus, process << 8 | (uint64_t)device);

	if (*number)
		return &gpus->items[*number - 1];
	uint64_t *first = rs_map_at(&reading->first_gpus, process);
	if (is_copy && *first) {
		*number = *first;
	} else if (gpus->count < MOST_GPUS) {
		struct rs_nsys_gpu *gpu = RS_PUSH(*gpus);
		*gpu = (struct rs_nsys_gpu){ .process = process, .device = device };
		rs_rank_init(&gpu->rank);
		*number = gpus->count;
		*first = *first && gpus->items[*first - 1].device < device ? *first : *number;
	}
	return *number ? &gpus->items[*number - 1] : NULL;
}

/* Returns the GPU whose last span it now is, or NULL. */
static struct rs_nsys_gpu *add_work(struct reading *reading, struct rs_row *row,
				    struct rs_span span)
{
	span.start_ns = time_in(reading, row, START);
	span.end_ns = time_in(reading, row, END);
	span.track = (uint32_t)rs_row_integer(row, STREAM, 0);
	span.detail = (uint8_t)rs_row_integer(row, DEVICE, 0);
	span.op = RS_NONE;
	span.peer = -1;
	if (span.start_ns == RS_NO_TIME || span.end_ns < span.start_ns)
		return NULL;
	struct rs_nsys_gpu *gpu = gpu_in(reading, row, span.kind == RS_SPAN_COPY);
	if (gpu)
		*RS_PUSH(gpu->rank.spans) = span;
	return gpu;
}

static void read_kernel(void *context, struct rs_row *row)
{
	struct reading *reading = context;
	struct rs_nsys_export *export = reading->export;
	const char *name = string_in(reading, row, MORE);

	name = name ? name : string_in(reading, row, MORE + 1);
	struct rs_nsys_gpu *gpu = add_work(reading, row,
					   (struct rs_span){ .name = name,
							     .kind = rs_kernel_communicates(name)
									     ? RS_SPAN_COMM_KERNEL
									     : RS_SPAN_KERNEL });
	if (!gpu || !rs_kernel_is_of_a_call(name))
		return;
	*RS_PUSH(export->launches) = (struct rs_nsys_launch){ (uint32_t)(gpu - export->gpus.items),
							      (uint32_t)gpu->rank.spans.count - 1,
							      .called_ns = RS_NO_TIME };
	*rs_map_at(&reading->launches,
		   rs_hash_mix(gpu->process, (uint64_t)rs_row_integer(row, MORE + 2, 0))) =
		export->launches.count;
}

static void add_copy(struct reading *reading, struct rs_row *row, const char *name)
{
	int64_t bytes = rs_row_integer(row, MORE, 0);

	add_work(reading, row,
		 (struct rs_span){ .name = rs_model_string(reading->export->model, name),
				   .value = (uint64_t)RS_MAX(bytes, 0),
				   .kind = RS_SPAN_COPY });
}

static void read_copy(void *context, struct rs_row *row)
{
	static const char *const names[] = { [1] = "Memcpy HtoD",
					     [2] = "Memcpy DtoH",
					     [8] = "Memcpy DtoD",
					     [9] = "Memcpy HtoH",
					     [10] = "Memcpy PtoP" };
	uint64_t kind = (uint64_t)rs_row_integer(row, MORE + 1, 0);

	add_copy(context, row, kind < RS_COUNT_OF(names) && names[kind] ? names[kind] : "Memcpy");
}

static void read_memset(void *context, struct rs_row *row)
{
	add_copy(context, row, "Memset");
}

static void read_api_call(void *context, struct rs_row *row)
{
	struct reading *reading = context;
	const uint64_t *number =
		rs_map_find(&reading->launches,
			    rs_hash_mix(process_in(row), (uint64_t)rs_row_integer(row, 1, -1)));

	if (!number)
		return;
	struct rs_nsys_launch *launch = &reading->export->launches.items[*number - 1];
	launch->thread = (uint64_t)rs_row_integer(row, OWNER, 0);
	launch->called_ns = time_in(reading, row, START);
}

/* PyTorch numbers each range, which would make each name a new one. */
static struct rs_slice without_counters(struct rs_slice name)
{
	const char *counter = rs_slice_find(name, ", seq = ");

	counter = counter ? counter : rs_slice_find(name, ", op_id = ");
	return (struct rs_slice){ name.at, counter ? (size_t)(counter - name.at) : name.length };
}

/* NCCL's own ranges have its functions' names. PyTorch's tell an all-to-all from its messages. */
static enum rs_kind kind_of_range(const char *name)
{
	if (!name || strncmp(name, "nccl", 4) != 0)
		return RS_KIND_UNKNOWN;
	if (strncmp(name, "nccl:all_to_all", strlen("nccl:all_to_all")) == 0)
		return RS_ALL_TO_ALL;
	return rs_kind_of_nccl_function((struct rs_slice){ name + 4, strlen(name + 4) });
}

static void read_range(void *context, struct rs_row *row)
{
	struct reading *reading = context;
	const uint64_t *gpu = rs_map_find(&reading->first_gpus, process_in(row));
	int64_t type = rs_row_integer(row, 3, NVTX_PUSH_POP);
	uint64_t thread = (uint64_t)rs_row_integer(row, OWNER, 0);

	if (!gpu || !*gpu ||
	    (type != NVTX_MARK && type != NVTX_PUSH_POP && type != NVTX_START_END &&
	     type != NVTXT_PUSH_POP && type != NVTXT_START_END))
		return;
	struct rs_span span = { .start_ns = time_in(reading, row, START),
				.end_ns = time_in(reading, row, type == NVTX_MARK ? START : END),
				.name = kept(reading, without_counters(rs_row_text(row, 4))),
				.track = (uint32_t)(thread % (1 << ID_BITS)),
				.op = RS_NONE,
				.peer = -1,
				.kind = RS_SPAN_NVTX };
	span.name = span.name ? span.name : string_in(reading, row, 5);
	if (span.start_ns == RS_NO_TIME ||
	    (span.end_ns != RS_NO_TIME && span.end_ns < span.start_ns))
		return;
	*RS_PUSH(reading->export->gpus.items[*gpu - 1].rank.spans) = span;
	struct rs_nsys_hint hint = { thread, span.start_ns, kind_of_range(span.name) };
	if (hint.kind)
		*RS_PUSH(reading->export->hints) = hint;
}

static void read_graph(void *context, struct rs_row *row)
{
	(void)row;
	((struct reading *)context)->export->has_whole_graphs = true;
}

static void describe(const struct reading *reading, struct rs_nsys_gpu *gpu, const char *path)
{
	struct rs_rank *rank = &gpu->rank;

	rank->rank = reading->export->gpus.count == 1 ? reading->common.rank : -1;
	rank->host = reading->common.host;
	rank->pid = (int32_t)(gpu->process % (1 << ID_BITS));
	rank->path = path;
	rank->clock = path; /* each session sets its own zero */
	rank->hides_open_ops = true;
	RS_EACH(setting, reading->common.settings)
		*RS_PUSH(rank->settings) = *setting;
	rank->began_ns = INT64_MAX;
	RS_EACH(span, rank->spans)
		rank->began_ns = RS_MIN(rank->began_ns, span->start_ns);
}

void rs_nsys_read_tables(struct rs_nsys_export *export, struct rs_database *database,
			 const char *path)
{
#define WORK "start", "end", "globalPid", "deviceId", "streamId"
	const struct {
		const char *name, *const *columns;
		void (*read)(void *context, struct rs_row *row);
	} tables[] = {
		{ "StringIds", COLUMNS("id", "value"), read_string },
		{ "TARGET_INFO_SESSION_START_TIME", COLUMNS("utcEpochNs"), read_epoch },
		{ "TARGET_INFO_SYSTEM_ENV", COLUMNS("name", "value"), read_system },
		{ "META_DATA_CAPTURE", COLUMNS("name", "value"), read_variable },
		{ "CUPTI_ACTIVITY_KIND_KERNEL",
		  COLUMNS(WORK, "demangledName", "shortName", "correlationId"), read_kernel },
		{ "CUPTI_ACTIVITY_KIND_MEMCPY", COLUMNS(WORK, "bytes", "copyKind"), read_copy },
		{ "CUPTI_ACTIVITY_KIND_MEMSET", COLUMNS(WORK, "bytes"), read_memset },
		{ "CUPTI_ACTIVITY_KIND_RUNTIME", COLUMNS("start", "correlationId", "globalTid"),
		  read_api_call },
		{ "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", COLUMNS("start"), read_graph },
		{ "NVTX_EVENTS",
		  COLUMNS("start", "end", "globalTid", "eventType", "text", "textId"), read_range },
	};
#undef WORK
	struct reading reading = { export, .all_strings = rs_pool_create() };

	rs_rank_init(&reading.common);
	for (size_t i = 0; i < RS_COUNT_OF(tables); i++)
		export->is_known |= rs_database_scan(database, tables[i].name, tables[i].columns,
						     tables[i].read, &reading);
	RS_EACH(gpu, export->gpus)
		describe(&reading, gpu, path);
	rs_rank_fini(&reading.common);
	rs_pool_close(reading.all_strings);
	rs_map_fini(&reading.strings);
	rs_map_fini(&reading.kept_strings);
	rs_map_fini(&reading.gpus);
	rs_map_fini(&reading.first_gpus);
	rs_map_fini(&reading.launches);
}
