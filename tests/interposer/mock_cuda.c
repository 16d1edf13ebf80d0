/* A CUDA driver whose streams are only the times until which they are busy. */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "vendor.h"

#pragma GCC visibility push(default)

enum {
	INVALID_HANDLE = 400,
	NOT_READY = 600,
	CAPTURE_INVALIDATED = 901,
	RELAXED = 2,
	DEVICES = 4
};

#define NEVER INT64_MAX

struct stream {
	int *context;
	int64_t busy_until_ns;
	bool is_capturing;
};

struct event {
	int *context;
	int64_t at_ns;
};

static int contexts[DEVICES];
static struct stream default_streams[DEVICES];
static _Thread_local int *current;
static _Thread_local int capture_mode;
static _Atomic bool has_capture, capture_is_spoilt;
static _Atomic int64_t unstuck_ns = NEVER;

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static struct stream *resolve(struct stream *stream, int *context)
{
	if (stream)
		return stream;
	default_streams[context - contexts].context = context;
	return &default_streams[context - contexts];
}

static int64_t free_at(const struct stream *stream)
{
	int64_t now = now_ns();

	return stream->busy_until_ns > now ? stream->busy_until_ns : now;
}

static int64_t time_of(const struct event *event)
{
	return event->at_ns == NEVER ? unstuck_ns : event->at_ns;
}

void mock_launch(struct stream *stream, int device, int64_t ns)
{
	stream = resolve(stream, &contexts[device]);
	if (!stream->is_capturing && stream->busy_until_ns != NEVER)
		stream->busy_until_ns = ns < 0 ? NEVER : free_at(stream) + ns;
}

void mock_end_stuck_kernels(void)
{
	unstuck_ns = now_ns();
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

int cuStreamCreate(struct stream **stream, unsigned flags)
{
	*stream = calloc(1, sizeof **stream);
	(*stream)->context = current;
	return 0;
}

int cuStreamGetCtx(struct stream *stream, void **context)
{
	*context = resolve(stream, current)->context;
	return 0;
}

int cuStreamSynchronize(struct stream *stream)
{
	while (resolve(stream, current)->busy_until_ns > now_ns())
		usleep(200);
	return 0;
}

int cuStreamBeginCapture_v2(struct stream *stream, int mode)
{
	stream->is_capturing = true;
	has_capture = true;
	return 0;
}

int cuStreamEndCapture(struct stream *stream, void **graph)
{
	stream->is_capturing = false;
	has_capture = false;
	return capture_is_spoilt ? CAPTURE_INVALIDATED : 0;
}

int cuGraphDestroy(void *graph)
{
	return 0;
}

int cuStreamIsCapturing(struct stream *stream, int *status)
{
	*status = resolve(stream, current)->is_capturing;
	return 0;
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
	int earlier = capture_mode;

	capture_mode = *mode;
	*mode = earlier;
	return 0;
}

int cuEventCreate(struct event **event, unsigned flags)
{
	*event = calloc(1, sizeof **event);
	(*event)->context = current;
	return 0;
}

int cuEventDestroy_v2(struct event *event)
{
	free(event);
	return 0;
}

int cuEventRecord(struct event *event, struct stream *stream)
{
	stream = resolve(stream, current);
	if (event->context != stream->context)
		return INVALID_HANDLE;
	capture_is_spoilt |= stream->is_capturing;
	event->at_ns = free_at(stream);
	return 0;
}

int cuEventQuery(struct event *event)
{
	capture_is_spoilt |= has_capture && capture_mode != RELAXED;
	return time_of(event) <= now_ns() ? 0 : NOT_READY;
}

int cuEventElapsedTime(float *ms, struct event *start, struct event *end)
{
	if (start->context != end->context)
		return INVALID_HANDLE;
	if (cuEventQuery(start) || cuEventQuery(end))
		return NOT_READY;
	*ms = (float)((double)(time_of(end) - time_of(start)) / 1e6);
	return 0;
}
