#include "probes/nccl/comm.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "probes/nccl/calls.h"
#include "probes/nccl/policy.h"
#include "probes/nccl/proxy.h"
#include "probes/nccl/streams.h"

struct rs_comm *rs_comms[1 << 16];
_Thread_local const void *rs_called_nccl_handle;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct rs_comm *free_comms;
static uint32_t last_slot, generation;

/* NCCL does not say. Asking the driver that it has loaded touches no GPU. */
static int32_t current_device(void)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
	int device = -1;

	if (!driver)
		return -1;
	int (*get_device)(int *) = (int (*)(int *))dlsym(driver, "cuCtxGetDevice");
	if (!get_device || get_device(&device))
		device = -1;
	dlclose(driver);
	return device;
}

static struct rs_comm *take_comm(void)
{
	struct rs_comm *comm = free_comms;

	if (comm) {
		free_comms = comm->next_free;
		return comm;
	}
	if (last_slot == UINT16_MAX)
		return NULL;
	comm = aligned_alloc(_Alignof(struct rs_comm), sizeof *comm);
	if (comm) {
		*comm = (struct rs_comm){ .slot = (uint16_t)++last_slot };
		RS_RELEASE(rs_comms[comm->slot], comm);
	}
	return comm;
}

static void open_group(struct rs_comm *comm, uint64_t id, const char *name)
{
	comm->group = rs_group_open(&(struct rs_group_record){ .key = id,
							       .size = comm->size,
							       .index = comm->rank,
							       .device = comm->device,
							       .backend = "nccl",
							       .description = name });
}

rs_handle rs_comm_open(const struct rs_nccl_greeting *greeting, struct rs_witness *witness)
{
	pthread_mutex_lock(&lock);
	struct rs_comm *comm = rs_recording() ? take_comm() : NULL;
	rs_handle handle = rs_handle_make(RS_HANDLE_COMM, comm ? comm->slot : 0, ++generation);
	pthread_mutex_unlock(&lock);
	if (!comm) {
		rs_count_loss(RS_LOST_NAMES, 1);
		rs_witness_close(witness);
		return handle;
	}

	const struct rs_comm fresh = {
		.size = greeting->size > 0 ? greeting->size : 0,
		.rank = greeting->rank,
		.nodes = greeting->nodes,
		.device = current_device(),
		.version = greeting->version,
		.slot = comm->slot,
		.first_ticket = RS_LOAD(rs_tables[RS_OPS].head),
		.is_interposed = rs_policy_is_interposed(greeting),
		.streams.witness = witness,
	};
	rs_slot_fill(comm, &fresh, sizeof fresh);
	if (greeting->version >= 4 && !fresh.is_interposed)
		open_group(comm, greeting->id, greeting->name);
	RS_RELEASE(comm->handle, handle);
	return handle;
}

RS_RARE void rs_comm_identify(struct rs_comm *comm, uint64_t id, int32_t rank)
{
	comm->rank = rank;
	open_group(comm, id, NULL);
}

void rs_comm_abort(const void *nccl_handle)
{
	struct rs_witness *witness = NULL;

	pthread_mutex_lock(&lock);
	for (uint32_t slot = 1; nccl_handle && slot <= last_slot; slot++)
		if (RS_ACQUIRE(rs_comms[slot]->handle) &&
		    RS_LOAD(rs_comms[slot]->nccl_handle) == nccl_handle)
			witness = rs_comms[slot]->streams.witness;
	pthread_mutex_unlock(&lock);
	rs_witness_abort(witness);
}

/* An abort leaves operations in flight. They go to the log as they stand. */
static void release_unfinished(const struct rs_comm *comm)
{
	uint64_t head = RS_LOAD(rs_tables[RS_OPS].head), count = head - comm->first_ticket;

	for (uint64_t back = 1; back <= count && back <= rs_tables[RS_OPS].mask + 1; back++) {
		struct rs_nccl_op *op = (struct rs_nccl_op *)rs_slot_at(RS_OPS, head - back);
		if (rs_slot_holds(op) && RS_LOAD(op->comm_slot) == comm->slot)
			rs_slot_rehold(op, rs_slot_ref(op), RS_HOLDS & ~RS_HOLD_OWNER, 0);
	}
}

void rs_comm_close(rs_handle context)
{
	struct rs_comm *comm = rs_comm_find(context);

	if (!comm || !__atomic_exchange_n(&comm->handle, 0, __ATOMIC_ACQ_REL))
		return;
	if (comm->streams.witness)
		rs_streams_close(comm);
	rs_calls_conclude(comm);
	release_unfinished(comm);
	rs_proxy_give_up_spares(comm);
	if (!comm->has_launched && comm->size != 1)
		rs_policy_room_taken();
	rs_group_close(comm->group);
	pthread_mutex_lock(&lock);
	comm->next_free = free_comms;
	free_comms = comm;
	pthread_mutex_unlock(&lock);
}

static void before_fork(void)
{
	pthread_mutex_lock(&lock);
}

static void after_fork(void)
{
	pthread_mutex_unlock(&lock);
}

/* A child cannot use its parent's communicators, and their groups are in the parent's catalog. */
static void in_forked_child(void)
{
	for (uint32_t slot = 1; slot <= last_slot; slot++)
		rs_comms[slot]->handle = 0;
	after_fork();
}

__attribute__((constructor)) static void set_up(void)
{
	/* No context finds it, as its handle names another slot. */
	static struct rs_comm nobody = { .handle = UINT64_MAX };

	rs_comms[0] = &nobody;
	pthread_atfork(before_fork, after_fork, in_forked_child);
}
