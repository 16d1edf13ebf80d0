#include "probes/interposer/arguments.h"

#include <string.h>
#include <unistd.h>

#include "probes/nccl/names.h"
#include "recorder/names.h"

#define NO_COLOR (-1)
#define SHRINK_ABORTS 1

/* Each function's argument positions. The stream follows the communicator; peer 0 means none. */
static const struct form {
	uint8_t kind, count, dtype, peer, comm;
} forms[RS_INTERPOSER_FUNCTION_COUNT] = {
	[RS_INTERPOSER_ncclAllReduce] = { RS_ALL_REDUCE, 2, 3, 0, 5 },
	[RS_INTERPOSER_ncclAllGather] = { RS_ALL_GATHER, 2, 3, 0, 4 },
	[RS_INTERPOSER_ncclReduceScatter] = { RS_REDUCE_SCATTER, 2, 3, 0, 5 },
	[RS_INTERPOSER_ncclBroadcast] = { RS_BROADCAST, 2, 3, 4, 5 },
	[RS_INTERPOSER_ncclBcast] = { RS_BROADCAST, 1, 2, 3, 4 },
	[RS_INTERPOSER_ncclReduce] = { RS_REDUCE, 2, 3, 5, 6 },
	[RS_INTERPOSER_ncclSend] = { RS_SEND, 1, 2, 3, 4 },
	[RS_INTERPOSER_ncclRecv] = { RS_RECV, 1, 2, 3, 4 },
	[RS_INTERPOSER_ncclAlltoAll] = { RS_ALL_TO_ALL, 2, 3, 0, 4 },
	[RS_INTERPOSER_ncclGather] = { RS_GATHER, 2, 3, 4, 5 },
	[RS_INTERPOSER_ncclScatter] = { RS_SCATTER, 2, 3, 4, 5 },
	[RS_INTERPOSER_ncclAllReduceConfig] = { RS_ALL_REDUCE, 2, 3, 0, 5 },
	[RS_INTERPOSER_ncclAllGatherConfig] = { RS_ALL_GATHER, 2, 3, 0, 4 },
	[RS_INTERPOSER_ncclReduceScatterConfig] = { RS_REDUCE_SCATTER, 2, 3, 0, 5 },
	[RS_INTERPOSER_ncclBroadcastConfig] = { RS_BROADCAST, 2, 3, 4, 5 },
	[RS_INTERPOSER_ncclReduceConfig] = { RS_REDUCE, 2, 3, 5, 6 },
	[RS_INTERPOSER_ncclAlltoAllConfig] = { RS_ALL_TO_ALL, 2, 3, 0, 4 },
	[RS_INTERPOSER_ncclGatherConfig] = { RS_GATHER, 2, 3, 4, 5 },
	[RS_INTERPOSER_ncclScatterConfig] = { RS_SCATTER, 2, 3, 4, 5 },
	[RS_INTERPOSER_ncclAllToAll] = { RS_ALL_TO_ALL, 2, 3, 0, 4 },
	[RS_INTERPOSER_ncclAllToAllv] = { RS_ALL_TO_ALL, 1, 6, 0, 7 },
	[RS_INTERPOSER_ncclCustomCollective] = { RS_KIND_UNKNOWN, 2, 3, 0, 4 },
	[RS_INTERPOSER_mscclRunAlgo] = { RS_KIND_UNKNOWN, 6, 7, 0, 12 },
};

static int32_t int_at(const struct rs_interposer_request *request, unsigned place)
{
	return (int32_t)(uintptr_t)request->words[place];
}

static uint8_t dtype_of(int32_t number)
{
	uint64_t unused;

	return (uint8_t)rs_word_learn(RS_WORD_DTYPE,
				      rs_word_of_number(RS_WORD_DTYPE, (uint32_t)number), &unused);
}

static uint64_t elements_of(const struct rs_interposer_request *request, const struct form *form,
			    int32_t size)
{
	const size_t *counts = request->words[form->count];
	uint64_t sum = 0;

	if (request->function != RS_INTERPOSER_ncclAllToAllv)
		return (uintptr_t)counts * (rs_kind_counts_shares(form->kind) ? (uint64_t)size : 1);
	for (int32_t peer = 0; counts && peer < size; peer++)
		sum += counts[peer];
	return sum;
}

/* NCCL launches nothing for an empty or one-rank collective, so the plugin never counts it. */
static bool is_trivial(const struct rs_interposer_request *request, const struct form *form,
		       int32_t size)
{
	return !rs_kind_is_p2p(form->kind) && form->kind != RS_KIND_UNKNOWN &&
	       ((size == 1 && form->kind != RS_ALL_TO_ALL) || !request->words[form->count]);
}

