/* comm.h - the communicators that the interposer has seen made, and their groups. */
#ifndef RS_INTERPOSER_COMM_H
#define RS_INTERPOSER_COMM_H

#include "probes/interposer/library.h"
#include "probes/witness/witness.h"

/* What one communicator has been given since the outermost ncclGroupStart. */
struct rs_interposer_share {
	bool has_begun, is_captured, has_kernel, sends_to_self, has_all_to_all;
	int32_t sends, recvs;
	uint64_t bytes, sent_bytes;
	rs_ref all_to_all;
	const void *self_source, *self_target;
	struct rs_launch *launch;
};

/* Its memory is reused but never freed. One thread at a time calls NCCL on it. */
struct rs_interposer_comm {
	void *handle; /* NULL until NCCL has given it */
	struct rs_live_group
		*group; /* set once it is ready, and left for a call that an abort overtakes */
	struct rs_live_group *served; /* the framework's group that it carries */
	uint32_t served_id;
	int32_t size, rank, device;
	uint64_t key, splits;
	struct rs_interposer_library library;
	bool is_used, is_open, hides_replays;

	/* While it is being made. */
	void **place; /* where NCCL will put the handle */
	const struct rs_interposer_comm *parent;
	const void *maker; /* stands for the thread whose call is making it */

	struct rs_interposer_share share;
	void *context;
	struct rs_witness *witness; /* or NULL */
	struct rs_launch *deferred; /* NCCL's own thread has yet to launch it */
	struct rs_interposer_comm *next;
};

/* Takes the key, library and place, and what is known of the rest. */
void rs_interposer_comm_add(const struct rs_interposer_comm *known);
/* With the result of the call, or the ncclGroupEnd, by which that thread has made some. */
void rs_interposer_comms_conclude(const void *maker, int result);
/* NCCL has said that nothing is in progress on it. */
void rs_interposer_comm_note_idle(struct rs_interposer_comm *comm);
void rs_interposer_comm_remove(struct rs_interposer_comm *comm);

/* NULL unless it is ours. Any word may be given. */
struct rs_interposer_comm *rs_interposer_comm_find(const void *handle);
/* For a communicator in use, which is therefore ready. NULL unless it is to be recorded. */
struct rs_interposer_comm *rs_interposer_comm_use(const void *handle);

/* The framework's group that it carries, or NULL. */
struct rs_live_group *rs_interposer_comm_served(const struct rs_interposer_comm *comm);
/* From now on its operations count as the framework's group's. */
void rs_interposer_comm_serve(struct rs_interposer_comm *comm, struct rs_live_group *group);
/* The group in which an operation counts that no framework's call announced. */
struct rs_live_group *rs_interposer_comm_group(const struct rs_interposer_comm *comm);

#endif
