#include "probes/torch/python.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format/python_files.h"
#include "probes/torch/frames.h"
#include "recorder/entries.h"
#include "recorder/names.h"
#include "recorder/spawn.h"
#include "recorder/thread.h"
#include "recorder/warn.h"
#include "store/mounts.h"

enum {
	DEEPEST_STACK = 128,
	KNOWN_CODES = 512,
	PLACES_TRIED = 8,
	LONGEST_VIA = 64,
	KNOWN_LINES = 4, /* of each */
};

/* Python 3.9 and later. Objects, frames and thread states are opaque here. */
static struct {
	int (*is_initialized)(void);
	int (*is_finalizing)(void);
	void *(*own_thread)(void);
	int (*take_gil)(void);
	void (*release_gil)(int);
	void *(*interpreter_of)(void *thread);
	void *(*first_thread)(void *interpreter);
	void *(*next_thread)(void *thread);
	void *(*top_frame)(void *thread);
	void *(*caller_of)(void *frame);
	void *(*code_of)(void *frame);
	int (*line_of)(void *frame);
	void *(*attribute)(void *object, const char *name);
	void *(*item)(void *dictionary, const char *key);
	const char *(*text_of)(void *string);
	long (*number_of)(void *integer);
	void (*release)(void *object);
	void *(*pending_error)(void);
	void (*clear_error)(void);
} python;

static struct {
	char *torch_folder, *probe_folder;
	const struct rs_python_layout *layout;   /* or NULL */
	int (*stop_gc)(void), (*start_gc)(void); /* from 3.10 on */
	bool has_gil, is_attached;
} attached;

/* It holds references, so that an address cannot come to mean another code object. */
struct known_code {
	void *code, *file_object;
	const char *file;
	char via[LONGEST_VIA]; /* of a framework's: as " via accelerate.backward" */
	bool is_users, is_autograd, is_c10d;
	uint8_t next_line;
	struct known_line {
		uint64_t place;
		int line;
	} lines[KNOWN_LINES];
};

static _Thread_local struct known_code known_codes[KNOWN_CODES];

/* A code object's slot in the cache: its own, a free one, or else one to evict. */
static struct known_code *place_for(struct known_code *codes, uintptr_t code)
{
	size_t first = code * 0x9e3779b97f4a7c15U >> 48;

	for (size_t at = first; at < first + PLACES_TRIED; at++)
		if ((uintptr_t)codes[at % KNOWN_CODES].code == code ||
		    !codes[at % KNOWN_CODES].code)
			return &codes[at % KNOWN_CODES];
	return &codes[first % KNOWN_CODES];
}

int rs_python_attach(const char *torch_folder, const char *probe_folder, int has_gil,
		     int minor_version)
{
	static const char *const symbols[] = {
		"Py_IsInitialized",
		"Py_IsFinalizing",
		"PyGILState_GetThisThreadState",
		"PyGILState_Ensure",
		"PyGILState_Release",
		"PyThreadState_GetInterpreter",
		"PyInterpreterState_ThreadHead",
		"PyThreadState_Next",
		"PyThreadState_GetFrame",
		"PyFrame_GetBack",
		"PyFrame_GetCode",
		"PyFrame_GetLineNumber",
		"PyObject_GetAttrString",
		"PyDict_GetItemString",
		"PyUnicode_AsUTF8",
		"PyLong_AsLong",
		"Py_DecRef",
		"PyErr_Occurred",
		"PyErr_Clear",
	};
	void *found[sizeof symbols / sizeof *symbols];
	_Static_assert(sizeof found == sizeof python, "a symbol for each function, in order");

	if (attached.is_attached)
		return 1;
	for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
		char older_name[64];
		snprintf(older_name, sizeof older_name, "_%s", symbols[i]);
		found[i] = dlsym(RTLD_DEFAULT, symbols[i]);
		found[i] = found[i] ? found[i] : dlsym(RTLD_DEFAULT, older_name);
		if (!found[i])
			return 0;
	}
	memcpy(&python, found, sizeof python);
	attached.torch_folder = strdup(torch_folder);
	attached.probe_folder = strdup(probe_folder);
	attached.has_gil = has_gil;
	*(void **)&attached.stop_gc = dlsym(RTLD_DEFAULT, "PyGC_Disable");
	*(void **)&attached.start_gc = dlsym(RTLD_DEFAULT, "PyGC_Enable");
	attached.layout = rs_python_layout_of(minor_version);
	RS_RELEASE(attached.is_attached, attached.torch_folder && attached.probe_folder);
	return attached.is_attached;
}

static const char *inside(const char *file, const char *folder)
{
	return strncmp(file, folder, strlen(folder)) == 0 ? file + strlen(folder) : NULL;
}

