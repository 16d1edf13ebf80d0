/*
 * A stand-in for libcupti, the driver and NVTX. Buffers come and go as CUPTI 13.0's do: a flush
 * closes them, and keeps back any that has an unfinished record. tests/fake_cuda.py drives it.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probes/cupti/abi.h"

enum {
	MOST_HELD = 256,
	NVTX_ENTRIES = 16
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static rs_cupti_callback *subscriber;
static rs_cupti_request *request;
static rs_cupti_delivery *deliver;
static uint64_t (*now_ns)(void);
static uint64_t enabled_kinds;
static bool enabled_callbacks[4][1024];
static struct held {
	uint8_t *bytes;
	size_t size, filled, unfinished;
	bool is_closed;
} held[MOST_HELD];
static size_t held_count;

static size_t size_of(uint32_t kind)
{
	kind &= ~RS_CUPTI_UNFINISHED;
	return kind == RS_CUPTI_KERNEL ? 216 : kind == RS_CUPTI_FILL ? 88 : 96;
}

static int setting(const char *name, int otherwise)
{
	const char *value = getenv(name);

	return value ? (int)strtol(value, NULL, 10) : otherwise;
}

static void deliver_complete(void)
{
	size_t kept = 0;

	for (size_t i = 0; i < held_count; i++)
		if (held[i].is_closed && !held[i].unfinished)
			deliver(NULL, 0, held[i].bytes, held[i].size, held[i].filled);
		else
			held[kept++] = held[i];
	held_count = kept;
}

/* With a time of 0 they stay without one, as after a forced flush. */
static void finish_records(uint64_t ns)
{
	for (struct held *buffer = held; buffer < held + held_count; buffer++) {
		for (size_t at = 0; at < buffer->filled;) {
			struct rs_cupti_copy *record = (struct rs_cupti_copy *)(buffer->bytes + at);
			if (record->kind & RS_CUPTI_UNFINISHED)
				record->start_ns = record->end_ns = ns;
			record->kind &= ~RS_CUPTI_UNFINISHED;
			at += size_of(record->kind);
		}
		buffer->unfinished = 0;
	}
}

static struct held *buffer_with_room(size_t size)
{
	struct held *last = held_count ? &held[held_count - 1] : NULL;

	if (last && !last->is_closed && last->filled + size <= last->size)
		return last;
	if (last)
		last->is_closed = true;
	deliver_complete();
	last = &held[held_count++];
	*last = (struct held){ 0 };
	request(&last->bytes, &last->size, &(size_t){ 0 });
	return last;
}

static void *nvtx_entries[2][NVTX_ENTRIES];

static int nvtx_entries_of(int module, void ****table, unsigned *count)
{
	static void **places[NVTX_ENTRIES];

	for (size_t id = 1; id < NVTX_ENTRIES; id++)
		places[id] = &nvtx_entries[module == 5][id];
	*table = places;
	*count = NVTX_ENTRIES;
	return module == 1 || module == 5;
}

static const void *nvtx_table(uint32_t id)
{
	static const struct {
		size_t size;
		int (*entries_of)(int, void ****, unsigned *);
	} table = { sizeof table, nvtx_entries_of };

	return id == 1 ? &table : NULL;
}

static void *injected(const char *variable, const char *name)
{
	void *library = getenv(variable) ? dlopen(getenv(variable), RTLD_NOW) : NULL;

	return library ? dlsym(library, name) : NULL;
}

#pragma GCC visibility push(default)

int fake_flushes, fake_flush_hangs;
size_t fake_dropped;

void fake_start_cuda(void)
{
	int (*start)(void) = injected("CUDA_INJECTION64_PATH", "InitializeInjection");

	if (start)
		start();
}

void fake_call_back(int domain, uint32_t id)
{
	if (subscriber && enabled_callbacks[domain][id])
		subscriber(NULL, domain, id, NULL);
}

void fake_add(const uint32_t *record, size_t times)
{
	size_t size = size_of(*record);

	for (; times; times--) {
		pthread_mutex_lock(&lock);
		if (enabled_kinds >> (*record & ~RS_CUPTI_UNFINISHED) & 1) {
			struct held *buffer = buffer_with_room(size);
			memcpy(buffer->bytes + buffer->filled, record, size);
			buffer->filled += size;
			buffer->unfinished += !!(*record & RS_CUPTI_UNFINISHED);
		}
		pthread_mutex_unlock(&lock);
	}
}

