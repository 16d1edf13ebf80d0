/* probe.h - the entries through which CUDA, NVTX and the PyTorch probe reach the --gpu probe. */
#ifndef RS_CUPTI_PROBE_H
#define RS_CUPTI_PROBE_H

#include "ringside/ringside.h"

/* The driver calls this as CUDA starts, in the library that CUDA_INJECTION64_PATH names. */
RINGSIDE_API int InitializeInjection(void);
/* Each copy of NVTX calls this on first use, in the library that NVTX_INJECTION64_PATH names. */
RINGSIDE_API int InitializeInjectionNvtx2(const void *(*table_for)(uint32_t id));
/* torch.profiler is about to ask for CUPTI. Whoever came first keeps it. */
RINGSIDE_API void rs_python_profiler_starts(void);

#endif
