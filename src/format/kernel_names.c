#include "format/kernel_names.h"

#include <string.h>

static bool has_any(const char *name, const char *const *words)
{
	while (name && *words && !strstr(name, *words))
		words++;
	return name && *words;
}

bool rs_kernel_is_of_a_call(const char *name)
{
	static const char *const words[] = { "nccl", "rccl", "msccl", NULL };

	return has_any(name, words);
}

bool rs_kernel_communicates(const char *name)
{
	static const char *const words[] = {
		"deep_ep",
		"nvshmem",
		"rocshmem",
		"barrier_on_stream_kernel",
		/* vLLM's and SGLang's */
		"cross_device_reduce",
		"quickreduce",
		/* PyTorch's symmetric memory */
		"one_shot_all_reduce",
		"two_shot_all_reduce",
		"multimem_all_",
		/* TensorRT-LLM's and FlashInfer's, and Transformer Engine's */
		"oneShotAllReduce",
		"twoShotAllReduce",
		"allreduce_fusion_kernel",
		"userbuffers_",
		NULL,
	};

	/* That one of DeepEP's only counts tokens. */
	return rs_kernel_is_of_a_call(name) ||
	       (has_any(name, words) && !strstr(name, "get_dispatch_layout"));
}
