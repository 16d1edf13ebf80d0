/*
 * The job again, with something cured. Each rank goes through its operations and waits where it
 * did; times are kept as shifts from what was seen, so with no cure nothing moves.
 */
#include <math.h>

#include "analysis/blame/graph.h"

enum {
	FETCH_AHEAD = 8,
	MEMORY = 2 * RS_LOOK_BACK
};

struct runner {
	size_t next;
	double start_shifts[MEMORY]; /* of its latest operations */
	double ready_shift_ns;
	int64_t ready_ns;
	size_t blocked_on;
	uint32_t next_blocked; /* on the same instance, plus one */
};

struct meeting {
	double last_arrival_shift_ns;
	uint32_t arrived;
	uint32_t first_blocked; /* plus one */
};

struct replay {
	const struct rs_graph *graph;
	const struct rs_cure *cure;
	struct runner *runners;
	struct meeting *meetings;
	RS_ARRAY(uint32_t) runnable;
};

/* False if the operation's end waits for a rank that has not arrived yet. */
static inline bool find_end_shift(struct replay *replay, uint32_t place, size_t index,
				  double *shift_ns)
{
	const struct rs_graph *graph = replay->graph;
	const struct rs_rank *rank = &graph->attempt.items[place];
	const struct rs_op *op = &rank->ops.items[index];
	size_t instance = rs_op_instance(graph->model, rank, op);
	int64_t from_ns = op->start_ns;

	*shift_ns = replay->runners[place].start_shifts[index % MEMORY];
	/* A send or a broadcast's root may be done before the others come. */
	if (instance != RS_NO_INSTANCE && (op->end_ns >= graph->last_arrival_ns[instance] ||
					   rs_kind_synchronizes(rs_op_call(rank, op)->kind))) {
		if (replay->meetings[instance].arrived < graph->arrivals[instance]) {
			replay->runners[place].blocked_on = instance;
			return false;
		}
		*shift_ns = replay->meetings[instance].last_arrival_shift_ns;
		from_ns = graph->last_arrival_ns[instance];
	}
	double transfer_ns = (double)RS_MAX(op->end_ns - RS_MAX(from_ns, graph->first_ns), 0);
	if (replay->cure->is_free)
		*shift_ns -= transfer_ns;
	else if (replay->cure->saved_ns && instance != RS_NO_INSTANCE)
		*shift_ns -= fmin(transfer_ns, replay->cure->saved_ns[instance]);
	return true;
}

static void release(struct replay *replay, struct meeting *meeting)
{
	for (uint32_t blocked = meeting->first_blocked; blocked;
	     blocked = replay->runners[blocked - 1].next_blocked)
		*RS_PUSH(replay->runnable) = blocked - 1;
	meeting->first_blocked = 0;
}

static inline void arrive(struct replay *replay, size_t instance, int64_t start_ns, double shift_ns)
{
	struct meeting *meeting = &replay->meetings[instance];
	double lateness_ns =
		(double)(start_ns - replay->graph->last_arrival_ns[instance]) + shift_ns;
	size_t ahead = RS_MIN(instance + FETCH_AHEAD, replay->graph->model->instance_count);

	__builtin_prefetch(&replay->meetings[ahead]);
	__builtin_prefetch(&replay->graph->last_arrival_ns[ahead]);
	__builtin_prefetch(&replay->graph->arrivals[ahead]);
	if (!meeting->arrived || lateness_ns > meeting->last_arrival_shift_ns)
		meeting->last_arrival_shift_ns = lateness_ns;
	if (++meeting->arrived == replay->graph->arrivals[instance])
		release(replay, meeting);
}

