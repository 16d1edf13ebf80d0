/*
 * frames.h - reads the calling thread's own Python frames without the GIL. They cannot change while
 * the thread is in a call, and taking the GIL would cost more than all the rest of recording.
 */
#ifndef RS_TORCH_FRAMES_H
#define RS_TORCH_FRAMES_H

#include "probes/cpython.h"

static inline const char *rs_pointer_at(const void *base, int offset)
{
	return *(const char *const *)((const char *)base + offset);
}

/* That frame, or its nearest caller that is a function's. Accepts NULL. */
static inline const char *rs_frame_of_function(const struct rs_python_layout *layout,
					       const char *frame)
{
	while (frame && !rs_frame_is_of_function(layout, frame))
		frame = rs_pointer_at(frame, layout->caller);
	return frame;
}

static inline const char *rs_frame_top(const struct rs_python_layout *layout, const void *thread)
{
	const char *top = rs_pointer_at(thread, layout->top);

	return rs_frame_of_function(layout, top && layout->top_again >= 0
						    ? rs_pointer_at(top, layout->top_again)
						    : top);
}

static inline const char *rs_frame_caller(const struct rs_python_layout *layout, const char *frame)
{
	return rs_frame_of_function(layout, rs_pointer_at(frame, layout->caller));
}

#endif
