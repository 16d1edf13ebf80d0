/*
 * One rank of a job on NCCL's C interface, for the mocks and for real libraries alike. Usage:
 * job SCENARIO. The ranks share a working folder, through which the unique id passes.
 */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "ringside/ringside.h"
#include "vendor.h"

#define CHECK(call) check(call, #call)
#define ON_WORLD world, stream

static int rank, size;
static struct comm *world;
static struct stream *stream;
static void *from, *to;

static void check(int result, const char *call)
{
	if (result) {
		fprintf(stderr, "rank %d: %s gave %d\n", rank, call, result);
		exit(1);
	}
}

static void finish_on(struct comm *comm, int result)
{
	while (result == IN_PROGRESS)
		CHECK(ncclCommGetAsyncError(comm, &result));
	CHECK(result);
}

static void finish(int result)
{
	finish_on(world, result);
}

static struct unique_id shared_id(void)
{
	struct unique_id id = { { 0 } };
	FILE *file;

	if (!rank) {
		CHECK(ncclGetUniqueId(&id));
		CHECK(!(file = fopen("id.new", "w")));
		CHECK(fwrite(&id, sizeof id, 1, file) != 1 || fclose(file) ||
		      rename("id.new", "id"));
		return id;
	}
	while (!(file = fopen("id", "r")))
		usleep(2000);
	CHECK(fread(&id, sizeof id, 1, file) != 1 || fclose(file));
	return id;
}

static void all_reduce(void)
{
	finish(ncclAllReduce(from, to, 256, FLOAT32, SUM, ON_WORLD));
}

static void exchange_with_all(void)
{
	ncclGroupStart();
	for (int peer = 0; peer < size; peer++) {
		CHECK(ncclSend(from, 10, FLOAT32, peer, ON_WORLD));
		CHECK(ncclRecv((float *)to + 10 * peer, 10, FLOAT32, peer, ON_WORLD));
	}
	finish(ncclGroupEnd());
}

static void pass_around(void)
{
	ncclGroupStart();
	ncclGroupStart();
	CHECK(ncclSend(from, 7, INT8, (rank + 1) % size, ON_WORLD));
	CHECK(ncclGroupEnd());
	CHECK(ncclRecv(to, 7, INT8, (rank + size - 1) % size, ON_WORLD));
	finish(ncclGroupEnd());
}

static void reduce_in_halves(void)
{
	struct comm *half = NULL;
	int result = ncclCommSplit(world, rank % 2, rank, &half, NULL);

	finish(result ? result : IN_PROGRESS);
	while (!__atomic_load_n(&half, __ATOMIC_ACQUIRE))
		usleep(100);
	finish_on(half, IN_PROGRESS);
	finish_on(half, ncclAllReduce(from, to, 3, INT64, SUM, half, stream));
	CHECK(cuStreamSynchronize(stream));
	ncclCommDestroy(half);
}

static void every_call(void)
{
	all_reduce();
	finish(ncclAllGather(from, to, 8, FLOAT32, ON_WORLD));
	finish(ncclReduceScatter(from, to, 4, INT64, SUM, ON_WORLD));
	finish(ncclBroadcast(from, to, 5, FLOAT32, 1, ON_WORLD));
	finish(ncclBcast(to, 6, INT8, 0, ON_WORLD));
	finish(ncclReduce(from, to, 9, FLOAT32, SUM, 1, ON_WORLD));
	finish(ncclAllReduce(from, to, 0, FLOAT32, SUM, ON_WORLD));
	exchange_with_all();
	pass_around();
	reduce_in_halves();
	reduce_in_halves();
}

static long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* For the benchmark. Prints the ns that each launch takes to enqueue, and to finish, in bursts. */
static void bursts(void)
{
	for (int burst = 0; burst < 40; burst++) {
		long long began_ns = now_ns();
		for (int i = 0; i < 100; i++)
			pass_around();
		long long enqueued_ns = now_ns();
		CHECK(cuStreamSynchronize(stream));
		printf("ns %lld %lld\n", (enqueued_ns - began_ns) / 100,
		       (now_ns() - began_ns) / 100);
	}
}

/* Prints the time around each all-reduce, for longer than one base event lasts. */
static void paced(void)
{
	for (int i = 0; i < 24; i++) {
		printf("%lld\n", now_ns());
		all_reduce();
		CHECK(cuStreamSynchronize(stream));
		printf("%lld\n", now_ns());
		usleep(i == 12 ? 1100000 : 5000);
	}
}

