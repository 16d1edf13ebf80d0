/* Lanes, and with them the instances that match operations across ranks. */
#include "base/parallel.h"
#include "model/join.h"

struct seq_range {
	uint32_t least, greatest;
	uint64_t ops;
};

struct survey {
	struct rs_model *model;
	struct seq_range **by_call; /* of each rank */
};

static void assign_lane(struct rs_model *model, struct rs_map *numbers, const struct rs_rank *rank,
			struct rs_call *call)
{
	struct rs_lane lane = { .group = call->group, .sender = -1, .receiver = -1 };

	if (rs_kind_is_p2p(call->kind)) {
		int32_t own = rank->memberships.items[call->membership].index;
		lane.sender = call->kind == RS_SEND ? own : call->peer;
		lane.receiver = call->kind == RS_SEND ? call->peer : own;
		call->lane = RS_NONE;
		if (own < 0 || call->peer < 0)
			return;
	}
	uint64_t ends = (uint64_t)(uint32_t)lane.sender << 32 | (uint32_t)lane.receiver;
	call->lane = (uint32_t)rs_map_number(numbers, rs_hash_mix(lane.group, ends));
	if (call->lane == model->lanes.count)
		*RS_PUSH(model->lanes) = lane;
}

static void widen(struct seq_range *range, struct seq_range by)
{
	range->least = range->ops && range->least < by.least ? range->least : by.least;
	range->greatest = RS_MAX(range->greatest, by.greatest);
	range->ops += by.ops;
}

static void survey_rank(void *context, size_t index)
{
	struct survey *survey = context;
	const struct rs_rank *rank = &survey->model->ranks.items[index];
	struct seq_range *ranges = RS_NEW(struct seq_range, rank->calls.count);

	RS_EACH(op, rank->ops)
		if (op->seq)
			widen(&ranges[op->call], (struct seq_range){ op->seq, op->seq, 1 });
	survey->by_call[index] = ranges;
}

static void number_instances(struct rs_model *model, const struct seq_range *ranges)
{
	for (size_t i = 0; i < model->lanes.count; i++) {
		struct rs_lane *lane = &model->lanes.items[i];
		uint64_t span =
			ranges[i].ops ? (uint64_t)ranges[i].greatest - ranges[i].least + 1 : 0;
		/* Past a wide gap, as when one rank died long ago, only the latest are matched. */
		lane->count = (uint32_t)RS_MIN(span, 4 * ranges[i].ops + 64);
		lane->first_seq = ranges[i].greatest - lane->count + 1;
		lane->first_instance = model->instance_count;
		model->instance_count += lane->count;
	}
}

static void copy_lanes_to_calls(void *context, size_t index)
{
	const struct rs_model *model = context;

	RS_EACH(call, model->ranks.items[index].calls) {
		struct rs_lane lane = call->lane == RS_NONE ? (struct rs_lane){ 0 }
							    : model->lanes.items[call->lane];
		call->first_seq = lane.first_seq;
		call->seq_count = lane.count;
		call->first_instance = lane.first_instance;
	}
}

void rs_join_lanes(struct rs_model *model)
{
	struct survey survey = { model, RS_NEW(struct seq_range *, model->ranks.count) };
	struct rs_map numbers = { 0 };

	RS_EACH(rank, model->ranks)
		RS_EACH(call, rank->calls)
			assign_lane(model, &numbers, rank, call);
	rs_parallel_for(model->ranks.count, survey_rank, &survey);

	struct seq_range *ranges = RS_NEW(struct seq_range, model->lanes.count);
	for (size_t i = 0; i < model->ranks.count; i++) {
		const struct rs_rank *rank = &model->ranks.items[i];
		for (size_t call = 0; call < rank->calls.count; call++)
			if (rank->calls.items[call].lane != RS_NONE && survey.by_call[i][call].ops)
				widen(&ranges[rank->calls.items[call].lane],
				      survey.by_call[i][call]);
		free(survey.by_call[i]);
	}
	number_instances(model, ranges);
	rs_parallel_for(model->ranks.count, copy_lanes_to_calls, model);
	rs_map_fini(&numbers);
	free(survey.by_call);
	free(ranges);
}
