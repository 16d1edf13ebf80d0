/* capture.h - whether PyTorch is capturing a CUDA graph. Exported for the probe's other parts
 * alone. */
#ifndef RS_TORCH_CAPTURE_H
#define RS_TORCH_CAPTURE_H

#include "ringside/ringside.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Whether this thread's current stream on that device is capturing; 0 if that cannot be told. It
 * loads no library, so call it only once the job has used CUDA.
 */
RINGSIDE_API int rs_torch_is_capturing(int device);

#ifdef __cplusplus
}
#endif

#endif
