/*
 * python.h - what the PyTorch probe needs of the interpreter, with no Python headers or frames.
 * These are exported for the probe's other parts alone, and change with them.
 */
#ifndef RS_TORCH_PYTHON_H
#define RS_TORCH_PYTHON_H

#include <stddef.h>

#include "ringside/ringside.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Frames in files under the first two folders are not the user's. Without a GIL, other threads'
 * frames are not looked at. Returns 0 if this interpreter cannot be used. Call it holding the GIL.
 */
RINGSIDE_API int rs_python_attach(const char *torch_folder, const char *probe_folder, int has_gil,
				  int minor_version);
/*
 * Writes the user's "file:line" that led to this call, or "", in 16 bytes or more. May take the
 * GIL. Returns whether the call came through torch.distributed's functions, so that Python gets its
 * Work.
 */
RINGSIDE_API int rs_python_site(char *site, size_t size);
/* After such a call: detaches the operation if a wait for it would be seen. */
RINGSIDE_API void rs_python_call_returned(ringside_op op, int is_message, int is_delegated);
/* The job has asked a Work for its future, on which it may wait unseen. */
RINGSIDE_API void rs_python_future_taken(void);
RINGSIDE_API ringside_range rs_python_wait_begins(void);
/* `group` is a new group's number above a checksum of its members, or 0. */
RINGSIDE_API ringside_range rs_python_connect_begins(const char *name, uint64_t group);
RINGSIDE_API void rs_python_loader_is_exhausted(void);
/* As rs_spawn_detached() and rs_is_local(). */
RINGSIDE_API int rs_python_spawn(char *const *arguments, char *const *environment, int fd);
RINGSIDE_API int rs_python_is_local(const char *path);
/* For gc.callbacks. */
RINGSIDE_API void rs_python_on_collection(void *phase, void *details);
RINGSIDE_API void rs_python_warn(const char *message);

#ifdef __cplusplus
}
#endif

#endif
