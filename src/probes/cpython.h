/* cpython.h - where CPython keeps its threads, frames and code, by version, on 64-bit machines. */
#ifndef RS_PROBES_CPYTHON_H
#define RS_PROBES_CPYTHON_H

#include <stdint.h>
#include <string.h>

/* Byte offsets, from each release's headers. -1 is a field that the version lacks. */
struct rs_python_layout {
	int minor_version;
	/* In the runtime and an interpreter. From 3.13 on the runtime itself says. */
	int first_interpreter, first_thread;
	/* In a thread's state. */
	int top;
	int top_again; /* within what `top` points to */
	int thread_id; /* Linux's; before 3.11, pthread's */
	int handled;   /* the exception that an `except` or a `finally` is running for */
	/* In a frame. */
	int caller, code, instruction;
	int owner; /* from RS_FIRST_NON_FUNCTION on, the frame is no function's */
	/* In a code object. Before 3.11 an instruction is an index, and not an address in it. */
	int file, name, first_line, line_table, bytecode;
	/* In other objects. */
	int ascii_text, wide_text, tuple_items, handled_value, traceback;
};

#define RS_FIRST_NON_FUNCTION 3
/* From 3.14 on, a frame's pointer to its code has a tag here. */
#define RS_CODE_TAG ((uintptr_t)3)

/* NULL for a version that we do not know. */
static inline const struct rs_python_layout *rs_python_layout_of(int minor_version)
{
	// clang-format off
	static const struct rs_python_layout layouts[] = {
		{  9, 32,  8,  24, -1, 176, 144,  24, 32, 104, -1,  104, 112, 40, 120,  -1,  48, 72, 24, 8, 32 },
		{ 10, 32,  8,  24, -1, 176, 144,  24, 32,  96, -1,  104, 112, 40, 120,  -1,  48, 72, 24, 8, 32 },
		{ 11, 40, 16,  56,  8, 160, 120,  48, 32,  56, -1,  112, 120, 72, 136, 184,  48, 72, 24, 0, 40 },
		{ 12, 40, 72,  56,  0, 144, 104,   8,  0,  56, 70,  112, 120, 68, 136, 192,  40, 56, 24, 0, 40 },
		{ 13, -1, -1,  72, -1, 160, 120,   8,  0,  56, 70,  112, 120, 68, 136, 200,  40, 56, 24, 0, 40 },
		{ 14, -1, -1,  72, -1, 160, 120,   8,  0,  56, 74,  112, 120, 68, 136, 208,  40, 56, 32, 0, 40 },
	};
	// clang-format on

	for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
		if (layouts[i].minor_version == minor_version)
			return &layouts[i];
	return NULL;
}

static inline uintptr_t rs_word_at(const void *base, int offset)
{
	uintptr_t word;

	memcpy(&word, (const char *)base + offset, sizeof word);
	return word;
}

static inline int32_t rs_int_at(const void *base, int offset)
{
	int32_t number;

	memcpy(&number, (const char *)base + offset, sizeof number);
	return number;
}

/* These take a frame, or a copy of its beginning. */

static inline uintptr_t rs_frame_code(const struct rs_python_layout *layout, const void *frame)
{
	return rs_word_at(frame, layout->code) & ~RS_CODE_TAG;
}

/* Equal for frames of one code object that are at the same instruction. */
static inline uint64_t rs_frame_place(const struct rs_python_layout *layout, const void *frame)
{
	return layout->bytecode < 0 ? (uint64_t)rs_int_at(frame, layout->instruction)
				    : rs_word_at(frame, layout->instruction);
}

static inline int rs_frame_is_of_function(const struct rs_python_layout *layout, const void *frame)
{
	return layout->owner < 0 || ((const char *)frame)[layout->owner] < RS_FIRST_NON_FUNCTION;
}

#endif