/* Needs no interpreter, so it goes on through the exit handlers. */
void fake_add_for_ever(const uint32_t *given)
{
	uint32_t record[64];

	memcpy(record, given, size_of(*given));
	for (;; usleep(100))
		fake_add(record, 10);
}

void fake_finish(void)
{
	pthread_mutex_lock(&lock);
	finish_records(now_ns());
	pthread_mutex_unlock(&lock);
}

void *fake_nvtx_entry(int has_domain, int id)
{
	int (*start)(const void *(*)(uint32_t)) =
		injected("NVTX_INJECTION64_PATH", "InitializeInjectionNvtx2");

	return start && start(nvtx_table) ? nvtx_entries[has_domain][id] : NULL;
}

int cuptiGetVersion(uint32_t *version)
{
	*version = (uint32_t)setting("FAKE_CUPTI_VERSION", 130001);
	return RS_CUPTI_OK;
}

int cuptiGetResultString(int result, const char **name)
{
	*name = result == RS_CUPTI_NOT_INITIALIZED ? "CUPTI_ERROR_NOT_INITIALIZED" : "CUPTI_ERROR";
	return RS_CUPTI_OK;
}

int cuptiSubscribe(void **handle, rs_cupti_callback *callback, void *context)
{
	int result = subscriber ? RS_CUPTI_TAKEN : setting("FAKE_CUPTI_SUBSCRIBE", RS_CUPTI_OK);

	(void)context;
	subscriber = result ? subscriber : callback;
	*handle = (void *)&subscriber;
	return result;
}

int cuptiUnsubscribe(void *handle)
{
	*(rs_cupti_callback **)handle = NULL;
	return RS_CUPTI_OK;
}

int cuptiEnableCallback(uint32_t is_on, void *handle, int domain, uint32_t id)
{
	enabled_callbacks[domain][id] = is_on;
	return !handle;
}

int cuptiActivityRegisterTimestampCallback(uint64_t (*clock)(void))
{
	now_ns = clock;
	return RS_CUPTI_OK;
}

int cuptiActivitySetAttribute(int attribute, const size_t *size, const void *value)
{
	return attribute != RS_CUPTI_BUFFERS_ARE_ZEROED || *size != 1 || !value;
}

int cuptiActivityRegisterCallbacks(rs_cupti_request *on_request, rs_cupti_delivery *on_delivery)
{
	request = on_request;
	deliver = on_delivery;
	return RS_CUPTI_OK;
}

int cuptiActivityEnable(int kind)
{
	int result = setting("FAKE_CUPTI_ENABLE", RS_CUPTI_OK);

	pthread_mutex_lock(&lock);
	enabled_kinds |= (uint64_t)!result << kind;
	pthread_mutex_unlock(&lock);
	return result;
}

int cuptiActivityDisable(int kind)
{
	pthread_mutex_lock(&lock);
	enabled_kinds &= ~((uint64_t)1 << kind);
	pthread_mutex_unlock(&lock);
	return RS_CUPTI_OK;
}

int cuptiActivityFlushAll(uint32_t flags)
{
	while (fake_flush_hangs)
		pause();
	pthread_mutex_lock(&lock);
	fake_flushes++;
	if (flags & RS_CUPTI_FORCED)
		finish_records(0);
	if (held_count)
		held[held_count - 1].is_closed = true;
	deliver_complete();
	pthread_mutex_unlock(&lock);
	return RS_CUPTI_OK;
}

int cuptiActivityGetNextRecord(uint8_t *bytes, size_t filled, void **record)
{
	uint8_t *next = *record ? (uint8_t *)*record + size_of(*(uint32_t *)*record) : bytes;

	if (next >= bytes + filled || *(int32_t *)next <= 0)
		return RS_CUPTI_NO_MORE_RECORDS;
	*record = next;
	return RS_CUPTI_OK;
}

int cuptiActivityGetNumDroppedRecords(const void *context, uint32_t stream, size_t *count)
{
	(void)context, (void)stream;
	*count = fake_dropped;
	fake_dropped = 0;
	return RS_CUPTI_OK;
}