static bool is_outside_torch(const char *file)
{
	/* Decorators and generated code stand between the user and PyTorch. */
	static const char *const wrappers[] = {
		"/typing_extensions.py", "/contextlib.py",  "/functools.py",
		"/_py_warnings.py",      "/warnings.py",    "/threading.py",
		"/torchinductor_",       "<eval_with_key>", "<frozen "
	};

	for (size_t i = 0; i < sizeof wrappers / sizeof *wrappers; i++)
		if (strstr(file, wrappers[i]))
			return false;
	return *file && !inside(file, attached.torch_folder) &&
	       !inside(file, attached.probe_folder);
}

/* A framework's frame is the site only where no frame of the user's lies outside it. */
static void name_framework(struct known_code *known)
{
	const char *package = rs_file_package(known->file);
	void *name = python.attribute(known->code, "co_name");
	const char *function = name ? python.text_of(name) : NULL;

	known->is_users = false;
	if (!function)
		python.clear_error();
	else if (package)
		snprintf(known->via, sizeof known->via, RS_SITE_VIA "%.*s.%s",
			 (int)strcspn(package, "/."), package, function);
	python.release(name);
}

static const struct known_code *code_of(void *frame)
{
	void *code = python.code_of(frame);
	struct known_code *known = place_for(known_codes, (uintptr_t)code);

	if (known->code == code) {
		python.release(code);
		return known;
	}
	python.release(known->code);
	python.release(known->file_object);
	*known = (struct known_code){ code };
	known->file_object = python.attribute(code, "co_filename");
	known->file = known->file_object ? python.text_of(known->file_object) : NULL;
	if (!known->file) {
		python.clear_error();
		known->file = "";
	}
	const char *in_torch = inside(known->file, attached.torch_folder);
	known->is_autograd = in_torch && inside(in_torch, "autograd/");
	known->is_c10d = in_torch && strcmp(in_torch, "distributed/distributed_c10d.py") == 0;
	known->is_users = is_outside_torch(known->file);
	if (known->is_users && !rs_file_is_users(known->file))
		name_framework(known);
	return known;
}

/* By hand, as snprintf would cost as much as finding the frame. A long path keeps its end. */
static void write_site(char *site, size_t size, const char *file, int line, const char *via)
{
	char digits[16], *end = digits + sizeof digits, *start = end;
	unsigned rest = line > 0 ? (unsigned)line : 0;

	do
		*--start = (char)('0' + rest % 10);
	while (rest /= 10);
	*--start = ':';
	size_t tail = (size_t)(end - start), length = strlen(file),
	       room = size - tail - strlen(via) - 1;
	size_t kept = length < room ? length : room;
	stpcpy(mempcpy(mempcpy(site, file + length - kept, kept), start, tail), via);
}

/* The innermost frame of the user's, and within that the innermost of a framework's. */
struct site {
	const char *frame, *via;
	struct known_code *code;
	bool is_from_c10d;
};

/* The call site from the cache alone. It has no frame if any code on the way is not cached. */
static struct site known_site(const void *thread)
{
	const struct rs_python_layout *layout = attached.layout;
	struct known_code *codes = known_codes;
	const char *frame = layout ? rs_frame_top(layout, thread) : NULL;
	struct site found = { .via = "" };

	for (int depth = 0; frame && depth < DEEPEST_STACK;
	     depth++, frame = rs_frame_caller(layout, frame)) {
		struct known_code *code = place_for(codes, rs_frame_code(layout, frame));
		if ((uintptr_t)code->code != rs_frame_code(layout, frame))
			return (struct site){ 0 };
		found.is_from_c10d |= code->is_c10d;
		if (code->is_users)
			return (struct site){ frame, found.code ? found.code->via : "", code,
					      found.is_from_c10d };
		if (*code->via && !found.code)
			found = (struct site){ frame, "", code, found.is_from_c10d };
	}
	return found;
}

static bool recall_site(const void *thread, char *site, size_t size, bool *is_from_c10d)
{
	struct site known = known_site(thread);
	uint64_t place = known.frame ? rs_frame_place(attached.layout, known.frame) : 0;

	*is_from_c10d |= known.is_from_c10d;
	for (size_t i = 0; known.frame && i < KNOWN_LINES; i++)
		if (known.code->lines[i].line && known.code->lines[i].place == place) {
			write_site(site, size, known.code->file, known.code->lines[i].line,
				   known.via);
			return true;
		}
	return false;
}

/* Caches a line only if our reading of the frames found the same code as Python's own functions. */
static void remember_line(const void *thread, const void *code, int line)
{
	struct site known = known_site(thread);

	if (known.frame && known.code->code == code)
		known.code->lines[known.code->next_line++ % KNOWN_LINES] =
			(struct known_line){ rs_frame_place(attached.layout, known.frame), line };
}

