/* What an error's text says of its cause. The texts are PyTorch's, Gloo's, NCCL's and CUDA's. */
#include <string.h>

#include "analysis/hangs/context.h"

/* The first that matches decides. Unknown marks an error that another rank's fault would cause. */
static const struct {
	const char *text;
	enum rs_failure failure;
} kinds[] = {
	/*
	 * A size that was read from a mismatched or aborted collective; a peer whose GPU went away.
	 */
	{ "allocate more than 1EB", RS_FAILURE_UNKNOWN },
	{ "has inconsistent 0 params", RS_FAILURE_UNKNOWN },
	{ "Invalid access of peer GPU memory", RS_FAILURE_UNKNOWN },
	{ "CUDA out of memory", RS_FAILURE_GPU_MEMORY },
	{ "HIP out of memory", RS_FAILURE_GPU_MEMORY },
	{ "error: out of memory", RS_FAILURE_GPU_MEMORY },
	{ "OutOfMemoryError", RS_FAILURE_GPU_MEMORY },
	{ "_STATUS_ALLOC_FAILED", RS_FAILURE_GPU_MEMORY },
	{ "MemoryError", RS_FAILURE_HOST_MEMORY },
	{ "can't allocate memory", RS_FAILURE_HOST_MEMORY },
	{ "Cannot allocate memory", RS_FAILURE_HOST_MEMORY },
	{ "DataLoader worker", RS_FAILURE_DATA_LOADER },
	{ "DataLoader timed out", RS_FAILURE_DATA_LOADER },
	{ "CUDA error", RS_FAILURE_GPU_FAULT },
	{ "HIP error", RS_FAILURE_GPU_FAULT },
	{ "device-side assert", RS_FAILURE_GPU_FAULT },
	{ "Expected to have finished reduction", RS_FAILURE_BRANCH },
	{ "Duplicate GPU detected", RS_FAILURE_SETUP },
	{ "address already in use", RS_FAILURE_SETUP },
	{ "EADDRINUSE", RS_FAILURE_SETUP },
	{ "DistBackendError", RS_FAILURE_UNKNOWN },
	{ "DistNetworkError", RS_FAILURE_UNKNOWN },
	{ "DistStoreError", RS_FAILURE_UNKNOWN },
	{ "/gloo/", RS_FAILURE_UNKNOWN },
	{ "Gloo ", RS_FAILURE_UNKNOWN },
	{ "Connection closed by peer", RS_FAILURE_UNKNOWN },
	{ "NCCL error", RS_FAILURE_UNKNOWN },
	{ "NCCL communicator was aborted", RS_FAILURE_UNKNOWN },
	{ "collective operation timeout", RS_FAILURE_UNKNOWN },
	{ "monitoredBarrier", RS_FAILURE_UNKNOWN },
	{ "Detected mismatch between collectives", RS_FAILURE_UNKNOWN },
	{ "SignalException", RS_FAILURE_UNKNOWN },
	{ "SIGTERMException", RS_FAILURE_UNKNOWN },
	{ "KeyboardInterrupt", RS_FAILURE_UNKNOWN },
	{ "SystemExit", RS_FAILURE_UNKNOWN },
	{ "ChildFailedError", RS_FAILURE_UNKNOWN },
	{ "ProcessRaisedException", RS_FAILURE_UNKNOWN },
	{ "ProcessExitedException", RS_FAILURE_UNKNOWN },
};

enum rs_failure rs_failure_of_error(const char *text)
{
	for (size_t i = 0; text && i < RS_COUNT_OF(kinds); i++)
		if (strstr(text, kinds[i].text))
			return kinds[i].failure;
	return text ? RS_FAILURE_EXCEPTION : RS_FAILURE_UNKNOWN;
}
