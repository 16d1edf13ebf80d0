/*
 * frames.h - reads the calling thread's own Python frames without the GIL. They cannot change while
 * the thread is in a call, and taking the GIL would cost more than all the rest of recording.
 */
#ifndef RS_TORCH_FRAMES_H
#define RS_TORCH_FRAMES_H

#include <stdint.h>
#include <string.h>

/* Byte offsets in CPython's structures, on 64-bit machines. */
struct rs_frame_layout {
	int minor_version;
	int top;       /* in the thread's state */
	int top_again; /* within what that points to, or -1 */
	int caller, code, instruction, instruction_bytes;
	int owner; /* or -1; from RS_FIRST_NON_FUNCTION on, the frame is no function's */
};

#define RS_FIRST_NON_FUNCTION 3

/* NULL for a version that we do not know. */
static inline const struct rs_frame_layout *rs_frame_layout_of(int minor_version)
{
	static const struct rs_frame_layout layouts[] = {
		{ 9, 24, -1, 24, 32, 104, 4, -1 }, { 10, 24, -1, 24, 32, 96, 4, -1 },
		{ 11, 56, 8, 48, 32, 56, 8, -1 },  { 12, 56, 0, 8, 0, 56, 8, 70 },
		{ 13, 72, -1, 8, 0, 56, 8, 70 },
	};

	for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
		if (layouts[i].minor_version == minor_version)
			return &layouts[i];
	return NULL;
}

static inline const char *rs_pointer_at(const void *base, int offset)
{
	return *(const char *const *)((const char *)base + offset);
}

/* That frame, or its nearest caller that is a function's. Accepts NULL. */
static inline const char *rs_frame_of_function(const struct rs_frame_layout *layout,
					       const char *frame)
{
	while (frame && layout->owner >= 0 && frame[layout->owner] >= RS_FIRST_NON_FUNCTION)
		frame = rs_pointer_at(frame, layout->caller);
	return frame;
}

static inline const char *rs_frame_top(const struct rs_frame_layout *layout, const void *thread)
{
	const char *top = rs_pointer_at(thread, layout->top);

	return rs_frame_of_function(layout, top && layout->top_again >= 0
						    ? rs_pointer_at(top, layout->top_again)
						    : top);
}

static inline const char *rs_frame_caller(const struct rs_frame_layout *layout, const char *frame)
{
	return rs_frame_of_function(layout, rs_pointer_at(frame, layout->caller));
}

/* Equal for frames of one code object that are at the same instruction. */
static inline uint64_t rs_frame_place(const struct rs_frame_layout *layout, const char *frame)
{
	uint32_t index;

	memcpy(&index, frame + layout->instruction, sizeof index);
	return layout->instruction_bytes == sizeof index
		       ? index
		       : (uintptr_t)rs_pointer_at(frame, layout->instruction);
}

#endif
