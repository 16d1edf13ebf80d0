/* gpu_clock.h - enough of the GPU's clock to check samples by. Readers fit it properly. */
#ifndef RS_NCCL_GPU_CLOCK_H
#define RS_NCCL_GPU_CLOCK_H

#include "probes/nccl/comm.h"

/* Well above the drift seen between a GPU's timer and its host's. */
#define RS_GPU_DRIFT_BOUND 100e-6

static inline double rs_gpu_ns_since_anchor(const struct rs_comm *comm, uint64_t ticks)
{
	return (double)(int64_t)(ticks - comm->anchor.ticks) * rs_ns_per_tick();
}

/* By how much a GPU time is after a host time. It errs on the late side, never the early. */
static inline double rs_gpu_ns_after(const struct rs_comm *comm, uint64_t gpu_ns, uint64_t ticks)
{
	if (!comm->anchor.ticks)
		return 0;
	double host_ns = rs_gpu_ns_since_anchor(comm, ticks);
	return (double)(int64_t)(gpu_ns - comm->anchor.gpu_ns) - host_ns +
	       __builtin_fabs(host_ns) * RS_GPU_DRIFT_BOUND;
}

/* The latest host time at which the GPU's timer can have read so. Needs an anchor. */
static inline uint64_t rs_gpu_latest_ticks(const struct rs_comm *comm, uint64_t gpu_ns)
{
	double ns = (double)(int64_t)(gpu_ns - comm->anchor.gpu_ns);

	ns += __builtin_fabs(ns) * RS_GPU_DRIFT_BOUND;
	return comm->anchor.ticks + (uint64_t)(int64_t)(ns / rs_ns_per_tick());
}

/* A callback is never earlier than what it reports, so the promptest one says the most. */
static inline void rs_gpu_clock_observe(struct rs_comm *comm, uint64_t gpu_ns, uint64_t seen_ticks)
{
	if (rs_gpu_ns_after(comm, gpu_ns, seen_ticks) >= 0) {
		comm->anchor.gpu_ns = gpu_ns;
		comm->anchor.ticks = seen_ticks;
	}
}

#endif
