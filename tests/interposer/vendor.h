/* vendor.h - the parts of NCCL, MSCCL and CUDA's driver that the job uses and the mocks provide. */
#ifndef VENDOR_H
#define VENDOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

enum {
	INT8 = 0,
	INT64 = 4,
	FLOAT32 = 7,
	SUM = 0,
	INVALID_ARGUMENT = 4,
	IN_PROGRESS = 7,
};

struct comm;
struct stream;
struct unique_id {
	char bytes[128];
};

int ncclGetVersion(int *version);
int ncclGetUniqueId(struct unique_id *id);
int ncclCommInitRank(struct comm **comm, int size, struct unique_id id, int rank);
int ncclCommInitRankConfig(struct comm **comm, int size, struct unique_id id, int rank,
			   void *config);
int ncclCommInitAll(struct comm **comms, int count, const int *devices);
int ncclCommSplit(struct comm *comm, int color, int key, struct comm **child, void *config);
int ncclCommGetAsyncError(struct comm *comm, int *state);
int ncclCommCount(struct comm *comm, int *value);
int ncclCommUserRank(struct comm *comm, int *value);
int ncclCommCuDevice(struct comm *comm, int *value);
int ncclCommDestroy(struct comm *comm);
int ncclCommAbort(struct comm *comm);
int ncclGroupStart(void);
int ncclGroupEnd(void);

#define ON_STREAM struct comm *comm, struct stream *stream
#define BUFFERS const void *from, void *to, size_t count, int type
int ncclAllReduce(BUFFERS, int op, ON_STREAM);
int ncclAllGather(BUFFERS, ON_STREAM);
int ncclReduceScatter(BUFFERS, int op, ON_STREAM);
int ncclBroadcast(BUFFERS, int root, ON_STREAM);
int ncclReduce(BUFFERS, int op, int root, ON_STREAM);
int ncclBcast(void *buffer, size_t count, int type, int root, ON_STREAM);
int ncclSend(const void *from, size_t count, int type, int peer, ON_STREAM);
int ncclRecv(void *to, size_t count, int type, int peer, ON_STREAM);

/* Only some libraries have these. */
#ifndef OPTIONAL
#define OPTIONAL __attribute__((weak))
#endif
OPTIONAL int ncclCommInitRankScalable(struct comm **comm, int size, int rank, int id_count,
				      struct unique_id *ids, void *config);
OPTIONAL int ncclCommShrink(struct comm *comm, int *excluded, int count, struct comm **child,
			    void *config, int flags);
OPTIONAL int ncclCommGrow(struct comm *comm, int size, const struct unique_id *id, int rank,
			  struct comm **grown, void *config);
OPTIONAL int ncclAllReduceConfig(BUFFERS, int op, ON_STREAM, const void *config);
OPTIONAL int ncclAlltoAll(BUFFERS, ON_STREAM);
OPTIONAL int ncclGather(BUFFERS, int root, ON_STREAM);
OPTIONAL int ncclScatter(BUFFERS, int root, ON_STREAM);
OPTIONAL int ncclAllToAll(BUFFERS, ON_STREAM);
OPTIONAL int ncclAllToAllv(const void *from, const size_t *sent, const size_t *sent_at, void *to,
			   const size_t *received, const size_t *received_at, int type, ON_STREAM);
OPTIONAL int ncclCustomCollective(BUFFERS, int algorithm, ON_STREAM);
OPTIONAL int mscclRunAlgo(const void *from, const size_t *sent, const size_t *sent_at, void *to,
			  const size_t *received, const size_t *received_at, size_t count, int type,
			  int root, int peer, int op, int algorithm, ON_STREAM);

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuCtxGetCurrent(void **context);
int cuCtxGetDevice(int *device);
int cuStreamCreate(struct stream **stream, unsigned flags);
int cuStreamSynchronize(struct stream *stream);
int cuStreamBeginCapture_v2(struct stream *stream, int mode);
int cuStreamEndCapture(struct stream *stream, void **graph);
int cuStreamIsCapturing(struct stream *stream, int *status);
int cuStreamDestroy_v2(struct stream *stream);
int cuDevicePrimaryCtxReset_v2(int device);
int cuGraphInstantiateWithFlags(void **runnable, void *graph, unsigned long long flags);
int cuGraphLaunch(void *runnable, struct stream *stream);
int cuGraphDestroy(void *graph);
int cuMemAlloc_v2(void **memory, size_t bytes);

/* The mock driver's own. Its GPU's timer is so far ahead of the monotonic clock. */
#define MOCK_TIMER_AHEAD_NS 5000000000000
/* Returns for how long a kernel runs that starts then; if that is negative, it is stuck. */
typedef int64_t mock_kernel(void *argument, int64_t start_ns);

int64_t mock_now_ns(void);
OPTIONAL void mock_launch(struct stream *stream, int device, mock_kernel *kernel, void *argument);
void mock_wait_for_event(struct stream *stream);
void mock_end_stuck_kernels(void);
OPTIONAL void mock_fault(void);
/* As while another thread is blocked within the driver. */
OPTIONAL void mock_hold_queries(bool holds);

#pragma GCC visibility pop

#endif
