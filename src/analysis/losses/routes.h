/* routes.h - the pace of transfers: by link where --net shows them, else by lane. */
#ifndef RS_LOSSES_ROUTES_H
#define RS_LOSSES_ROUTES_H

#include "analysis/graph/graph.h"

#define RS_SLOW_RATIO 1.5
#define RS_LEAST_SAMPLES 6

/* A link for one size of step, or a lane. It is compared with the others of its sort. */
struct rs_route {
	uint64_t sort;
	uint32_t place; /* the sender, or a member */
	int32_t peer;
	uint32_t lane;
	RS_ARRAY(double) paces; /* nanoseconds a byte */
	size_t seen;
	double total_ns, pace, slowdown;
};

typedef RS_ARRAY(struct rs_route) rs_routes;

/* Fills an empty array, the route that loses most time first. True if they are links. */
bool rs_routes_measure(const struct rs_graph *graph, rs_routes *all);

int32_t rs_wire_far_end(const struct rs_graph *graph, const struct rs_rank *rank,
			const struct rs_span *span);
uint64_t rs_wire_sort(const struct rs_graph *graph, const struct rs_rank *rank,
		      const struct rs_span *span);
/* One of a group's members; of a lane of messages, the sender and then the receiver. -1 ends. */
int32_t rs_lane_member(const struct rs_graph *graph, uint32_t number, int32_t index);

static inline double rs_route_lost_ns(const struct rs_route *route)
{
	return route->slowdown >= RS_SLOW_RATIO ? route->total_ns * (1 - 1 / route->slowdown) : 0;
}

static inline double rs_graph_transfer_ns(const struct rs_graph *graph, const struct rs_op *op,
					  size_t instance)
{
	return (double)RS_MAX(op->end_ns - graph->arrivals->by_instance[instance].last_ns, 0);
}

static inline bool rs_span_is_on_the_wire(const struct rs_span *span)
{
	return span->kind == RS_SPAN_NET && span->detail == RS_WAIT_SEND_WIRE &&
	       span->op != RS_NONE && span->value && span->end_ns != RS_NO_TIME;
}

#endif
