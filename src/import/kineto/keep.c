/* Filing each useful event under its process. */
#include "base/decimal.h"
#include "base/pool.h"
#include "format/kernel_names.h"
#include "import/kineto/trace.h"

/* Weak, but kernels' names run to hundreds of bytes, and a clash only costs time. */
static size_t quick_hash(struct rs_slice text)
{
	uint64_t hash = text.length, word;
	size_t at = 0;

	for (; at + sizeof word <= text.length; at += sizeof word) {
		memcpy(&word, text.at + at, sizeof word);
		hash = (hash << 5 | hash >> 59) + word;
	}
	for (; at < text.length; at++)
		hash = hash * 33 + (unsigned char)text.at[at];
	return (size_t)((hash ^ hash >> 32) * 0x9e3779b97f4a7c15U >> 40);
}

const struct rs_kineto_name *rs_kineto_name(struct rs_kineto_trace *trace, struct rs_slice text)
{
	struct rs_kineto_name *name =
		&trace->recent_names[quick_hash(text) % RS_COUNT_OF(trace->recent_names)];

	if (name->text && name->length == text.length &&
	    memcmp(name->text, text.at, text.length) == 0)
		return name;
	name->text = rs_pool_add(trace->input->model->strings, text.at, text.length);
	name->length = strlen(name->text);
	name->is_comm = rs_kernel_is_of_a_call(name->text);
	name->communicates = rs_kernel_communicates(name->text);
	return name;
}

static struct rs_kineto_process *process_of(struct rs_kineto_trace *trace,
					    const struct rs_kineto_event *event)
{
	struct rs_kineto_process *last =
		trace->processes.count ? &trace->processes.items[trace->last_process] : NULL;

	if (last && last->id == event->process && last->rank == event->rank)
		return last;
	trace->last_process = rs_map_number(&trace->process_numbers,
					    rs_hash_mix(event->process, (uint64_t)event->rank));
	if (trace->last_process == trace->processes.count)
		*RS_PUSH(trace->processes) =
			(struct rs_kineto_process){ .id = event->process, .rank = event->rank };
	return &trace->processes.items[trace->last_process];
}

static bool is_on_gpu(const struct rs_kineto_event *event)
{
	return event->role == RS_KINETO_KERNEL || event->role == RS_KINETO_COMM_KERNEL ||
	       event->role == RS_KINETO_COPY;
}

static uint32_t track_of(const struct rs_kineto_event *event)
{
	return is_on_gpu(event) && event->stream >= 0 ? (uint32_t)event->stream
						      : (uint32_t)event->thread;
}

static void keep_span(struct rs_kineto_trace *trace, struct rs_kineto_process *process,
		      const struct rs_kineto_event *event, enum rs_span_kind kind, int64_t value)
{
	*RS_PUSH(process->spans) = (struct rs_span){
		.start_ns = event->start_ns,
		.end_ns = event->start_ns + event->duration_ns,
		.name = kind == RS_SPAN_STEP ? NULL : rs_kineto_name(trace, event->name)->text,
		.value = (uint64_t)RS_MAX(value, 0),
		.track = track_of(event),
		.op = RS_NONE,
		.peer = -1,
		.kind = (uint8_t)kind,
		.detail = (uint8_t)(is_on_gpu(event) ? RS_MAX(event->device, 0) : 0),
	};
}

static void keep_step(struct rs_kineto_trace *trace, struct rs_kineto_process *process,
		      const struct rs_kineto_event *event)
{
	size_t prefix = strlen("ProfilerStep#");
	struct rs_slice digits = { event->name.at + prefix, event->name.length - prefix };
	int64_t number = -1;

	rs_decimal_parse(digits, 0, &number);
	keep_span(trace, process, event, number < 0 ? RS_SPAN_RANGE : RS_SPAN_STEP, number);
}

static void keep_account(struct rs_kineto_trace *trace, struct rs_kineto_process *process,
			 const struct rs_kineto_event *event, struct rs_kineto_account *account)
{
	account->start_ns = event->start_ns;
	account->end_ns = event->start_ns + event->duration_ns;
	account->name = rs_kineto_name(trace, event->name)->text;
	account->correlation = event->correlation;
	account->track = track_of(event);
	account->device = event->device;
	account->role = event->role;
	*RS_PUSH(process->accounts) = *account;
}

