#include "probes/torch/capture.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

/* Both return 0 on success. The first is in PyTorch's stable C interface. */
static int32_t (*current_stream)(int32_t device, void **stream);
static int (*capture_status)(void *stream, int *status);

static void find_loaded(const char *library, const char *name, void *function)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
	void *found = handle ? dlsym(handle, name) : NULL;

	memcpy(function, &found, sizeof found);
}

static void find_functions(void)
{
	find_loaded("libtorch_cuda.so", "aoti_torch_get_current_cuda_stream", &current_stream);
	find_loaded("libcuda.so.1", "cuStreamIsCapturing", &capture_status);
}

int rs_torch_is_capturing(int device)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved_errno = errno, status = 0;
	void *stream = NULL;

	pthread_once(&once, find_functions);
	/* The default stream, which is NULL, cannot be captured. */
	if (!current_stream || !capture_status || current_stream(device, &stream) || !stream ||
	    capture_status(stream, &status))
		status = 0;
	errno = saved_errno;
	return status != 0;
}
