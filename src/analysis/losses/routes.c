#include "analysis/losses/routes.h"

#include "base/stats.h"
#include "model/ends.h"

enum {
	MOST_SAMPLES = 512,
	WARM_UP_SEQS = 2,
};

static size_t find_route(rs_routes *all, struct rs_map *numbers, uint64_t key,
			 struct rs_route fresh)
{
	size_t number = rs_map_number(numbers, rs_hash_mix(key, fresh.sort));

	if (number >= all->count)
		*RS_PUSH(*all) = fresh;
	return number;
}

static void add_sample(struct rs_route *route, double ns, uint64_t bytes)
{
	size_t at = route->seen < MOST_SAMPLES
			    ? route->seen
			    : (rs_hash_mix(0, route->seen) >> 32) * (route->seen + 1) >> 32;

	if (at == route->paces.count && at < MOST_SAMPLES) {
		RS_RESERVE(route->paces, at < 16 ? 16 : at < 128 ? 128 : MOST_SAMPLES);
		route->paces.count++;
	}
	if (at < route->paces.count)
		route->paces.items[at] = ns / (double)bytes;
	route->seen++;
	route->total_ns += ns;
}

int32_t rs_wire_far_end(const struct rs_graph *graph, const struct rs_rank *rank,
			const struct rs_span *span)
{
	const struct rs_call *call = rs_op_call(rank, &rank->ops.items[span->op]);

	return rs_group_member(&graph->model->groups.items[call->group],
			       rs_kind_is_p2p(call->kind) ? call->peer : span->peer);
}

/*
 * Steps are alike if they are of one size, and serve one kind of operation in groups of one size.
 */
uint64_t rs_wire_sort(const struct rs_graph *graph, const struct rs_rank *rank,
		      const struct rs_span *span)
{
	const struct rs_call *call = rs_op_call(rank, &rank->ops.items[span->op]);
	int32_t size =
		rs_kind_is_p2p(call->kind) ? 2 : graph->model->groups.items[call->group].size;

	return (uint64_t)size << 16 | (uint64_t)call->kind << 8 |
	       (uint64_t)__builtin_clzll(span->value);
}

static uint64_t link_key(uint32_t place, int32_t peer)
{
	return (uint64_t)place << 32 | (uint32_t)peer;
}

static void sample_links(const struct rs_graph *graph, rs_routes *all, struct rs_map *numbers)
{
	for (uint32_t place = 0; place < graph->ranks.count; place++) {
		const struct rs_rank *rank = graph->ranks.items[place].rank;
		RS_EACH(span, rank->spans)
			if (rs_span_is_on_the_wire(span)) {
				struct rs_route route = { rs_wire_sort(graph, rank, span), place,
							  rs_wire_far_end(graph, rank, span),
							  RS_NONE };
				size_t number = find_route(all, numbers,
							   link_key(place, route.peer), route);
				add_sample(&all->items[number],
					   (double)(span->end_ns - span->start_ns), span->value);
			}
	}
}

int32_t rs_lane_member(const struct rs_graph *graph, uint32_t number, int32_t index)
{
	const struct rs_lane *lane = &graph->model->lanes.items[number];

	if (lane->sender >= 0)
		index = index == 0 ? lane->sender : index == 1 ? lane->receiver : -1;
	return rs_group_member(&graph->model->groups.items[lane->group], index);
}

/* A lane within a host is no measure for one that spans several. */
static uint64_t spread_of(const struct rs_graph *graph, uint32_t lane)
{
	const char *host = NULL;
	uint64_t changes = 0;

	for (int32_t index = 0, member; (member = rs_lane_member(graph, lane, index)) >= 0;
	     index++) {
		uint32_t place = rs_graph_place_of(graph, member);
		const struct rs_rank *rank =
			place == RS_NONE ? NULL : graph->ranks.items[place].rank;
		changes += rank && rank->host != host;
		host = rank ? rank->host : host;
	}
	return changes;
}

/*
 * Collectives are sampled on their group's first member, and messages where they arrive. A receive
 * that the host times ends only when the script asks for it, which says nothing of the link.
 */
static bool shows_transfers(const struct rs_rank *rank, const struct rs_call *call)
{
	return call->kind == RS_RECV || (rs_kind_synchronizes(call->kind) &&
					 !rank->memberships.items[call->membership].index);
}

static bool is_worth_timing(const struct rs_call *call, const struct rs_op *op)
{
	return rs_op_is_judged(op) && op->seq > WARM_UP_SEQS && op->bytes &&
	       op->bytes != RS_NO_BYTES &&
	       (call->kind != RS_RECV || !rs_op_time_is(op, RS_BY_HOST));
}

