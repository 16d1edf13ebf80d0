/* comm.h - what the probe keeps for each communicator, and for each operation in its slot. */
#ifndef RS_NCCL_COMM_H
#define RS_NCCL_COMM_H

#include "probes/nccl/abi.h"
#include "probes/nccl/handle.h"
#include "recorder/entries.h"

/* The sends and receives of the kernel being launched. */
struct rs_p2p_launch {
	rs_ref stand_in; /* whose enqueue time and stream follow */
	uint16_t stream;
	uint64_t enqueue_ticks;
	rs_ref self[2], first_other, all_to_all;
	rs_ref first;
	bool has_tasks;
	uint64_t sent_bytes;
	struct {
		rs_ref op;
		int32_t peer;
		uint8_t channels;
		bool is_last; /* no other event has come since */
	} send;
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
	bool has_graphs, hides_replays, has_launched, kernels_are_stale;
	uint64_t first_ticket;
	struct rs_drift *drift;        /* NULL until NCCL's counters may have drifted */
	struct rs_drift *drift_memory; /* kept for the next use of this slot */
	struct rs_comm *next_free;

	/* The calling thread's. */
	_Alignas(64) rs_handle batch;
	rs_ref first_pending, last_pending; /* the batch's operations, linked in order */
	rs_ref stand_in;
	bool is_capturing, had_eager_after_capture;
	/* The launching thread's. */
	uint16_t launch, send_number;
	rs_ref last_launched;
	struct rs_p2p_launch p2p;

	/* The proxy's. It keeps the slots that its links leave, which are still in its cache. */
	_Alignas(64) uint16_t spare_link_count;
	uint16_t spare_link_room;
	rs_ref spare_links[63];

	/* The thread's that polls the GPU: the proxy, before v7. */
	_Alignas(64) struct {
		uint64_t gpu_ns, ticks;
	} anchor;               /* the sample seen with the least delay lately */
	uint64_t prompt_gpu_ns; /* once counters drift: the last sample of a good channel */
	rs_handle trusted_task; /* the last one whose sample passed every check */
	struct rs_channel {
		uint64_t last_start_ns;
		uint16_t last_launch;
		bool is_broken; /* stale, and not to be repaired */
	} channels[RS_NCCL_MOST_CHANNELS];
};

/* An operation's slot as the probe sees it. Each counter has one thread that changes it. */
struct rs_nccl_op {
	struct rs_op_slot slot;
	uint32_t kernels_expected, kernels_seen;
	uint32_t ended_channels; /* to notice a doubled end */
	rs_ref partner;          /* the other half of a paired send and receive */
	rs_ref next_pending;
	int16_t works_owed; /* units of GPU work whose sample will come with a later operation */
	int16_t links_open;
	uint16_t launch, comm_slot;
	uint16_t called_sends, called_recvs; /* of a stand-in */
	bool expects_kernels, is_pending, has_many_tasks, had_links;
	bool is_doubted; /* some sample that came with it was not its own */
	bool has_own_sample, lacks_sample;
	bool awaits_links; /* it is split, so only its transfers can say that it is over */
};

_Static_assert(sizeof(struct rs_nccl_op) <= RS_STRIDE(RS_OPS), "must fit a slot");

/* Slot 0 holds a dummy, as a stray callback may reach an operation that has no communicator. */
extern struct rs_comm *rs_comms[1 << 16];

/* Returns the context for NCCL, which is never 0, even when we will not record. */
rs_handle rs_comm_open(const struct rs_nccl_greeting *greeting);
void rs_comm_close(rs_handle context);
/* Before v4, with the first operation. */
void rs_comm_identify(struct rs_comm *comm, uint64_t id, int32_t rank);
/* From now on its operations count as the framework's group's. */
void rs_comm_serve(struct rs_comm *comm, struct rs_live_group *group);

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

static inline struct rs_nccl_op *rs_nccl_op_find(rs_ref ref)
{
	return rs_table_find(RS_OPS, ref);
}

#endif
