/* What a span adds to a kernel. Prints a line for each case: its name, then ns for each variant. */
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <ringside/device.cuh>

enum {
	SPANS = 500,
	MOST_BLOCKS = 1056,
	REPEATS = 9
};
enum fence {
	NO_FENCE,
	DEVICE_FENCE,
	SYSTEM_FENCE
};

/* The work is a chain of dependent operations, so that no part of a mark can hide in it. */
template <bool is_marked, fence kind>
__global__ void loop(ringside_spans spans, int work, float *out)
{
	ringside_track track = ringside_block_track(spans);
	float value = threadIdx.x;

#pragma unroll 1
	for (int i = 0; i < SPANS; i++) {
		if (is_marked)
			ringside_span_begin(track, 0, i);
#pragma unroll 1
		for (int step = 0; step < work; step++)
			asm volatile("fma.rn.f32 %0, %0, %0, %0;" : "+f"(value));
		if (kind != NO_FENCE)
			out[blockIdx.x * 32 + threadIdx.x] = value;
		if (kind == DEVICE_FENCE)
			__threadfence();
		if (kind == SYSTEM_FENCE)
			__threadfence_system();
		__syncthreads();
		if (is_marked)
			ringside_span_end(track, 0);
	}
	out[blockIdx.x * 32 + threadIdx.x] = value;
}

static float *out;
static cudaEvent_t start, end;

template <bool is_marked, fence kind>
static double ns_each(ringside_spans spans, int blocks, int work)
{
	std::vector<float> ms(REPEATS);

	for (float &one : ms) {
		cudaEventRecord(start);
		loop<is_marked, kind><<<blocks, 32>>>(spans, work, out);
		cudaEventRecord(end);
		cudaError_t err = cudaEventSynchronize(end);
		if (err)
			exit(fprintf(stderr, "%s\n", cudaGetErrorString(err)));
		cudaEventElapsedTime(&one, start, end);
	}
	std::sort(ms.begin(), ms.end());
	return ms[REPEATS / 2] * 1e6 / SPANS;
}

static ringside_spans recorded, in_device_memory;

template <fence kind> static void measure(const char *fence_name, int blocks, int work)
{
	double bare = ns_each<false, kind>({}, blocks, work);

	printf("%d %s %.0f", blocks, fence_name, bare);
	for (ringside_spans spans : { ringside_spans{}, recorded, in_device_memory })
		printf(" %.0f", ns_each<true, kind>(spans, blocks, work) - bare);
	printf("\n");
}

int main()
{
	static const char *const names[] = { "work" };

	recorded = in_device_memory = ringside_spans_open(names, 1, MOST_BLOCKS);
	if (!recorded.chosen_)
		return fprintf(stderr, "this needs a GPU, and RINGSIDE_DIR set\n");
	cudaMalloc(&in_device_memory.rings_, (size_t)MOST_BLOCKS * 16 << recorded.ring_shift_);
	cudaMalloc(&in_device_memory.cursors_, MOST_BLOCKS * sizeof(uint64_t));
	cudaMalloc(&out, MOST_BLOCKS * 32 * sizeof *out);
	cudaEventCreate(&start);
	cudaEventCreate(&end);
	for (int blocks : { 1, 8, 32, 132, (int)MOST_BLOCKS })
		for (int work : { 0, 100, 1000 })
			measure<NO_FENCE>("none", blocks, work);
	for (int blocks : { 8, 132 }) {
		measure<DEVICE_FENCE>("device", blocks, 100);
		measure<SYSTEM_FENCE>("system", blocks, 100);
	}
}
