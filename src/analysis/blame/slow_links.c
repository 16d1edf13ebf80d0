/* Transfers that are slow though nobody is late: by link where --net shows them, else by group. */
#include <math.h>

#include "analysis/blame/suspects.h"
#include "analysis/roles.h"
#include "base/stats.h"

enum {
	LEAST_SAMPLES = 6,
	MOST_SAMPLES = 512,
	MOST_SUSPECTS = 4,
	WARM_UP_SEQS = 2,
};

#define SLOW 1.5

/* A link for one size of step, or a lane. It is compared with the others of its sort. */
struct route {
	uint64_t sort;
	uint32_t place; /* the sender, or a member */
	int32_t peer;
	uint32_t lane;
	RS_ARRAY(double) paces; /* nanoseconds a byte */
	size_t seen;
	double total_ns, pace, slowdown;
};

typedef RS_ARRAY(struct route) routes;

static size_t find_route(routes *all, struct rs_map *numbers, uint64_t key, struct route fresh)
{
	size_t number = rs_map_number(numbers, rs_hash_mix(key, fresh.sort));

	if (number >= all->count)
		*RS_PUSH(*all) = fresh;
	return number;
}

static void add_sample(struct route *route, double ns, uint64_t bytes)
{
	size_t at = route->seen < MOST_SAMPLES
			    ? route->seen
			    : (rs_hash_mix(0, route->seen) >> 32) * (route->seen + 1) >> 32;

	if (at == route->paces.count && at < MOST_SAMPLES)
		*RS_PUSH(route->paces) = 0;
	if (at < route->paces.count)
		route->paces.items[at] = ns / (double)bytes;
	route->seen++;
	route->total_ns += ns;
}

static bool is_on_the_wire(const struct rs_span *span)
{
	return span->kind == RS_SPAN_NET && span->detail == RS_WAIT_SEND_WIRE &&
	       span->op != RS_NONE && span->value && span->end_ns != RS_NO_TIME;
}

static int32_t far_end(const struct rs_graph *graph, const struct rs_rank *rank,
		       const struct rs_span *span)
{
	const struct rs_call *call = rs_op_call(rank, &rank->ops.items[span->op]);

	return rs_group_member(&graph->model->groups.items[call->group],
			       rs_kind_is_p2p(call->kind) ? call->peer : span->peer);
}

/* Steps are alike if they are of one size, and serve one kind of operation in groups of one size.
 */
static uint64_t sort_of_step(const struct rs_graph *graph, const struct rs_rank *rank,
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

static void sample_links(const struct rs_graph *graph, routes *all, struct rs_map *numbers)
{
	for (uint32_t place = 0; place < graph->attempt.count; place++) {
		const struct rs_rank *rank = &graph->attempt.items[place];
		RS_EACH(span, rank->spans)
			if (is_on_the_wire(span)) {
				struct route route = { sort_of_step(graph, rank, span), place,
						       far_end(graph, rank, span), RS_NONE };
				size_t number = find_route(all, numbers,
							   link_key(place, route.peer), route);
				add_sample(&all->items[number],
					   (double)(span->end_ns - span->start_ns), span->value);
			}
	}
}

static double transfer_ns(const struct rs_graph *graph, const struct rs_op *op, size_t instance)
{
	return (double)RS_MAX(op->end_ns - graph->arrivals[instance].last_ns, 0);
}

/* One of a group's members; of a lane of messages, the sender and then the receiver. -1 ends. */
static int32_t lane_member(const struct rs_graph *graph, uint32_t number, int32_t index)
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

	for (int32_t index = 0, member; (member = lane_member(graph, lane, index)) >= 0; index++) {
		const struct rs_rank *rank = rs_attempt_rank(&graph->attempt, member);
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
	       (call->kind != RS_RECV ||
		(op->source != RS_SOURCE_HOST && op->source != RS_SOURCE_APPROXIMATE));
}

/* What is known of a call from its previous operation. */
struct shortcut {
	uint32_t members; /* 0 if it is not sampled */
	size_t route;
	uint64_t bytes;
};

static void sample_rank(const struct rs_graph *graph, uint32_t place, const uint64_t *sorts,
			routes *all, struct rs_map *numbers)
{
	const struct rs_rank *rank = &graph->attempt.items[place];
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
					  ? rs_op_instance(graph->model, rank, op)
					  : RS_NO_INSTANCE;
		if (instance == RS_NO_INSTANCE ||
		    rs_arrival_finishers(&graph->arrivals[instance]) != known->members)
			continue;
		if (known->bytes != op->bytes) {
			struct route route = { rs_hash_mix(sorts[call->lane] + call->kind,
							   (uint64_t)__builtin_clzll(op->bytes)),
					       place, call->kind == RS_RECV ? rank->rank : -1,
					       call->lane };
			known->route = find_route(all, numbers, call->lane, route);
			known->bytes = op->bytes;
		}
		add_sample(&all->items[known->route], transfer_ns(graph, op, instance), op->bytes);
	}
	free(shortcuts);
}