/* The capture begins while an earlier operation is in flight, in the strictest mode. */
static void capture(void)
{
	void *graph = NULL;

	all_reduce();
	CHECK(cuStreamSynchronize(stream));
	usleep(rank ? 30000 : 0);
	all_reduce();
	CHECK(cuStreamBeginCapture_v2(stream, 0));
	all_reduce();
	usleep(60000);
	CHECK(cuStreamEndCapture(stream, &graph));
	CHECK(cuGraphDestroy(graph));
	all_reduce();
}

static void absent(void)
{
	all_reduce();
	all_reduce();
	CHECK(cuStreamSynchronize(stream));
	if (rank == 2)
		sleep(60);
	all_reduce();
}

static void aborted(void)
{
	all_reduce();
	all_reduce();
	all_reduce();
	usleep(20000);
	CHECK(ncclCommAbort(world));
	exit(0);
}

static void refused(void)
{
	errno = 0;
	CHECK(ncclSend(from, 1, INT8, size, ON_WORLD) != INVALID_ARGUMENT || errno != EDOM);
	all_reduce();
	CHECK(errno != EDOM);
}

static void msccl(void)
{
	const size_t counts[] = { 1, 2 };

	finish(ncclAllToAll(from, to, 10, FLOAT32, ON_WORLD));
	finish(ncclAllToAllv(from, counts, counts, to, counts, counts, INT64, ON_WORLD));
	finish(ncclCustomCollective(from, to, 11, FLOAT32, 0, ON_WORLD));
	finish(mscclRunAlgo(from, NULL, NULL, to, NULL, NULL, 12, FLOAT32, 0, 0, SUM, 0, ON_WORLD));
}

static void newest_calls(void)
{
	struct comm *rest = NULL, *grown = NULL;

	finish(ncclAlltoAll(from, to, 1, FLOAT32, ON_WORLD));
	finish(ncclGather(from, to, 2, FLOAT32, 0, ON_WORLD));
	finish(ncclScatter(from, to, 3, FLOAT32, 1, ON_WORLD));
	if (rank < size - 1) {
		finish(ncclCommShrink(world, &(int){ size - 1 }, 1, &rest, NULL, 0));
		finish(ncclAllGather(from, to, 1, INT8, rest, stream));
	}
	finish(ncclCommGrow(rest, size, NULL, rest ? -1 : rank, &grown, NULL));
	finish(ncclAllReduceConfig(from, to, 5, INT8, SUM, grown, stream, NULL));
}

/* One thread drives two GPUs, on their default streams. */
static void two_devices(void)
{
	struct comm *comms[2];
	void *before, *after;

	CHECK(ncclCommInitAll(comms, 2, NULL));
	cuCtxGetCurrent(&before);
	ncclGroupStart();
	for (int i = 0; i < 2; i++)
		CHECK(ncclAllReduce(from, to, 1, FLOAT32, SUM, comms[i], NULL));
	CHECK(ncclGroupEnd());
	cuCtxGetCurrent(&after);
	CHECK(before != after);
	usleep(10000);
}

/* Announces its calls as the PyTorch probe does. */
static void framework(void)
{
	void *recorder = dlopen(getenv("NCCL_PROFILER_PLUGIN"), RTLD_NOW);
#define API(name) ((__typeof__(name) *)dlsym(recorder, #name))
	struct ringside_op_info info = {
		.size = sizeof info,
		.group = API(ringside_group_open)(
			&(struct ringside_group_info){ .size = sizeof(struct ringside_group_info),
						       .backend = "nccl",
						       .name = "model",
						       .rank_count = size,
						       .own_index = rank }),
		.bytes = 99,
		.flags = RINGSIDE_OP_DELEGATED,
	};
	const int kinds[] = { RINGSIDE_BARRIER, RINGSIDE_ALL_TO_ALL, RINGSIDE_ALL_GATHER };

	for (size_t i = 0; i < 3; i++) {
		info.kind = kinds[i];
		ringside_op op = API(ringside_op_begin)(&info);
		(i == 1 ? exchange_with_all : all_reduce)();
		if (i == 2)
			all_reduce();
		API(ringside_op_issued)(op, RINGSIDE_DONE);
	}
	all_reduce();
}

static int64_t lasts(void *ns, int64_t start_ns)
{
	return *(const int64_t *)ns;
}

static void fork_and_wait(void)
{
	pid_t child = fork();
	int status = 0;

	if (!child) {
		ncclCommDestroy(world);
		exit(0);
	}
	CHECK(waitpid(child, &status, 0) != child || status);
}

