#include "probes/nccl/drift.h"

#include <stdlib.h>

#include "probes/nccl/gpu_clock.h"

enum {
	GPU_SLOTS = 64, /* for samples on each channel; later units overwrite them in turn */
	NEAR_A_LAP = 48,
	SELF_COPY_QUEUE = 512,
	SEND_NUMBERS = 8192,
};

/* A kernel cannot start before its call. The gross bound allows for a thread held up meanwhile. */
#define SLIGHTLY_EARLY_NS (-50e3)
#define GROSSLY_EARLY_NS (-20e6)
#define PROMPT_NS 100e3

struct counted_channel {
	uint32_t units; /* as the GPU counts */
	uint32_t lag;   /* how many of them the host has not counted */
	uint32_t last_sampled;
	uint32_t self_copies_passed;
	rs_ref owners[GPU_SLOTS];
};

struct rs_drift {
	uint32_t self_copy_count;
	bool has_lost_count;
	struct self_copy {
		rs_ref op;
		uint16_t launch;
		uint8_t channels;
	} self_copies[SELF_COPY_QUEUE];
	bool outranked_sends[SEND_NUMBERS];
	struct counted_channel channels[RS_NCCL_MOST_CHANNELS];
};

static struct rs_drift *start_counting(struct rs_comm *comm)
{
	struct rs_drift *drift = RS_ACQUIRE(comm->drift);

	if (drift || comm->version < 4 || comm->version > 6)
		return drift;
	if (comm->drift_memory)
		memset(comm->drift_memory, 0, sizeof *drift);
	else
		comm->drift_memory = calloc(1, sizeof *drift);
	RS_RELEASE(comm->drift, comm->drift_memory); /* pairs with the polling thread's acquire */
	return comm->drift_memory;
}

void rs_drift_expect_self_copy(struct rs_comm *comm, rs_ref op, unsigned channels)
{
	struct rs_drift *drift = start_counting(comm);

	if (!drift) {
		comm->kernels_are_stale = comm->version <= 6;
		return;
	}
	struct self_copy *copy = &drift->self_copies[drift->self_copy_count % SELF_COPY_QUEUE];
	RS_STORE(copy->op, op);
	RS_STORE(copy->launch, comm->launch);
	RS_STORE(copy->channels, (uint8_t)channels);
	RS_RELEASE(drift->self_copy_count, drift->self_copy_count + 1);
}

void rs_drift_reassign_self_copy(struct rs_comm *comm, rs_ref op)
{
	struct rs_drift *drift = RS_ACQUIRE(comm->drift);

	if (drift)
		RS_STORE(drift->self_copies[(drift->self_copy_count - 1) % SELF_COPY_QUEUE].op, op);
}

/* The host counts replays only until the first eager call, and again after another capture. */
void rs_drift_expect_replays(struct rs_comm *comm)
{
	struct rs_drift *drift = start_counting(comm);

	if (drift && RS_LOAD(comm->had_eager_after_capture))
		RS_STORE(drift->has_lost_count, true);
}

void rs_drift_rank_send(struct rs_comm *comm, uint16_t number, bool is_outranked)
{
	struct rs_drift *drift = RS_ACQUIRE(comm->drift);

	if (drift)
		RS_STORE(drift->outranked_sends[number % SEND_NUMBERS], is_outranked);
}

static double ns_after_call(const struct rs_comm *comm, const struct rs_nccl_op *op,
			    uint64_t gpu_ns)
{
	return rs_gpu_ns_after(comm, gpu_ns, RS_LOAD(op->slot.enqueue_ticks));
}

static void accept_start(struct rs_channel *channel, const struct rs_nccl_op *op, uint64_t start_ns)
{
	channel->last_start_ns = start_ns;
	channel->last_launch = RS_LOAD(op->launch);
}

/* Units of one launch may share their times, or be reported out of order; launches may not. */
static bool advances(const struct rs_channel *channel, const struct rs_nccl_op *op,
		     uint64_t start_ns)
{
	return start_ns > channel->last_start_ns ||
	       (start_ns && (int16_t)(RS_LOAD(op->launch) - channel->last_launch) <= 0);
}

enum rs_sample_verdict rs_drift_check(struct rs_comm *comm, const struct rs_nccl_op *op,
				      unsigned channel_number, uint64_t start_ns)
{
	struct rs_channel *channel = &comm->channels[channel_number];

	if (channel->is_broken)
		return RS_SAMPLE_USELESS;
	if (!advances(channel, op, start_ns)) {
		/* Old times, rather than the wake of a poll that came a lap late: that never mends.
		 */
		channel->is_broken =
			!start_ns || ns_after_call(comm, op, start_ns) < SLIGHTLY_EARLY_NS;
		if (!channel->is_broken && start_ns != channel->last_start_ns)
			accept_start(channel, op, start_ns);
		return RS_SAMPLE_USELESS;
	}
	if (ns_after_call(comm, op, start_ns) < GROSSLY_EARLY_NS)
		return RS_SAMPLE_USELESS;
	if (start_ns > channel->last_start_ns)
		accept_start(channel, op, start_ns);
	return RS_SAMPLE_OWN;
}

static void owe_sample(rs_ref ref)
{
	struct rs_nccl_op *op = rs_nccl_op_find(ref);
	struct rs_nccl_op *partner = op ? rs_nccl_op_find(RS_LOAD(op->partner)) : NULL;

	if (op)
		RS_BUMP(op->works_owed, 1);
	if (partner)
		RS_BUMP(partner->works_owed, 1);
}

static void count_unit(struct counted_channel *counted, rs_ref owner)
{
	counted->owners[++counted->units % GPU_SLOTS] = owner;
}

