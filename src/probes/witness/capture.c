/*
 * A launch that is being captured. NCCL says nothing of its replays, so a marker kernel goes into
 * the graph before it. Each marker costs a replay most of a microsecond, so there are as few as
 * will tell a rank that has reached an operation from one that has not.
 */
#include <stdlib.h>

#include "probes/witness/driver.h"
#include "probes/witness/queue.h"

enum {
	MOST_CAPTURED_OPS = 1 << 20, /* untouched, they take no memory */
	WAIT_EVENT_NODE = 6,
	RECORD_EVENT_NODE = 7,
	ADD_DEPENDENCIES = 0,
	SET_DEPENDENCIES = 1,
	PORT_LAUNCH_ORDER = 2,
	EDGE_PROGRAMMATIC = 1,
};

static struct rs_captured_op *captured_ops;
static uint32_t last_number;

static void allocate(void)
{
	RS_RELEASE(captured_ops, calloc(MOST_CAPTURED_OPS, sizeof *captured_ops));
}

struct rs_captured_op *rs_captured_op(uint32_t number)
{
	struct rs_captured_op *ops = RS_ACQUIRE(captured_ops);

	return ops && number && number < MOST_CAPTURED_OPS && RS_ACQUIRE(ops[number].group)
		       ? &ops[number]
		       : NULL;
}

uint32_t rs_capture_add(struct rs_witness *witness, const struct rs_op_shape *shape, uint64_t bytes,
			struct rs_live_group *group)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct rs_capture *capture = &witness->capture;

	pthread_once(&once, allocate);
	if (!witness->gpu->marker || !captured_ops || RS_LOAD(last_number) >= MOST_CAPTURED_OPS)
		return 0;
	uint32_t number = __atomic_add_fetch(&last_number, 1, __ATOMIC_RELAXED);
	if (number >= MOST_CAPTURED_OPS)
		return 0;
	struct rs_captured_op *op = &captured_ops[number];
	op->shape = *shape;
	op->shape.flags |= RS_OP_REPLAYED | RS_OP_WITNESSED;
	op->shape.state = RS_QUEUED;
	op->bytes = bytes;
	op->witness = witness->index;
	RS_RELEASE(op->group, group);
	if (capture->first_op)
		captured_ops[capture->last_op].next = number;
	else
		capture->first_op = number;
	capture->last_op = number;
	RS_STORE(capture->group, group);
	RS_STORE(group->is_numbered_by_stream, true);
	RS_STORE(witness->has_graphs, true);
	rs_poller_wake();
	return number;
}

/* The nodes that the stream's next node will wait for. They are lent until the next call. */
struct frontier {
	uint64_t id;
	void *graph, *const *nodes;
	size_t count;
};

static bool find_frontier(void *stream, struct frontier *frontier)
{
	int status = 0;

	return !rs_driver.get_capture(stream, &status, &frontier->id, &frontier->graph,
				      &frontier->nodes, &frontier->count) &&
	       status;
}

static bool is_event_node(void *node)
{
	int type = 0;

	return !rs_driver.get_node_type(node, &type) &&
	       (type == WAIT_EVENT_NODE || type == RECORD_EVENT_NODE);
}

/*
 * Whether no work lies between this launch and the last. If none does, a rank that has begun the
 * last cannot be held up by anything else.
 */
static bool follows_directly(struct rs_capture *capture, const struct frontier *frontier)
{
	bool follows = false, has_other_work = false;

	for (size_t i = 0; i < frontier->count; i++) {
		bool is_event = is_event_node(frontier->nodes[i]);
		capture->has_event_nodes |= is_event;
		follows |= frontier->nodes[i] == capture->last_node;
		has_other_work |= !is_event && frontier->nodes[i] != capture->last_node;
	}
	return follows && !has_other_work;
}

/* Lets NCCL's kernel start as soon as the marker has, which halves the marker's cost. */
static void overlap_with_marker(void *stream)
{
	struct frontier frontier;

	if (!find_frontier(stream, &frontier) || frontier.count != 1)
		return;
	void *marker = frontier.nodes[0];
	struct rs_graph_edge edge = { .from_port = PORT_LAUNCH_ORDER, .type = EDGE_PROGRAMMATIC };
	rs_driver.set_capture_edges(stream, &marker, &edge, 1, SET_DEPENDENCIES);
}

