/*
 * bench-all-reduce LIBCUDART LIBNCCL_A LIBNCCL_B PLUGIN_B - times a real 8 KiB all-reduce on one
 * GPU.
 *
 * Two processes would share the GPU by time slices of milliseconds. So both ranks are threads
 * here, each with its own copy of the plugin, and of libnccl, which believes it is on another host.
 * For each line of input, prints the microseconds that one all-reduce took to enqueue and to
 * finish, and its CPU time for each rank on all threads.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A batch stays below the 64 operations that NCCL's kernel events can lag by. */
enum {
	BYTES = 8192,
	BATCH = 48,
	BATCHES = 4,
	FLOAT32 = 7,
	SUM = 0,
	NON_BLOCKING = 1
};

struct unique_id {
	char bytes[128];
};

struct rank {
	int index;
	void *nccl, *comm, *stream, *buffer;
};

typedef int of_handle_fn(void *);
typedef int create_stream_fn(void **, unsigned);
typedef int allocate_fn(void **, size_t);
typedef int init_rank_fn(void **, int, struct unique_id, int);
typedef int all_reduce_fn(const void *, void *, size_t, int, int, void *, void *);

static void *cuda;
static struct unique_id job;
static pthread_barrier_t together;
static bool has_turn;

static void *need(void *found)
{
	if (!found) {
		fprintf(stderr, "bench-all-reduce: %s\n", dlerror());
		exit(1);
	}
	return found;
}

static void check(const char *name, int status)
{
	if (status) {
		fprintf(stderr, "bench-all-reduce: %s gave %d\n", name, status);
		exit(1);
	}
}

#define CALL(library, type, name, ...)                                                             \
	check(name, ((type *)need(dlsym(library, name)))(__VA_ARGS__))

static double clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void take_turn(const struct rank *rank)
{
	all_reduce_fn *all_reduce = (all_reduce_fn *)need(dlsym(rank->nccl, "ncclAllReduce"));
	double enqueue_us = 0, total_us = 0, cpu_us = 0;

	for (int batch = -1; batch < BATCHES; batch++) {
		pthread_barrier_wait(&together);
		double cpu_began_us = clock_us(CLOCK_PROCESS_CPUTIME_ID);
		double began_us = clock_us(CLOCK_MONOTONIC);
		for (int i = 0; i < BATCH; i++)
			check("ncclAllReduce", all_reduce(rank->buffer, rank->buffer, BYTES / 4,
							  FLOAT32, SUM, rank->comm, rank->stream));
		double enqueued_us = clock_us(CLOCK_MONOTONIC);
		CALL(cuda, of_handle_fn, "cudaStreamSynchronize", rank->stream);
		if (batch < 0) /* it wakes the threads and wins the GPU back */
			continue;
		enqueue_us += enqueued_us - began_us;
		total_us += clock_us(CLOCK_MONOTONIC) - began_us;
		cpu_us += (clock_us(CLOCK_PROCESS_CPUTIME_ID) - cpu_began_us) / 2;
	}
	if (!rank->index) {
		printf("us %f %f %f\n", enqueue_us / (BATCH * BATCHES),
		       total_us / (BATCH * BATCHES), cpu_us / (BATCH * BATCHES));
		fflush(stdout);
	}
}

static void *serve(void *argument)
{
	struct rank *rank = argument;
	char line[16];

	CALL(cuda, create_stream_fn, "cudaStreamCreateWithFlags", &rank->stream, NON_BLOCKING);
	CALL(cuda, allocate_fn, "cudaMalloc", &rank->buffer, BYTES);
	pthread_barrier_wait(&together);
	CALL(rank->nccl, init_rank_fn, "ncclCommInitRank", &rank->comm, 2, job, rank->index);
	for (;;) {
		if (!rank->index)
			has_turn = fgets(line, sizeof(line), stdin);
		pthread_barrier_wait(&together);
		if (!has_turn)
			break;
		take_turn(rank);
	}
	CALL(rank->nccl, of_handle_fn, "ncclCommDestroy", rank->comm);
	return NULL;
}

/* NCCL reads its host's name once, for its first communicator. */
static void load_as_host(struct rank *rank, const char *path, const char *host)
{
	struct unique_id id;
	void *alone;

	setenv("NCCL_HOSTID", host, 1);
	rank->nccl = need(dlopen(path, RTLD_NOW | RTLD_LOCAL));
	CALL(rank->nccl, of_handle_fn, "ncclGetUniqueId", &id);
	CALL(rank->nccl, init_rank_fn, "ncclCommInitRank", &alone, 1, id, 0);
}

int main(int argc, char **argv)
{
	struct rank ranks[] = { { .index = 0 }, { .index = 1 } };
	pthread_t second;

	if (argc != 5) {
		fputs("usage: bench-all-reduce LIBCUDART LIBNCCL_A LIBNCCL_B PLUGIN_B\n", stderr);
		return 2;
	}
	cuda = need(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL));
	load_as_host(&ranks[0], argv[2], "left");
	setenv("NCCL_PROFILER_PLUGIN", argv[4], 1);
	load_as_host(&ranks[1], argv[3], "right");
	CALL(ranks[0].nccl, of_handle_fn, "ncclGetUniqueId", &job);
	pthread_barrier_init(&together, NULL, 2);
	check("pthread_create", pthread_create(&second, NULL, serve, &ranks[1]));
	serve(&ranks[0]);
	return pthread_join(second, NULL);
}
