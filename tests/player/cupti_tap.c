/*
 * Stands between the probe and the real libcupti, to which it must be linked, and writes the
 * buffers to $CUPTI_TAPE-PID. Name it in RINGSIDE_CUPTI.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cupti_tape.h"
#include "probes/cupti/abi.h"

#define REAL(field, name) ((__typeof__(((struct rs_cupti *)0)->field))dlsym(RTLD_NEXT, name))

enum {
	MOST_LENT = 64,
	MOST_NAMES = 4096
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *tape;
static rs_cupti_request *their_request;
static rs_cupti_delivery *their_delivery;
static uint8_t *lent[MOST_LENT];
static size_t lent_size;

static void write_chunk(uint32_t type, uint64_t key, const void *bytes, size_t length)
{
	fwrite(&(struct cupti_chunk){ type, (uint32_t)length, key }, sizeof(struct cupti_chunk), 1,
	       tape);
	fwrite(bytes, 1, length, tape);
	fflush(tape);
}

static void write_name(const char *name)
{
	static const char *known[MOST_NAMES];

	for (size_t i = 0; name && i < MOST_NAMES && known[i] != name; i++)
		if (!known[i]) {
			known[i] = name;
			write_chunk(CUPTI_NAME, (uintptr_t)name, name, strlen(name) + 1);
			return;
		}
}

static void write_buffer(uint32_t type, uint8_t *bytes, size_t length)
{
	__auto_type next_record = REAL(next_record, "cuptiActivityGetNextRecord");
	struct timespec now;

	for (void *record = NULL; length && !next_record(bytes, length, &record);)
		if (*(uint32_t *)record == RS_CUPTI_KERNEL)
			write_name(((struct rs_cupti_kernel *)record)->name);
	clock_gettime(CLOCK_MONOTONIC, &now);
	write_chunk(type, (uint64_t)(now.tv_sec * 1000000000 + now.tv_nsec), bytes, length);
}

static void replace_lent(const uint8_t *old, uint8_t *with)
{
	for (size_t i = 0; i < MOST_LENT; i++)
		if (lent[i] == old) {
			lent[i] = with;
			return;
		}
}

static void request(uint8_t **bytes, size_t *size, size_t *most_records)
{
	their_request(bytes, size, most_records);
	pthread_mutex_lock(&lock);
	replace_lent(NULL, *bytes);
	lent_size = *size;
	pthread_mutex_unlock(&lock);
}

static void deliver(void *context, uint32_t stream, uint8_t *bytes, size_t size, size_t filled)
{
	pthread_mutex_lock(&lock);
	replace_lent(bytes, NULL);
	write_buffer(CUPTI_DELIVERED, bytes, filled);
	pthread_mutex_unlock(&lock);
	their_delivery(context, stream, bytes, size, filled);
}

#pragma GCC visibility push(default)

int cuptiActivityRegisterCallbacks(rs_cupti_request *on_request, rs_cupti_delivery *on_delivery)
{
	char path[4096];

	snprintf(path, sizeof path, "%s-%d", getenv("CUPTI_TAPE"), getpid());
	tape = fopen(path, "we");
	if (!tape)
		abort();
	their_request = on_request;
	their_delivery = on_delivery;
	return REAL(set_buffers, "cuptiActivityRegisterCallbacks")(request, deliver);
}

int cuptiActivityFlushAll(uint32_t flags)
{
	int result = REAL(flush, "cuptiActivityFlushAll")(flags);

	pthread_mutex_lock(&lock);
	for (size_t i = 0; getenv("CUPTI_TAPE_KEPT") && i < MOST_LENT; i++)
		if (lent[i])
			write_buffer(CUPTI_KEPT, lent[i], lent_size);
	pthread_mutex_unlock(&lock);
	return result;
}
