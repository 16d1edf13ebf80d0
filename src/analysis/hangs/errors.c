/* Ranks that failed by themselves: by an exception, a fault of their GPU or a kill for memory. */
#include "analysis/hangs/context.h"

/* A sample sees a pending exception late, and its handler may make a call or two. */
#define SEEN_LATE_NS (500 * RS_MILLISECOND_NS)

enum {
	MOST_CALLS_IN_A_HANDLER = 3
};

const struct rs_exception *rs_rank_state_own_error(const struct rs_rank_state *state)
{
	const struct rs_rank *rank = state->rank;
	const struct rs_exception *exception = &rank->samples.exception;
	size_t later = 0;

	if (!rs_failure_of_error(exception->text) || rs_rank_left_cleanly(rank) ||
	    (state->failed_ns != RS_NO_TIME && state->failed_ns < exception->raised_ns &&
	     rank->ops.items[state->sound_ops - 1].seq))
		return NULL;
	/* A whole job may run inside an `except ImportError`. */
	while (later < rank->ops.count && later <= MOST_CALLS_IN_A_HANDLER &&
	       rank->ops.items[rank->ops.count - 1 - later].enqueue_ns > exception->raised_ns)
		later++;
	return exception->is_fatal || later <= MOST_CALLS_IN_A_HANDLER ? exception : NULL;
}

/* When a rank raised the error that ended it; otherwise RS_NO_TIME. */
static int64_t own_failure_ns(const struct rs_rank_state *state)
{
	const struct rs_rank *rank = state->rank;
	const struct rs_exception *error = rs_rank_state_own_error(state);

	if (rank->ending <= RS_ENDING_ALIVE || rs_rank_left_cleanly(rank))
		return RS_NO_TIME;
	if (error && error->is_fatal)
		return error->raised_ns;
	return rank->samples.was_killed_for_memory || rank->samples.gpu_fault ? rank->last_seen_ns
									      : RS_NO_TIME;
}

/*
 * Whether an error is a consequence: it followed a long wait for another rank, or a rank's death.
 */
static bool is_sequel(const struct rs_hang_context *hang, const struct rs_rank_state *state,
		      int64_t failed_ns)
{
	RS_EACH(number, state->waits) {
		const struct rs_wait_point *wait = &hang->waits.items[*number];
		if (wait->is_stuck && !wait->is_weak && wait->waited_ns >= hang->patience_ns &&
		    wait->missing.count && !state->rank->samples.gpu_fault)
			return true;
	}
	for (const struct rs_rank_state *other = hang->states;
	     other < hang->states + hang->attempt.count; other++)
		if (other->has_died && own_failure_ns(other) == RS_NO_TIME &&
		    other->clock == state->clock &&
		    other->rank->last_seen_ns < failed_ns - SEEN_LATE_NS)
			return true;
	return false;
}

static bool failed_alike(const struct rs_rank_state *state, const struct rs_rank_state *other)
{
	const struct rs_samples *a = &state->rank->samples, *b = &other->rank->samples;

	return a->exception.frame == b->exception.frame &&
	       a->was_killed_for_memory == b->was_killed_for_memory &&
	       !a->gpu_fault == !b->gpu_fault;
}

void rs_hang_find_own_failures(struct rs_hang_context *hang)
{
	struct rs_rank_state *states = hang->states, *end = states + hang->attempt.count,
			     *first = NULL;

	for (struct rs_rank_state *state = states; state < end; state++)
		if (own_failure_ns(state) != RS_NO_TIME &&
		    (!first || own_failure_ns(state) < own_failure_ns(first)))
			first = state;
	if (!first || is_sequel(hang, first, own_failure_ns(first)))
		return;
	for (struct rs_rank_state *state = states; state < end; state++)
		state->has_died = own_failure_ns(state) != RS_NO_TIME &&
				  (failed_alike(state, first) || state->clock != first->clock) &&
				  (state->clock != first->clock ||
				   own_failure_ns(state) < own_failure_ns(first) + RS_SECOND_NS);
}