/* What is known of a call from its previous operation. */
struct shortcut {
	uint32_t members; /* 0 if it is not sampled */
	size_t route;
	uint64_t bytes;
};

static void sample_rank(const struct rs_graph *graph, uint32_t place, const uint64_t *sorts,
			rs_routes *all, struct rs_map *numbers)
{
	const struct rs_rank *rank = graph->ranks.items[place].rank;
	struct shortcut *shortcuts = RS_NEW(struct shortcut, rank->calls.count);

	RS_EACH(call, rank->calls)
		if (shows_transfers(rank, call))
			shortcuts[call - rank->calls.items].members =
				call->kind == RS_RECV
					? 2
					: (uint32_t)graph->model->groups.items[call->group].size;
	RS_EACH(op, rank->ops) {
		struct shortcut *known = &shortcuts[op->call];
		const struct rs_call *call = rs_op_call(rank, op);
		size_t instance = known->members && is_worth_timing(call, op)
					  ? rs_op_instance(rank, op)
					  : RS_NO_INSTANCE;
		if (instance == RS_NO_INSTANCE ||
		    rs_arrival_finishers(&graph->arrivals->by_instance[instance]) != known->members)
			continue;
		if (known->bytes != op->bytes) {
			struct rs_route route = { rs_hash_mix(sorts[call->lane] + call->kind,
							      (uint64_t)__builtin_clzll(op->bytes)),
						  place, call->kind == RS_RECV ? rank->rank : -1,
						  call->lane };
			known->route = find_route(all, numbers, call->lane, route);
			known->bytes = op->bytes;
		}
		add_sample(&all->items[known->route], rs_graph_transfer_ns(graph, op, instance),
			   op->bytes);
	}
	free(shortcuts);
}

static void sample_lanes(const struct rs_graph *graph, rs_routes *all, struct rs_map *numbers)
{
	uint64_t *sorts = RS_NEW(uint64_t, graph->model->lanes.count);

	for (uint32_t lane = 0; lane < graph->model->lanes.count; lane++)
		sorts[lane] = rs_hash_mix(graph->roles[lane], spread_of(graph, lane));
	for (uint32_t place = 0; place < graph->ranks.count; place++)
		sample_rank(graph, place, sorts, all, numbers);
	free(sorts);
}

static int compare_sorts(const void *left, const void *right)
{
	const struct rs_route *a = left, *b = right;

	return a->sort != b->sort ? RS_COMPARE(a->sort, b->sort) : RS_COMPARE(a->pace, b->pace);
}

static int compare_losses(const void *left, const void *right)
{
	return RS_COMPARE(rs_route_lost_ns(right), rs_route_lost_ns(left));
}

/* The median, of those that were seen often if there are any. */
static struct rs_route *usual_route(struct rs_route *sorted, size_t count)
{
	size_t known = 0;

	for (size_t i = 0; i < count; i++)
		known += sorted[i].seen >= RS_LEAST_SAMPLES;
	for (size_t i = 0, passed = 0; i < count; i++)
		if (sorted[i].seen >= RS_LEAST_SAMPLES && passed++ == (known - 1) / 2)
			return &sorted[i];
	return &sorted[(count - 1) / 2];
}

/* Slow means that even its quick samples are slower than the usual route's slow ones. */
static void rank_routes(rs_routes *all)
{
	RS_EACH(route, *all)
		route->pace = rs_median(route->paces.items, route->paces.count);
	RS_SORT(*all, compare_sorts);
	for (size_t first = 0, end; first < all->count; first = end) {
		for (end = first;
		     end < all->count && all->items[end].sort == all->items[first].sort;)
			end++;
		struct rs_route *usual = usual_route(all->items + first, end - first);
		double usual_worst = rs_quantile(usual->paces.items, usual->paces.count, 0.9);
		for (struct rs_route *route = all->items + first; route < all->items + end; route++)
			if (usual->pace > 0 &&
			    rs_quantile(route->paces.items, route->paces.count, 0.1) > usual_worst)
				route->slowdown = route->pace / usual->pace;
	}
	RS_EACH(route, *all)
		RS_CLEAR(route->paces);
	RS_SORT(*all, compare_losses);
}

bool rs_routes_measure(const struct rs_graph *graph, rs_routes *all)
{
	struct rs_map numbers = { 0 };

	sample_links(graph, all, &numbers);
	bool has_links = all->count;
	if (!has_links)
		sample_lanes(graph, all, &numbers);
	rank_routes(all);
	rs_map_fini(&numbers);
	return has_links;
}
