/* Reading events. Most are of no use, and are passed over as soon as that is plain. */
#include "base/decimal.h"
#include "import/json/plain.h"
#include "import/kineto/trace.h"

enum category {
	OTHER,
	OPERATOR,
	ANNOTATION,
	PYTHON,
	RUNTIME,
	COPY,
	KERNEL,
};

enum {
	SAW_PHASE = 1,
	SAW_CATEGORY = 2,
	SAW_NAME = 4,
	SAW_ALL = 7,
	NS_DECIMALS = 3,
};

struct reading {
	struct rs_kineto_event event;
	unsigned seen;
	char phase;
	enum category category;
};

/* The categories with capitals are from before PyTorch 1.12. */
static enum category category_of(struct rs_slice name)
{
	if (rs_slice_is(name, "cpu_op") || rs_slice_is(name, "Operator"))
		return OPERATOR;
	if (rs_slice_is(name, "cuda_runtime") || rs_slice_is(name, "cuda_driver") ||
	    rs_slice_is(name, "Runtime"))
		return RUNTIME;
	if (rs_slice_is(name, "kernel") || rs_slice_is(name, "Kernel"))
		return KERNEL;
	if (rs_slice_is(name, "python_function"))
		return PYTHON;
	if (rs_slice_is(name, "gpu_memcpy") || rs_slice_is(name, "gpu_memset") ||
	    rs_slice_is(name, "Memcpy") || rs_slice_is(name, "Memset"))
		return COPY;
	return rs_slice_is(name, "user_annotation") ? ANNOTATION : OTHER;
}

/* Old traces file annotations as operators, so an event's role is read from its name. */
static enum rs_kineto_role role_on_host(struct rs_slice name, enum category category)
{
	if (rs_slice_starts(name, "aten::"))
		return category == ANNOTATION ? RS_KINETO_RANGE : RS_KINETO_IGNORED;
	if (rs_slice_starts(name, "c10d::"))
		return RS_KINETO_OPERATOR;
	if (rs_slice_is(name, "record_param_comms"))
		return RS_KINETO_PARAMETERS;
	if ((rs_slice_starts(name, "nccl:") || rs_slice_starts(name, "gloo:")) && name.length > 5 &&
	    name.at[5] != ':')
		return RS_KINETO_WORK;
	if (rs_slice_starts(name, "ProfilerStep#"))
		return RS_KINETO_STEP;
	return category == ANNOTATION || rs_slice_starts(name, "Optimizer.") ||
			       rs_slice_starts(name, "enumerate(DataLoader)")
		       ? RS_KINETO_RANGE
		       : RS_KINETO_IGNORED;
}

/* As cudaLaunchKernel, cuLaunchKernelEx, hipExtModuleLaunchKernel or cudaGraphLaunch. */
static bool is_launch(struct rs_slice name)
{
	const char *letter = memchr(name.at, 'L', name.length);

	return letter &&
	       rs_slice_starts(
		       (struct rs_slice){ letter, name.length - (size_t)(letter - name.at) },
		       "Launch");
}

static enum rs_kineto_role role_of(struct rs_kineto_trace *trace, const struct reading *reading)
{
	struct rs_slice name = reading->event.name;

	if (reading->phase == 'M' && rs_slice_is(name, "process_name"))
		return RS_KINETO_PROCESS_NAME;
	if (reading->phase != 'X' || reading->category == OTHER)
		return RS_KINETO_IGNORED;
	trace->is_kineto = true;
	switch (reading->category) {
	case PYTHON:
		return rs_kineto_is_users_frame(name) ? RS_KINETO_FRAME : RS_KINETO_IGNORED;
	case RUNTIME:
		return is_launch(name) ? RS_KINETO_LAUNCH : RS_KINETO_IGNORED;
	case COPY:
		return RS_KINETO_COPY;
	case KERNEL:
		return rs_kineto_name(trace, name)->is_comm ? RS_KINETO_COMM_KERNEL
							    : RS_KINETO_KERNEL;
	default:
		return role_on_host(name, reading->category);
	}
}

static uint64_t identity_of(struct rs_slice text)
{
	int64_t number;

	return rs_decimal_parse(text, 0, &number) ? (uint64_t)number
						  : rs_hash_bytes(text.at, text.length);
}

enum field {
	NO_FIELD,
	PHASE,
	CATEGORY,
	NAME,
	PROCESS,
	THREAD,
	START,
	DURATION,
	ARGUMENTS,
	/* Within the arguments. */
	CORRELATION,
	DEVICE,
	STREAM,
	BYTES,
	RANK,
};

static inline enum field field_of(struct rs_slice key)
{
	return rs_slice_is(key, "ph")     ? PHASE
	       : rs_slice_is(key, "cat")  ? CATEGORY
	       : rs_slice_is(key, "name") ? NAME
	       : rs_slice_is(key, "pid")  ? PROCESS
	       : rs_slice_is(key, "tid")  ? THREAD
	       : rs_slice_is(key, "ts")   ? START
	       : rs_slice_is(key, "dur")  ? DURATION
	       : rs_slice_is(key, "args") ? ARGUMENTS
					  : NO_FIELD;
}

