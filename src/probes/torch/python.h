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
/* Writes the user's "file:line" that led to this call, or "", in 16 bytes or more. Takes the GIL.
 */
RINGSIDE_API void rs_python_site(char *site, size_t size);
/* For gc.callbacks. */
RINGSIDE_API void rs_python_on_collection(void *phase, void *details);
RINGSIDE_API void rs_python_warn(const char *message);

#ifdef __cplusplus
}
#endif

#endif
