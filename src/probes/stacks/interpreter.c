#include "probes/stacks/interpreter.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "format/bytes.h"
#include "recorder/thread.h"
#include "recorder/warn.h"

/* Offsets that are the same in every version. */
enum {
	OBJECT_TYPE = 8,
	NEXT_THREAD = 8,
	THREAD_INTERPRETER = 16,
	TEXT_LENGTH = 16,
	TEXT_HASH = 24,
	TEXT_STATE = 32,
	/* In the table with which the runtime opens, from 3.13 on. */
	TABLE_FREE_THREADED = 16,
	TABLE_FIRST_INTERPRETER = 40,
	TABLE_FIRST_THREAD = 72,
};

enum {
	TEXT_IS_COMPACT = 0x20,
	TEXT_IS_ASCII = 0x40,
	FRAME_BYTES = 112,
	CODE_BYTES = 144,
	THREAD_BYTES = 184,
	MOST_THREADS_PASSED = 512,
	PTHREAD_BYTES = 1024,
};

static struct iovec span_at(uintptr_t address, size_t length)
{
	return (struct iovec){ (void *)address,
			       length }; // NOLINT(performance-no-int-to-ptr): for the kernel
}

/* Returns how many of the pieces were read, which are all of one length. */
static size_t peek_all(pid_t pid, const struct iovec *pieces, size_t count, void *bytes)
{
	struct iovec here = { bytes, count * pieces->iov_len };
	long length = count ? syscall(SYS_process_vm_readv, pid, &here, 1, pieces, count, 0) : 0;

	return length > 0 ? (size_t)length / pieces->iov_len : 0;
}

bool rs_peek(pid_t pid, uintptr_t address, void *bytes, size_t length)
{
	struct iovec piece = span_at(address, length);

	return !length || (address && peek_all(pid, &piece, 1, bytes));
}

uintptr_t rs_peek_word(const struct rs_interpreter *python, uintptr_t address)
{
	uintptr_t word = 0;

	return rs_peek(python->pid, address, &word, sizeof word) ? word : 0;
}

/* glibc keeps a thread's id in its pthread structure, at a place that it does not publish. */
static int find_id_in_pthread(pid_t pid)
{
	pid_t words[PTHREAD_BYTES / sizeof(pid_t)] = { 0 };

	rs_peek(pid, (uintptr_t)pthread_self(), words, sizeof words);
	for (size_t i = 0; i < sizeof words / sizeof *words; i++)
		if (words[i] == (pid_t)rs_thread_id())
			return (int)(i * sizeof *words);
	return -1;
}

static bool read_table(struct rs_interpreter *own)
{
	own->first_interpreter = (int)rs_peek_word(own, own->runtime + TABLE_FIRST_INTERPRETER);
	own->first_thread = (int)rs_peek_word(own, own->runtime + TABLE_FIRST_THREAD);
	return !rs_peek_word(own, own->runtime + TABLE_FREE_THREADED);
}

bool rs_interpreter_find(struct rs_interpreter *own)
{
	const char *(*get_version)(void) =
		(const char *(*)(void))dlsym(RTLD_DEFAULT, "Py_GetVersion");
	void *runtime = dlsym(RTLD_DEFAULT, "_PyRuntime");
	const char *version = get_version ? get_version() : "";
	Dl_info file = { 0 };

	*own = (struct rs_interpreter){
		strncmp(version, "3.", 2) == 0
			? rs_python_layout_of((int)strtol(version + 2, NULL, 10))
			: NULL,
		getpid(),
		runtime && dladdr(runtime, &file) ? (uintptr_t)file.dli_fbase : 0,
		(uintptr_t)runtime,
		(uintptr_t)dlsym(RTLD_DEFAULT, "PyCode_Type"),
		(uintptr_t)dlsym(RTLD_DEFAULT, "PyUnicode_Type"),
	};
	dlerror(); /* the job must not find our error */
	if (!get_version)
		return false;
	if (own->layout) {
		own->first_interpreter = own->layout->first_interpreter;
		own->first_thread = own->layout->first_thread;
	}
	if (!own->layout || !runtime || (own->first_thread < 0 && !read_table(own))) {
		rs_warn(RS_TROUBLE_STACKS,
			"no stacks are sampled in this build of Python %.*s; use CPython 3.9 to "
			"3.14, with the GIL",
			(int)strcspn(version, " "), version);
		return false;
	}
	if (!rs_peek_word(own, own->code_type + OBJECT_TYPE)) {
		rs_warn(RS_TROUBLE_STACKS,
			"no stacks are sampled, as this process may not call process_vm_readv; "
			"allow it in the container's seccomp profile");
		return false;
	}
	own->id_in_pthread = find_id_in_pthread(own->pid);
	return true;
}

