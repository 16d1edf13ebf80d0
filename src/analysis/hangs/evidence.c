/* The parts of a finding, and the evidence, that all verdicts share. */
#include "analysis/hangs/context.h"

struct rs_made_call rs_hang_call(const struct rs_hang_context *hang, const struct rs_rank *rank,
				 const struct rs_op *op, uint32_t seq)
{
	const struct rs_call *call = rs_op_call(rank, op);
	const struct rs_group *group = &hang->model->groups.items[call->group];

	return (struct rs_made_call){
		group,      call->site,     op->bytes,
		RS_NO_TIME, rank->rank,     rs_group_member(group, call->peer),
		seq,        call->kind,     call->dtype,
		op->state,  call->replayed, op->enqueue_ns
	};
}

struct rs_made_call rs_wait_call(const struct rs_hang_context *hang,
				 const struct rs_wait_point *wait)
{
	struct rs_made_call call =
		wait->op ? rs_hang_call(hang, wait->first->rank, wait->op,
					wait->lane == RS_NONE ? 0 : wait->seq)
			 : (struct rs_made_call){ .site = wait->first->connecting->name };

	call.waited_ns = wait->waited_ns;
	return call;
}

struct rs_whereabouts rs_rank_state_whereabouts(const struct rs_hang_context *hang,
						const struct rs_rank_state *state)
{
	const struct rs_rank *rank = state->rank;
	struct rs_whereabouts seen = { rank->rank, RS_SPAN_KIND_COUNT };

	RS_EACH(span, rank->spans)
		if (span->end_ns == RS_NO_TIME && span->kind != RS_SPAN_NET &&
		    span->kind != RS_SPAN_WAIT &&
		    (span->kind != RS_SPAN_CONNECT || span == state->connecting)) {
			seen.span_kind = span->kind;
			seen.span_name = span->name;
		}
	if (rank->ops.count) {
		const struct rs_op *last = &rank->ops.items[rank->ops.count - 1];
		seen.last_call = rs_hang_call(hang, rank, last, last->seq);
	}
	return seen;
}

struct rs_finding *rs_conclude(struct rs_hang_context *hang, enum rs_verdict verdict,
			       enum rs_finding_kind kind, const rs_rank_list *ranks,
			       const struct rs_wait_point *wait)
{
	struct rs_finding *finding = &hang->diagnosis->finding;

	rs_finding_fini(finding);
	*finding = (struct rs_finding){ kind };
	if (ranks)
		finding->ranks = rs_ranks_copy(ranks);
	if (wait)
		finding->call = rs_wait_call(hang, wait);
	hang->diagnosis->verdict = verdict;
	if (verdict == RS_VERDICT_UNKNOWN) {
		hang->diagnosis->culprits.count = 0;
		hang->diagnosis->is_tie = false;
	}
	return finding;
}

void rs_finding_fini(struct rs_finding *finding)
{
	RS_CLEAR(finding->ranks);
	RS_CLEAR(finding->others);
	RS_CLEAR(finding->waiting);
	RS_CLEAR(finding->behind);
}

static bool waits_for_a_culprit(const struct rs_wait_point *wait, const rs_rank_list *culprits)
{
	int32_t rank;

	for (size_t index = 0; (rank = rs_wait_awaited(wait, index)) >= 0; index++)
		if (rs_ranks_have(culprits, rank))
			return true;
	RS_EACH(unrecorded, wait->unrecorded)
		if (*unrecorded < 0 || rs_ranks_have(culprits, *unrecorded))
			return true;
	return false;
}

void rs_list_waiters(struct rs_hang_context *hang)
{
	const rs_rank_list *culprits = &hang->diagnosis->culprits;
	rs_rank_list direct = { 0 }, behind = { 0 };

	RS_EACH(wait, hang->waits)
		if (waits_for_a_culprit(wait, culprits))
			RS_EACH(waiter, wait->waiters)
				if (!rs_ranks_have(culprits, *waiter))
					*RS_PUSH(direct) = *waiter;
	rs_ranks_settle(&direct);
	RS_EACH(wait, hang->waits)
		RS_EACH(waiter, wait->waiters)
			if (!wait->is_weak && !rs_ranks_have(culprits, *waiter) &&
			    !rs_ranks_have(&direct, *waiter))
				*RS_PUSH(behind) = *waiter;
	rs_ranks_settle(&behind);
	hang->diagnosis->finding.waiting = direct;
	hang->diagnosis->finding.behind = behind;
}

