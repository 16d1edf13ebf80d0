/* Why the culprit did what it did, once the verdict stands; and in which step. */
#include <signal.h>

#include "analysis/hangs/context.h"

/* With so much of its limit in use, a kill is most likely for memory. */
#define NEAR_LIMIT_PCT 90

const char *rs_failure_name(enum rs_failure failure)
{
	static const char *const names[] = {
		"unknown",     "exception",   "gpu-memory",   "host-memory", "gpu-fault", "network",
		"signal",      "scheduler",   "setup",        "group-setup", "branch",    "shape",
		"uneven-data", "data-loader", "host-blocked", "gpu-blocked"
	};

	return names[failure];
}

/* RS_NO_STEP if it marks none. */
static uint64_t step_at(const struct rs_rank *rank, int64_t ns)
{
	uint64_t step = RS_NO_STEP;

	RS_EACH(span, rank->spans)
		if (span->kind == RS_SPAN_STEP && (step == RS_NO_STEP || span->start_ns <= ns))
			step = span->value + (span->end_ns <= ns);
	return step;
}

/* Whether the rank's loader had just run out of batches, with no step since. */
static bool ran_out_of_data(const struct rs_rank *rank, int64_t ns)
{
	int64_t exhausted_ns = RS_NO_TIME, busy_ns = RS_NO_TIME;

	RS_EACH(span, rank->spans)
		if (span->kind == RS_SPAN_DATA_LOADER && span->start_ns <= ns)
			*(span->detail == RS_LOADER_IS_EXHAUSTED ? &exhausted_ns : &busy_ns) =
				span->start_ns;
		else if (span->kind == RS_SPAN_STEP && span->end_ns <= ns)
			busy_ns = RS_MAX(busy_ns, span->end_ns);
	return exhausted_ns > busy_ns;
}

/* By step: the batches that it fetched. */
static struct rs_map count_batches(const struct rs_rank *rank)
{
	struct rs_map counts = { 0 };
	const struct rs_span *step = NULL;

	RS_EACH(span, rank->spans)
		if (span->kind == RS_SPAN_STEP) {
			step = span;
			rs_map_at(&counts, step->value);
		} else if (span->kind == RS_SPAN_DATA_LOADER && step &&
			   span->start_ns < step->end_ns) {
			*rs_map_at(&counts, step->value) +=
				span->detail == RS_LOADER_IS_EXHAUSTED ? UINT64_MAX : 1;
		}
	return counts;
}

/* The first step in which a rank fetched more batches than a peer that otherwise fetches alike. */
static uint64_t find_skipped_batch(const struct rs_rank *rank, const struct rs_rank *peer)
{
	struct rs_map own = count_batches(rank), theirs = count_batches(peer);
	uint64_t found = RS_NO_STEP, agreed = 0;

	RS_EACH(span, rank->spans) {
		const uint64_t *count =
			span->kind == RS_SPAN_STEP ? rs_map_find(&own, span->value) : NULL;
		const uint64_t *usual = count ? rs_map_find(&theirs, span->value) : NULL;
		if (found == RS_NO_STEP && usual && agreed && *count > *usual && *usual)
			found = span->value;
		agreed += usual && *count == *usual;
	}
	rs_map_fini(&own);
	rs_map_fini(&theirs);
	return found;
}

static enum rs_failure explain_mismatch(const struct rs_hang_context *hang,
					const struct rs_rank *rank, struct rs_explanation *cause)
{
	const struct rs_finding *found = &hang->diagnosis->finding;
	const struct rs_rank *peer = rs_attempt_rank(&hang->attempt, found->other_call.rank);

	if (found->call.site && found->call.site == found->other_call.site &&
	    hang->diagnosis->verdict == RS_VERDICT_SIZE_MISMATCH)
		return RS_FAILURE_SHAPE;
	if (peer && (cause->skipped_step = find_skipped_batch(rank, peer)) != RS_NO_STEP)
		return RS_FAILURE_BRANCH;
	if (peer && ran_out_of_data(rank, found->call.issued_ns) !=
			    ran_out_of_data(peer, found->other_call.issued_ns))
		return RS_FAILURE_UNEVEN_DATA;
	return hang->diagnosis->verdict == RS_VERDICT_SIZE_MISMATCH && !found->call.site
		       ? RS_FAILURE_SHAPE
		       : RS_FAILURE_BRANCH;
}