/* False if it must wait. */
static inline bool start_next(struct replay *replay, uint32_t place)
{
	struct runner *runner = &replay->runners[place];
	const struct rs_rank *rank = &replay->graph->attempt.items[place];
	const struct rs_op *op = &rank->ops.items[runner->next];
	const struct rs_node *node = &replay->graph->nodes[place][runner->next];
	double cure_ns = replay->cure->cured && replay->cure->cured[place] ? node->excess_ns : 0;
	double ready_shift_ns = runner->ready_shift_ns, end_shift_ns = 0;
	int64_t ready_ns = rs_ready_ns(op, node, runner->ready_ns);

	/* Ranks take short turns, so the processor sees no stream to fetch ahead. */
	__builtin_prefetch(op + RS_MIN(rank->ops.count - runner->next, FETCH_AHEAD));
	__builtin_prefetch(node + RS_MIN(rank->ops.count - runner->next, FETCH_AHEAD));
	if (node->after &&
	    !find_end_shift(replay, place, runner->next - node->after, &end_shift_ns))
		return false;
	if (node->after && !(node->flags & RS_NODE_OVERLAPS))
		ready_shift_ns = end_shift_ns;
	ready_shift_ns -= cure_ns;

	double shift_ns = ready_shift_ns;
	if (node->after && node->flags & RS_NODE_OVERLAPS) {
		/* It still cannot pass what is ahead of it in the queue. */
		double gap_ns = node->flags & RS_NODE_QUEUED && ready_ns < op->start_ns
					? 0
					: (double)(op->start_ns - (op - node->after)->end_ns);
		shift_ns = fmax(shift_ns - (double)(op->start_ns - ready_ns),
				end_shift_ns - fmax(gap_ns, 0));
	}
	runner->start_shifts[runner->next % MEMORY] = shift_ns;
	runner->ready_shift_ns = ready_shift_ns;
	runner->ready_ns = ready_ns;
	size_t instance = rs_op_instance(replay->graph->model, rank, op);
	if (instance != RS_NO_INSTANCE)
		arrive(replay, instance, op->start_ns, shift_ns);
	return true;
}

static void run(struct replay *replay, uint32_t place)
{
	struct runner *runner = &replay->runners[place];
	const struct rs_rank *rank = &replay->graph->attempt.items[place];

	for (; runner->next < rank->ops.count; runner->next++)
		if (rs_op_is_judged(&rank->ops.items[runner->next]) && !start_next(replay, place)) {
			struct meeting *meeting = &replay->meetings[runner->blocked_on];
			runner->next_blocked = meeting->first_blocked;
			meeting->first_blocked = place + 1;
			return;
		}
}

/* Streams, or a mismatch, can leave ranks waiting in a circle. The earliest goes on without. */
static bool break_circle(struct replay *replay)
{
	const struct rs_graph *graph = replay->graph;
	size_t earliest = RS_NO_INSTANCE;
	double shift_ns = 0;

	for (uint32_t place = 0; place < graph->attempt.count; place++) {
		const struct runner *runner = &replay->runners[place];
		if (runner->next < graph->attempt.items[place].ops.count &&
		    (earliest == RS_NO_INSTANCE || graph->last_arrival_ns[runner->blocked_on] <
							   graph->last_arrival_ns[earliest])) {
			earliest = runner->blocked_on;
			shift_ns = runner->ready_shift_ns;
		}
	}
	if (earliest == RS_NO_INSTANCE)
		return false;
	struct meeting *meeting = &replay->meetings[earliest];
	meeting->arrived = graph->arrivals[earliest];
	meeting->last_arrival_shift_ns = fmax(meeting->last_arrival_shift_ns, shift_ns);
	release(replay, meeting);
	return true;
}

static double find_gain(struct replay *replay)
{
	const struct rs_graph *graph = replay->graph;
	double seen_ns = -INFINITY, replayed_ns = -INFINITY, shift_ns;

	for (uint32_t place = 0; place < graph->attempt.count; place++) {
		const struct rs_rank *rank = &graph->attempt.items[place];
		size_t end = rank->ops.count;
		while (end && !rs_op_is_judged(&rank->ops.items[end - 1]))
			end--;
		for (size_t index = end - RS_MIN(end, RS_LOOK_BACK); index < end; index++) {
			if (!rs_op_is_judged(&rank->ops.items[index]) ||
			    !find_end_shift(replay, place, index, &shift_ns))
				continue;
			double end_ns = (double)(rank->ops.items[index].end_ns - graph->first_ns);
			seen_ns = fmax(seen_ns, end_ns);
			replayed_ns = fmax(replayed_ns, end_ns + shift_ns);
		}
	}
	return seen_ns - replayed_ns;
}

double rs_graph_replay(const struct rs_graph *graph, const struct rs_cure *cure)
{
	struct replay replay = { graph, cure, RS_NEW(struct runner, graph->attempt.count),
				 RS_NEW(struct meeting, graph->model->instance_count) };

	for (uint32_t place = 0; place < graph->attempt.count; place++) {
		replay.runners[place].ready_ns = RS_NO_TIME;
		*RS_PUSH(replay.runnable) = place;
	}
	do {
		while (replay.runnable.count)
			run(&replay, replay.runnable.items[--replay.runnable.count]);
	} while (break_circle(&replay));

	double gain_ns = find_gain(&replay);
	RS_CLEAR(replay.runnable);
	free(replay.meetings);
	free(replay.runners);
	return gain_ns;
}