struct rs_interpreter rs_interpreter_moved(const struct rs_interpreter *own, pid_t pid,
					   uintptr_t base)
{
	struct rs_interpreter moved = *own;

	moved.pid = pid;
	moved.base = base;
	moved.runtime += base - own->base;
	moved.code_type += base - own->base;
	moved.text_type += base - own->base;
	return moved;
}

static pid_t id_of(const struct rs_interpreter *python, const char *state)
{
	uintptr_t id = rs_word_at(state, python->layout->thread_id);

	if (python->layout->minor_version >= 11)
		return (pid_t)id;
	return python->id_in_pthread < 0
		       ? 0
		       : (pid_t)rs_peek_word(python, id + (uintptr_t)python->id_in_pthread);
}

size_t rs_interpreter_threads(const struct rs_interpreter *python, struct rs_python_thread *threads,
			      size_t most)
{
	uintptr_t interpreter =
		rs_peek_word(python, python->runtime + (uintptr_t)python->first_interpreter);
	uintptr_t next =
		interpreter ? rs_peek_word(python, interpreter + (uintptr_t)python->first_thread)
			    : 0;
	char state[THREAD_BYTES];
	size_t count = 0;

	for (int passed = 0; next && passed < MOST_THREADS_PASSED; passed++) {
		if (!rs_peek(python->pid, next, state, sizeof state) ||
		    rs_word_at(state, THREAD_INTERPRETER) != interpreter)
			return 0;
		count -= count == most;
		threads[count++] =
			(struct rs_python_thread){ next, rs_word_at(state, python->layout->handled),
						   id_of(python, state) };
		next = rs_word_at(state, NEXT_THREAD);
	}
	return count;
}

bool rs_interpreter_read_code(const struct rs_interpreter *python, struct rs_stack *stack)
{
	static char codes[RS_DEEPEST_STACK][CODE_BYTES];
	static uint64_t hashes[RS_DEEPEST_STACK];
	static struct iovec pieces[RS_DEEPEST_STACK];
	const struct rs_python_layout *layout = python->layout;
	size_t depth = stack->depth;

	for (size_t i = 0; i < depth; i++)
		pieces[i] = span_at(stack->places[i].code, CODE_BYTES);
	if (peek_all(python->pid, pieces, depth, codes) < depth)
		return false;
	for (size_t i = 0; i < depth; i++) {
		struct rs_place *place = &stack->places[i];
		if (rs_word_at(codes[i], OBJECT_TYPE) != python->code_type)
			return false;
		place->file = rs_word_at(codes[i], layout->file);
		place->name = rs_word_at(codes[i], layout->name);
		place->line_table = rs_word_at(codes[i], layout->line_table);
		place->first_line = rs_int_at(codes[i], layout->first_line);
		pieces[i] = span_at(place->name + TEXT_HASH, sizeof *hashes);
	}
	if (peek_all(python->pid, pieces, depth, hashes) < depth)
		return false;
	for (size_t i = 0; i < depth; i++) {
		struct rs_place *place = &stack->places[i];
		const uint64_t parts[] = {
			place->code,       place->instruction,          place->file,
			place->line_table, (uint64_t)place->first_line, hashes[i]
		};
		place->key = rs_checksum(parts, sizeof parts);
	}
	return true;
}

