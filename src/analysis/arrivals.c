#include "analysis/arrivals.h"

#include <math.h>

#include "base/parallel.h"

struct lane_clock {
	const void *clock;
	bool is_seen, is_mixed;
};

/* Equal for ranks whose times can be compared. */
static const void *clock_of(const struct rs_model *model, const struct rs_rank *rank)
{
	if (!isnan(rank->clock_error_ns))
		return model;
	if (rank->clock || rank->host)
		return rank->clock ? rank->clock : rank->host;
	return rank;
}

static void compare_clocks(const struct rs_model *model, struct lane_clock *lanes)
{
	RS_EACH(rank, model->ranks) {
		const void *clock = clock_of(model, rank);
		RS_EACH(call, rank->calls) {
			if (call->lane == RS_NONE)
				continue;
			struct lane_clock *lane = &lanes[call->lane];
			*lane = (struct lane_clock){ clock, true,
						     lane->is_mixed || (lane->is_seen &&
									lane->clock != clock) };
		}
	}
}

/* Relaxed throughout: the results are read only after the threads are joined. */
static void survey_rank(void *context, size_t index)
{
	const struct rs_arrivals *arrivals = context;
	const struct rs_model *model = arrivals->model;
	/* Neighbours share instances, and would fight for cache lines if they ran together. */
	size_t half = (model->ranks.count + 1) / 2;
	const struct rs_rank *rank = &model->ranks.items[index / 2 + index % 2 * half];

	RS_EACH(op, rank->ops) {
		size_t instance = rs_op_instance(rank, op);
		if (instance == RS_NO_INSTANCE || op->start_ns == RS_NO_TIME)
			continue;
		struct rs_arrival *arrival = &arrivals->by_instance[instance];
		__atomic_fetch_add(&arrival->starters, 1, __ATOMIC_RELAXED);
		int64_t seen_ns = __atomic_load_n(&arrival->last_ns, __ATOMIC_RELAXED);
		while ((!seen_ns || seen_ns < op->start_ns) &&
		       !__atomic_compare_exchange_n(&arrival->last_ns, &seen_ns, op->start_ns, true,
						    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
			continue;
		if (!rs_op_is_judged(op))
			__atomic_fetch_add(&arrival->unfinished, 1, __ATOMIC_RELAXED);
	}
}

static uint32_t *count_members(const struct rs_model *model)
{
	struct lane_clock *clocks = RS_NEW(struct lane_clock, model->lanes.count);
	uint32_t *members = RS_NEW(uint32_t, model->lanes.count);

	compare_clocks(model, clocks);
	for (size_t i = 0; i < model->lanes.count; i++) {
		const struct rs_lane *lane = &model->lanes.items[i];
		if (!clocks[i].is_mixed)
			members[i] = lane->sender < 0
					     ? (uint32_t)model->groups.items[lane->group].size
					     : 2;
	}
	free(clocks);
	return members;
}

void rs_arrivals_init(struct rs_arrivals *arrivals, const struct rs_model *model)
{
	*arrivals = (struct rs_arrivals){ model, RS_NEW(struct rs_arrival, model->instance_count),
					  count_members(model) };
	rs_parallel_for(model->ranks.count, survey_rank, arrivals);
}

void rs_arrivals_fini(struct rs_arrivals *arrivals)
{
	free(arrivals->by_instance);
	free(arrivals->members);
	*arrivals = (struct rs_arrivals){ 0 };
}
