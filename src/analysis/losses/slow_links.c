/* Transfers that are slow though nobody is late: whom they accuse, and what a cure saves. */
#include "analysis/losses/candidates.h"
#include "analysis/losses/routes.h"

enum {
	MOST_SUSPECTS = 4
};

/*
 * An operation saves the part of its time on slow links, overlaps counted once, that is too long.
 */
static void save_on_links(const struct rs_graph *graph, const rs_routes *all,
			  struct rs_link_suspect *suspect)
{
	const struct rs_rank *rank = graph->ranks.items[suspect->place].rank;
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
					 graph->arrivals->by_instance[instance].last_ns);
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
	const struct rs_rank *rank = graph->ranks.items[route->place].rank;

	RS_EACH(op, rank->ops) {
		size_t instance = rs_op_call(rank, op)->lane == route->lane && rs_op_is_judged(op)
					  ? rs_op_instance(rank, op)
					  : RS_NO_INSTANCE;
		if (instance != RS_NO_INSTANCE && saved_ns[instance] == 0)
			saved_ns[instance] = (float)(rs_graph_transfer_ns(graph, op, instance) *
						     (1 - 1 / route->slowdown));
	}
}

/* The one rank that all slow lanes share, if there are several; or RS_NONE. */
static uint32_t common_rank(const struct rs_graph *graph, const rs_routes *all)
{
	uint32_t *counts = RS_NEW(uint32_t, graph->ranks.count), found = RS_NONE, sharing = 0;
	struct rs_map lanes = { 0 };

	RS_EACH(route, *all) {
		if (rs_route_lost_ns(route) <= 0 || route->seen < RS_LEAST_SAMPLES ||
		    (*rs_map_at(&lanes, route->lane))++)
			continue;
		for (int32_t index = 0, member;
		     (member = rs_lane_member(graph, route->lane, index)) >= 0; index++)
			if (rs_graph_place_of(graph, member) != RS_NONE)
				counts[rs_graph_place_of(graph, member)]++;
	}
	for (uint32_t place = 0; lanes.count > 1 && place < graph->ranks.count; place++)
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
		       ? rs_graph_place_of(graph, rs_lane_member(graph, route->lane, 0))
		       : common;
}

/* A rank's entry among the suspects. A route that costs little, or was seldom seen, makes none. */
static struct rs_link_suspect *suspect_for(struct rs_candidates *found, uint32_t place,
					   const struct rs_route *route)
{
	const struct rs_graph *graph = found->graph;
	bool is_link = route->lane == RS_NONE, is_group = !is_link && route->peer < 0;

	RS_EACH(suspect, found->links)
		if (suspect->place == place)
			return suspect;
	if (found->links.count == MOST_SUSPECTS || route->seen < RS_LEAST_SAMPLES ||
	    rs_route_lost_ns(route) <= RS_LEAST_SHARE * graph->total_ns)
		return NULL;
	struct rs_link_suspect *suspect = RS_PUSH(found->links);
	*suspect = (struct rs_link_suspect){ { route->slowdown, -1, route->peer },
					     place,
					     RS_NEW(float, graph->model->instance_count) };
	if (is_group)
		suspect->route.group =
			&graph->model->groups.items[graph->model->lanes.items[route->lane].group];
	else
		suspect->route.sender = is_link ? graph->ranks.items[place].rank->rank
						: rs_lane_member(graph, route->lane, 0);
	return suspect;
}

void rs_find_slow_links(struct rs_candidates *found)
{
	const struct rs_graph *graph = found->graph;
	struct rs_map cured = { 0 };
	rs_routes all = { 0 };

	bool has_links = rs_routes_measure(graph, &all);
	uint32_t common = has_links ? RS_NONE : common_rank(graph, &all);
	RS_EACH(route, all) {
		struct rs_link_suspect *suspect =
			rs_route_lost_ns(route) > 0
				? suspect_for(found, place_to_blame(graph, route, common), route)
				: NULL;
		if (suspect && !has_links && !(*rs_map_at(&cured, route->lane))++)
			save_on_lane(graph, route, suspect->saved_ns);
	}
	for (size_t i = 0; has_links && i < found->links.count; i++)
		save_on_links(graph, &all, &found->links.items[i]);
	RS_CLEAR(all);
	rs_map_fini(&cured);
}