static void keep_in(struct rs_kineto_trace *trace, struct rs_kineto_process *process,
		    const struct rs_kineto_event *event)
{
	if (event->role == RS_KINETO_KERNEL)
		keep_span(trace, process, event,
			  rs_kineto_name(trace, event->name)->communicates ? RS_SPAN_COMM_KERNEL
									   : RS_SPAN_KERNEL,
			  0);
	else if (event->role == RS_KINETO_COMM_KERNEL)
		keep_span(trace, process, event, RS_SPAN_COMM_KERNEL, 0);
	else if (event->role == RS_KINETO_COPY)
		keep_span(trace, process, event, RS_SPAN_COPY, event->bytes);
	else if (event->role == RS_KINETO_STEP)
		keep_step(trace, process, event);
	else if (event->role == RS_KINETO_RANGE)
		keep_span(trace, process, event,
			  rs_slice_starts(event->name, "enumerate(DataLoader)")
				  ? RS_SPAN_DATA_LOADER
				  : RS_SPAN_RANGE,
			  0);
	else if (event->role == RS_KINETO_LAUNCH)
		*RS_PUSH(process->launches) = (struct rs_kineto_launch){
			event->correlation, event->start_ns, track_of(event),
			memchr(event->name.at, 'G', event->name.length)
		};
	else if (event->role == RS_KINETO_FRAME)
		*RS_PUSH(process->frames) = (struct rs_kineto_frame){
			event->start_ns, event->start_ns + event->duration_ns,
			rs_kineto_name(trace, event->name)->text, track_of(event)
		};
}

/* Tools that fuse traces name each process, as in "RANK 2 - GPU". */
static void keep_label(struct rs_kineto_trace *trace, uint64_t process, const char *label)
{
	int32_t rank = label ? rs_kineto_number_after(label, "rank") : -1;

	if (rank >= 0)
		*rs_map_at(&trace->labelled_ranks, process) = (uint64_t)rank;
}

void rs_kineto_keep(struct rs_kineto_trace *trace, const struct rs_kineto_event *event,
		    struct rs_kineto_account *account)
{
	if (event->role == RS_KINETO_PROCESS_NAME) {
		keep_label(trace, event->process, account->name);
		return;
	}
	if (event->start_ns < -RS_KINETO_LONGEST_NS || event->start_ns > RS_KINETO_LATEST_NS ||
	    event->duration_ns < 0 || event->duration_ns > RS_KINETO_LONGEST_NS) {
		trace->untimed_events++;
		return;
	}
	struct rs_kineto_process *process = process_of(trace, event);
	if (!is_on_gpu(event) && event->process <= INT32_MAX)
		process->pid = (int32_t)event->process;
	keep_in(trace, process, event);
	if (event->role >= RS_KINETO_OPERATOR)
		keep_account(trace, process, event, account);
}

#define MOVE(into, from)                                                                           \
	do {                                                                                       \
		if (!(into).count) {                                                               \
			RS_CLEAR(into);                                                            \
			(into) = (from);                                                           \
			(from).items = NULL;                                                       \
		}                                                                                  \
		RS_EACH(item, from)                                                                \
			*RS_PUSH(into) = *item;                                                    \
	} while (0)

void rs_kineto_process_absorb(struct rs_kineto_process *whole, struct rs_kineto_process *part)
{
	whole->pid = whole->pid ? whole->pid : part->pid;
	MOVE(whole->spans, part->spans);
	MOVE(whole->accounts, part->accounts);
	MOVE(whole->launches, part->launches);
	MOVE(whole->frames, part->frames);
	rs_kineto_process_fini(part);
}

void rs_kineto_process_fini(struct rs_kineto_process *process)
{
	RS_CLEAR(process->spans);
	RS_CLEAR(process->accounts);
	RS_CLEAR(process->launches);
	RS_CLEAR(process->frames);
}
