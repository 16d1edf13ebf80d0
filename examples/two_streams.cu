/*
 * A hand-written all-reduce between two streams of one GPU, with its phases on the timeline.
 *
 *	make build/bin/two_streams
 *	ringside run -o job1 -- build/bin/two_streams [stuck]
 *
 * With `stuck`, the second stream leaves out the last round, and the first waits for ever.
 */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include <ringside/device.cuh>

enum {
	BLOCKS = 8,
	THREADS = 256,
	CHUNK = 1 << 16,
	COUNT = BLOCKS * CHUNK,
	ROUNDS = 20
};
enum {
	ALL_REDUCE,
	COPY,
	WAIT,
	REDUCE,
	PHASES
};
static const char *const phase_names[PHASES] = { "all_reduce", "copy", "wait", "reduce" };

struct member {
	float *data;
	float *inbox; /* two halves, used in turn: the peer may be a round ahead */
	int *arrived; /* for each block, the last round that the peer has sent */
	ringside_spans spans;
};

__global__ void all_reduce(member self, member peer, int round)
{
	ringside_track track = ringside_block_track(self.spans);
	size_t first = blockIdx.x * CHUNK, half = round % 2 * COUNT, bytes = CHUNK * sizeof(float);

	ringside_span_begin(track, ALL_REDUCE, bytes);

	ringside_span_begin(track, COPY, bytes);
	for (size_t i = first + threadIdx.x; i < first + CHUNK; i += THREADS)
		peer.inbox[half + i] = self.data[i];
	__threadfence();
	__syncthreads();
	ringside_span_end(track, COPY);

	ringside_span_begin(track, WAIT);
	if (threadIdx.x == 0) {
		atomicExch(&peer.arrived[blockIdx.x], round);
		while (atomicAdd(&self.arrived[blockIdx.x], 0) < round)
			;
		__threadfence();
	}
	__syncthreads();
	ringside_span_end(track, WAIT);

	ringside_span_begin(track, REDUCE, bytes);
	for (size_t i = first + threadIdx.x; i < first + CHUNK; i += THREADS)
		self.data[i] += __ldcg(&self.inbox[half + i]);
	__syncthreads();
	ringside_span_end(track, REDUCE);

	ringside_span_end(track, ALL_REDUCE);
}

static void check(cudaError_t err)
{
	if (err) {
		fprintf(stderr, "two_streams: %s\n", cudaGetErrorString(err));
		exit(1);
	}
}

static member make_member(float value)
{
	std::vector<float> values(COUNT, value);
	member made;

	check(cudaMalloc(&made.data, COUNT * sizeof(float)));
	check(cudaMalloc(&made.inbox, 2 * COUNT * sizeof(float)));
	check(cudaMalloc(&made.arrived, BLOCKS * sizeof(int)));
	check(cudaMemset(made.arrived, 0, BLOCKS * sizeof(int)));
	check(cudaMemcpy(made.data, values.data(), COUNT * sizeof(float), cudaMemcpyHostToDevice));
	made.spans = ringside_spans_open(phase_names, PHASES, BLOCKS);
	return made;
}

static bool holds_only(const member &one, float expected)
{
	std::vector<float> values(COUNT);

	check(cudaMemcpy(values.data(), one.data, COUNT * sizeof(float), cudaMemcpyDeviceToHost));
	return values == std::vector<float>(COUNT, expected);
}

int main(int argc, char **argv)
{
	bool is_stuck = argc > 1 && strcmp(argv[1], "stuck") == 0;
	member members[2] = { make_member(1), make_member(2) };
	cudaStream_t streams[2];

	for (cudaStream_t &stream : streams)
		check(cudaStreamCreate(&stream));
	for (int round = 1; round <= ROUNDS; round++)
		for (int i = 0; i < (is_stuck && round == ROUNDS ? 1 : 2); i++)
			all_reduce<<<BLOCKS, THREADS, 0, streams[i]>>>(members[i], members[1 - i],
								       round);
	check(cudaGetLastError());
	check(cudaDeviceSynchronize());

	float sum = 3 << (ROUNDS - 1);
	bool is_right = holds_only(members[0], sum) && holds_only(members[1], sum);
	printf("%d all-reduces: the sums are %s\n", ROUNDS, is_right ? "right" : "wrong");
	return !is_right;
}
