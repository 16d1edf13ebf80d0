/* request.h - how the preloaded library shows a call to the recorder. The two ship together. */
#ifndef RS_INTERPOSER_REQUEST_H
#define RS_INTERPOSER_REQUEST_H

/* All their arguments are integers or pointers. The last four are MSCCL's and MSCCL++'s. */
// clang-format off
#define RS_INTERPOSER_PLAIN_FUNCTIONS(X) \
	X(ncclCommInitAll) X(ncclCommInitRankScalable) X(ncclCommSplit) X(ncclCommShrink) \
	X(ncclCommGrow) X(ncclCommDestroy) X(ncclCommAbort) X(ncclCommRevoke) X(ncclCommGetAsyncError) \
	X(ncclGroupStart) X(ncclGroupEnd) X(ncclGroupSimulateEnd) \
	X(ncclAllReduce) X(ncclAllGather) X(ncclReduceScatter) X(ncclBroadcast) X(ncclBcast) \
	X(ncclReduce) X(ncclSend) X(ncclRecv) X(ncclAlltoAll) X(ncclGather) X(ncclScatter) \
	X(ncclAllReduceConfig) X(ncclAllGatherConfig) X(ncclReduceScatterConfig) \
	X(ncclBroadcastConfig) X(ncclReduceConfig) X(ncclAlltoAllConfig) X(ncclGatherConfig) \
	X(ncclScatterConfig) \
	X(ncclAllToAll) X(ncclAllToAllv) X(ncclCustomCollective) X(mscclRunAlgo)
#define RS_INTERPOSER_FUNCTIONS(X) \
	X(ncclCommInitRank) X(ncclCommInitRankConfig) RS_INTERPOSER_PLAIN_FUNCTIONS(X)

enum rs_interposer_function {
#define RS_INTERPOSER_ENUMERATOR(name) RS_INTERPOSER_##name,
	RS_INTERPOSER_FUNCTIONS(RS_INTERPOSER_ENUMERATOR)
	RS_INTERPOSER_FUNCTION_COUNT
};
// clang-format on

enum {
	RS_INTERPOSER_SUCCESS = 0,
	RS_INTERPOSER_INVALID_USAGE = 5,
	RS_INTERPOSER_IN_PROGRESS = 7,
	RS_INTERPOSER_MOST_WORDS = 14,
};

struct rs_interposer_unique_id {
	char bytes[128];
};

struct rs_interposer_request {
	enum rs_interposer_function function;
	/* The arguments, a unique id by its address. An int's upper half is garbage. */
	void *words[RS_INTERPOSER_MOST_WORDS];
	void *real;
	int (*forward)(const struct rs_interposer_request *request);
};

/* Records what it can, calls `forward` once, and returns its result with its errno. */
typedef int rs_interposer_handler(const struct rs_interposer_request *request);
#define RS_INTERPOSER_HANDLER "ringside_private_interpose"

#endif
