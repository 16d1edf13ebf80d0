#include "probes/witness/driver.h"

#include <dlfcn.h>
#include <pthread.h>

enum {
	CAPTURE_RELAXED = 2,
};

struct rs_driver rs_driver;
static bool is_whole;

#define FIND(field, name) (rs_driver.field = (__typeof__(rs_driver.field))dlsym(library, name))

static bool find_events(void *library)
{
	FIND(get_context_id, "cuCtxGetId");
	FIND(get_bus_id, "cuDeviceGetPCIBusId");
	return FIND(get_context, "cuCtxGetCurrent") && FIND(set_context, "cuCtxSetCurrent") &&
	       FIND(get_device, "cuCtxGetDevice") &&
	       FIND(retain_primary_context, "cuDevicePrimaryCtxRetain") &&
	       FIND(release_primary_context, "cuDevicePrimaryCtxRelease_v2") &&
	       FIND(get_capture_status, "cuStreamIsCapturing") &&
	       FIND(exchange_capture_mode, "cuThreadExchangeStreamCaptureMode") &&
	       FIND(create_event, "cuEventCreate") && FIND(destroy_event, "cuEventDestroy_v2") &&
	       FIND(record_event, "cuEventRecord") && FIND(query_event, "cuEventQuery") &&
	       FIND(get_elapsed_ms, "cuEventElapsedTime");
}

static bool find_markers(void *library)
{
	FIND(set_capture_edges, "cuStreamUpdateCaptureDependencies_v2");
	return FIND(get_attribute, "cuDeviceGetAttribute") &&
	       FIND(load_module, "cuModuleLoadData") && FIND(get_function, "cuModuleGetFunction") &&
	       FIND(register_memory, "cuMemHostRegister_v2") &&
	       FIND(get_device_pointer, "cuMemHostGetDevicePointer_v2") &&
	       FIND(launch_kernel, "cuLaunchKernel") &&
	       FIND(get_capture, "cuStreamGetCaptureInfo_v2") &&
	       FIND(add_capture_dependencies, "cuStreamUpdateCaptureDependencies") &&
	       FIND(get_node_type, "cuGraphNodeGetType") &&
	       FIND(get_node_dependencies, "cuGraphNodeGetDependencies") &&
	       FIND(add_event_node, "cuGraphAddEventRecordNode") &&
	       FIND(add_edges, "cuGraphAddDependencies") &&
	       FIND(remove_edges, "cuGraphRemoveDependencies");
}

static void find(void)
{
	void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);

	is_whole = library && find_events(library);
	rs_driver.has_markers = is_whole && find_markers(library);
	dlerror(); /* the job must not find our error */
}

bool rs_driver_find(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find);
	return is_whole;
}

void *rs_driver_context_of(int device)
{
	void *context = NULL;
	int current = -1;

	if (!rs_driver.get_device(&current) && (current == device || device < 0))
		return rs_driver.get_context(&context) ? NULL : context;
	/* NCCL switches to the device's primary context, which it already keeps alive. */
	if (device < 0 || rs_driver.retain_primary_context(&context, device))
		return NULL;
	rs_driver.release_primary_context(device);
	return context;
}

bool rs_driver_is_fault(int err)
{
	enum {
		ECC_UNCORRECTABLE = 214,
		NVLINK_UNCORRECTABLE = 220,
		FIRST_KERNEL_FAULT = 700,
		CONTEXT_IS_DESTROYED = 709,
		LAST_KERNEL_FAULT = 721,
	};

	return err == ECC_UNCORRECTABLE || err == NVLINK_UNCORRECTABLE ||
	       (err >= FIRST_KERNEL_FAULT && err <= LAST_KERNEL_FAULT &&
		err != CONTEXT_IS_DESTROYED);
}

void *rs_driver_enter(void *context)
{
	void *earlier = NULL;

	rs_driver.get_context(&earlier);
	if (earlier != context)
		rs_driver.set_context(context);
	return earlier;
}

void rs_driver_leave(void *context, void *earlier)
{
	if (earlier != context)
		rs_driver.set_context(earlier);
}

int rs_driver_relax(void)
{
	int mode = CAPTURE_RELAXED;

	rs_driver.exchange_capture_mode(&mode);
	return mode;
}

void rs_driver_restore(int mode)
{
	rs_driver.exchange_capture_mode(&mode);
}
