/*
 * An end from a kernel's first thread may come before the kernel has heard from anyone. The other
 * members say more: it cannot be over before they have started, and ends about when they do.
 */
#include "model/link.h"

struct instance {
	int64_t over_ns; /* no member that needs all the others can have ended before */
	int32_t started; /* members; of a message, only the sender counts */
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
	}
}

/* No later kernel vouches for this one, so it is over only if all its peers have come. */
static void check_newest(const struct ends *ends, const struct rs_rank *rank, struct rs_op *op,
			 const struct instance *instance)
{
	const struct rs_call *call = rs_op_call(rank, op);
	int32_t size = ends->model->groups.items[call->group].size;
	int32_t with_data = ends->groups[call->group].with_data;
	bool is_message = call->kind == RS_RECV;

	if (op->state != RS_DONE || (rank->ending == RS_ENDING_EXITED && !rank->status) ||
	    instance->started >= (is_message ? 1 : size))
		return;
	bool is_kept_waiting = is_message ? with_data >= size : instance->started < with_data;
	op->state = is_kept_waiting ? RS_RUNNING : RS_UNVERIFIED;
	op->end_ns = RS_NO_TIME;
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
		if (op->source != RS_SOURCE_FIRST_THREAD || !needs_its_peers(call->kind))
			continue;
		const struct instance *instance = &ends->instances[index];
		if (instance->started)
			op->end_ns = RS_MAX(op->end_ns, instance->over_ns);
		if (is_newest)
			check_newest(ends, rank, op, instance);
	}
}

void rs_link_ends(struct rs_model *model)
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
