#include "fake_nccl.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "descriptor.h"

typedef void logger_fn(int, unsigned long, const char *, int, const char *, ...);
typedef int init_v1_fn(void **, int *);
typedef int init_v4_fn(void **, int *, const char *, uint64_t, int, int, int, logger_fn *);
typedef int init_v5_fn(void **, uint64_t, int *, const char *, int, int, int, logger_fn *);

/* By interface version: a release of NCCL that has it, and the events it knows. */
static const int releases[] = { 0, 22304, 22403, 22605, 22703, 22809, 22902, 23203 };
static const int known_events[] = { 0, 0x3f, 0x3f, 0xff, 0xff, 0xfff, 0x7fff, 0xffff };

/* In an order in which one pass finds everything. */
static const struct {
	int given, implied;
} implications[] = {
	{ FAKE_KERNEL_PHASE, FAKE_KERNEL },
	{ FAKE_NET, FAKE_PROXY_STEP },
	{ FAKE_PROXY_STEP, FAKE_PROXY_OP },
	{ FAKE_PROXY_OP | FAKE_KERNEL, FAKE_COLL | FAKE_P2P },
	{ FAKE_COLL | FAKE_P2P, FAKE_GROUP },
	{ FAKE_COLL | FAKE_CE_COLL | FAKE_CE_SYNC | FAKE_CE_BATCH, FAKE_COLL_API },
	{ FAKE_P2P, FAKE_P2P_API },
	{ FAKE_GROUP | FAKE_COLL_API | FAKE_P2P_API | FAKE_LAUNCH, FAKE_GROUP_API },
};

static const struct fake_plugin *attached;
static int interface;
static int activation_mask;
static int64_t epoch_ns;

/* Plugins look this up in the process. $FAKE_NCCL_VERSION overrides it; a mock NCCL has its own. */
FAKE_EXPORT __attribute__((weak)) int ncclGetVersion(int *version)
{
	const char *forced = getenv("FAKE_NCCL_VERSION");

	*version = forced ? (int)strtol(forced, NULL, 10) : releases[interface];
	return 0;
}

void fake_fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	fprintf(stderr, "%s: ", program_invocation_short_name);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
	exit(2);
}