const void *rs_interposer_handle_of(const struct rs_interposer_request *request)
{
	return request->words[forms[request->function].comm];
}

bool rs_interposer_aborts(const struct rs_interposer_request *request)
{
	return request->function == RS_INTERPOSER_ncclCommAbort ||
	       request->function == RS_INTERPOSER_ncclCommRevoke ||
	       (request->function == RS_INTERPOSER_ncclCommShrink &&
		int_at(request, 5) & SHRINK_ABORTS);
}

bool rs_interposer_read_task(const struct rs_interposer_request *request,
			     struct rs_interposer_task *task)
{
	const struct form *form = &forms[request->function];
	unsigned place = form->comm;
	struct rs_interposer_comm *comm = rs_interposer_comm_use(request->words[place]);

	/* MSCCL's releases differ in what comes between the type and the communicator. */
	while (!comm && request->function == RS_INTERPOSER_ncclCustomCollective && place < 6)
		comm = rs_interposer_comm_use(request->words[++place]);
	if (!comm || is_trivial(request, form, comm->size))
		return false;
	int32_t peer = form->peer ? int_at(request, form->peer) : -1;
	uint8_t dtype = dtype_of(int_at(request, form->dtype));
	*task = (struct rs_interposer_task){
		.comm = comm,
		.stream = request->words[place + 1],
		.buffer = request->words[0],
		.bytes = elements_of(request, form, comm->size) * rs_dtype_bytes(dtype),
		.peer = peer >= 0 && peer < comm->size ? peer : -1,
		.algorithm = form->kind == RS_KIND_UNKNOWN ? rs_name("MSCCL") : 0,
		.kind = form->kind,
		.dtype = dtype,
	};
	return true;
}

static uint64_t mix(uint64_t key, uint64_t word)
{
	return rs_checksum((uint64_t[]){ key, word }, 2 * sizeof(uint64_t));
}

static bool read_init(struct rs_interposer_comm *comm, int32_t size, int32_t rank, const void *id)
{
	comm->size = size;
	comm->rank = rank;
	comm->key = id ? rs_checksum(id, sizeof(struct rs_interposer_unique_id)) : 0;
	return id;
}

/* All members of ncclCommInitAll are in this process, so any fresh key will do. */
static bool read_init_all(const struct rs_interposer_request *request, int32_t index,
			  struct rs_interposer_comm *comm)
{
	static _Thread_local uint64_t key;

	if (!index)
		key = mix((uint64_t)getpid(), (uint64_t)rs_system_ns(CLOCK_REALTIME));
	comm->place += index;
	comm->size = int_at(request, 1);
	comm->rank = index;
	comm->key = key;
	return index < comm->size;
}

/* Every member of the parent takes part in each split, but only those who stay in a shrink. */
static bool read_child(const struct rs_interposer_request *request, struct rs_interposer_comm *comm)
{
	struct rs_interposer_comm *parent = rs_interposer_comm_use(request->words[0]);

	if (!parent)
		return false;
	comm->parent = parent;
	comm->library = parent->library;
	comm->place = request->words[3];
	if (request->function == RS_INTERPOSER_ncclCommSplit) {
		comm->key = mix(mix(parent->key, ++parent->splits), (uint32_t)int_at(request, 1));
		return comm->place && int_at(request, 1) != NO_COLOR;
	}
	const int32_t *excluded = request->words[1];
	for (int32_t i = 0; excluded && i < int_at(request, 2); i++)
		comm->key += mix(parent->key, (uint32_t)excluded[i]);
	return comm->place;
}

bool rs_interposer_read_comm(const struct rs_interposer_request *request, int32_t index,
			     struct rs_interposer_comm *comm)
{
	enum rs_interposer_function function = request->function;

	*comm = (struct rs_interposer_comm){ .size = -1, .rank = -1, .device = -1 };
	if (index && function != RS_INTERPOSER_ncclCommInitAll)
		return false;
	if (function == RS_INTERPOSER_ncclCommSplit || function == RS_INTERPOSER_ncclCommShrink)
		return read_child(request, comm);
	comm->place = request->words[function == RS_INTERPOSER_ncclCommGrow ? 4 : 0];
	if (!comm->place || !rs_interposer_library_open(&comm->library, request->real))
		return false;
	if (function == RS_INTERPOSER_ncclCommGrow)
		return true; /* its key is known once it is made */
	if (function == RS_INTERPOSER_ncclCommInitAll)
		return read_init_all(request, index, comm);
	if (function == RS_INTERPOSER_ncclCommInitRankScalable)
		return read_init(comm, int_at(request, 1), int_at(request, 2), request->words[4]);
	return read_init(comm, int_at(request, 1), int_at(request, 3), request->words[2]);
}