static inline enum field argument_of(struct rs_slice key)
{
	return rs_slice_is(key, "correlation") ? CORRELATION
	       : rs_slice_is(key, "device")    ? DEVICE
	       : rs_slice_is(key, "stream")    ? STREAM
	       : rs_slice_is(key, "bytes")     ? BYTES
	       : rs_slice_is(key, "rank")      ? RANK
					       : NO_FIELD;
}

static inline void take_field(struct reading *reading, enum field field, struct rs_slice text)
{
	struct rs_kineto_event *event = &reading->event;

	if (field == PHASE) {
		reading->phase = (char)(text.length == 1 ? *text.at : 0);
		reading->seen |= SAW_PHASE;
	} else if (field == CATEGORY) {
		reading->category = category_of(text);
		reading->seen |= SAW_CATEGORY;
	} else if (field == NAME) {
		event->name = text;
		reading->seen |= SAW_NAME;
	} else if (field == PROCESS) {
		event->process = identity_of(text);
	} else if (field == THREAD) {
		event->thread = identity_of(text);
	} else if (field == START) {
		rs_decimal_parse(text, NS_DECIMALS, &event->start_ns);
	} else if (field == DURATION) {
		rs_decimal_parse(text, NS_DECIMALS, &event->duration_ns);
	}
}

static inline void take_argument(struct rs_kineto_event *event, enum field field,
				 struct rs_slice text)
{
	if (field == CORRELATION)
		rs_decimal_parse(text, 0, &event->correlation);
	else if (field == DEVICE)
		event->device = rs_kineto_small_number(text);
	else if (field == STREAM)
		event->stream = rs_kineto_small_number(text);
	else if (field == BYTES)
		rs_decimal_parse(text, 0, &event->bytes);
	else if (field == RANK)
		event->rank = rs_kineto_small_number(text);
}

static const struct reading nothing_read = {
	.event = { .name = { "", 0 },
		   .start_ns = RS_NO_TIME,
		   .duration_ns = -1,
		   .correlation = -1,
		   .rank = -1,
		   .device = -1,
		   .stream = -1 },
};

static bool needs_care(const struct rs_kineto_event *event)
{
	return event->role == RS_KINETO_PROCESS_NAME || event->role >= RS_KINETO_OPERATOR;
}

/* The fast path. It returns false and keeps nothing if the event needs the tolerant reader. */
static bool read_plainly(struct rs_kineto_trace *trace, struct rs_json_plain *object)
{
	struct reading reading = nothing_read;
	struct rs_kineto_event *event = &reading.event;
	struct rs_slice key;

	while (rs_json_plain_key(object, &key)) {
		enum field field = field_of(key);
		if (field == ARGUMENTS && rs_json_plain_object(object)) {
			while (rs_json_plain_key(object, &key))
				take_argument(event, argument_of(key), rs_json_plain_text(object));
			continue;
		}
		take_field(&reading, field, rs_json_plain_text(object));
		if (field == NO_FIELD || field > NAME || object->is_odd)
			continue;
		if (field == PHASE && reading.phase != 'X' && reading.phase != 'M')
			return true;
		if (reading.seen != SAW_ALL)
			continue;
		event->role = role_of(trace, &reading);
		if (event->role == RS_KINETO_IGNORED || needs_care(event))
			return !needs_care(event);
	}
	if (object->is_odd || reading.seen != SAW_ALL)
		return false;
	rs_kineto_keep(trace, event, NULL);
	return true;
}

static void read_arguments(struct rs_kineto_trace *trace, struct rs_kineto_event *event,
			   struct rs_kineto_account *account)
{
	struct rs_slice key;

	for (bool more = rs_json_object(trace->json); more && rs_json_key(trace->json, &key);) {
		enum field field = argument_of(key);
		if (field == NO_FIELD)
			rs_kineto_read_argument(trace, key, account);
		else
			take_argument(event, field, rs_json_text(trace->json));
	}
}

static struct rs_slice copy_name(struct rs_kineto_trace *trace, struct rs_slice name)
{
	RS_RESERVE(trace->name_copy, name.length + 1);
	return (struct rs_slice){ memcpy(trace->name_copy.items, name.at, name.length),
				  name.length };
}

static void read_with_care(struct rs_kineto_trace *trace)
{
	struct rs_json_reader *json = trace->json;
	struct reading reading = nothing_read;
	struct rs_kineto_account account;
	struct rs_slice key;

	rs_kineto_account_init(&account);
	for (bool more = rs_json_object(json); more && rs_json_key(json, &key);) {
		enum field field = field_of(key);
		if (field == ARGUMENTS)
			read_arguments(trace, &reading.event, &account);
		else if (field == NAME)
			take_field(&reading, field, copy_name(trace, rs_json_text(json)));
		else
			take_field(&reading, field, rs_json_text(json));
	}
	reading.event.role = json->trouble ? RS_KINETO_IGNORED : role_of(trace, &reading);
	if (reading.event.role != RS_KINETO_IGNORED)
		rs_kineto_keep(trace, &reading.event, &account);
}

void rs_kineto_read_events(struct rs_kineto_trace *trace)
{
	struct rs_json_reader *json = trace->json;
	struct rs_json_plain object;

	for (bool more = rs_json_array(json); more && rs_json_item(json);)
		if (rs_json_plain_begin(json, &object) && read_plainly(trace, &object))
			rs_json_plain_pass(json, &object);
		else
			read_with_care(trace);
}
