/*
 * The ends that only the other members can settle. A first thread's end, or a replay's start, says
 * little: the operation cannot be over before the others have started, and ends about when they do.
 */
#include "model/ends.h"
#include "model/join.h"

struct instance {
	int64_t over_ns; /* no member that needs all the others can have ended before */
	int32_t started; /* members; of a message, only the sender counts */
	bool is_over;    /* on some member, for certain */
};

struct group_tally {
	int32_t with_data;
	const struct rs_rank *last_counted;
};

struct ends {
	struct rs_model *model;
	struct instance *instances;
	struct group_tally *groups;
	const struct rs_rank *
		*visitors; /* by lane: the last rank whose newest start was looked at */
};

static bool needs_its_peers(unsigned kind)
{
	return rs_kind_synchronizes(kind) || kind == RS_ALL_TO_ALL || kind == RS_RECV;
}

static bool has_started(const struct rs_op *op)
{
	return op->state != RS_CALLED && op->state != RS_QUEUED;
}

static void gather(struct ends *ends, const struct rs_rank *rank)
{
	RS_EACH(membership, rank->memberships) {
		if (membership->group >= ends->model->groups.count)
			continue;
		struct group_tally *group = &ends->groups[membership->group];
		group->with_data += group->last_counted != rank;
		group->last_counted = rank;
	}
	RS_EACH(op, rank->ops) {
		unsigned kind = rs_op_call(rank, op)->kind;
		size_t index = rs_op_instance(rank, op);
		if (index == RS_NO_INSTANCE || !has_started(op) || kind == RS_RECV)
			continue;
		/* The members of an all-to-all, and the ends of a message, may finish far apart. */
		int64_t over_ns = rs_kind_synchronizes(kind) ? RS_MAX(op->start_ns, op->end_ns)
							     : op->start_ns;
		struct instance *instance = &ends->instances[index];
		if (!instance->started++ || over_ns > instance->over_ns)
			instance->over_ns = over_ns;
		instance->is_over |= op->state == RS_DONE && op->source != RS_SOURCE_FIRST_THREAD;
	}
}

static bool is_kept_waiting(const struct ends *ends, const struct rs_call *call,
			    const struct instance *instance)
{
	int32_t size = ends->model->groups.items[call->group].size;
	int32_t with_data = ends->groups[call->group].with_data;

	if (call->kind == RS_RECV)
		return !instance->started && with_data >= size;
	return needs_its_peers(call->kind) && instance->started < with_data;
}

/* The state of an operation that was not seen to end, and after which no kernel has begun. */
static enum rs_state state_of_newest(const struct ends *ends, const struct rs_rank *rank,
				     const struct rs_op *op, const struct instance *instance)
{
	const struct rs_call *call = rs_op_call(rank, op);

	if (rs_rank_left_cleanly(rank) || (instance->is_over && rs_kind_synchronizes(call->kind)))
		return RS_DONE;
	return is_kept_waiting(ends, call, instance) || rs_op_has_open_link(rank, op)
		       ? RS_RUNNING
		       : RS_UNVERIFIED;
}

static void correct(struct ends *ends, struct rs_rank *rank)
{
	for (size_t i = rank->ops.count; i--;) {
		struct rs_op *op = &rank->ops.items[i];
		const struct rs_call *call = rs_op_call(rank, op);
		size_t index = rs_op_instance(rank, op);
		if (index == RS_NO_INSTANCE || !has_started(op))
			continue;
		bool is_newest = ends->visitors[call->lane] != rank;
		ends->visitors[call->lane] = rank;
		if (!rs_op_time_is(op, RS_END_IS_BOUND))
			continue;
		const struct instance *instance = &ends->instances[index];
		if (op->state == RS_UNVERIFIED ||
		    (is_newest && op->state == RS_DONE && op->source == RS_SOURCE_FIRST_THREAD))
			op->state = state_of_newest(ends, rank, op, instance);
		if (op->state != RS_DONE)
			op->end_ns = RS_NO_TIME;
		else
			op->end_ns = RS_MAX(RS_MAX(op->start_ns, op->end_ns),
					    instance->started && needs_its_peers(call->kind)
						    ? instance->over_ns
						    : RS_NO_TIME);
	}
}

void rs_join_shared_ends(struct rs_model *model)
{
	bool has_early_ends = false;

	RS_EACH(rank, model->ranks)
		has_early_ends |= rank->has_early_ends;
	if (!has_early_ends)
		return;
	struct ends ends = {
		.model = model,
		.instances = RS_NEW(struct instance, model->instance_count),
		.groups = RS_NEW(struct group_tally, model->groups.count),
		.visitors = RS_NEW(const struct rs_rank *, model->lanes.count),
	};
	RS_EACH(rank, model->ranks)
		gather(&ends, rank);
	RS_EACH(rank, model->ranks)
		if (rank->has_early_ends)
			correct(&ends, rank);
	free(ends.instances);
	free(ends.groups);
	free((void *)ends.visitors);
}
