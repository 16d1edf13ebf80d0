/* The node's GPUs, through NVML. Only queries are made, and none needs root or a CUDA context. */
#include <dlfcn.h>
#include <stdio.h>

#include "probes/readings/readings.h"

enum {
	MOST_GPUS = 16,
	MOST_LINKS = 18,
	LINK_ROUNDS = 5, /* a link's counters are slow to read */
	SM_CLOCK = 1,
	XID_EVENTS = 0x8,
	GPU_IS_LOST = 15,
	FIELD_UNCORRECTED_ECC = 4,
	UNSIGNED_INT = 1,
};

/* A link's replays, recoveries and bad checksums; and from NVLink 5 on, its errors. */
static const unsigned link_fields[] = { 161, 162, 163, 208, 215, 295 };
#define LINK_FIELDS (sizeof link_fields / sizeof *link_fields)

struct pci {
	char legacy_id[16];
	unsigned domain, bus, device, ids[2];
	char id[32];
};

struct field {
	unsigned id, scope;
	int64_t timestamp, latency_us;
	int type, err;
	uint64_t value;
};

struct event {
	void *device;
	uint64_t type, data;
	unsigned instances[2];
};

struct temperature {
	unsigned version;
	int sensor, celsius;
};

/* Each returns 0 for success. Those after the first three may be missing. */
static struct {
	int (*count_devices)(unsigned *count);
	int (*get_device)(unsigned index, void **device);
	int (*get_pci)(void *device, struct pci *pci);
	int (*get_clock)(void *device, int clock, unsigned *mhz);
	int (*get_reasons)(void *device, uint64_t *reasons);
	int (*get_temperature)(void *device, struct temperature *temperature);
	int (*get_old_temperature)(void *device, int sensor, int *celsius);
	int (*get_fields)(void *device, int count, struct field *fields);
	int (*create_events)(void **set);
	int (*register_events)(void *device, uint64_t types, void *set);
	int (*await_event)(void *set, struct event *event, unsigned ms);
} nvml;

struct gpu {
	void *device;
	char name[32];
	uint64_t xid;
	struct rs_counter ecc, link_errors;
};

#define FIND(field, name) (nvml.field = (__typeof__(nvml.field))dlsym(library, name))

static bool load(void)
{
	void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
	int (*init)(void) = library ? (int (*)(void))dlsym(library, "nvmlInit_v2") : NULL;

	if (!init)
		return false;
	FIND(get_clock, "nvmlDeviceGetClockInfo");
	if (!FIND(get_reasons, "nvmlDeviceGetCurrentClocksEventReasons"))
		FIND(get_reasons, "nvmlDeviceGetCurrentClocksThrottleReasons");
	FIND(get_temperature, "nvmlDeviceGetTemperatureV");
	FIND(get_old_temperature, "nvmlDeviceGetTemperature");
	FIND(get_fields, "nvmlDeviceGetFieldValues");
	FIND(create_events, "nvmlEventSetCreate");
	FIND(register_events, "nvmlDeviceRegisterEvents");
	FIND(await_event, "nvmlEventSetWait_v2");
	return FIND(count_devices, "nvmlDeviceGetCount_v2") &&
	       FIND(get_device, "nvmlDeviceGetHandleByIndex_v2") &&
	       FIND(get_pci, "nvmlDeviceGetPciInfo_v3") && !init();
}

/* -1 if the GPU has none of them. */
static int64_t sum_fields(const struct gpu *gpu, struct field *fields, size_t count)
{
	int64_t sum = -1;

	if (!nvml.get_fields || nvml.get_fields(gpu->device, (int)count, fields))
		return -1;
	for (const struct field *field = fields; field < fields + count; field++)
		if (!field->err)
			sum += (sum < 0) + (int64_t)(field->value & (field->type == UNSIGNED_INT
									     ? UINT32_MAX
									     : INT64_MAX >> 8));
	return sum;
}

