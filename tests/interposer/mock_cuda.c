/*
 * A CUDA driver whose streams are only the times until which they are busy. A graph is a list of
 * nodes. It spoils a capture, and fails after a fault or a reset, where the real one does.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "vendor.h"

#pragma GCC visibility push(default)

enum {
	INVALID_HANDLE = 400,
	NOT_READY = 600,
	ASSERTION = 710,
	CAPTURE_INVALIDATED = 901,
	RELAXED = 2,
	UNTIMED = 2,
	DEVICES = 4,
	MOST_NODES = 1024,
	MARKS = 32768,
	LAUNCH_LATENCY_NS = 2000,
};

enum node_type {
	KERNEL_NODE = 0,
	WAIT_NODE = 6,
	EVENT_NODE = 7,
};

#define NEVER INT64_MAX

struct event {
	struct context *context;
	int64_t at_ns;
	bool is_timed;
};

struct node {
	enum node_type type;
	mock_kernel *kernel; /* NULL for a marker */
	void *argument;
	uint32_t mark_id;
	struct event *event;
	struct node *after; /* the last of those that it waits for */
	int64_t end_ns;
};

struct graph {
	struct node nodes[MOST_NODES];
	size_t count;
	struct node *frontier[2];
	size_t frontier_count;
	uint64_t id;
};

struct stream {
	struct context *context;
	int64_t busy_until_ns;
	struct graph *graph; /* that it is captured into */
};

struct mark {
	uint64_t ns;
	uint32_t id, count;
};

static struct context {
	_Atomic unsigned resets;
	struct stream default_stream;
	struct mark *marks;
	struct mark due[MARKS]; /* in the order of their times, as one stream runs them */
	uint32_t launched, written;
} contexts[DEVICES];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local struct context *current;
static _Thread_local int capture_mode;
static _Atomic bool has_capture, capture_is_spoilt, has_fault, is_held;
static _Atomic int64_t unstuck_ns = NEVER;

int64_t mock_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static struct stream *resolve(struct stream *stream, struct context *context)
{
	if (stream)
		return stream;
	context->default_stream.context = context;
	return &context->default_stream;
}

static int64_t free_at(const struct stream *stream)
{
	int64_t now = mock_now_ns();

	return stream->busy_until_ns > now ? stream->busy_until_ns : now;
}

static int64_t time_of(const struct event *event)
{
	return event->at_ns == NEVER ? unstuck_ns : event->at_ns;
}

static void write_due_marks(struct context *context)
{
	pthread_mutex_lock(&lock);
	while (context->written != context->launched &&
	       (int64_t)context->due[context->written % MARKS].ns <= mock_now_ns()) {
		struct mark *from = &context->due[context->written % MARKS];
		struct mark *to = &context->marks[context->written % MARKS];
		__atomic_store_n(&to->ns, from->ns + MOCK_TIMER_AHEAD_NS, __ATOMIC_RELAXED);
		__atomic_store_n(&to->id, from->id, __ATOMIC_RELAXED);
		__atomic_store_n(&to->count, ++context->written, __ATOMIC_RELEASE);
	}
	pthread_mutex_unlock(&lock);
}

static void *write_marks(void *context)
{
	for (;; usleep(300))
		write_due_marks(context);
	return NULL;
}

static void run_node(struct stream *stream, struct node *node)
{
	struct context *context = stream->context;
	int64_t start_ns = free_at(stream), length_ns = LAUNCH_LATENCY_NS;

	if (node->type == EVENT_NODE)
		return;
	if (start_ns != NEVER && node->kernel) {
		length_ns = node->kernel(node->argument, start_ns + LAUNCH_LATENCY_NS);
	} else if (start_ns != NEVER && node->type == KERNEL_NODE) {
		pthread_mutex_lock(&lock);
		context->due[context->launched++ % MARKS] =
			(struct mark){ (uint64_t)start_ns + LAUNCH_LATENCY_NS, node->mark_id };
		pthread_mutex_unlock(&lock);
	}
	node->end_ns = stream->busy_until_ns = start_ns == NEVER || length_ns < 0
						       ? NEVER
						       : start_ns + LAUNCH_LATENCY_NS + length_ns;
}

