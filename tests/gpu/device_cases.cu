/* Kernels with known spans, for test_device_spans.py. The first argument names the case. */
#include <cstdio>
#include <cstdlib>
#include <string>
#include <time.h>
#include <unistd.h>

#include <ringside/device.cuh>

enum {
	OUTER,
	INNER
};
static const char *const names[] = { "outer", "inner" };

__global__ void mark(ringside_spans spans, int count, unsigned pause_ns)
{
	ringside_track track = ringside_block_track(spans);

	for (int i = 1; i <= count; i++) {
		ringside_span_begin(track, INNER, i);
		if (pause_ns)
			__nanosleep(pause_ns);
		ringside_span_end(track, INNER);
	}
}

/* The span begins after the host has raised flags[0], and before the host sees flags[1]. */
__global__ void answer(ringside_spans spans, volatile int *flags, int count)
{
	ringside_track track = ringside_track_at(spans, 0);

	for (int i = 1; i <= count; i++) {
		while (flags[0] < i)
			;
		ringside_span_begin(track, INNER, i);
		ringside_span_end(track, INNER);
		flags[1] = i;
	}
}

static long long unix_ns()
{
	timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static volatile int *make_flags()
{
	int *flags;

	cudaMallocHost(&flags, 2 * sizeof *flags);
	flags[0] = flags[1] = 0;
	return flags;
}

/* Prints the host's bounds on each span's start, after the time of a range that anchors them. */
static void bracket(int count, int pause_us)
{
	volatile int *flags = make_flags();

	ringside_recording();
	ringside_range_end(ringside_range_begin("warm-up", RINGSIDE_RANGE_PLAIN));
	unix_ns();
	ringside_range anchor = ringside_range_begin("anchor", RINGSIDE_RANGE_PLAIN);
	long long anchor_ns = unix_ns();
	ringside_range_end(anchor);
	answer<<<1, 1>>>(ringside_spans_open(names, 2, 1), flags, count);
	for (int i = 1; i <= count; i++) {
		usleep(pause_us);
		long long before = unix_ns();
		flags[0] = i;
		while (flags[1] < i)
			;
		printf("%lld %lld\n", before - anchor_ns, unix_ns() - anchor_ns);
	}
}

/* Saves the rings too, as the GPU left them. */
static void flood(const char *path)
{
	ringside_spans spans = ringside_spans_open(names, 2, 4);
	FILE *file = fopen(path, "wb");
	size_t bytes = (size_t)spans.tracks_ * 16 << spans.ring_shift_;
	std::string rings(bytes, 0);

	mark<<<4, 32>>>(spans, 10000, 0);
	cudaMemcpy(&rings[0], spans.rings_, bytes, cudaMemcpyDefault);
	fwrite(rings.data(), 1, bytes, file);
	fclose(file);
}

static void replay_graph()
{
	cudaStream_t stream;
	cudaGraph_t graph;
	cudaGraphExec_t replay;

	cudaStreamCreate(&stream);
	cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
	mark<<<dim3(2, 3), 32, 0, stream>>>(ringside_spans_open(names, 2, 6), 3, 1000);
	cudaStreamEndCapture(stream, &graph);
	cudaGraphInstantiate(&replay, graph, 0);
	for (int i = 0; i < 5; i++)
		cudaGraphLaunch(replay, stream);
}

/* If opening a set waited for the GPU, only the alarm would end this. */
static void open_while_busy()
{
	volatile int *flags = make_flags();

	answer<<<1, 1>>>(ringside_spans_open(names, 2, 1), flags, 1);
	alarm(4);
	ringside_spans_open(names, 2, 1000);
	flags[0] = 1;
}

int main(int, char **argv)
{
	std::string name = argv[1];

	if (name == "bracket")
		bracket(atoi(argv[2]), atoi(argv[3]));
	else if (name == "flood")
		flood(argv[2]);
	else if (name == "graph")
		replay_graph();
	else if (name == "busy")
		open_while_busy();
	else if (name == "stray")
		mark<<<3, 32>>>(ringside_spans_open(names, 2, 2), 1, 0);
	else if (name == "steady")
		mark<<<132, 32>>>(ringside_spans_open(names, 2, 132), 2000, 50000);
	cudaError_t err = cudaDeviceSynchronize();
	err = err ? err : cudaGetLastError();
	if (err)
		fprintf(stderr, "%s\n", cudaGetErrorString(err));
	return err ? err : cudaDeviceReset();
}