/* In a mismatch the waiters are in different calls. */
static bool is_in_same_call(const struct rs_hang_context *hang, const struct rs_wait_point *wait,
			    int32_t rank, const struct rs_made_call *call)
{
	const struct rs_rank_state *state = rs_hang_state_of(hang, rank);
	const struct rs_op *op =
		wait->lane == RS_NONE ? NULL : rs_rank_state_op(state, wait->lane, wait->seq);
	const struct rs_call *own = op ? rs_op_call(state->rank, op) : NULL;

	return !own || (own->kind == call->kind && own->site == call->site);
}

/* Takes from the waiters those that are in the first one's call. */
static void add_waiters(struct rs_hang_context *hang, const struct rs_wait_point *wait,
			rs_rank_list *waiters, const rs_rank_list *awaited)
{
	const struct rs_rank_state *first = rs_hang_state_of(hang, waiters->items[0]);
	const struct rs_op *op =
		wait->lane == RS_NONE ? NULL : rs_rank_state_op(first, wait->lane, wait->seq);
	struct rs_evidence evidence = { RS_EVIDENCE_WAIT, .awaited = rs_ranks_copy(awaited),
					op ? rs_hang_call(hang, first->rank, op, wait->seq)
					   : rs_wait_call(hang, wait) };
	size_t kept = 0;

	evidence.call.waited_ns = wait->waited_ns;
	RS_EACH(waiter, *waiters)
		if (waiter == waiters->items ||
		    is_in_same_call(hang, wait, *waiter, &evidence.call))
			*RS_PUSH(evidence.ranks) = *waiter;
		else
			waiters->items[kept++] = *waiter;
	waiters->count = kept;
	*RS_PUSH(hang->diagnosis->evidence) = evidence;
}

static void add_wait(struct rs_hang_context *hang, const struct rs_wait_point *wait)
{
	rs_rank_list awaited = { 0 }, waiters = { 0 };
	int32_t rank;

	for (size_t index = 0; (rank = rs_wait_awaited(wait, index)) >= 0; index++)
		if (wait->waiters.count > 1 || rank != wait->waiters.items[0])
			*RS_PUSH(awaited) = rank;
	if (!awaited.count)
		RS_EACH(unrecorded, wait->unrecorded)
			*RS_PUSH(awaited) = *unrecorded;
	rs_ranks_settle(&awaited);
	RS_EACH(waiter, wait->waiters)
		if (!rs_ranks_have(&awaited, *waiter) || wait->waiters.count == 1)
			*RS_PUSH(waiters) = *waiter;
	while (waiters.count)
		add_waiters(hang, wait, &waiters, &awaited);
	RS_CLEAR(waiters);
	RS_CLEAR(awaited);
}

void rs_add_waits(struct rs_hang_context *hang)
{
	for (int direct = 1; direct >= 0; direct--)
		RS_EACH(wait, hang->waits)
			if (wait->waiters.count && (!wait->is_weak || wait->is_stuck) &&
			    waits_for_a_culprit(wait, &hang->diagnosis->culprits) == direct)
				add_wait(hang, wait);
}

struct rs_evidence *rs_add_evidence(struct rs_hang_context *hang, enum rs_evidence_kind kind,
				    const rs_rank_list *ranks)
{
	struct rs_evidence *evidence = RS_PUSH(hang->diagnosis->evidence);

	*evidence = (struct rs_evidence){ kind, rs_ranks_copy(ranks) };
	return evidence;
}

const char *rs_evidence_kind_name(enum rs_evidence_kind kind)
{
	static const char *const names[] = { "wait",   "side", "link",  "kernel",
					     "kernel", "line", "ending" };

	return names[kind];
}

void rs_hang_doubt_early_ends(struct rs_hang_context *hang)
{
	struct rs_diagnosis *diagnosis = hang->diagnosis;
	rs_rank_list doubted = { 0 };

	if (diagnosis->verdict == RS_VERDICT_OP_MISMATCH ||
	    diagnosis->verdict == RS_VERDICT_SIZE_MISMATCH)
		return;
	RS_EACH(culprit, diagnosis->culprits) {
		const struct rs_rank_state *state = rs_hang_state_of(hang, *culprit);
		if (state && state->rank->ends_early)
			*RS_PUSH(doubted) = *culprit;
	}
	if (doubted.count)
		rs_conclude(hang, RS_VERDICT_UNKNOWN, RS_FOUND_EARLY_END, &doubted, NULL);
	RS_CLEAR(doubted);
}