static void send_errors(struct gpu *gpu, unsigned round)
{
	struct field fields[MOST_LINKS * LINK_FIELDS];
	int64_t count = sum_fields(gpu, &(struct field){ FIELD_UNCORRECTED_ECC }, 1);

	if (count >= 0)
		rs_helper_send(RS_METRIC_GPU_ECC_ERRORS, gpu->name,
			       rs_counter_rise(&gpu->ecc, count));
	if (round % LINK_ROUNDS || (round && !gpu->link_errors.is_known))
		return;
	for (unsigned i = 0; i < MOST_LINKS * LINK_FIELDS; i++)
		fields[i] =
			(struct field){ link_fields[i % LINK_FIELDS], (unsigned)(i / LINK_FIELDS) };
	count = sum_fields(gpu, fields, MOST_LINKS * LINK_FIELDS);
	if (count >= 0)
		rs_helper_send(RS_METRIC_GPU_LINK_ERRORS, gpu->name,
			       rs_counter_rise(&gpu->link_errors, count));
}

static void send_state(const struct gpu *gpu)
{
	struct temperature heat = { sizeof heat | 1U << 24 };
	uint64_t reasons = 0;
	unsigned mhz = 0;
	int err = nvml.get_clock ? nvml.get_clock(gpu->device, SM_CLOCK, &mhz) : -1;

	rs_helper_send(RS_METRIC_GPU_LOST, gpu->name, err == GPU_IS_LOST);
	if (!err)
		rs_helper_send(RS_METRIC_GPU_CLOCK, gpu->name, mhz);
	if (nvml.get_reasons && !nvml.get_reasons(gpu->device, &reasons))
		rs_helper_send(RS_METRIC_GPU_CLOCK_REASONS, gpu->name, reasons);
	if ((nvml.get_temperature && !nvml.get_temperature(gpu->device, &heat)) ||
	    (nvml.get_old_temperature && !nvml.get_old_temperature(gpu->device, 0, &heat.celsius)))
		rs_helper_send(RS_METRIC_GPU_TEMPERATURE, gpu->name, (uint64_t)heat.celsius);
}

/* The first of a round is the cause, and the others follow from it. */
static void send_xids(void *events, struct gpu *gpus, unsigned count)
{
	struct event event;

	for (int taken = 0; taken < 256 && !nvml.await_event(events, &event, 0); taken++)
		for (struct gpu *gpu = gpus; gpu < gpus + count; gpu++)
			gpu->xid = gpu->device == event.device && !gpu->xid ? event.data : gpu->xid;
	for (struct gpu *gpu = gpus; gpu < gpus + count; gpu++) {
		rs_helper_send(RS_METRIC_GPU_XID, gpu->name, gpu->xid);
		gpu->xid = 0;
	}
}

void rs_gpus_serve(void)
{
	struct gpu gpus[MOST_GPUS] = { 0 };
	unsigned all = 0, count = 0;
	void *events = NULL;
	struct pci pci;

	if (!load() || nvml.count_devices(&all))
		return;
	if (nvml.create_events && nvml.register_events && nvml.await_event)
		nvml.create_events(&events);
	for (unsigned i = 0; i < all && count < MOST_GPUS; i++) {
		struct gpu *gpu = &gpus[count];
		if (nvml.get_device(i, &gpu->device) || nvml.get_pci(gpu->device, &pci))
			continue;
		snprintf(gpu->name, sizeof gpu->name, "%04x:%02x:%02x.0", pci.domain, pci.bus,
			 pci.device);
		if (events)
			nvml.register_events(gpu->device, XID_EVENTS, events);
		count++;
	}
	if (!count)
		return;
	for (unsigned round = 0;; round++, rs_helper_rest()) {
		if (events)
			send_xids(events, gpus, count);
		for (struct gpu *gpu = gpus; gpu < gpus + count; gpu++) {
			send_state(gpu);
			send_errors(gpu, round);
		}
	}
}
