/* sampler.h - the thread that samples stacks and readings. It starts with each recording. */
#ifndef RS_PROBES_SAMPLER_H
#define RS_PROBES_SAMPLER_H

#include "ringside/ringside.h"

/* Any thread. The process works on that device of CUDA's, which has this PCI address. */
void rs_sampler_add_gpu(int device, const char *bus_id);

/* With the GIL. An exception is ending the process. */
RINGSIDE_API void rs_python_failed(void *exception, const char *text);

#endif
