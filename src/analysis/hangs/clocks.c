/*
 * Hosts' clocks may be any distance apart, and a job that hangs early has nothing to align them by.
 * Times are compared only on one clock; between clocks, only lengths of time are.
 */
#include "analysis/hangs/context.h"

#define WELL_ALIGNED_NS 50e6

enum {
	DRIFT_DIVISOR = 1000 /* two clocks part by less than this share of a silence */
};

static uint64_t clock_key(const struct rs_rank_state *state)
{
	const char *name = rs_rank_state_machine(state);

	if (state->rank->clock_error_ns <= WELL_ALIGNED_NS)
		return 0;
	return (uintptr_t)(name ? (const void *)name : (const void *)state);
}

void rs_hang_find_clocks(struct rs_hang_context *hang)
{
	struct rs_map numbers = { 0 };

	for (size_t i = 0; i < hang->attempt.count; i++)
		hang->states[i].clock =
			(uint32_t)rs_map_number(&numbers, clock_key(&hang->states[i]));
	hang->clock_count = numbers.count;
	rs_map_fini(&numbers);
}

int64_t rs_rank_state_quiet_ns(const struct rs_rank_state *state)
{
	int64_t last_ns = state->rank->last_seen_ns;

	return last_ns == RS_NO_TIME || state->progress_ns == RS_NO_TIME
		       ? 0
		       : RS_MAX(last_ns - state->progress_ns, 0);
}

int64_t rs_rank_state_outlived_ns(const struct rs_rank_state *state,
				  const struct rs_rank_state *other)
{
	if (!state || state->rank->last_seen_ns == RS_NO_TIME ||
	    other->rank->last_seen_ns == RS_NO_TIME)
		return 0;
	if (state->clock == other->clock)
		return state->rank->last_seen_ns - other->rank->last_seen_ns -
		       (rs_rank_state_machine(state) == rs_rank_state_machine(other)
				? 0
				: rs_rank_state_quiet_ns(state) / DRIFT_DIVISOR);
	/*
	 * All fall silent when the job stops, but not at once, so only a far longer silence counts.
	 */
	return RS_MAX(rs_rank_state_quiet_ns(state) / 2 - rs_rank_state_quiet_ns(other), 0);
}
