/*
 * Gloo tells of a message's end only when the job waits for it, which may be long after. Taken as
 * it stands, the compute in between would count as transfer.
 */
#include <math.h>
#include <string.h>

#include "model/ends.h"
#include "model/join.h"

/* A message that took less is as good as exact. */
#define LEAST_NS 1000000

enum {
	NEIGHBOURS = 16
};

struct message {
	int64_t met_ns;      /* when both ends had started */
	int64_t received_ns; /* or 0 if unknown */
	uint8_t starters;
};

static bool is_gloo_message(const struct rs_rank *rank, const struct rs_call *call)
{
	const char *backend = rs_kind_is_p2p(call->kind)
				      ? rank->memberships.items[call->membership].backend
				      : NULL;

	return backend && strcmp(backend, "gloo") == 0;
}

static struct message *message_of(struct message *all, const struct rs_rank *rank,
				  const struct rs_op *op)
{
	bool is_seen = op->state == RS_DONE && rs_op_is_timed(op) && rs_op_time_is(op, RS_BY_HOST);
	size_t instance = is_seen && is_gloo_message(rank, rs_op_call(rank, op))
				  ? rs_op_instance(rank, op)
				  : RS_NO_INSTANCE;

	return instance == RS_NO_INSTANCE || isnan(rank->clock_error_ns) ? NULL : &all[instance];
}

/* For how long before its end the job can have been waiting for this operation and no other. */
static int64_t blocked_ns(const struct rs_rank *rank, const struct rs_op *op,
			  const struct rs_intervals *wait_starts)
{
	const struct rs_op *first = op - RS_MIN(op - rank->ops.items, NEIGHBOURS);
	const struct rs_op *end = op + RS_MIN(rank->ops.items + rank->ops.count - op, NEIGHBOURS);
	int64_t from_ns = rs_intervals_extent_within(wait_starts, op->start_ns, op->end_ns).end_ns;

	for (const struct rs_op *other = first; other < end; other++) {
		if (other->enqueue_ns < op->end_ns)
			from_ns = RS_MAX(from_ns, other->enqueue_ns);
		if (other->end_ns < op->end_ns && rs_kind_is_p2p(rs_op_call(rank, other)->kind))
			from_ns = RS_MAX(from_ns, other->end_ns);
	}
	return op->end_ns - RS_MAX(from_ns, op->start_ns);
}

static void settle(struct message *all, struct rs_rank *rank, enum rs_kind kind)
{
	struct rs_intervals wait_starts = { 0 };

	RS_EACH(span, rank->spans)
		if (span->kind == RS_SPAN_WAIT && span->start_ns != RS_NO_TIME)
			rs_intervals_add(&wait_starts, span->start_ns, span->start_ns);
	rs_intervals_settle(&wait_starts);
	/* From the last, so that each is held against the ends before it as they were recorded. */
	for (size_t i = rank->ops.count; i--;) {
		struct rs_op *op = &rank->ops.items[i];
		struct message *message =
			rs_op_call(rank, op)->kind == kind ? message_of(all, rank, op) : NULL;
		if (!message || message->starters != 2)
			continue;
		int64_t took_ns = op->end_ns - message->met_ns;
		if (message->received_ns &&
		    message->received_ns + RS_HOST_TOUCHING_NS < op->end_ns) {
			op->end_ns = RS_MAX(message->received_ns, op->start_ns);
		} else if (took_ns > LEAST_NS &&
			   took_ns / 10 > blocked_ns(rank, op, &wait_starts)) {
			op->end_ns = message->met_ns + blocked_ns(rank, op, &wait_starts);
			op->source = RS_SOURCE_LATE_WAIT;
		} else if (kind == RS_RECV) {
			message->received_ns = op->end_ns;
		}
	}
	rs_intervals_fini(&wait_starts);
}

static bool may_have_any(const struct rs_rank *rank)
{
	RS_EACH(call, rank->calls)
		if (is_gloo_message(rank, call))
			return true;
	return false;
}

void rs_join_message_ends(struct rs_model *model)
{
	struct message *all = NULL;

	RS_EACH(rank, model->ranks) {
		if (!may_have_any(rank))
			continue;
		all = all ? all : RS_NEW(struct message, model->instance_count);
		RS_EACH(op, rank->ops) {
			struct message *message = message_of(all, rank, op);
			if (message && (!message->starters++ || op->start_ns > message->met_ns))
				message->met_ns = op->start_ns;
		}
	}
	for (int pass = 0; all && pass < 2; pass++)
		RS_EACH(rank, model->ranks)
			if (may_have_any(rank))
				settle(all, rank, pass ? RS_SEND : RS_RECV);
	free(all);
}
