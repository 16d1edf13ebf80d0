/*
 * device.cuh - mark named spans inside a CUDA kernel, for each block or channel.
 *
 *	enum { COPY, WAIT };
 *	static const char *const names[] = { "copy", "wait" };
 *	ringside_spans spans = ringside_spans_open(names, 2, blocks);	// once; pass it by value
 *
 *	ringside_track track = ringside_block_track(spans);		// in the kernel
 *	ringside_span_begin(track, COPY, bytes);
 *	ringside_span_end(track, COPY);
 *
 * Link with -lringside. Nothing happens unless the process records. Names that end in an
 * underscore are for this header and the library alone.
 */
#ifndef RINGSIDE_DEVICE_CUH
#define RINGSIDE_DEVICE_CUH

#include "ringside.h"

/* A set of tracks on one GPU. Zeroed, it records nothing. */
typedef struct ringside_spans {
	uint64_t chosen_; /* a bit for each name */
	uint64_t *rings_; /* in host memory: a ring for each track, then a word for a stray track */
	uint64_t *cursors_; /* in device memory: how many events each track has had */
	uint32_t tracks_, ring_shift_;
} ringside_spans;

/*
 * An event is two words. The low bits of both hold the ring's lap, from 1, so a torn one shows.
 * Above the lap, the first has the global timer, and the second the name, an end bit and the size.
 */
enum {
	RINGSIDE_TIME_SHIFT_ = 8,
	RINGSIDE_NAME_SHIFT_ = 20,
	RINGSIDE_END_SHIFT_ = 26,
	RINGSIDE_BYTES_SHIFT_ = 27
};

#ifdef __cplusplus
extern "C" {
#endif

/* Makes rings_ the GPU's address of those bytes, and provides cursors_. NULL, or what failed. */
typedef const char *ringside_share_(ringside_spans *spans, size_t bytes, int *device);

RINGSIDE_API void ringside_spans_open_v1_(ringside_spans *spans, const char *const *names,
					  unsigned name_count, unsigned tracks,
					  ringside_share_ *share);

#ifdef __cplusplus
}
#endif

#ifdef __CUDACC__

#include <cuda_runtime.h>

/* On a stream of its own, so that none of the job's work is waited for. */
static inline cudaError_t ringside_zeroed_(uint64_t **words, size_t count)
{
	cudaStream_t stream;
	cudaError_t err = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);

	if (err)
		return err;
	err = cudaMalloc(words, count * sizeof **words);
	err = err ? err : cudaMemsetAsync(*words, 0, count * sizeof **words, stream);
	err = err ? err : cudaStreamSynchronize(stream);
	cudaStreamDestroy(stream);
	return err;
}

static inline const char *ringside_share_with_gpu_(ringside_spans *spans, size_t bytes, int *device)
{
	cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed; /* a graph may be in capture */
	void *rings = spans->rings_;

	cudaThreadExchangeStreamCaptureMode(&mode);
	cudaError_t err = cudaGetDevice(device);
	err = err ? err : ringside_zeroed_(&spans->cursors_, spans->tracks_);
	err = err ? err : cudaHostRegister(rings, bytes, cudaHostRegisterMapped);
	err = err ? err : cudaHostGetDevicePointer(&spans->rings_, rings, 0);
	cudaThreadExchangeStreamCaptureMode(&mode);
	if (!err)
		return NULL;
	cudaGetLastError(); /* the job must not take the error for its own */
	return cudaGetErrorString(err);
}

/*
 * Opens a set on the current GPU for the life of the process, with up to 64 names. Kernels that
 * run at the same time need sets or tracks of their own. On a failure it warns, and the set
 * records nothing.
 */
static inline ringside_spans ringside_spans_open(const char *const *names, unsigned name_count,
						 unsigned tracks)
{
	ringside_spans spans;

	ringside_spans_open_v1_(&spans, names, name_count, tracks, ringside_share_with_gpu_);
	return spans;
}

/* One thread's hold on a track. Pass it by reference. */
struct ringside_track {
	uint64_t chosen_, cursor_;
	uint64_t *ring_, *saved_cursor_;
	uint32_t ring_shift_;
};

/* The calling thread records on that track, as for a channel or a warp. No other may meanwhile. */
__device__ __forceinline__ ringside_track ringside_track_at(const ringside_spans &spans,
							    unsigned index)
{
	if (index >= spans.tracks_) {
		if (spans.chosen_)
			spans.rings_[(size_t)spans.tracks_ * 2 << spans.ring_shift_] = index;
		return {};
	}
	return { spans.chosen_, *(volatile uint64_t *)&spans.cursors_[index],
		 &spans.rings_[(size_t)index * 2 << spans.ring_shift_], &spans.cursors_[index],
		 spans.ring_shift_ };
}

/* The block's first thread records on the block's track. For the others, marks do nothing. */
__device__ __forceinline__ ringside_track ringside_block_track(const ringside_spans &spans)
{
	if (threadIdx.x | threadIdx.y | threadIdx.z)
		return {};
	return ringside_track_at(spans,
				 blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z));
}

/* Only stores, which the thread does not wait for. */
__device__ __forceinline__ void ringside_mark_(ringside_track &track, unsigned name, uint64_t rest)
{
	if (name >= 64 || !(track.chosen_ >> name & 1))
		return;
	uint64_t now;
	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) : : "memory");
	uint32_t lap = (uint32_t)(track.cursor_ >> track.ring_shift_) + 1;
	uint32_t place = (uint32_t)track.cursor_ & ((1U << track.ring_shift_) - 1);
	uint64_t when = now << RINGSIDE_TIME_SHIFT_ | (lap & ((1U << RINGSIDE_TIME_SHIFT_) - 1));
	uint64_t what =
		rest | name << RINGSIDE_NAME_SHIFT_ | (lap & ((1U << RINGSIDE_NAME_SHIFT_) - 1));
	asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};"
		     :
		     : "l"(__cvta_generic_to_global(track.ring_ + 2 * place)), "l"(when), "l"(what)
		     : "memory");
	*track.saved_cursor_ = ++track.cursor_;
}

/* `name` is an index into the set's names. Spans of different names may nest or overlap. */
__device__ __forceinline__ void ringside_span_begin(ringside_track &track, unsigned name,
						    uint64_t bytes = 0)
{
	const uint64_t most = ~0ULL >> RINGSIDE_BYTES_SHIFT_;

	ringside_mark_(track, name, (bytes < most ? bytes : most) << RINGSIDE_BYTES_SHIFT_);
}

__device__ __forceinline__ void ringside_span_end(ringside_track &track, unsigned name)
{
	ringside_mark_(track, name, 1U << RINGSIDE_END_SHIFT_);
}

#endif

#endif