static enum rs_failure explain_absence(const struct rs_hang_context *hang,
				       const struct rs_rank_state *state)
{
	const struct rs_finding *found = &hang->diagnosis->finding;
	const struct rs_stack_sample *stack = rs_rank_stack_at(state->rank, hang->moment_ns);

	if (state->is_frozen)
		return RS_FAILURE_SIGNAL;
	if (!found->call.group)
		return RS_FAILURE_SETUP;
	if (found->seen.span_kind == RS_SPAN_DATA_LOADER)
		return RS_FAILURE_DATA_LOADER;
	if (rs_rank_state_has_finished(hang, state))
		return RS_FAILURE_UNEVEN_DATA;
	if (stack && rs_frame_named(stack->frame, "synchronize"))
		return RS_FAILURE_GPU_BLOCKED;
	/* A replay that never came may have been launched, and be stuck behind a kernel. */
	return stack && (stack->frame->is_system_call || !found->call.is_replayed)
		       ? RS_FAILURE_HOST_BLOCKED
		       : RS_FAILURE_UNKNOWN;
}

static bool was_near_memory_limit(const struct rs_rank *rank)
{
	double pct = 0;

	RS_EACH(reading, rank->samples.readings)
		pct = reading->metric == RS_METRIC_MEMORY_USED ? reading->value : pct;
	return pct >= NEAR_LIMIT_PCT;
}

static enum rs_failure explain_end(const struct rs_rank *rank, bool is_alone)
{
	int signal = rs_rank_signal(rank);

	if ((signal == SIGKILL || rank->ending == RS_ENDING_VANISHED) &&
	    was_near_memory_limit(rank))
		return RS_FAILURE_HOST_MEMORY;
	if (!is_alone &&
	    (signal == SIGTERM || signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGXCPU))
		return RS_FAILURE_SCHEDULER;
	return signal                                   ? RS_FAILURE_SIGNAL
	       : rs_rank_left_cleanly(rank) && is_alone ? RS_FAILURE_UNEVEN_DATA
							: RS_FAILURE_UNKNOWN;
}

static enum rs_failure explain_finding(const struct rs_hang_context *hang,
				       const struct rs_rank_state *state,
				       struct rs_explanation *cause)
{
	const struct rs_finding *found = &hang->diagnosis->finding;

	switch (found->kind) {
	case RS_FOUND_MISMATCH:
		return explain_mismatch(hang, state->rank, cause);
	case RS_FOUND_DEADLOCK:
		return RS_FAILURE_BRANCH;
	case RS_FOUND_GROUP_SETUP:
		return RS_FAILURE_GROUP_SETUP;
	case RS_FOUND_EXTRA_CALL:
		return RS_FAILURE_UNEVEN_DATA;
	case RS_FOUND_ABSENCE:
		return explain_absence(hang, state);
	case RS_FOUND_STUCK:
		return found->seen.span_kind == RS_SPAN_DATA_LOADER ? RS_FAILURE_DATA_LOADER
								    : RS_FAILURE_HOST_BLOCKED;
	case RS_FOUND_DEATH:
	case RS_FOUND_ENDED_FROM_OUTSIDE:
		return explain_end(state->rank,
				   found->kind == RS_FOUND_DEATH &&
					   hang->diagnosis->culprits.count < hang->attempt.count);
	case RS_FOUND_FROZEN:
		return RS_FAILURE_SIGNAL;
	case RS_FOUND_UNSTARTED:
		return RS_FAILURE_GPU_BLOCKED;
	case RS_FOUND_STALL_ON_LINK:
		return RS_FAILURE_NETWORK;
	case RS_FOUND_STALL_CONNECTING:
		return RS_FAILURE_SETUP;
	case RS_FOUND_NO_DATA_FROM_ONE:
		return found->call.group ? RS_FAILURE_UNKNOWN : RS_FAILURE_SETUP;
	default:
		return RS_FAILURE_UNKNOWN;
	}
}

/* From just before the rank's last progress on. */
static struct rs_condition find_condition(const struct rs_hang_context *hang,
					  const struct rs_rank_state *state, unsigned sorts)
{
	struct rs_interval time = { state->progress_ns - RS_READING_LAG_NS, INT64_MAX };

	if (state->progress_ns == RS_NO_TIME)
		return (struct rs_condition){ 0 };
	return rs_find_condition(&hang->attempt, state->rank, &(struct rs_intervals){ &time, 1, 1 },
				 sorts, 0.5);
}

