/* The ends that a rank's own record settles, before clocks are aligned by them. */
#include "base/parallel.h"
#include "model/ends.h"
#include "model/join.h"

/* A kernel cannot start before its call, but the fit of the GPU's clock may be this far out. */
#define CLOCK_FIT_NS 500000
/* On a busy host, late sightings skew that fit, and a call may be told of after its launch. */
#define BUSY_HOST_NS 20000000
/* With no known cause of drift, it takes this many contradictions, and this share of the stamps. */
#define LEAST_CONTRADICTIONS 3
#define ONE_CONTRADICTION_IN 16
/* A live ring's slots are not all read at one instant. */
#define READING_NS 100000000

/*
 * NCCL's host and GPU each count a channel's work, and a stamp goes to the operation with the same
 * count. Once they have counted differently, every later stamp is another operation's.
 */
struct stamps {
	uint32_t first_cause;  /* the first operation that the two may have counted differently */
	uint32_t first_queued; /* the first that has had no stamp */
	uint32_t count, contradictions;
	bool has_unreported, is_after_unreported;
};

static bool have_drifted(const struct rs_rank *rank, const struct stamps *stamps)
{
	/* The probe drops a stamp that runs backwards, which may hide the rest. */
	if (stamps->has_unreported)
		return stamps->count &&
		       (stamps->contradictions || rank->lost[RS_LOST_STALE_SAMPLES]);
	return stamps->contradictions >= LEAST_CONTRADICTIONS &&
	       stamps->contradictions >= stamps->count / ONE_CONTRADICTION_IN;
}

static bool is_unreported(const struct rs_call *call, const struct rs_op *op)
{
	return op->state == RS_UNVERIFIED && !call->channels && !call->algorithm &&
	       !rs_kind_is_p2p(call->kind);
}

static bool may_be_miscounted(const struct rs_call *call, const struct rs_op *op)
{
	return is_unreported(call, op) || call->replayed || call->kind == RS_ALL_TO_ALL ||
	       rs_kind_is_p2p(call->kind);
}

static bool contradicts_the_host(const struct rs_rank *rank, const struct stamps *stamps,
				 const struct rs_call *call, const struct rs_op *op)
{
	if (op->start_ns < op->enqueue_ns - (stamps->has_unreported ? CLOCK_FIT_NS : BUSY_HOST_NS))
		return true;
	/*
	 * A communicator's collectives run in turn, so none is over while an earlier has not begun.
	 */
	return stamps->first_queued != RS_NONE && op->state == RS_DONE && !call->replayed &&
	       !rs_kind_is_p2p(call->kind) && op->seq > rank->ops.items[stamps->first_queued].seq &&
	       op->end_ns < rank->last_seen_ns - READING_NS;
}

/* The proxy's reports are its own, so they still say whether an operation is over. */
static void forget_stamps(const struct rs_rank *rank, struct rs_op *op)
{
	bool had_stamps = rs_op_time_is(op, RS_BY_STAMPS);
	bool is_by_stamps = op->state == RS_DONE
				    ? had_stamps && op->source != RS_SOURCE_PROXY_END
				    : op->state == RS_QUEUED || op->state == RS_RUNNING;

	if (is_by_stamps && rs_op_has_open_link(rank, op))
		op->state = op->state == RS_QUEUED ? RS_QUEUED : RS_RUNNING;
	else if (is_by_stamps)
		op->state = rs_op_call(rank, op)->had_links ? RS_DONE : RS_UNVERIFIED;
	if (had_stamps) {
		op->start_ns = op->end_ns = RS_NO_TIME;
		op->source = RS_SOURCE_NONE;
	}
}

static void survey_stamps(struct rs_rank *rank, struct stamps *by_membership)
{
	for (uint32_t i = 0; i < rank->ops.count; i++) {
		struct rs_op *op = &rank->ops.items[i];
		const struct rs_call *call = rs_op_call(rank, op);
		struct stamps *stamps = &by_membership[call->membership];
		if (call->is_witnessed)
			continue;
		if (stamps->first_cause == RS_NONE && may_be_miscounted(call, op))
			stamps->first_cause = i;
		if (rs_op_time_is(op, RS_BY_STAMPS)) {
			stamps->is_after_unreported = false;
			stamps->count++;
			if (!contradicts_the_host(rank, stamps, call, op))
				continue;
			stamps->contradictions++;
			rank->drifted_ops++;
			forget_stamps(rank, op);
		} else if (is_unreported(call, op)) {
			stamps->has_unreported = stamps->is_after_unreported = true;
		} else if (op->state == RS_QUEUED && call->channels) {
			if (stamps->first_queued == RS_NONE && !rs_kind_is_p2p(call->kind) &&
			    !call->replayed)
				stamps->first_queued = i;
			/*
			 * Nothing shows that stamps still come. A replay of some kernels has none.
			 */
			if (stamps->is_after_unreported || call->replayed)
				forget_stamps(rank, op);
		}
	}
}

