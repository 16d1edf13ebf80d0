/*
 * frame_tree.h - numbers stacks. A frame goes into the catalog once, with its caller's number, so a
 * stack is the number of its innermost frame, and 0 is none. One thread at a time.
 */
#ifndef RS_STACKS_FRAME_TREE_H
#define RS_STACKS_FRAME_TREE_H

#include "probes/stacks/interpreter.h"

/*
 * New frames are rationed, and a stack past the ration is cut to the part that is known. One that
 * `matters`, as where a thread stands still, is not.
 */
uint32_t rs_frames_number(const struct rs_interpreter *python, const struct rs_stack *stack,
			  bool matters);
/* `target` is the file or library, or NULL. Returns the caller's number if it cannot. */
uint32_t rs_frames_add_system_call(uint32_t caller, const char *call, const char *target);
/* Once for each round of samples. */
void rs_frames_refill(void);
/* In a forked child, whose catalog is its own. */
void rs_frames_forget(void);

#endif