static bool find_site(void *thread, bool only_in_backward, char *site, size_t size,
		      bool *is_from_c10d)
{
	void *frame = python.top_frame(thread), *found = NULL;
	char via[LONGEST_VIA] = "";
	int line = 0;

	for (int depth = 0; frame && depth < DEEPEST_STACK; depth++) {
		const struct known_code *code = code_of(frame);
		if (only_in_backward && !depth && !code->is_autograd)
			break;
		*is_from_c10d |= code->is_c10d;
		if (code->is_users || (*code->via && !found)) {
			found = code->code;
			line = python.line_of(frame);
			write_site(site, size, code->file, line, via);
			memcpy(via, code->via, sizeof via);
		}
		void *caller = code->is_users ? NULL : python.caller_of(frame);
		python.release(frame);
		frame = caller;
	}
	python.release(frame);
	if (found && !only_in_backward)
		remember_line(thread, found, line);
	return found;
}

/* The oldest for NULL. `than` is only compared, as its thread may have ended. */
static void *newer_thread(void *interpreter, const void *than)
{
	void *thread = python.first_thread(interpreter);

	while (thread && python.next_thread(thread) != than)
		thread = python.next_thread(thread);
	return thread;
}

/* Autograd's threads have no user's frame, but the caller of backward() waits for them. */
static void find_site_of_backward(void *own, char *site, size_t size, bool *is_from_c10d)
{
	/* Before 3.12, asking for a frame can start a collection, which lets that frame run on. */
	bool restarts_gc = attached.stop_gc && attached.start_gc && attached.stop_gc();

	for (void *thread = NULL; (thread = newer_thread(python.interpreter_of(own), thread));) {
		/* In 3.11 a thread with no GIL lists its state before it fills that in. */
		bool may_have_frames =
			!attached.layout || rs_pointer_at(thread, attached.layout->top);
		if (thread != own && may_have_frames &&
		    find_site(thread, true, site, size, is_from_c10d))
			break;
	}
	if (restarts_gc)
		attached.start_gc();
}

int rs_python_site(char *site, size_t size)
{
	bool is_from_c10d = false;

	*site = 0;
	if (!RS_ACQUIRE(attached.is_attached) || !python.is_initialized() || python.is_finalizing())
		return 0;
	void *own = python.own_thread();
	if (!own || recall_site(own, site, size, &is_from_c10d))
		return is_from_c10d;
	int gil = python.take_gil();
	if (!python.pending_error() && !find_site(own, false, site, size, &is_from_c10d) &&
	    attached.has_gil)
		find_site_of_backward(own, site, size, &is_from_c10d);
	python.release_gil(gil);
	return is_from_c10d;
}

/* The youngest generation is collected all the time, and within microseconds. */
void rs_python_on_collection(void *phase, void *details)
{
	static const char *const names[] = { NULL, "gc generation 1", "gc generation 2" };
	static ringside_range range; /* collections never overlap */

	if (!rs_recording() || !attached.is_attached)
		return;
	void *generation = python.item(details, "generation");
	long number = generation ? python.number_of(generation) : 0;
	if (number < 1 || number > 2)
		return;
	if (strcmp(python.text_of(phase), "start") == 0)
		range = ringside_range_begin(names[number], RINGSIDE_RANGE_GC);
	else
		ringside_range_end(range);
}

void rs_python_warn(const char *message)
{
	rs_warn(RS_TROUBLE_TORCH, "%s", message);
}

static bool futures_are_taken;

void rs_python_future_taken(void)
{
	RS_STORE(futures_are_taken, true);
}

void rs_python_call_returned(ringside_op op, int is_message, int is_delegated)
{
	if (is_message || (!is_delegated && !RS_LOAD(futures_are_taken)))
		ringside_op_detach(op);
}

ringside_range rs_python_wait_begins(void)
{
	return rs_recording() ? ringside_range_begin(NULL, RINGSIDE_RANGE_WAIT) : 0;
}

ringside_range rs_python_connect_begins(const char *name, uint64_t group)
{
	ringside_range range = ringside_range_begin(name, RINGSIDE_RANGE_CONNECT);
	struct rs_span_slot *span = range ? rs_table_find(RS_SPANS, (rs_ref)range) : NULL;

	if (span)
		RS_STORE(span->value, group);
	return range;
}

void rs_python_loader_is_exhausted(void)
{
	uint64_t now = rs_ticks();

	rs_span_add(&(struct rs_span_slot){
		.start = now,
		.end = now,
		.shape = { rs_thread_id(), .name = rs_name("end of data"),
			   .kind = RS_SPAN_DATA_LOADER, .detail = RS_LOADER_IS_EXHAUSTED } });
}

int rs_python_spawn(char *const *arguments, char *const *environment, int fd)
{
	return rs_spawn_detached(arguments, environment, fd);
}

int rs_python_is_local(const char *path)
{
	return rs_is_local(path);
}