/* Steps that only the mock driver can take. */
static void take_mock_step(char step)
{
	static int64_t work_ns = 2000000;

	if (step == 'w')
		mock_launch(stream, 0, lasts, &work_ns);
	else if (step == 'X')
		work_ns = -1; /* all later work is stuck, in graphs too */
	else if (step == 'F')
		mock_fault();
	else if (step == 'h' || step == 'H')
		mock_hold_queries(step == 'h');
	else
		CHECK(step);
}

static void take_step(char step)
{
	static void *graph, *runnable;

	switch (step) {
	case '(':
		return CHECK(ncclGroupStart());
	case ')':
		return finish(ncclGroupEnd());
	case 'r':
		return all_reduce();
	case 'L':
		return finish(ncclAllReduce(from, to, 2 << 20, FLOAT32, SUM, ON_WORLD));
	case 'b':
		return finish(ncclBroadcast(from, to, 5, FLOAT32, 0, ON_WORLD));
	case 'a':
		return exchange_with_all();
	case 'p':
		return pass_around();
	case '[':
		return CHECK(cuStreamBeginCapture_v2(stream, 0));
	case ']':
		return CHECK(cuStreamEndCapture(stream, &graph) ||
			     cuGraphInstantiateWithFlags(&runnable, graph, 0));
	case 'g':
		return CHECK(cuGraphLaunch(runnable, stream));
	case 's':
		return CHECK(cuStreamSynchronize(stream));
	case 'd':
		return CHECK(cuStreamDestroy_v2(stream) || cuStreamCreate(&stream, 1));
	case 'R':
		return CHECK(cuDevicePrimaryCtxReset_v2(0));
	case 'f':
		return fork_and_wait();
	case '.':
	case 'z':
		return CHECK(usleep(step == '.' ? 50000 : 999999));
	case 'k':
		return CHECK(raise(SIGKILL));
	case 'e':
		_exit(0);
	default:
		return take_mock_step(step);
	}
}

/* Follows JOB_SCRIPT, or for one rank JOB_SCRIPT_N, a letter for each step. */
static void scripted(void)
{
	char own[32];

	snprintf(own, sizeof own, "JOB_SCRIPT_%d", rank);
	for (const char *step = getenv(getenv(own) ? own : "JOB_SCRIPT"); step && *step; step++)
		take_step(*step);
}

static void probe(void)
{
	printf("weak %d, dlsym %d\n", ncclAllToAll != NULL,
	       dlsym(RTLD_DEFAULT, "ncclAllToAll") != NULL);
}

static int number_in(const char *const *names, int otherwise)
{
	for (; *names; names++) {
		const char *text = getenv(*names);
		if (text)
			return (int)strtol(text, NULL, 10);
	}
	return otherwise;
}

static void join(void)
{
	void *context;

	rank = number_in((const char *[]){ "JOB_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", NULL },
			 0);
	size = number_in((const char *[]){ "JOB_SIZE", NULL }, 2);
	CHECK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
	CHECK(cuStreamCreate(&stream, 1) || cuMemAlloc_v2(&from, 4096) || cuMemAlloc_v2(&to, 4096));
	struct unique_id id = shared_id();
	if (getenv("JOB_GROUPED_INIT"))
		ncclGroupStart();
	int result = ncclCommInitRankScalable
			     ? ncclCommInitRankScalable(&world, size, rank, 1, &id, NULL)
		     : getenv("NCCL_COMM_BLOCKING")
			     ? ncclCommInitRankConfig(&world, size, id, rank, NULL)
			     : ncclCommInitRank(&world, size, id, rank);
	finish(getenv("JOB_GROUPED_INIT") ? ncclGroupEnd() : result);
}

__attribute__((visibility("default"))) int run_scenario(const char *name)
{
#define SCENARIO(name)                                                                             \
	{                                                                                          \
#name, name                                                                        \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = { SCENARIO(every_call),  SCENARIO(paced),   SCENARIO(capture),
			  SCENARIO(absent),      SCENARIO(aborted), SCENARIO(refused),
			  SCENARIO(msccl),       SCENARIO(probe),   SCENARIO(two_devices),
			  SCENARIO(framework),   SCENARIO(bursts),  SCENARIO(scripted),
			  SCENARIO(newest_calls) };

	for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
		if (strcmp(name, scenarios[i].name) != 0)
			continue;
		join();
		scenarios[i].run();
		CHECK(cuStreamSynchronize(stream));
		if (!getenv("JOB_LEAKS"))
			ncclCommDestroy(world);
		return 0;
	}
	return 2;
}

int main(int count, char **words)
{
	alarm(60);
	return count == 2 ? run_scenario(words[1]) : 2;
}
