#include "probes/witness/gpu.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "format/layout.h"
#include "probes/sampler.h"
#include "probes/witness/driver.h"
#include "recorder/journal.h"

#define MARK_COUNT 32768 /* a sixth of a second of the fastest replays */
#define TEXT_OF(value) #value
#define TEXT(value) TEXT_OF(value)

enum {
	COMPUTE_CAPABILITY_MAJOR = 75,
	FIRST_WITH_DEPENDENT_LAUNCH = 9,
	MAPPED_FOR_DEVICE = 2,
};

/* marks[n % MARK_COUNT] = { the timer, id, n + 1 }, where n counts the runs. The driver compiles
 * it. */
static const char marker_source[] =
	".version 6.0\n.target sm_50\n.address_size 64\n"
	".global .u32 runs;\n"
	".visible .entry ringside_marker(.param .u64 marks, .param .u32 id) {\n"
	".reg .u64 %marks, %time, %offset; .reg .u32 %id, %n, %place, %low, %high;\n"
	"mov.u64 %time, %globaltimer; mov.b64 {%low, %high}, %time;\n"
	"ld.param.u64 %marks, [marks]; ld.param.u32 %id, [id];\n"
	"atom.global.add.u32 %n, [runs], 1;\n"
	"rem.u32 %place, %n, " TEXT(
		MARK_COUNT) "; mul.wide.u32 %offset, %place, 16;\n"
			    "add.u64 %marks, %marks, %offset; add.u32 %n, %n, 1;\n"
			    "st.volatile.global.v4.u32 [%marks], {%low, %high, %id, %n};\n"
			    "ret; }\n";

_Static_assert(sizeof(struct rs_mark) == 16, "as the marker writes it");

static struct rs_gpu *gpus;

/* The marks are in our own memory, as the driver's would be unmapped with the context. */
static bool map_marks(struct rs_gpu *gpu)
{
	size_t bytes = MARK_COUNT * sizeof *gpu->marks;
	void *marks = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (marks == MAP_FAILED)
		return false;
	if (madvise(marks, bytes, MADV_DONTFORK) ||
	    rs_driver.register_memory(marks, bytes, MAPPED_FOR_DEVICE)) {
		munmap(marks, bytes);
		return false;
	}
	gpu->marks = marks;
	return !rs_driver.get_device_pointer(&gpu->marks_on_device, marks, 0);
}

/* Loading waits for every running kernel, so it cannot be left until a marker is needed. */
static void load_marker(struct rs_gpu *gpu)
{
	void *earlier = rs_driver_enter(gpu->context), *module = NULL, *marker = NULL;
	int mode = rs_driver_relax(), device = 0, major = 0;

	if (!rs_driver.load_module(&module, marker_source) &&
	    !rs_driver.get_function(&marker, module, "ringside_marker") && map_marks(gpu))
		gpu->marker = marker;
	gpu->overlaps_launches =
		rs_driver.set_capture_edges && !rs_driver.get_device(&device) &&
		!rs_driver.get_attribute(&major, COMPUTE_CAPABILITY_MAJOR, device) &&
		major >= FIRST_WITH_DEPENDENT_LAUNCH;
	rs_driver_restore(mode);
	rs_driver_leave(gpu->context, earlier);
}

static void announce_device(void *context)
{
	void *earlier = rs_driver_enter(context);
	char bus_id[32] = "";
	int device = 0;

	if (rs_driver.get_bus_id && !rs_driver.get_device(&device) &&
	    !rs_driver.get_bus_id(bus_id, sizeof bus_id - 1, device))
		rs_sampler_add_gpu(device, bus_id);
	rs_driver_leave(context, earlier);
}

/* A reset of the device keeps the context's address, and changes its id. */
bool rs_gpu_is_alive(struct rs_gpu *gpu)
{
	unsigned long long id = 0;

	if (!RS_LOAD(gpu->is_lost) && rs_driver.get_context_id &&
	    (rs_driver.get_context_id(gpu->context, &id) || id != gpu->context_id))
		RS_STORE(gpu->is_lost, true);
	return !RS_LOAD(gpu->is_lost);
}

struct rs_gpu *rs_gpu_open(void *context)
{
	struct rs_gpu *gpu = gpus;

	while (gpu && (gpu->context != context || !rs_gpu_is_alive(gpu)))
		gpu = gpu->next;
	if (!gpu && (gpu = malloc(sizeof *gpu))) {
		*gpu = (struct rs_gpu){ .context = context, .next = gpus };
		gpus = gpu;
		if (rs_driver.get_context_id)
			rs_driver.get_context_id(context, &gpu->context_id);
		if (rs_driver.has_markers)
			load_marker(gpu);
		announce_device(context);
	}
	if (gpu)
		__atomic_add_fetch(&gpu->users, 1, __ATOMIC_RELAXED);
	return gpu;
}

void rs_gpu_close(struct rs_gpu *gpu)
{
	/* Without context ids, a device reset after the last communicator would go unnoticed. */
	if (!__atomic_sub_fetch(&gpu->users, 1, __ATOMIC_RELAXED) && !rs_driver.get_context_id)
		RS_STORE(gpu->is_lost, true);
}

void rs_gpus_forget(void)
{
	for (struct rs_gpu *gpu = gpus; gpu; gpu = gpu->next)
		gpu->is_lost = true;
}

void rs_gpu_note_fault(struct rs_gpu *gpu, int err)
{
	if (!__atomic_exchange_n(&gpu->has_faulted, true, __ATOMIC_RELAXED))
		rs_journal_fact("gpu.fault", "%d", err);
}

bool rs_gpu_mark(const struct rs_gpu *gpu, void *stream, enum rs_mark_type type, uint32_t number)
{
	uint64_t marks = gpu->marks_on_device;
	uint32_t id = (uint32_t)type << RS_MARK_TYPE_SHIFT | number;

	return gpu->marker && !rs_driver.launch_kernel(gpu->marker, 1, 1, 1, 1, 1, 1, 0, stream,
						       (void *[]){ &marks, &id }, NULL);
}

enum rs_mark_result rs_gpu_read_mark(struct rs_gpu *gpu, struct rs_mark *mark)
{
	if (!gpu->marker)
		return RS_NO_MARK;
	const struct rs_mark *next = &gpu->marks[gpu->marks_read % MARK_COUNT];
	uint32_t wanted = gpu->marks_read + 1;

	if ((int32_t)(RS_ACQUIRE(next->count) - wanted) < 0)
		return RS_NO_MARK;
	mark->gpu_ns = RS_ACQUIRE(next->gpu_ns);
	mark->id = RS_ACQUIRE(next->id);
	gpu->marks_read = RS_LOAD(next->count);
	return gpu->marks_read == wanted ? RS_HAS_MARK : RS_MARKS_LOST;
}