static void sample_lanes(const struct rs_graph *graph, routes *all, struct rs_map *numbers)
{
	uint64_t *sorts = rs_lane_roles(graph->model);

	for (uint32_t lane = 0; lane < graph->model->lanes.count; lane++)
		sorts[lane] = rs_hash_mix(sorts[lane], spread_of(graph, lane));
	for (uint32_t place = 0; place < graph->attempt.count; place++)
		sample_rank(graph, place, sorts, all, numbers);
	free(sorts);
}

static int compare_sorts(const void *left, const void *right)
{
	const struct route *a = left, *b = right;

	return a->sort != b->sort ? RS_COMPARE(a->sort, b->sort) : RS_COMPARE(a->pace, b->pace);
}

static double lost_ns(const struct route *route)
{
	return route->slowdown >= SLOW ? route->total_ns * (1 - 1 / route->slowdown) : 0;
}

static int compare_losses(const void *left, const void *right)
{
	return RS_COMPARE(lost_ns(right), lost_ns(left));
}

/* The median, of those that were seen often if there are any. */
static struct route *usual_route(struct route *sorted, size_t count)
{
	size_t known = 0;

	for (size_t i = 0; i < count; i++)
		known += sorted[i].seen >= LEAST_SAMPLES;
	for (size_t i = 0, passed = 0; i < count; i++)
		if (sorted[i].seen >= LEAST_SAMPLES && passed++ == (known - 1) / 2)
			return &sorted[i];
	return &sorted[(count - 1) / 2];
}

/* Slow means that even its quick samples are slower than the usual route's slow ones. */
static void rank_routes(routes *all)
{
	RS_EACH(route, *all)
		route->pace = rs_median(route->paces.items, route->paces.count);
	RS_SORT(*all, compare_sorts);
	for (size_t first = 0, end; first < all->count; first = end) {
		for (end = first;
		     end < all->count && all->items[end].sort == all->items[first].sort;)
			end++;
		struct route *usual = usual_route(all->items + first, end - first);
		double usual_worst = rs_quantile(usual->paces.items, usual->paces.count, 0.9);
		for (struct route *route = all->items + first; route < all->items + end; route++)
			if (usual->pace > 0 &&
			    rs_quantile(route->paces.items, route->paces.count, 0.1) > usual_worst)
				route->slowdown = route->pace / usual->pace;
	}
	RS_EACH(route, *all)
		RS_CLEAR(route->paces);
	RS_SORT(*all, compare_losses);
}

/* An operation saves the part of its time on slow links, overlaps counted once, that is too long.
 */
static void save_on_links(const struct rs_graph *graph, const routes *all,
			  struct rs_suspect *suspect)
{
	const struct rs_rank *rank = &graph->attempt.items[suspect->place];
	int64_t *busy_until_ns = RS_NEW(int64_t, rank->ops.count);
	struct rs_map slow = { 0 };