static void launch(struct stream *stream, struct node node)
{
	struct graph *graph = stream->graph;

	if (!graph) {
		run_node(stream, &node);
		return;
	}
	if (graph->count == MOST_NODES)
		abort();
	node.after = graph->frontier_count ? graph->frontier[graph->frontier_count - 1] : NULL;
	graph->nodes[graph->count] = node;
	graph->frontier_count = node.type == WAIT_NODE ? graph->frontier_count : 0;
	graph->frontier[graph->frontier_count++] = &graph->nodes[graph->count++];
}

void mock_launch(struct stream *stream, int device, mock_kernel *kernel, void *argument)
{
	launch(resolve(stream, &contexts[device]), (struct node){ KERNEL_NODE, kernel, argument });
}

void mock_wait_for_event(struct stream *stream)
{
	if (stream && stream->graph)
		launch(stream, (struct node){ WAIT_NODE });
}

void mock_end_stuck_kernels(void)
{
	unstuck_ns = mock_now_ns();
}

void mock_fault(void)
{
	has_fault = true;
}

void mock_hold_queries(bool holds)
{
	is_held = holds;
}

int cuInit(unsigned flags)
{
	return 0;
}

int cuMemAlloc_v2(void **memory, size_t bytes)
{
	*memory = malloc(bytes);
	return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
	*context = &contexts[device];
	return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
	return 0;
}

int cuDevicePrimaryCtxReset_v2(int device)
{
	contexts[device].resets++;
	return 0;
}

int cuCtxGetId(struct context *context, unsigned long long *id)
{
	*id = (unsigned long long)(context - contexts) +
	      (unsigned long long)DEVICES * context->resets;
	return 0;
}

int cuCtxSetCurrent(void *context)
{
	current = context;
	return 0;
}

int cuCtxGetCurrent(void **context)
{
	*context = current;
	return 0;
}

int cuCtxGetDevice(int *device)
{
	*device = current ? (int)(current - contexts) : -1;
	return current ? 0 : INVALID_HANDLE;
}

int cuDeviceGetPCIBusId(char *id, int size, int device)
{
	snprintf(id, (size_t)size, "0000:%02X:00.0", 0x1a + device);
	return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
	*value = 8;
	return 0;
}

int cuStreamCreate(struct stream **stream, unsigned flags)
{
	*stream = calloc(1, sizeof **stream);
	(*stream)->context = current;
	return 0;
}

int cuStreamDestroy_v2(struct stream *stream)
{
	stream->context = NULL; /* any later use crashes */
	return 0;
}

int cuStreamSynchronize(struct stream *stream)
{
	while (resolve(stream, current)->busy_until_ns > mock_now_ns())
		usleep(200);
	if (current->marks)
		write_due_marks(current);
	return 0;
}

int cuStreamBeginCapture_v2(struct stream *stream, int mode)
{
	static uint64_t last_id;

	stream->graph = calloc(1, sizeof *stream->graph);
	stream->graph->id = ++last_id;
	has_capture = true;
	return 0;
}

int cuStreamEndCapture(struct stream *stream, void **graph)
{
	*graph = stream->graph;
	stream->graph = NULL;
	has_capture = false;
	return capture_is_spoilt ? CAPTURE_INVALIDATED : 0;
}

int cuGraphInstantiateWithFlags(void **runnable, void *graph, unsigned long long flags)
{
	*runnable = graph;
	return 0;
}

int cuGraphLaunch(void *runnable, struct stream *stream)
{
	struct graph *graph = runnable;

	for (struct node *node = graph->nodes; node < graph->nodes + graph->count; node++)
		run_node(stream, node);
	pthread_mutex_lock(&lock);
	for (struct node *node = graph->nodes; node < graph->nodes + graph->count; node++)
		if (node->type == EVENT_NODE)
			node->event->at_ns = node->after->end_ns;
	pthread_mutex_unlock(&lock);
	return 0;
}

int cuGraphDestroy(void *graph)
{
	return 0;
}

