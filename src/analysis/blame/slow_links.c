/* Transfers that are slow though nobody is late: whom they accuse, and what a cure saves. */
#include <math.h>

#include "analysis/blame/routes.h"
#include "analysis/blame/suspects.h"

enum {
	MOST_SUSPECTS = 4
};

/* An operation saves the part of its time on slow links, overlaps counted once, that is too long.
 */
static void save_on_links(const struct rs_graph *graph, const rs_routes *all,
			  struct rs_suspect *suspect)
{
	const struct rs_rank *rank = &graph->attempt.items[suspect->place];
	int64_t *busy_until_ns = RS_NEW(int64_t, rank->ops.count);
	struct rs_map slow = { 0 };

	RS_EACH(route, *all)
		if (route->place == suspect->place && rs_route_lost_ns(route) > 0)
			*rs_map_at(&slow, rs_hash_mix((uint32_t)route->peer, route->sort)) =
				(uint64_t)(route - all->items);
	RS_EACH(span, rank->spans) {
		if (!rs_span_is_on_the_wire(span))
			continue;
		const uint64_t *route =
			rs_map_find(&slow, rs_hash_mix((uint32_t)rs_wire_far_end(graph, rank, span),
						       rs_wire_sort(graph, rank, span)));
		size_t instance = rs_op_instance(rank, &rank->ops.items[span->op]);
		if (!route || instance == RS_NO_INSTANCE)
			continue;
		int64_t from_ns = RS_MAX(RS_MAX(span->start_ns, busy_until_ns[span->op]),
					 graph->arrivals[instance].last_ns);
		suspect->saved_ns[instance] += (float)((double)RS_MAX(span->end_ns - from_ns, 0) *
						       (1 - 1 / all->items[*route].slowdown));
		busy_until_ns[span->op] = RS_MAX(busy_until_ns[span->op], span->end_ns);
	}
	rs_map_fini(&slow);
	free(busy_until_ns);
}

static void save_on_lane(const struct rs_graph *graph, const struct rs_route *route,
			 float *saved_ns)
{
	const struct rs_rank *rank = &graph->attempt.items[route->place];

	RS_EACH(op, rank->ops) {
		size_t instance = rs_op_call(rank, op)->lane == route->lane && rs_op_is_judged(op)
					  ? rs_op_instance(rank, op)
					  : RS_NO_INSTANCE;
		if (instance != RS_NO_INSTANCE && saved_ns[instance] == 0)
			saved_ns[instance] = (float)(rs_graph_transfer_ns(graph, op, instance) *
						     (1 - 1 / route->slowdown));
	}
}

static uint32_t place_of(const struct rs_graph *graph, int32_t number)
{
	const struct rs_rank *rank = rs_attempt_rank(&graph->attempt, number);

	return rank ? (uint32_t)(rank - graph->attempt.items) : RS_NONE;
}

/* The one rank that all slow lanes share, if there are several; or RS_NONE. */
static uint32_t common_rank(const struct rs_graph *graph, const rs_routes *all)
{
	uint32_t *counts = RS_NEW(uint32_t, graph->attempt.count), found = RS_NONE, sharing = 0;
	struct rs_map lanes = { 0 };

	RS_EACH(route, *all) {
		if (rs_route_lost_ns(route) <= 0 || route->seen < RS_LEAST_SAMPLES ||
		    (*rs_map_at(&lanes, route->lane))++)
			continue;
		for (int32_t index = 0, member;
		     (member = rs_lane_member(graph, route->lane, index)) >= 0; index++)
			if (place_of(graph, member) != RS_NONE)
				counts[place_of(graph, member)]++;
	}
	for (uint32_t place = 0; lanes.count > 1 && place < graph->attempt.count; place++)
		if (counts[place] == lanes.count) {
			found = place;
			sharing++;
		}
	rs_map_fini(&lanes);
	free(counts);
	return sharing == 1 ? found : RS_NONE;
}

/* Messages name their link. A slow group names nobody, unless other slow lanes single one out. */
static uint32_t place_to_blame(const struct rs_graph *graph, const struct rs_route *route,
			       uint32_t common)
{
	if (route->lane == RS_NONE)
		return route->place;
	return common == RS_NONE && route->peer >= 0
		       ? place_of(graph, rs_lane_member(graph, route->lane, 0))
		       : common;
}

/* A route that costs little, or was seldom seen, accuses nobody. It counts against the accused. */
static struct rs_suspect *suspect_for(const struct rs_graph *graph, rs_suspects *suspects,
				      size_t first, uint32_t place, const struct rs_route *route)
{
	for (size_t i = first; i < suspects->count; i++)
		if (suspects->items[i].place == place)
			return &suspects->items[i];
	if (suspects->count - first == MOST_SUSPECTS || route->seen < RS_LEAST_SAMPLES ||
	    rs_route_lost_ns(route) <= 0.01 * (double)(graph->last_ns - graph->first_ns))
		return NULL;
	int32_t rank = place == RS_NONE ? -1 : graph->attempt.items[place].rank;
	bool receives = route->lane != RS_NONE && route->peer >= 0 && route->peer == rank;
	*RS_PUSH(*suspects) = (struct rs_suspect){
		.straggler = { .rank = rank,
			       .cause = RS_CAUSE_NETWORK,
			       .peer = receives ? rs_lane_member(graph, route->lane, 0)
						: route->peer,
			       .late_ns = NAN },
		.place = place,
		.mean_step_ns = NAN,
		.saved_ns = RS_NEW(float, graph->model->instance_count),
		.receives = receives,
		.group = route->lane == RS_NONE || route->peer >= 0
				 ? RS_NONE
				 : graph->model->lanes.items[route->lane].group,
		.slowdown = route->slowdown,
	};
	return &suspects->items[suspects->count - 1];
}

void rs_find_slow_links(const struct rs_graph *graph, rs_suspects *suspects)
{
	struct rs_map cured = { 0 };
	size_t first = suspects->count;
	rs_routes all = { 0 };

	bool has_links = rs_routes_measure(graph, &all);
	uint32_t common = has_links ? RS_NONE : common_rank(graph, &all);
	RS_EACH(route, all) {
		struct rs_suspect *suspect =
			rs_route_lost_ns(route) > 0
				? suspect_for(graph, suspects, first,
					      place_to_blame(graph, route, common), route)
				: NULL;
		if (!suspect)
			continue;
		suspect->excess_ns += rs_route_lost_ns(route);
		if (!has_links && !(*rs_map_at(&cured, route->lane))++)
			save_on_lane(graph, route, suspect->saved_ns);
	}
	for (size_t i = first; has_links && i < suspects->count; i++)
		save_on_links(graph, &all, &suspects->items[i]);
	RS_CLEAR(all);
	rs_map_fini(&cured);
}