static uintptr_t top_frame(const struct rs_interpreter *python, uintptr_t thread)
{
	uintptr_t top = rs_peek_word(python, thread + (uintptr_t)python->layout->top);

	return top && python->layout->top_again >= 0
		       ? rs_peek_word(python, top + (uintptr_t)python->layout->top_again)
		       : top;
}

bool rs_interpreter_stack(const struct rs_interpreter *python, uintptr_t thread,
			  struct rs_stack *stack)
{
	static char frames[RS_DEEPEST_STACK][FRAME_BYTES], again[RS_DEEPEST_STACK][FRAME_BYTES];
	static struct iovec pieces[RS_DEEPEST_STACK];
	const struct rs_python_layout *layout = python->layout;
	size_t count = 0;

	for (uintptr_t frame = top_frame(python, thread); frame && count < RS_DEEPEST_STACK;
	     frame = rs_word_at(frames[count++], layout->caller)) {
		pieces[count] = span_at(frame, FRAME_BYTES);
		if (!rs_peek(python->pid, frame, frames[count], FRAME_BYTES))
			return false;
	}
	if (peek_all(python->pid, pieces, count, again) < count)
		return false;
	/* The thread runs on. A frame is sound if all its callers stood still between the two
	 * reads. */
	stack->depth = 0;
	for (size_t i = count; i--;) {
		uint64_t instruction = rs_frame_place(layout, frames[i]);
		if (rs_frame_code(layout, frames[i]) != rs_frame_code(layout, again[i]) ||
		    rs_word_at(frames[i], layout->caller) != rs_word_at(again[i], layout->caller))
			break;
		if (!rs_frame_is_of_function(layout, frames[i]))
			continue;
		stack->places[stack->depth++] =
			(struct rs_place){ rs_frame_code(layout, frames[i]), instruction };
		if (instruction != rs_frame_place(layout, again[i]))
			break;
	}
	return !count || (stack->depth && rs_interpreter_read_code(python, stack));
}

/* Python keeps a byte of a file's name that is no UTF-8 as a lone surrogate. */
static char *put_utf8(char *at, uint32_t point)
{
	int more = point < 0x80 || (point & ~0x7fU) == 0xdc80 ? 0
		   : point < 0x800                            ? 1
		   : point < 0x10000                          ? 2
							      : 3;

	*at++ = (char)(more ? 0xff80U >> more | point >> 6 * more : point);
	while (more--)
		*at++ = (char)(0x80 | (point >> 6 * more & 0x3f));
	return at;
}

bool rs_interpreter_text(const struct rs_interpreter *python, uintptr_t object,
			 char text[RS_LONGEST_TEXT])
{
	char head[TEXT_STATE + 4], units[4 * RS_LONGEST_TEXT], *at = text;

	if (!rs_peek(python->pid, object, head, sizeof head) ||
	    rs_word_at(head, OBJECT_TYPE) != python->text_type)
		return false;
	size_t length = rs_word_at(head, TEXT_LENGTH), width = head[TEXT_STATE] >> 2 & 7;
	int offset = head[TEXT_STATE] & TEXT_IS_ASCII ? python->layout->ascii_text
						      : python->layout->wide_text;
	length = length < RS_LONGEST_TEXT ? length : RS_LONGEST_TEXT;
	if (!(head[TEXT_STATE] & TEXT_IS_COMPACT) || width > 4 ||
	    !rs_peek(python->pid, object + (uintptr_t)offset, units, length * width))
		return false;
	for (size_t i = 0; i < length && at + 4 < text + RS_LONGEST_TEXT; i++) {
		uint32_t point = 0;
		memcpy(&point, units + i * width, width);
		at = put_utf8(at, point);
	}
	*at = 0;
	return true;
}