static bool mark_start(struct rs_witness *witness, const struct rs_launch_site *site)
{
	struct rs_capture *capture = &witness->capture;

	/* NCCL is yet to put this launch behind the last, and markers must come in that order. */
	if (!site->adjoins_kernel && capture->last_node && capture->stream != site->stream)
		rs_driver.add_capture_dependencies(site->stream, &capture->last_node, 1,
						   ADD_DEPENDENCIES);
	if (!rs_gpu_mark(witness->gpu, site->stream, RS_MARK_START, capture->first_op))
		return false;
	/* NCCL's own questions about the stream would fail on such an edge. */
	if (site->adjoins_kernel && witness->gpu->overlaps_launches)
		overlap_with_marker(site->stream);
	capture->marked_op = capture->first_op;
	capture->ends_with_marker = site->bytes >= RS_LONG_LAUNCH_BYTES;
	return true;
}

bool rs_capture_begin(struct rs_witness *witness, const struct rs_launch_site *site)
{
	struct rs_capture *capture = &witness->capture;
	struct frontier frontier = { 0 };

	if (!capture->first_op)
		return true;
	if (capture->is_open) { /* more calls for the launch that has its marker already */
		captured_ops[capture->last_marked_op].next = capture->first_op;
		capture->last_marked_op = capture->last_op;
		capture->first_op = 0;
		return true;
	}
	void *earlier = rs_driver_enter(witness->gpu->context);
	if (!find_frontier(site->stream, &frontier) || frontier.id != capture->id) {
		capture->id = frontier.id;
		capture->last_node = capture->end_node = NULL;
		capture->has_event_nodes = false;
	}
	capture->is_open = follows_directly(capture, &frontier) && !capture->ends_with_marker &&
			   site->bytes < RS_LONG_LAUNCH_BYTES;
	if (capture->is_open) {
		captured_ops[capture->first_op].follows_directly = true;
		captured_ops[capture->last_marked_op].next = capture->first_op;
	} else {
		capture->is_open = mark_start(witness, site);
	}
	rs_driver_leave(witness->gpu->context, earlier);
	capture->stream = site->stream;
	capture->last_marked_op = capture->last_op;
	capture->first_op = 0;
	return capture->is_open;
}

/* Whether the stream's last node waits for one of NCCL's event nodes, which follow our marker. */
static bool waits_for_event(void *stream)
{
	struct frontier frontier;
	void *nodes[8];
	size_t count = sizeof nodes / sizeof *nodes;

	if (!find_frontier(stream, &frontier) || frontier.count != 1 ||
	    rs_driver.get_node_dependencies(frontier.nodes[0], nodes, &count))
		return false;
	while (count && !is_event_node(nodes[count - 1]))
		count--;
	return count;
}

/*
 * One event, behind the graph's last launch, says when a replay is over. Graphs of some kinds take
 * no event nodes, so it goes only where NCCL has put its own.
 */
static void move_end_event(struct rs_capture *capture, const struct frontier *frontier)
{
	if (capture->end_node) {
		rs_driver.add_edges(frontier->graph, frontier->nodes, &capture->end_node, 1);
		rs_driver.remove_edges(frontier->graph, &capture->last_node, &capture->end_node, 1);
	} else if (capture->has_event_nodes &&
		   (capture->end_event ||
		    !rs_driver.create_event(&capture->end_event, RS_DRIVER_UNTIMED_EVENT))) {
		rs_driver.add_event_node(&capture->end_node, frontier->graph, frontier->nodes, 1,
					 capture->end_event);
	}
	captured_ops[capture->marked_op].has_end_event = capture->end_node;
}

void rs_capture_end(struct rs_witness *witness, bool has_launched)
{
	struct rs_capture *capture = &witness->capture;
	struct frontier frontier;

	if (!capture->is_open)
		return;
	capture->is_open = false;
	if (!has_launched)
		return;
	void *earlier = rs_driver_enter(witness->gpu->context);
	capture->has_event_nodes = capture->has_event_nodes || waits_for_event(capture->stream);
	if (capture->ends_with_marker)
		captured_ops[capture->marked_op].has_end_marker =
			rs_gpu_mark(witness->gpu, capture->stream, RS_MARK_END, capture->marked_op);
	if (find_frontier(capture->stream, &frontier) && frontier.count == 1 &&
	    frontier.nodes[0] != capture->last_node) {
		void *last_node = frontier.nodes[0];
		frontier.nodes = &last_node;
		move_end_event(capture, &frontier);
		capture->last_node = last_node;
	}
	rs_driver_leave(witness->gpu->context, earlier);
}