/* A copy to oneself runs first in its launch, on the lowest channels. */
static void pass_self_copies(struct rs_comm *comm, unsigned number, uint16_t launch)
{
	struct rs_drift *drift = comm->drift;
	struct counted_channel *counted = &drift->channels[number];
	uint32_t count = RS_ACQUIRE(drift->self_copy_count);

	if (count - counted->self_copies_passed >= SELF_COPY_QUEUE)
		comm->channels[number].is_broken = true;
	for (; counted->self_copies_passed != count && !comm->channels[number].is_broken;
	     counted->self_copies_passed++) {
		struct self_copy *copy =
			&drift->self_copies[counted->self_copies_passed % SELF_COPY_QUEUE];
		unsigned channels = RS_LOAD(copy->channels);
		if ((int16_t)(RS_LOAD(copy->launch) - launch) > 0)
			return;
		/* Before v5 the channels after the first are spread by a count that we are not
		 * told. */
		if (comm->version < 5 && channels != 1 && number)
			comm->channels[number].is_broken = true;
		if (number && number >= channels)
			continue;
		count_unit(counted, RS_LOAD(copy->op));
		owe_sample(RS_LOAD(copy->op));
		counted->lag++;
	}
}

/* Past a lap, the event fires at once with whichever unit last wrote to the slot. */
static bool is_right_lap(const struct rs_comm *comm, const struct counted_channel *counted,
			 uint32_t unit, const struct rs_nccl_op *owner, uint64_t start_ns)
{
	double after_call_ns = ns_after_call(comm, owner, start_ns);
	double doubt_ns =
		2 * RS_GPU_DRIFT_BOUND *
		__builtin_fabs(rs_gpu_ns_since_anchor(comm, RS_LOAD(owner->slot.enqueue_ticks)));

	if (after_call_ns < SLIGHTLY_EARLY_NS)
		return false;
	return unit - counted->last_sampled < GPU_SLOTS || after_call_ns < PROMPT_NS + doubt_ns ||
	       RS_LOAD(owner->slot.shape.state) == RS_DONE;
}

static struct rs_nccl_op *find_owner(struct rs_comm *comm, const struct rs_nccl_op *op,
				     unsigned number, uint64_t start_ns)
{
	struct counted_channel *counted = &comm->drift->channels[number];
	struct rs_channel *channel = &comm->channels[number];
	uint32_t unit = counted->units - counted->lag % GPU_SLOTS;
	struct rs_nccl_op *owner = rs_nccl_op_find(counted->owners[unit % GPU_SLOTS]);

	if (!owner)
		return NULL;
	/* Near a lap, a unit launched since may have overwritten the slot already. */
	if (counted->lag % GPU_SLOTS >= NEAR_A_LAP && ns_after_call(comm, op, start_ns) >= 0)
		return NULL;
	if (!advances(channel, owner, start_ns) ||
	    ns_after_call(comm, owner, start_ns) < GROSSLY_EARLY_NS) {
		channel->is_broken = counted->lag < NEAR_A_LAP; /* the counting was wrong */
		return NULL;
	}
	if (counted->lag >= GPU_SLOTS && (start_ns < channel->last_start_ns ||
					  !is_right_lap(comm, counted, unit, owner, start_ns)))
		return NULL;
	counted->last_sampled = unit;
	if (start_ns > channel->last_start_ns)
		accept_start(channel, owner, start_ns);
	return owner;
}

/* A replay that the host does not count brings the times of its last counted run, or 0. */
static bool is_uncounted_replay(const struct rs_comm *comm, const struct rs_nccl_op *op,
				unsigned number, uint64_t start_ns)
{
	const struct rs_channel *channel = &comm->channels[number];

	if (!(RS_LOAD(op->slot.shape.flags) & RS_OP_REPLAYED) ||
	    !RS_LOAD(comm->had_eager_after_capture))
		return false;
	return comm->drift->channels[number].lag || start_ns <= channel->last_start_ns;
}

enum rs_sample_verdict rs_drift_judge(struct rs_comm *comm, rs_handle task, struct rs_nccl_op *op,
				      unsigned number, uint64_t start_ns, struct rs_nccl_op **owner)
{
	struct rs_drift *drift = comm->drift;
	struct counted_channel *counted = &drift->channels[number];
	bool follows = rs_handle_type(task) == RS_HANDLE_FOLLOWER ||
		       (rs_handle_type(task) == RS_HANDLE_SEND_TASK &&
			RS_LOAD(drift->outranked_sends[rs_handle_extra(task) % SEND_NUMBERS]));

	pass_self_copies(comm, number, RS_LOAD(op->launch));
	if (counted->lag && RS_LOAD(drift->has_lost_count))
		comm->channels[number].is_broken = true;
	if (comm->channels[number].is_broken)
		return RS_SAMPLE_USELESS;

	bool is_uncounted = is_uncounted_replay(comm, op, number, start_ns);
	if (!follows)
		count_unit(counted, (rs_ref)task);
	if (!counted->lag && !is_uncounted) {
		counted->last_sampled = counted->units;
		return rs_drift_check(comm, op, number, start_ns);
	}
	*owner = NULL;
	if (!follows) {
		owe_sample((rs_ref)task);
		counted->lag += is_uncounted;
		*owner = is_uncounted ? NULL : find_owner(comm, op, number, start_ns);
	}
	return RS_SAMPLE_SHIFTED;
}

RS_RARE void rs_drift_skip(struct rs_comm *comm, unsigned number)
{
	comm->channels[number].is_broken |= comm->drift->channels[number].lag != 0;
}