/* In a stall, if just one GPU or node shows a hardware fault, it is the culprit. */
static void find_failed_hardware(struct rs_hang_context *hang)
{
	struct rs_diagnosis *diagnosis = hang->diagnosis;
	struct rs_condition first = { 0 };
	rs_rank_list ranks = { 0 };
	bool is_one = true;

	for (const struct rs_rank_state *state = hang->states;
	     is_one && state < hang->states + hang->attempt.count; state++) {
		struct rs_condition own =
			!diagnosis->culprits.count ||
					rs_ranks_have(&diagnosis->culprits, state->rank->rank)
				? find_condition(hang, state, RS_FAILED_GPU | RS_FAILED_NETWORK)
				: (struct rs_condition){ 0 };
		if (!own.sorts)
			continue;
		first = ranks.count ? first : own;
		is_one = own.device == first.device &&
			 state->rank->host == rs_hang_state_of(hang, first.rank)->rank->host;
		*RS_PUSH(ranks) = own.rank;
	}
	if (is_one && ranks.count) {
		diagnosis->cause.condition = first;
		RS_CLEAR(diagnosis->culprits);
		diagnosis->culprits = ranks;
		diagnosis->is_tie = false;
	} else {
		RS_CLEAR(ranks);
	}
}

/* Of two sides that are otherwise equal, the one that has raised an exception has gone astray. */
static void break_tie_by_error(struct rs_hang_context *hang)
{
	rs_rank_list *culprits = &hang->diagnosis->culprits;
	size_t kept = 0;

	RS_EACH(rank, *culprits)
		if (rs_hang_state_of(hang, *rank) &&
		    rs_rank_state_own_error(rs_hang_state_of(hang, *rank)))
			culprits->items[kept++] = *rank;
	if (!kept || kept == culprits->count)
		return;
	culprits->count = kept;
	hang->diagnosis->is_tie = false;
	hang->diagnosis->finding.tie_break = RS_TIE_NONE;
}

static enum rs_failure explain_culprit(const struct rs_hang_context *hang,
				       const struct rs_rank_state *state,
				       struct rs_explanation *cause)
{
	const struct rs_exception *error = rs_rank_state_own_error(state);

	if (!cause->condition.sorts)
		cause->condition =
			find_condition(hang, state,
				       rs_rank_state_is_alive(state) ? RS_FAILED_GPU | RS_SLOW_HOST
								     : RS_FAILED_GPU);
	if (error)
		cause->exception = *error;
	cause->gpu_fault = state->rank->samples.gpu_fault;
	if (state->rank->samples.was_killed_for_memory)
		return RS_FAILURE_HOST_MEMORY;
	if (cause->condition.sorts & RS_FAILED_GPU || cause->gpu_fault)
		return RS_FAILURE_GPU_FAULT;
	return error                                        ? rs_failure_of_error(error->text)
	       : cause->condition.sorts & RS_FAILED_NETWORK ? RS_FAILURE_NETWORK
							    : RS_FAILURE_UNKNOWN;
}

/* A host that runs ahead has made later calls, so the call that hangs counts where there is one. */
static uint64_t find_step(const struct rs_hang_context *hang, const struct rs_rank_state *state)
{
	const struct rs_made_call *call = &hang->diagnosis->finding.call;
	uint64_t step = step_at(state->rank, INT64_MAX);

	if (call->group && call->issued_ns != RS_NO_TIME)
		return step_at(rs_hang_state_of(hang, call->rank)->rank, call->issued_ns);
	RS_EACH(wait, hang->waits)
		if (hang->diagnosis->culprits.count && wait->op && !wait->is_weak &&
		    wait->op->enqueue_ns != RS_NO_TIME)
			step = RS_MIN(step, step_at(wait->first->rank, wait->op->enqueue_ns));
	return step;
}

void rs_hang_explain(struct rs_hang_context *hang)
{
	struct rs_diagnosis *diagnosis = hang->diagnosis;
	const struct rs_finding *found = &diagnosis->finding;
	struct rs_explanation *cause = &diagnosis->cause;

	if (found->kind == RS_FOUND_STALL || found->kind == RS_FOUND_STALL_ON_LINK)
		find_failed_hardware(hang);
	if (diagnosis->is_tie)
		break_tie_by_error(hang);
	const struct rs_rank_state *culprit =
		diagnosis->culprits.count ? rs_hang_state_of(hang, diagnosis->culprits.items[0])
					  : NULL;
	if (found->kind == RS_FOUND_MISMATCH &&
	    rs_ranks_have(&diagnosis->culprits, found->call.rank))
		culprit = rs_hang_state_of(hang, found->call.rank);
	const struct rs_rank_state *state = culprit ? culprit : hang->states;
	if (!state || !hang->attempt.count)
		return;
	cause->rank = state->rank->rank;
	cause->skipped_step = RS_NO_STEP;
	cause->failure = culprit ? explain_culprit(hang, culprit, cause) : RS_FAILURE_UNKNOWN;
	if (!cause->failure)
		cause->failure = explain_finding(hang, state, cause);
	diagnosis->step =
		cause->skipped_step != RS_NO_STEP ? cause->skipped_step : find_step(hang, state);
}