	RS_EACH(route, *all)
		if (route->place == suspect->place && lost_ns(route) > 0)
			*rs_map_at(&slow, rs_hash_mix((uint32_t)route->peer, route->sort)) =
				(uint64_t)(route - all->items);
	RS_EACH(span, rank->spans) {
		if (!is_on_the_wire(span))
			continue;
		const uint64_t *route =
			rs_map_find(&slow, rs_hash_mix((uint32_t)far_end(graph, rank, span),
						       sort_of_step(graph, rank, span)));
		size_t instance = rs_op_instance(graph->model, rank, &rank->ops.items[span->op]);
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

static void save_on_lane(const struct rs_graph *graph, const struct route *route, float *saved_ns)
{
	const struct rs_rank *rank = &graph->attempt.items[route->place];

	RS_EACH(op, rank->ops) {
		size_t instance = rs_op_call(rank, op)->lane == route->lane && rs_op_is_judged(op)
					  ? rs_op_instance(graph->model, rank, op)
					  : RS_NO_INSTANCE;
		if (instance != RS_NO_INSTANCE && saved_ns[instance] == 0)
			saved_ns[instance] = (float)(transfer_ns(graph, op, instance) *
						     (1 - 1 / route->slowdown));
	}
}

static uint32_t place_of(const struct rs_graph *graph, int32_t number)
{
	const struct rs_rank *rank = rs_attempt_rank(&graph->attempt, number);

	return rank ? (uint32_t)(rank - graph->attempt.items) : RS_NONE;
}

/* The one rank that all slow lanes share, if there are several; or RS_NONE. */
static uint32_t common_rank(const struct rs_graph *graph, const routes *all)
{
	uint32_t *counts = RS_NEW(uint32_t, graph->attempt.count), found = RS_NONE, sharing = 0;
	struct rs_map lanes = { 0 };

	RS_EACH(route, *all) {
		if (lost_ns(route) <= 0 || route->seen < LEAST_SAMPLES ||
		    (*rs_map_at(&lanes, route->lane))++)
			continue;
		for (int32_t index = 0, member;
		     (member = lane_member(graph, route->lane, index)) >= 0; index++)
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
static uint32_t place_to_blame(const struct rs_graph *graph, const struct route *route,
			       uint32_t common)
{
	if (route->lane == RS_NONE)
		return route->place;
	return common == RS_NONE && route->peer >= 0
		       ? place_of(graph, lane_member(graph, route->lane, 0))
		       : common;
}

/* A route that costs little, or was seldom seen, accuses nobody. It counts against the accused. */
static struct rs_suspect *suspect_for(const struct rs_graph *graph, rs_suspects *suspects,
				      size_t first, uint32_t place, const struct route *route)
{
	for (size_t i = first; i < suspects->count; i++)
		if (suspects->items[i].place == place)
			return &suspects->items[i];
	if (suspects->count - first == MOST_SUSPECTS || route->seen < LEAST_SAMPLES ||
	    lost_ns(route) <= 0.01 * (double)(graph->last_ns - graph->first_ns))
		return NULL;
	int32_t rank = place == RS_NONE ? -1 : graph->attempt.items[place].rank;
	bool receives = route->lane != RS_NONE && route->peer >= 0 && route->peer == rank;
	*RS_PUSH(*suspects) = (struct rs_suspect){
		.straggler = { .rank = rank,
			       .cause = RS_CAUSE_NETWORK,
			       .peer = receives ? lane_member(graph, route->lane, 0) : route->peer,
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
	struct rs_map numbers = { 0 }, cured = { 0 };
	size_t first = suspects->count;
	routes all = { 0 };

	sample_links(graph, &all, &numbers);
	bool has_links = all.count;
	if (!has_links)
		sample_lanes(graph, &all, &numbers);
	rank_routes(&all);
	uint32_t common = has_links ? RS_NONE : common_rank(graph, &all);
	RS_EACH(route, all) {
		struct rs_suspect *suspect =
			lost_ns(route) > 0
				? suspect_for(graph, suspects, first,
					      place_to_blame(graph, route, common), route)
				: NULL;
		if (!suspect)
			continue;
		suspect->excess_ns += lost_ns(route);
		if (!has_links && !(*rs_map_at(&cured, route->lane))++)
			save_on_lane(graph, route, suspect->saved_ns);
	}
	for (size_t i = first; has_links && i < suspects->count; i++)
		save_on_links(graph, &all, &suspects->items[i]);
	RS_CLEAR(all);
	rs_map_fini(&numbers);
	rs_map_fini(&cured);
}
