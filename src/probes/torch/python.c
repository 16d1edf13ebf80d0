#include "probes/torch/python.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format/mounts.h"
#include "probes/torch/frames.h"
#include "recorder/spawn.h"
#include "recorder/table.h"
#include "recorder/warn.h"

enum {
	DEEPEST_STACK = 64,
	KNOWN_CODES = 256,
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
	const struct rs_frame_layout *layout; /* or NULL */
	bool has_gil, is_attached;
} attached;

/* It holds references, so that an address cannot come to mean another code object. */
struct known_code {
	void *code, *file_object;
	const char *file;
	bool is_users, is_autograd, is_c10d;
	uint8_t next_line;
	struct known_line {
		uint64_t place;
		int line;
	} lines[KNOWN_LINES];
};

static _Thread_local struct known_code known_codes[KNOWN_CODES];

static struct known_code *place_for(struct known_code *codes, const void *code)
{
	return &codes[(uintptr_t)code * 0x9e3779b97f4a7c15U >> 56];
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
	attached.layout = rs_frame_layout_of(minor_version);
	RS_RELEASE(attached.is_attached, attached.torch_folder && attached.probe_folder);
	return attached.is_attached;
}

static const char *inside(const char *file, const char *folder)
{
	return strncmp(file, folder, strlen(folder)) == 0 ? file + strlen(folder) : NULL;
}

static bool is_users_file(const char *file)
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

static const struct known_code *code_of(void *frame)
{
	void *code = python.code_of(frame);
	struct known_code *known = place_for(known_codes, code);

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
	known->is_users = is_users_file(known->file);
	return known;
}

/* By hand, as snprintf would cost as much as finding the frame. A long path keeps its end. */
static void write_site(char *site, size_t size, const char *file, int line)
{
	char digits[16], *end = digits + sizeof digits, *start = end;
	unsigned rest = line > 0 ? (unsigned)line : 0;

	*--start = 0;
	do
		*--start = (char)('0' + rest % 10);
	while (rest /= 10);
	*--start = ':';
	size_t tail = (size_t)(end - start), length = strlen(file);
	size_t kept = length < size - tail ? length : size - tail;
	memcpy(mempcpy(site, file + length - kept, kept), start, tail);
}

/* The thread's innermost frame of the user's, if all the code up to there is known. */
static const char *known_users_frame(const void *thread, struct known_code **code,
				     bool *is_from_c10d)
{
	const struct rs_frame_layout *layout = attached.layout;
	struct known_code *codes = known_codes;
	const char *frame = layout ? rs_frame_top(layout, thread) : NULL;

	for (int depth = 0; frame && depth < DEEPEST_STACK; depth++) {
		const void *object = rs_pointer_at(frame, layout->code);
		*code = place_for(codes, object);
		if ((*code)->code != object)
			return NULL;
		*is_from_c10d |= (*code)->is_c10d;
		if ((*code)->is_users)
			return frame;
		frame = rs_frame_caller(layout, frame);
	}
	return NULL;
}

static bool recall_site(const void *thread, char *site, size_t size, bool *is_from_c10d)
{
	struct known_code *code = NULL;
	const char *frame = known_users_frame(thread, &code, is_from_c10d);
	uint64_t place = frame ? rs_frame_place(attached.layout, frame) : 0;

	for (size_t i = 0; frame && i < KNOWN_LINES; i++)
		if (code->lines[i].line && code->lines[i].place == place) {
			write_site(site, size, code->file, code->lines[i].line);
			return true;
		}
	return false;
}

/* Only where the frames as we read them lead to the same code as Python's own functions did. */
static void remember_line(const void *thread, const struct known_code *users, int line)
{
	struct known_code *code = NULL;
	const char *frame = known_users_frame(thread, &code, &(bool){ false });

	if (frame && code == users)
		code->lines[code->next_line++ % KNOWN_LINES] =
			(struct known_line){ rs_frame_place(attached.layout, frame), line };
}

static bool find_site(void *thread, bool only_in_backward, char *site, size_t size,
		      bool *is_from_c10d)
{
	void *frame = python.top_frame(thread);

	for (int depth = 0; frame && depth < DEEPEST_STACK && !*site; depth++) {
		const struct known_code *code = code_of(frame);
		if (only_in_backward && !depth && !code->is_autograd)
			break;
		*is_from_c10d |= code->is_c10d;
		if (code->is_users) {
			int line = python.line_of(frame);
			write_site(site, size, code->file, line);
			if (!only_in_backward)
				remember_line(thread, code, line);
		}
		void *caller = *site ? NULL : python.caller_of(frame);
		python.release(frame);
		frame = caller;
	}
	python.release(frame);
	return *site;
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
	/* Autograd's threads have no user's frame, but the caller of backward() waits for them. */
	if (!python.pending_error() && !find_site(own, false, site, size, &is_from_c10d) &&
	    attached.has_gil)
		for (void *thread = python.first_thread(python.interpreter_of(own)); thread;
		     thread = python.next_thread(thread))
			if (thread != own && find_site(thread, true, site, size, &is_from_c10d))
				break;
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

int rs_python_spawn(char *const *arguments, char *const *environment, int fd)
{
	return rs_spawn_detached(arguments, environment, fd);
}

int rs_python_is_local(const char *path)
{
	return rs_is_local(path);
}
