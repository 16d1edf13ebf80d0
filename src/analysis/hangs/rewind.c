/*
 * PyTorch's watchdog notices a timeout, waits a minute for its dumps, and aborts. By then the hang
 * may be over, and the abort itself frees the ranks to make more calls. What it reacted to is the
 * job as it stood before that.
 */
#include <signal.h>

#include "analysis/hangs/context.h"
#include "model/ends.h"

#define SHORTEST_TIMEOUT_NS (5 * RS_SECOND_NS)
#define LONGEST_ABORT_NS (65 * RS_SECOND_NS)

enum {
	OPS_LOOKED_BACK = 1 << 16
};

static bool was_aborted(const struct rs_rank *rank)
{
	return rs_rank_signal(rank) == SIGABRT && rank->last_seen_ns != RS_NO_TIME &&
	       !rank->samples.gpu_fault && !rs_failure_of_error(rank->samples.exception.text);
}

/* Its longest wait on a GPU that ended within the watchdog's minute, or not at all. */
static struct rs_interval find_long_wait(const struct rs_rank *rank, bool *is_open)
{
	struct rs_interval longest = { 0 };
	int64_t freed_ns = rank->last_seen_ns;

	for (size_t back = 1; back <= RS_MIN(rank->ops.count, OPS_LOOKED_BACK); back++) {
		const struct rs_op *op = &rank->ops.items[rank->ops.count - back];
		int64_t end_ns = op->state == RS_DONE ? op->end_ns : freed_ns;
		if (op->enqueue_ns > rank->last_seen_ns - SHORTEST_TIMEOUT_NS)
			freed_ns = op->enqueue_ns;
		if (op->start_ns == RS_NO_TIME || end_ns < rank->last_seen_ns - LONGEST_ABORT_NS ||
		    rs_op_time_is(op, RS_BY_HOST))
			continue;
		if (end_ns - op->start_ns >
		    RS_MAX(longest.end_ns - longest.start_ns, SHORTEST_TIMEOUT_NS)) {
			longest = (struct rs_interval){ op->start_ns, end_ns };
			*is_open = end_ns > rank->last_seen_ns - SHORTEST_TIMEOUT_NS;
		}
	}
	return longest;
}

/* One rank that aborts after a wait which ended has more likely crashed. */
int64_t rs_find_watchdog_moment(const struct rs_attempt *attempt)
{
	int64_t moment_ns = INT64_MAX;
	size_t aborted = 0;
	bool has_open_wait = false;

	RS_EACH(rank, *attempt) {
		bool is_open = false;
		struct rs_interval wait = was_aborted(rank) ? find_long_wait(rank, &is_open)
							    : (struct rs_interval){ 0 };
		aborted += was_aborted(rank);
		has_open_wait |= is_open;
		if (wait.end_ns)
			moment_ns = RS_MIN(moment_ns, wait.end_ns - RS_SECOND_NS);
	}
	return moment_ns != INT64_MAX && (has_open_wait || aborted > 1) ? moment_ns : RS_NO_TIME;
}

static void rewind_rank(struct rs_rank *rank, const struct rs_rank *whole, int64_t ns)
{
	*rank = *whole;
	rank->ops = (__typeof__(rank->ops)){ 0 };
	rank->spans = (__typeof__(rank->spans)){ 0 };
	rank->links = (__typeof__(rank->links)){ 0 };
	for (const struct rs_op *op = whole->ops.items;
	     op && op < whole->ops.items + whole->ops.count && op->enqueue_ns <= ns; op++) {
		struct rs_op *then = RS_PUSH(rank->ops);
		*then = *op;
		if (op->start_ns > ns)
			then->start_ns = RS_NO_TIME;
		if (op->end_ns > ns || op->start_ns > ns) {
			then->end_ns = RS_NO_TIME;
			then->state = then->start_ns != RS_NO_TIME ? RS_RUNNING
				      : op->seq                    ? RS_QUEUED
								   : RS_CALLED;
		}
	}
	RS_EACH(span, whole->spans)
		if (span->start_ns <= ns && span->op == RS_NONE &&
		    (span->kind != RS_SPAN_STEP || span->end_ns <= ns)) {
			*RS_PUSH(rank->spans) = *span;
			rank->spans.items[rank->spans.count - 1].end_ns =
				span->end_ns > ns ? RS_NO_TIME : span->end_ns;
		}
	RS_EACH(link, whole->links)
		if (link->op < rank->ops.count)
			*RS_PUSH(rank->links) = *link;
	if (whole->samples.exception.raised_ns > ns)
		rank->samples.exception = (struct rs_exception){ 0 };
	if (whole->last_seen_ns > ns) {
		rank->last_seen_ns = ns;
		rank->last_beat_ns = RS_MIN(whole->last_beat_ns, ns);
		rank->ending = RS_ENDING_SIGNALED;
		rank->status = SIGTERM;
	}
}

struct rs_attempt rs_attempt_rewind(const struct rs_attempt *attempt, int64_t ns)
{
	struct rs_attempt then = *attempt;

	then.items = RS_NEW(struct rs_rank, attempt->count);
	for (size_t i = 0; i < attempt->count; i++)
		rewind_rank(&then.items[i], &attempt->items[i], ns);
	return then;
}

void rs_rewound_attempt_fini(struct rs_attempt *then)
{
	RS_EACH(rank, *then) {
		RS_CLEAR(rank->ops);
		RS_CLEAR(rank->spans);
		RS_CLEAR(rank->links);
	}
	free(then->items);
}
