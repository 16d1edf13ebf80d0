/* comm.h - what the probe keeps for each communicator, and for each operation in its slot. */
#ifndef RS_NCCL_COMM_H
#define RS_NCCL_COMM_H

#include "probes/nccl/abi.h"
#include "probes/nccl/handle.h"
#include "probes/witness/witness.h"

/* The sends and receives of the kernel being launched. */
struct rs_p2p_launch {
	rs_ref stand_in; /* whose enqueue time and stream follow */
	uint16_t stream;
	uint64_t enqueue_ticks;
	rs_ref self[2], first_other, all_to_all;
	rs_ref first;
	bool has_tasks;
	uint64_t sent_bytes;
};

/* The launch that the witness is shown. One thread at a time calls NCCL on a communicator. */
struct rs_comm_streams {
	struct rs_witness *witness; /* or NULL */
	struct rs_launch *launch;   /* begun, and not yet submitted */
	uint32_t caller, launcher;  /* threads */
	struct rs_comm *next_in_batch;
	void *stream;
	uint64_t bytes;
	bool is_in_batch, is_nested, is_captured, has_kernel;
	bool has_silent_launches; /* which have no KernelLaunch event */
};

/* Its memory is reused but never freed. NCCL serialises the callbacks within each section. */
struct rs_comm {
	rs_handle handle;            /* 0 while free */
	struct rs_live_group *group; /* before v4, NULL until the first operation says who we are */
	struct rs_live_group *served; /* the framework's group that it carries */
	uint32_t served_id;
	int32_t size, rank, nodes, device;
	int version;
	uint16_t slot;
	bool has_graphs, hides_replays, has_launched;
	bool is_interposed;      /* the interposer makes its operations, and we only add to them */
	uint16_t stale_channels; /* so many of the lowest */
	uint64_t first_ticket;
	const void *nccl_handle; /* as the interposer saw it in a call, or NULL */
	struct rs_comm *next_free;

	/* The calling thread's. */
	_Alignas(64) rs_handle batch;
	rs_ref first_pending, last_pending; /* the batch's operations, linked in order */
	rs_ref stand_in;
	uint32_t last_captured, first_captured_message;
	bool is_capturing;
	/* The launching thread's. */
	struct rs_comm_streams streams;
	uint16_t launch;
	rs_ref last_launched;
	struct rs_p2p_launch p2p;

	/* The proxy's. It keeps the slots that its links leave, which are still in its cache. */
	_Alignas(64) uint16_t spare_link_count;
	uint16_t spare_link_room;
	rs_ref spare_links[63];

	/* The thread's that polls the GPU: the proxy, before v7. */
	_Alignas(64) struct rs_channel {
		uint64_t last_start_ns;
		uint16_t last_launch;
		bool is_broken;
	} channels[RS_NCCL_MOST_CHANNELS];
};

/* An operation's slot as the probe sees it. Each counter has one thread that changes it. */
struct rs_nccl_op {
	union {
		struct rs_op_slot slot;
		struct rs_witnessed_op witnessed;
	};
	uint32_t kernels_expected, kernels_seen;
	uint32_t ended_channels; /* to notice a doubled end */
	rs_ref next_pending;
	int16_t links_open;
	uint16_t launch, comm_slot;
	uint16_t called_sends, called_recvs; /* of a stand-in */
	bool is_pending;
	bool lacks_witness; /* so NCCL's reports decide its state and times */
	bool expects_kernels, has_many_tasks;
	bool is_doubted; /* some stamp that came with it was not its own */
};

_Static_assert(sizeof(struct rs_nccl_op) <= RS_STRIDE(RS_OPS), "must fit a slot");

/* Slot 0 holds a dummy, as a stray callback may reach an operation that has no communicator. */
extern struct rs_comm *rs_comms[1 << 16];

/* Returns the context for NCCL, which is never 0. Takes over the witness, which may be NULL. */
rs_handle rs_comm_open(const struct rs_nccl_greeting *greeting, struct rs_witness *witness);
void rs_comm_close(rs_handle context);
/* Before v4, with the first operation. */
void rs_comm_identify(struct rs_comm *comm, uint64_t id, int32_t rank);
/* From now on its operations count as the framework's group's. */
void rs_comm_serve(struct rs_comm *comm, struct rs_live_group *group);
/* Some replays of its graphs will not be seen. */
void rs_comm_hide_replays(struct rs_comm *comm);

/* For the interposer: NCCL's own handle in the call that this thread is making, or NULL. */
extern _Thread_local const void *rs_called_nccl_handle;
/* For the interposer, before the job aborts the communicator with that handle. */
void rs_comm_abort(const void *nccl_handle);

static inline struct rs_comm *rs_comm_find(rs_handle context)
{
	struct rs_comm *comm = RS_ACQUIRE(rs_comms[rs_handle_extra(context)]);

	return RS_USUALLY(comm) && RS_USUALLY(RS_ACQUIRE(comm->handle) == context) ? comm : NULL;
}

static inline struct rs_live_group *rs_comm_served(const struct rs_comm *comm)
{
	struct rs_live_group *served = RS_LOAD(comm->served);

	return served && RS_LOAD(served->id) == RS_LOAD(comm->served_id) ? served : NULL;
}

/* The group in which an operation counts that no framework's call announced. */
static inline struct rs_live_group *rs_comm_group(const struct rs_comm *comm)
{
	struct rs_live_group *served = rs_comm_served(comm);

	return served && (!comm->size || RS_LOAD(served->size) == comm->size) ? served
									      : comm->group;
}

/* The group in which it is numbered. */
static inline struct rs_live_group *rs_comm_group_of(const struct rs_comm *comm,
						     const struct rs_nccl_op *op)
{
	struct rs_live_group *served = rs_comm_served(comm);

	return served && RS_LOAD(op->slot.shape.group) == RS_LOAD(comm->served_id) ? served
										   : comm->group;
}

static inline struct rs_nccl_op *rs_nccl_op_find(rs_ref ref)
{
	return rs_table_find(RS_OPS, ref);
}

#endif
