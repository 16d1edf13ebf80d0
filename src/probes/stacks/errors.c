/* Exceptions. One that is pending in a `finally` or an `except` that hangs reaches no hook. */
#include <stdio.h>

#include "format/secrets.h"
#include "probes/stacks/frame_tree.h"
#include "probes/stacks/stacks.h"
#include "recorder/entries.h"
#include "recorder/names.h"

/* Offsets that are the same in every version. */
enum {
	OBJECT_TYPE = 8,
	TUPLE_LENGTH = 16,
	TYPE_NAME = 24,
	TYPE_FLAGS = 168,
	EXCEPTION_ARGUMENTS = 24,
	TRACEBACK_NEXT = 16,
	TRACEBACK_FRAME = 24,
	TRACEBACK_OFFSET = 32,
	FRAME_OF_OBJECT = 24,
};

enum {
	IS_EXCEPTION = 1 << 30,
	MOST_ARGUMENTS = 2, /* an OSError has its number first */
	LONGEST_TYPE = 80,
};

static struct rs_name_quota quota = { .most = 256, .most_bytes = 1 << 17 };
static struct {
	uintptr_t exception, traceback;
	uint64_t since_ticks;
	rs_ref span;
} pending;

/* Gives the instruction as a frame holds it, from an offset in bytes. */
static struct rs_place place_of(const struct rs_interpreter *python, uintptr_t traceback)
{
	const struct rs_python_layout *layout = python->layout;
	uintptr_t frame = rs_peek_word(python, traceback + TRACEBACK_FRAME);
	uint64_t offset = (uint32_t)rs_peek_word(python, traceback + TRACEBACK_OFFSET);

	if (layout->bytecode >= 0)
		frame = rs_peek_word(python, frame + FRAME_OF_OBJECT);
	uintptr_t code = rs_peek_word(python, frame + (uintptr_t)layout->code) & ~RS_CODE_TAG;
	return (struct rs_place){ code, layout->bytecode >= 0
						? code + (uint64_t)layout->bytecode + offset
					: layout->minor_version == 10 ? offset / 2
								      : offset };
}

static uint32_t number_traceback(const struct rs_interpreter *python, uintptr_t exception)
{
	static struct rs_stack stack;
	uintptr_t traceback =
		rs_peek_word(python, exception + (uintptr_t)python->layout->traceback);

	for (stack.depth = 0; traceback && stack.depth < RS_DEEPEST_STACK;
	     traceback = rs_peek_word(python, traceback + TRACEBACK_NEXT))
		stack.places[stack.depth++] = place_of(python, traceback);
	return rs_interpreter_read_code(python, &stack) ? rs_frames_number(python, &stack, true)
							: 0;
}

static rs_ref add(const struct rs_interpreter *python, uintptr_t exception, const char *text,
		  uint64_t ticks, bool is_fatal)
{
	char masked[LONGEST_TYPE + RS_LONGEST_TEXT + 2];

	snprintf(masked, sizeof masked, "%s", text);
	rs_mask_urls(masked);
	return rs_span_add(&(struct rs_span_slot){
		.start = ticks,
		.value = python->layout ? number_traceback(python, exception) : 0,
		.shape = { .name = rs_name_within(is_fatal ? NULL : &quota, masked),
			   .kind = RS_SPAN_ERROR,
			   .detail = is_fatal },
	});
}

void rs_errors_add_fatal(const struct rs_interpreter *own, uintptr_t exception, const char *text)
{
	add(own, exception, text, exception == pending.exception ? pending.since_ticks : rs_ticks(),
	    true);
}

/* We cannot run an exception's __str__, so its message is its first argument that is a str. */
static bool describe(const struct rs_interpreter *python, uintptr_t exception, char *text,
		     size_t size)
{
	uintptr_t type = rs_peek_word(python, exception + OBJECT_TYPE);
	uintptr_t arguments = rs_peek_word(python, exception + EXCEPTION_ARGUMENTS);
	size_t count = rs_peek_word(python, arguments + TUPLE_LENGTH);
	char name[LONGEST_TYPE] = "", message[RS_LONGEST_TEXT] = "";

	if (!(rs_peek_word(python, type + TYPE_FLAGS) & IS_EXCEPTION))
		return false;
	rs_peek(python->pid, rs_peek_word(python, type + TYPE_NAME), name, sizeof name - 1);
	for (size_t i = 0; i < count && i < MOST_ARGUMENTS && !*message; i++)
		rs_interpreter_text(
			python,
			rs_peek_word(python, arguments + (uintptr_t)python->layout->tuple_items +
						     i * sizeof type),
			message);
	snprintf(text, size, "%s%s%.*s", name, *message ? ": " : "", (int)strcspn(message, "\n"),
		 message);
	return *name;
}

void rs_errors_sample(const struct rs_interpreter *own, const struct rs_python_thread *main_thread)
{
	uintptr_t exception =
		rs_peek_word(own, main_thread->handled + (uintptr_t)own->layout->handled_value);
	uintptr_t traceback =
		exception ? rs_peek_word(own, exception + (uintptr_t)own->layout->traceback) : 0;
	char text[LONGEST_TYPE + RS_LONGEST_TEXT + 2];

	if (exception != pending.exception || traceback != pending.traceback) {
		rs_span_end(pending.span, rs_ticks());
		pending = (__typeof__(pending)){ exception, traceback, rs_ticks() };
	} else if (exception && !pending.span && describe(own, exception, text, sizeof text)) {
		pending.span = add(own, exception, text, pending.since_ticks, false);
	}
}

void rs_errors_forget(void)
{
	pending = (__typeof__(pending)){ 0 };
}
