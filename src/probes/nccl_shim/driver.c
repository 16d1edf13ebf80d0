#include "probes/nccl_shim/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>

#include "recorder/warn.h"

#define LAST_DEFAULT_STREAM 2 /* 0, the legacy stream, and the thread's own */

struct rs_driver rs_driver;
static bool is_whole;

static void find(void)
{
	void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);

#define FIND(field, name) (rs_driver.field = (__typeof__(rs_driver.field))dlsym(library, name))
	is_whole = library && FIND(get_context, "cuCtxGetCurrent") &&
		   FIND(set_context, "cuCtxSetCurrent") && FIND(get_device, "cuCtxGetDevice") &&
		   FIND(get_stream_context, "cuStreamGetCtx") &&
		   FIND(retain_primary_context, "cuDevicePrimaryCtxRetain") &&
		   FIND(release_primary_context, "cuDevicePrimaryCtxRelease_v2") &&
		   FIND(get_capture_status, "cuStreamIsCapturing") &&
		   FIND(exchange_capture_mode, "cuThreadExchangeStreamCaptureMode") &&
		   FIND(create_event, "cuEventCreate") &&
		   FIND(destroy_event, "cuEventDestroy_v2") &&
		   FIND(record_event, "cuEventRecord") && FIND(query_event, "cuEventQuery") &&
		   FIND(get_elapsed_ms, "cuEventElapsedTime");
	if (is_whole)
		FIND(get_context_id, "cuCtxGetId");
	else
		rs_warn(RS_TROUBLE_KERNEL_EVENTS,
			"GPU times are off: the interposer needs NVIDIA's driver for CUDA 11 or "
			"later (libcuda.so.1), and the job has not loaded one");
	dlerror();
}

bool rs_driver_find(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find);
	return is_whole;
}

void *rs_driver_context_of(void *stream, int device)
{
	void *context = NULL;
	int current = -1;

	if ((uintptr_t)stream > LAST_DEFAULT_STREAM)
		return rs_driver.get_stream_context(stream, &context) ? NULL : context;
	if (!rs_driver.get_device(&current) && (current == device || device < 0))
		return rs_driver.get_context(&context) ? NULL : context;
	/* NCCL switches to the device's primary context, which it already keeps alive. */
	if (device < 0 || rs_driver.retain_primary_context(&context, device))
		return NULL;
	rs_driver.release_primary_context(device);
	return context;
}