static void judge_stamps(struct rs_rank *rank)
{
	struct stamps *by_membership = RS_NEW(struct stamps, rank->memberships.count);
	bool any_drifted = false;

	for (size_t i = 0; i < rank->memberships.count; i++)
		by_membership[i].first_cause = by_membership[i].first_queued = RS_NONE;
	survey_stamps(rank, by_membership);
	for (size_t i = 0; i < rank->memberships.count; i++)
		any_drifted |= have_drifted(rank, &by_membership[i]);
	for (uint32_t i = 0; any_drifted && i < rank->ops.count; i++) {
		struct rs_op *op = &rank->ops.items[i];
		const struct rs_call *call = rs_op_call(rank, op);
		const struct stamps *stamps = &by_membership[call->membership];
		if (!have_drifted(rank, stamps) || call->is_witnessed ||
		    (stamps->first_cause != RS_NONE && i < stamps->first_cause &&
		     !rs_rank_lost_ops(rank)))
			continue;
		rank->drifted_ops += rs_op_time_is(op, RS_BY_STAMPS);
		forget_stamps(rank, op);
	}
	free(by_membership);
}

static void put_times_in_order(struct rs_rank *rank)
{
	int64_t *busy_until = RS_NEW(int64_t, rank->memberships.count);

	RS_EACH(op, rank->ops) {
		const struct rs_call *call = rs_op_call(rank, op);
		/* The proxy takes an operation up while the kernel before it may still run. */
		if (op->source == RS_SOURCE_PROXY && rs_op_is_timed(op) &&
		    busy_until[call->membership] < op->end_ns)
			op->start_ns = RS_MAX(op->start_ns, busy_until[call->membership]);
		if (rs_op_is_timed(op) && op->end_ns < op->start_ns)
			op->end_ns = op->start_ns;
		/* A replay is first seen as it runs, and so is any operation of an old NCCL. */
		if (op->start_ns != RS_NO_TIME && op->start_ns < op->enqueue_ns)
			op->enqueue_ns = op->start_ns;
		if (op->end_ns != RS_NO_TIME && !rs_kind_is_p2p(call->kind))
			busy_until[call->membership] = op->end_ns;
	}
	free(busy_until);
}

/*
 * The witness looks every few milliseconds, and a process that leaves by _exit() cuts that short.
 */
static void close_at_exit(struct rs_rank *rank)
{
	for (size_t i = rank->ops.count; i--;) {
		struct rs_op *op = &rank->ops.items[i];
		const struct rs_call *call = rs_op_call(rank, op);
		if (call->is_witnessed && rs_state_in_flight(op->state) &&
		    rank->memberships.items[call->membership].closed_ns == RS_NO_TIME)
			op->state = RS_UNVERIFIED;
	}
}

struct voucher {
	uint32_t seq;
	int64_t start_ns;
};

static bool has_run(const struct rs_call *call, const struct rs_op *op)
{
	return op->source == RS_SOURCE_NONE ? call->is_witnessed && op->state == RS_DONE
					    : !rs_op_time_is(op, RS_BY_HOST);
}

/* A communicator's kernels run in turn, so one that has begun vouches for those before it. */
static void verify_by_later_ops(struct rs_rank *rank)
{
	struct voucher *vouchers = RS_NEW(struct voucher, rank->memberships.count);

	for (size_t i = rank->ops.count; i--;) {
		struct rs_op *op = &rank->ops.items[i];
		const struct rs_call *call = rs_op_call(rank, op);
		struct voucher *voucher = &vouchers[call->membership];
		bool is_p2p = rs_kind_is_p2p(call->kind);
		bool shares_launch =
			op->start_ns != RS_NO_TIME && op->start_ns == voucher->start_ns;
		if (op->state == RS_UNVERIFIED && voucher->seq && !shares_launch &&
		    (is_p2p || op->seq < voucher->seq))
			op->state = RS_DONE;
		else if (!is_p2p && op->seq > voucher->seq && has_run(call, op))
			*voucher = (struct voucher){ op->seq, op->start_ns };
	}
	free(vouchers);
}

static void settle_rank(void *context, size_t index)
{
	struct rs_rank *rank = &((struct rs_model *)context)->ranks.items[index];

	if (!rank->has_probes_reports)
		return;
	judge_stamps(rank);
	put_times_in_order(rank);
	if (rs_rank_left_cleanly(rank))
		close_at_exit(rank);
	verify_by_later_ops(rank);
}

void rs_join_own_ends(struct rs_model *model)
{
	rs_parallel_for(model->ranks.count, settle_rank, model);
}
