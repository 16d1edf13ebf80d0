#include "analysis/arrivals.h"

#include <math.h>

#include "base/parallel.h"

struct lane_clock {
	const void *clock;
	bool is_seen, is_mixed;
};

struct survey {
	struct rs_arrivals *arrivals;
	uint32_t *arrived;         /* by instance */
	struct lane_clock *clocks; /* by lane */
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
	const struct survey *survey = context;
	const struct rs_model *model = survey->arrivals->model;
	/* Neighbours share instances, and would fight for cache lines if they ran together. */
	size_t half = (model->ranks.count + 1) / 2;
	const struct rs_rank *rank = &model->ranks.items[index / 2 + index % 2 * half];

	RS_EACH(op, rank->ops) {
		size_t instance = rs_op_instance(model, rank, op);
		if (instance == RS_NO_INSTANCE || op->start_ns == RS_NO_TIME)
			continue;
		int64_t *last_ns = &survey->arrivals->last_ns[instance];
		int64_t seen_ns = __atomic_load_n(last_ns, __ATOMIC_RELAXED);
		while (seen_ns < op->start_ns &&
		       !__atomic_compare_exchange_n(last_ns, &seen_ns, op->start_ns, true,
						    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
			continue;
		__atomic_fetch_add(&survey->arrived[instance], 1, __ATOMIC_RELAXED);
	}
}

static void forget_incomplete(void *context, size_t index)
{
	const struct survey *survey = context;
	const struct rs_model *model = survey->arrivals->model;
	const struct rs_lane *lane = &model->lanes.items[index];
	int64_t members = lane->sender < 0 ? model->groups.items[lane->group].size : 2;

	for (size_t i = lane->first_instance; i < lane->first_instance + lane->count; i++)
		if (survey->arrived[i] != members || survey->clocks[index].is_mixed)
			survey->arrivals->last_ns[i] = RS_NO_TIME;
}

void rs_arrivals_init(struct rs_arrivals *arrivals, const struct rs_model *model)
{
	struct survey survey = { arrivals, RS_NEW(uint32_t, model->instance_count),
				 RS_NEW(struct lane_clock, model->lanes.count) };

	*arrivals = (struct rs_arrivals){ model, RS_NEW(int64_t, model->instance_count) };
	for (size_t i = 0; i < model->instance_count; i++)
		arrivals->last_ns[i] = RS_NO_TIME;
	compare_clocks(model, survey.clocks);
	rs_parallel_for(model->ranks.count, survey_rank, &survey);
	rs_parallel_for(model->lanes.count, forget_incomplete, &survey);
	free(survey.arrived);
	free(survey.clocks);
}

void rs_arrivals_fini(struct rs_arrivals *arrivals)
{
	free(arrivals->last_ns);
	arrivals->last_ns = NULL;
}