int cuStreamIsCapturing(struct stream *stream, int *status)
{
	*status = resolve(stream, current)->graph != NULL;
	return 0;
}

int cuStreamGetCaptureInfo_v2(struct stream *stream, int *status, uint64_t *id, void **graph,
			      struct node ***nodes, size_t *count)
{
	struct graph *found = resolve(stream, current)->graph;

	*status = found != NULL;
	if (found) {
		*id = found->id;
		*graph = found;
		*nodes = found->frontier;
		*count = found->frontier_count;
	}
	return 0;
}

int cuStreamUpdateCaptureDependencies(struct stream *stream, void **nodes, size_t count,
				      unsigned flags)
{
	return 0;
}

int cuGraphNodeGetType(struct node *node, int *type)
{
	*type = (int)node->type;
	return 0;
}

int cuGraphNodeGetDependencies(struct node *node, struct node **nodes, size_t *count)
{
	*nodes = node->after;
	*count = node->after != NULL;
	return 0;
}

int cuGraphAddEventRecordNode(struct node **node, struct graph *graph, struct node **after,
			      size_t count, struct event *event)
{
	*node = &graph->nodes[graph->count++];
	**node = (struct node){ EVENT_NODE, .event = event, .after = *after };
	return 0;
}

int cuGraphAddDependencies(void *graph, struct node **from, struct node **to, size_t count)
{
	(*to)->after = *from;
	return 0;
}

int cuGraphRemoveDependencies(void *graph, struct node **from, struct node **to, size_t count)
{
	return 0;
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
	int earlier = capture_mode;

	capture_mode = *mode;
	*mode = earlier;
	return 0;
}

int cuModuleLoadData(void **module, const char *text)
{
	capture_is_spoilt |= has_capture && capture_mode != RELAXED;
	*module = current;
	return getenv("MOCK_NO_COMPILER") ? INVALID_HANDLE : 0;
}

int cuModuleGetFunction(void **function, void *module, const char *name)
{
	*function = module;
	return 0;
}

int cuMemHostRegister_v2(void *memory, size_t bytes, unsigned flags)
{
	pthread_t thread;

	current->marks = memory;
	return pthread_create(&thread, NULL, write_marks, current) || pthread_detach(thread);
}

int cuMemHostGetDevicePointer_v2(void **pointer, void *memory, unsigned flags)
{
	*pointer = memory;
	return 0;
}

/* The only kernel that is launched this way is the marker. */
int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
		   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
		   struct stream *stream, void **arguments, void **extra)
{
	launch(resolve(stream, current),
	       (struct node){ KERNEL_NODE, .mark_id = *(uint32_t *)arguments[1] });
	return 0;
}

int cuEventCreate(struct event **event, unsigned flags)
{
	*event = calloc(1, sizeof **event);
	(*event)->context = current;
	(*event)->is_timed = !(flags & UNTIMED);
	return 0;
}

int cuEventDestroy_v2(struct event *event)
{
	if (event->context->resets)
		abort();
	free(event);
	return 0;
}

int cuEventRecord(struct event *event, struct stream *stream)
{
	stream = resolve(stream, current);
	if (event->context != stream->context)
		return INVALID_HANDLE;
	capture_is_spoilt |= stream->graph != NULL;
	event->at_ns = free_at(stream);
	return 0;
}

int cuEventQuery(struct event *event)
{
	while (is_held)
		usleep(1000);
	capture_is_spoilt |= has_capture && capture_mode != RELAXED;
	if (has_fault)
		return ASSERTION;
	pthread_mutex_lock(&lock);
	bool has_happened = time_of(event) <= mock_now_ns();
	pthread_mutex_unlock(&lock);
	if (event->context->marks)
		write_due_marks(event->context);
	return has_happened ? 0 : NOT_READY;
}

int cuEventElapsedTime(float *ms, struct event *start, struct event *end)
{
	if (start->context != end->context || !start->is_timed || !end->is_timed)
		return INVALID_HANDLE;
	if (cuEventQuery(start) || cuEventQuery(end))
		return NOT_READY;
	*ms = (float)((double)(time_of(end) - time_of(start)) / 1e6);
	return 0;
}