static int64_t read_clock(clockid_t id)
{
	struct timespec now;

	clock_gettime(id, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* A GPU's timer starts near the time of day, and does not follow its steps. */
__attribute__((constructor)) static void take_epoch(void)
{
	epoch_ns = read_clock(CLOCK_REALTIME) - read_clock(CLOCK_MONOTONIC);
}

int64_t fake_now_ns(void)
{
	return read_clock(CLOCK_MONOTONIC) + epoch_ns;
}

void fake_sleep_ns(int64_t ns)
{
	struct timespec left = { ns / 1000000000, ns % 1000000000 };

	while (ns > 0 && nanosleep(&left, &left) && errno == EINTR)
		continue;
}

void fake_pause(void)
{
	puts("paused");
	fflush(stdout);
	for (int c = 0; c != '\n' && c != EOF;)
		c = getchar();
}

void fake_attach(const struct fake_plugin *plugin, int version)
{
	if (version < 1 || version > FAKE_NEWEST)
		fake_fail("there is no interface %d; choose 1 to %d", version, FAKE_NEWEST);
	attached = plugin;
	interface = version;
}

void fake_load(const char *path, int version)
{
	char symbol[32];

	path = path ? path : getenv("NCCL_PROFILER_PLUGIN");
	if (!path)
		fake_fail("NCCL_PROFILER_PLUGIN is not set; start this under `ringside run --`");
	snprintf(symbol, sizeof(symbol), "ncclProfiler_v%d", version);
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	fake_attach(library ? dlsym(library, symbol) : NULL, version);
	if (!attached)
		fake_fail("%s", dlerror());
}

const struct fake_plugin *fake_plugin(void)
{
	return attached;
}

int fake_version(void)
{
	return interface;
}

int fake_mask(void)
{
	int mask = __atomic_load_n(&activation_mask, __ATOMIC_RELAXED);

	for (size_t i = 0; i < sizeof(implications) / sizeof(*implications); i++)
		if (mask & implications[i].given)
			mask |= implications[i].implied;
	return mask & known_events[interface];
}

static void log_nothing(int level, unsigned long subsystems, const char *file, int line,
			const char *format, ...)
{
	(void)level, (void)subsystems, (void)file, (void)line, (void)format;
}

void fake_init(struct fake_comm *comm)
{
	int *mask = &activation_mask;
	int status;

	if (interface < 4)
		status = ((init_v1_fn *)attached->init)(&comm->context, mask);
	else if (interface == 4)
		status = ((init_v4_fn *)attached->init)(&comm->context, mask, comm->name, comm->id,
							comm->nodes, comm->size, comm->rank,
							log_nothing);
	else
		status = ((init_v5_fn *)attached->init)(&comm->context, comm->id, mask, comm->name,
							comm->nodes, comm->size, comm->rank,
							log_nothing);
	if (status || !comm->context)
		fake_fail("init must give 0 and a context: some versions of NCCL crash otherwise");
}

void fake_finalize(const struct fake_comm *comm)
{
	attached->finalize(comm->context);
}

void *fake_start(const struct fake_comm *comm, const struct fake_event *event)
{
	static char uncleared;
	struct descriptor descriptor;
	void *handle = &uncleared;

	if (!(fake_mask() & event->type))
		return NULL;
	if (interface < 5 && event->type & (FAKE_COLL | FAKE_P2P) && !event->group)
		return NULL;
	descriptor_fill(&descriptor, interface, comm, event);
	attached->start(comm->context, &handle, &descriptor);
	if (handle == &uncleared)
		fake_fail("startEvent left the handle of event 0x%x unwritten", event->type);
	return handle;
}

void fake_state(void *handle, int state, uint64_t argument)
{
	bool counts_steps = state <= FAKE_RECV_DONE;
	uint64_t arguments[2] = { counts_steps ? 0 : argument, argument };
	bool has_arguments = interface < 4 ? counts_steps : state <= FAKE_KERNEL_STOP;

	if (!handle || (interface < 4 ? state >= FAKE_IN_PROGRESS : counts_steps))
		return;
	attached->state(handle, state, has_arguments ? arguments : NULL);
}

void fake_stop(void *handle)
{
	if (handle)
		attached->stop(handle);
}

struct fake_event fake_all_reduce(uint64_t count, int channels)
{
	return (struct fake_event){ .type = FAKE_COLL,
				    .func = "AllReduce",
				    .dtype = "ncclFloat32",
				    .algo = "RING",
				    .proto = "SIMPLE",
				    .count = count,
				    .channels = channels };
}

static void *call_api(const struct fake_comm *comm, struct fake_event call, void *api_group)
{
	call.type = call.type == FAKE_P2P ? FAKE_P2P_API : FAKE_COLL_API;
	call.parent = api_group;
	void *handle = fake_start(comm, &call);
	fake_stop(handle);
	return handle;
}

void fake_enqueue(struct fake_comm *comm, const struct fake_event *calls, int count, void **handles)
{
	struct fake_event opening = { .type = FAKE_GROUP_API, .depth = count > 1 ? 2 : 1 };
	void *api_group = fake_start(comm, &opening), *group = NULL;

	fake_state(api_group, FAKE_GROUP_OPENED, 0);
	for (int i = 0; i < count; i++)
		handles[i] = call_api(comm, calls[i], api_group);
	fake_state(api_group, FAKE_GROUP_CLOSING, 0);
	if (calls->type != FAKE_CE_COLL) {
		fake_stop(fake_start(comm, &(struct fake_event){ FAKE_LAUNCH, api_group }));
		group = fake_start(comm, &(struct fake_event){ FAKE_GROUP });
	}
	for (int i = 0; i < count; i++) {
		struct fake_event launch = calls[i];

		launch.parent = handles[i];
		launch.group = group;
		launch.seq = launch.type == FAKE_COLL ? comm->seq++ : launch.seq;
		handles[i] = fake_start(comm, &launch);
	}
	for (int i = 0; i < count; i++)
		fake_stop(handles[i]);
	fake_stop(group);
	fake_stop(api_group);
}

void fake_run(const struct fake_comm *comm, void *handle, int channels, bool finishes)
{
	struct fake_event event = { FAKE_KERNEL, handle };
	void *kernels[FAKE_MAX_CHANNELS];

	event.gpu_ns = (uint64_t)(fake_now_ns() + comm->gpu_ahead_ns);
	for (event.channel = 0; event.channel < channels; event.channel++)
		kernels[event.channel] = fake_start(comm, &event);
	uint64_t end_ns = (uint64_t)(fake_now_ns() + comm->gpu_ahead_ns);
	for (int i = 0; finishes && i < channels; i++) {
		fake_state(kernels[i], FAKE_KERNEL_STOP, end_ns);
		fake_stop(kernels[i]);
	}
}

void *fake_begin_transfer(const struct fake_comm *comm, void *handle, int channel)
{
	struct fake_event event = { FAKE_PROXY_OP,      handle,          .peer = !comm->rank,
				    .channel = channel, .pid = getpid(), .steps = 1,
				    .sends = true };
	void *transfer = fake_start(comm, &event);

	fake_state(transfer, FAKE_IN_PROGRESS, 0);
	return transfer;
}

void fake_step(const struct fake_comm *comm, void *transfer, int number)
{
	void *step =
		fake_start(comm, &(struct fake_event){ FAKE_PROXY_STEP, transfer, .step = number });

	fake_state(step, FAKE_SEND_WIRE, 512);
	fake_stop(step);
}
