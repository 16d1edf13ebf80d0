/*
 * interpreter.h - reads a running CPython with no GIL, signal or ptrace. Every read goes through
 * the kernel, so an address that has been freed gives a failure or nonsense, and never a fault.
 */
#ifndef RS_STACKS_INTERPRETER_H
#define RS_STACKS_INTERPRETER_H

#include <stdbool.h>
#include <sys/types.h>

#include "probes/cpython.h"

enum {
	RS_DEEPEST_STACK = 200,
	RS_LONGEST_TEXT = 400,
};

/* This process's, or that of a process that runs the same program. */
struct rs_interpreter {
	const struct rs_python_layout *layout;
	pid_t pid;
	uintptr_t base; /* where the file that holds it is mapped */
	uintptr_t runtime, code_type, text_type;
	int first_interpreter, first_thread;
	int id_in_pthread;
};

struct rs_python_thread {
	uintptr_t state, handled;
	pid_t id; /* or 0 */
};

/* One frame. Equal places are the same instruction of the same code. */
struct rs_place {
	uintptr_t code;
	uint64_t instruction; /* as rs_frame_place() */
	uint64_t key;         /* tells this code from an earlier one at its address */
	uintptr_t file, name, line_table;
	int32_t first_line;
};

/* The outermost frame first. */
struct rs_stack {
	struct rs_place places[RS_DEEPEST_STACK];
	size_t depth;
};

/* False if there is none. Warns if there is one that cannot be read. */
bool rs_interpreter_find(struct rs_interpreter *own);
/* For a descendant, in which that file is mapped at `base`. */
struct rs_interpreter rs_interpreter_moved(const struct rs_interpreter *own, pid_t pid,
					   uintptr_t base);
bool rs_peek(pid_t pid, uintptr_t address, void *bytes, size_t length);
/* 0 on a failure. */
uintptr_t rs_peek_word(const struct rs_interpreter *python, uintptr_t address);

/* The newest first. Of more than `most`, the last is still the oldest. Returns how many. */
size_t rs_interpreter_threads(const struct rs_interpreter *python, struct rs_python_thread *threads,
			      size_t most);
/* One thread at a time. False for a torn read; a thread that runs no Python has a depth of 0. */
bool rs_interpreter_stack(const struct rs_interpreter *python, uintptr_t thread,
			  struct rs_stack *stack);
/* Fills in the places from their code and instruction. False if one is no code. */
bool rs_interpreter_read_code(const struct rs_interpreter *python, struct rs_stack *stack);
/* A str as UTF-8, cut to fit. False if the object is none. */
bool rs_interpreter_text(const struct rs_interpreter *python, uintptr_t object,
			 char text[RS_LONGEST_TEXT]);
/* One thread at a time. 0 if unknown. */
uint32_t rs_interpreter_line(const struct rs_interpreter *python, const struct rs_place *place);

#endif
