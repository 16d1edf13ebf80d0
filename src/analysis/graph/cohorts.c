/* Which ranks run the same part of the program, and so should have the same work. */
#include "analysis/graph/build.h"

uint64_t rs_graph_kind_of_call(const struct rs_graph *graph, const struct rs_call *call)
{
	bool has_role = call->lane != RS_NONE && !rs_kind_is_p2p(call->kind);

	return rs_hash_mix(has_role ? graph->roles[call->lane] : 0, call->kind);
}

/* The rank whose message it needs before it sends any in a step, or RS_NONE. */
static uint32_t find_feeder(const struct rs_graph *graph, const struct rs_graph_rank *own)
{
	size_t step = graph->step_count / 2;
	size_t first = graph->has_steps ? own->first_ops[step] : 0;

	for (size_t i = first; i < own->first_ops[step + 1]; i++) {
		const struct rs_call *call = rs_op_call(own->rank, &own->rank->ops.items[i]);
		if (call->kind == RS_SEND)
			break;
		if (call->kind == RS_RECV)
			return rs_graph_place_of(
				graph, rs_group_member(&graph->model->groups.items[call->group],
						       call->peer));
	}
	return RS_NONE;
}

/* By place: how many ranks feed it in turn. Ranks that feed each other in a ring have none. */
static uint32_t *find_stages(const struct rs_graph *graph)
{
	enum {
		UNSEEN = RS_NONE,
		ON_THE_WAY = RS_NONE - 1
	};
	uint32_t *stages = RS_NEW(uint32_t, graph->ranks.count);
	RS_ARRAY(uint32_t) way = { 0 };

	for (size_t place = 0; place < graph->ranks.count; place++)
		stages[place] = UNSEEN;
	for (uint32_t first = 0; first < graph->ranks.count; first++) {
		uint32_t place = first;
		for (; place != RS_NONE && stages[place] == UNSEEN;
		     place = find_feeder(graph, &graph->ranks.items[place])) {
			stages[place] = ON_THE_WAY;
			*RS_PUSH(way) = place;
		}
		bool is_ring = place != RS_NONE && stages[place] == ON_THE_WAY;
		uint32_t stage = place == RS_NONE || is_ring ? 0 : stages[place] + 1;
		for (; way.count; stage += !is_ring)
			stages[way.items[--way.count]] = stage;
	}
	RS_CLEAR(way);
	return stages;
}

/* The roles of the groups that it uses in a step, in any order. */
static uint64_t signature_of(const struct rs_graph *graph, const struct rs_graph_rank *own)
{
	size_t step = graph->step_count / 2;
	struct rs_map seen = { 0 };
	uint64_t sum = 0;

	for (size_t i = own->first_ops[step]; graph->has_steps && i < own->first_ops[step + 1];
	     i++) {
		const struct rs_call *call = rs_op_call(own->rank, &own->rank->ops.items[i]);
		if (call->lane != RS_NONE && !rs_kind_is_p2p(call->kind) &&
		    !(*rs_map_at(&seen, call->lane))++)
			sum += graph->roles[call->lane];
	}
	rs_map_fini(&seen);
	return sum;
}

void rs_graph_find_cohorts(struct rs_graph *graph)
{
	uint32_t *stages = find_stages(graph);
	struct rs_map numbers = { 0 };

	for (uint32_t place = 0; place < graph->ranks.count; place++)
		graph->is_pipeline |= stages[place] > 0;
	for (uint32_t place = 0; place < graph->ranks.count; place++) {
		struct rs_graph_rank *own = &graph->ranks.items[place];
		uint64_t key = graph->is_pipeline ? stages[place] : signature_of(graph, own);
		own->cohort = (uint32_t)rs_map_number(&numbers, key);
		if (own->cohort == graph->cohorts.count)
			*RS_PUSH(graph->cohorts) =
				(struct rs_cohort){ .stage = stages[place],
						    .dominant_slot = RS_NO_SLOT };
		*RS_PUSH(graph->cohorts.items[own->cohort].places) = place;
	}
	rs_map_fini(&numbers);
	free(stages);
}

static int place_rank(const void *rank, const void *own)
{
	return RS_COMPARE(*(const int32_t *)rank, ((const struct rs_graph_rank *)own)->rank->rank);
}

uint32_t rs_graph_place_of(const struct rs_graph *graph, int32_t rank)
{
	const struct rs_graph_rank *found =
		bsearch(&rank, graph->ranks.items, graph->ranks.count, sizeof *found, place_rank);

	return found ? (uint32_t)(found - graph->ranks.items) : RS_NONE;
}
