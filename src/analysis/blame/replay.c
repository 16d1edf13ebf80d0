/*
 * The job again, with something cured. Each rank goes through its operations and waits where it
 * did; times are kept as shifts from what was seen, so with no cure nothing moves. Who waits for
 * whom does not depend on the cure, so one pass tries several.
 */
#include <math.h>
#include <string.h>

#include "analysis/blame/graph.h"
#include "base/sets.h"

enum {
	FETCH_AHEAD = 12,
	SMALL_GROUP = 16,
};

struct shifts {
	double ns[RS_CURES_AT_ONCE];
};

/*
 * Where a transfer begins: an instance, or an operation that waited for nobody. Only those that a
 * rank will still look back to are kept, so that they stay in the cache. Number 0 is none.
 */
struct meeting {
	struct shifts shifts;
	int64_t began_ns, latest_start_ns;
	uint32_t awaited, users;
	uint32_t first_blocked; /* a rank's place plus one; once unused, the next unused meeting */
};

struct runner {
	const struct rs_op *ops;
	const struct rs_node *nodes;
	const struct rs_call *calls;
	size_t next, count;
	size_t first_final; /* from here on, an operation may be the last of the job to end */
	int64_t ready_ns;
	struct shifts ready;
	uint32_t meetings[RS_LOOK_BACK]; /* of its latest operations */
	uint32_t blocked_on, crew;
	uint32_t next_in_line; /* at that meeting, or to run; a place plus one */
	unsigned cured;        /* a bit for each cure */
};

struct replay {
	const struct rs_graph *graph;
	struct rs_cure cures[RS_CURES_AT_ONCE];
	double free_shares[RS_CURES_AT_ONCE];
	bool cures_links;
	struct runner *runners;
	RS_ARRAY(struct meeting) meetings;
	uint32_t *meeting_of; /* by instance */
	uint32_t first_unused, running_crew;
	uint32_t *first_runnable; /* by crew: a place plus one */
	RS_ARRAY(uint32_t) busy_crews;
};

/* Its shifts are left to the caller. */
static inline uint32_t open_meeting(struct replay *replay, int64_t began_ns, uint32_t users)
{
	uint32_t number = replay->first_unused;

	if (number) {
		replay->first_unused = replay->meetings.items[number].first_blocked;
	} else {
		number = (uint32_t)replay->meetings.count;
		RS_PUSH(replay->meetings);
	}
	struct meeting *meeting = &replay->meetings.items[number];
	meeting->began_ns = began_ns;
	meeting->users = users;
	meeting->awaited = meeting->first_blocked = 0;
	return number;
}

static inline void leave(struct replay *replay, uint32_t number)
{
	struct meeting *meeting = &replay->meetings.items[number];

	if (!--meeting->users) {
		meeting->first_blocked = replay->first_unused;
		replay->first_unused = number;
	}
}

static inline struct shifts end_shifts(const struct replay *replay, const struct runner *runner,
				       const struct rs_op *op, const struct meeting *meeting)
{
	struct shifts shifts = meeting->shifts;
	double transfer_ns =
		(double)RS_MAX(op->end_ns - RS_MAX(meeting->began_ns, replay->graph->first_ns), 0);
	size_t instance = replay->cures_links ? rs_call_instance(&runner->calls[op->call], op)
					      : RS_NO_INSTANCE;

	for (size_t i = 0; i < RS_CURES_AT_ONCE; i++)
		shifts.ns[i] -= replay->free_shares[i] * transfer_ns;
	for (size_t i = 0; instance != RS_NO_INSTANCE && i < RS_CURES_AT_ONCE; i++)
		if (replay->cures[i].saved_ns)
			shifts.ns[i] -= RS_MIN(transfer_ns, replay->cures[i].saved_ns[instance]);
	return shifts;
}

static inline void wake(struct replay *replay, uint32_t place)
{
	struct runner *runner = &replay->runners[place];
	uint32_t *first = &replay->first_runnable[runner->crew];

	if (!*first && runner->crew != replay->running_crew)
		*RS_PUSH(replay->busy_crews) = runner->crew;
	runner->next_in_line = *first;
	*first = place + 1;
}

static inline void release(struct replay *replay, struct meeting *meeting)
{
	for (uint32_t blocked = meeting->first_blocked, next; blocked; blocked = next) {
		next = replay->runners[blocked - 1].next_in_line;
		wake(replay, blocked - 1);
	}
	meeting->first_blocked = meeting->awaited = 0;
}

static inline uint32_t arrive(struct replay *replay, size_t instance, int64_t start_ns,
			      const struct shifts *shifts)
{
	uint32_t *number = &replay->meeting_of[instance];

	if (!*number) {
		const struct rs_arrival *arrival = &replay->graph->arrivals[instance];
		size_t ahead = RS_MIN(instance + 4, replay->graph->model->instance_count);
		__builtin_prefetch(&replay->graph->arrivals[ahead]);
		__builtin_prefetch(&replay->meeting_of[ahead]);
		*number = open_meeting(replay, arrival->last_ns, rs_arrival_finishers(arrival));
		struct meeting *fresh = &replay->meetings.items[*number];
		fresh->latest_start_ns = start_ns;
		fresh->awaited = fresh->users;
		for (size_t i = 0; i < RS_CURES_AT_ONCE; i++)
			fresh->shifts.ns[i] = -INFINITY;
	}
	struct meeting *meeting = &replay->meetings.items[*number];
	double lateness_ns = (double)(start_ns - meeting->began_ns);

	for (size_t i = 0; i < RS_CURES_AT_ONCE; i++)
		meeting->shifts.ns[i] = RS_MAX(meeting->shifts.ns[i], lateness_ns + shifts->ns[i]);
	meeting->latest_start_ns = RS_MAX(meeting->latest_start_ns, start_ns);
	if (meeting->awaited && !--meeting->awaited) {
		/* The last to come may never have finished, and then is not replayed. */
		for (size_t i = 0; i < RS_CURES_AT_ONCE; i++)
			meeting->shifts.ns[i] +=
				(double)(meeting->began_ns - meeting->latest_start_ns);
		release(replay, meeting);
	}
	return *number;
}

/* Gives the meeting that the operation's end follows from. */
static inline uint32_t start(struct replay *replay, const struct runner *runner,
			     const struct rs_op *op, const struct shifts *shifts)
{
	size_t instance = rs_call_instance(&runner->calls[op->call], op);

	if (instance != RS_NO_INSTANCE) {
		uint32_t number = arrive(replay, instance, op->start_ns, shifts);
		/* A send or a broadcast's root may be done before the others come. */
		if (op->end_ns >= replay->meetings.items[number].began_ns ||
		    rs_kind_synchronizes(runner->calls[op->call].kind))
			return number;
		leave(replay, number);
	}
	uint32_t own = open_meeting(replay, op->start_ns, 1);
	replay->meetings.items[own].shifts = *shifts;
	return own;
}

/* Moves the runner on to when the operation is ready, and gives the shifts of its start. */
static inline struct shifts work(struct runner *runner, const struct rs_op *op,
				 const struct rs_node *node, const struct shifts *ended)
{
	bool overlaps = node->flags & RS_NODE_OVERLAPS;

	runner->ready_ns = rs_ready_ns(op, node, runner->ready_ns);
	if (node->after && !overlaps)
		runner->ready = *ended;
	for (size_t i = 0; runner->cured && i < RS_CURES_AT_ONCE; i++)
		runner->ready.ns[i] -= runner->cured >> i & 1 ? node->excess_ns : 0;

	struct shifts shifts = runner->ready;
	if (node->after && overlaps) {
		/* It still cannot pass what is ahead of it in the queue. */
		int64_t queued_ns = op->start_ns - runner->ready_ns;
		int64_t gap_ns = node->flags & RS_NODE_QUEUED && queued_ns
					 ? 0
					 : RS_MAX(op->start_ns - (op - node->after)->end_ns, 0);
		for (size_t i = 0; i < RS_CURES_AT_ONCE; i++)
			shifts.ns[i] = RS_MAX(shifts.ns[i] - (double)queued_ns,
					      ended->ns[i] - (double)gap_ns);
	}
	return shifts;
}

/* Ranks take short turns, so the processor sees no stream to fetch ahead. */
static inline void fetch(const struct runner *runner, size_t ahead)
{
	size_t at = RS_MIN(runner->next + ahead, runner->count);

	__builtin_prefetch(runner->ops + at);
	__builtin_prefetch(runner->nodes + at);
}

/* False if the next operation must wait for its predecessor. */
static inline bool end_predecessor(struct replay *replay, uint32_t place, struct shifts *ended)
{
	struct runner *runner = &replay->runners[place];
	uint8_t after = runner->nodes[runner->next].after;
	size_t at = runner->next - after;
	uint32_t number = runner->meetings[at % RS_LOOK_BACK];
	struct meeting *meeting = &replay->meetings.items[number];

	if (meeting->awaited) {
		runner->blocked_on = number;
		runner->next_in_line = meeting->first_blocked;
		meeting->first_blocked = place + 1;
		return false;
	}
	*ended = end_shifts(replay, runner, &runner->ops[at], meeting);
	if (runner->nodes[at].before == after && at < runner->first_final)
		leave(replay, number);
	return true;
}

static void run(struct replay *replay, uint32_t place)
{
	struct runner *runner = &replay->runners[place];

	for (size_t at; (at = runner->next) < runner->count; runner->next++) {
		const struct rs_op *op = &runner->ops[at];
		const struct rs_node *node = &runner->nodes[at];
		struct shifts ended = { 0 };
		if (!(node->flags & RS_NODE_JUDGED))
			continue;
		if (node->after && !end_predecessor(replay, place, &ended))
			return;
		fetch(runner, FETCH_AHEAD);
		struct shifts shifts = work(runner, op, node, &ended);
		uint32_t number = start(replay, runner, op, &shifts);
		runner->meetings[at % RS_LOOK_BACK] = number;
		if (!node->before && at < runner->first_final)
			leave(replay, number);
	}
}

static void fetch_crew(const struct replay *replay, uint32_t crew)
{
	for (uint32_t at = replay->first_runnable[crew]; at;
	     at = replay->runners[at - 1].next_in_line) {
		const struct runner *runner = &replay->runners[at - 1];
		__builtin_prefetch(&runner->meetings[RS_LOOK_BACK / 2]);
		__builtin_prefetch(runner->ops + runner->next - (runner->next > 0));
		for (size_t ahead = 0; ahead < FETCH_AHEAD; ahead++)
			fetch(runner, ahead);
	}
}

/* These are found through the operations, which must have come by now. */
static void fetch_calls(const struct replay *replay, uint32_t crew)
{
	for (uint32_t at = replay->first_runnable[crew]; at;
	     at = replay->runners[at - 1].next_in_line) {
		const struct runner *runner = &replay->runners[at - 1];
		for (size_t i = runner->next;
		     i < RS_MIN(runner->next + FETCH_AHEAD / 2, runner->count); i++)
			__builtin_prefetch(&runner->calls[runner->ops[i].call].first_seq);
	}
}

static void run_crew(struct replay *replay, uint32_t crew)
{
	uint32_t *first = &replay->first_runnable[crew];

	replay->running_crew = crew;
	while (*first) {
		uint32_t place = *first - 1;
		*first = replay->runners[place].next_in_line;
		run(replay, place);
	}
	replay->running_crew = RS_NONE;
}

/* In the order of waking, so that a crew has been given all it can before its turn comes. */
static void run_round(struct replay *replay)
{
	size_t count = replay->busy_crews.count;

	for (size_t i = 0; i < count; i++) {
		if (i + 2 < count)
			fetch_crew(replay, replay->busy_crews.items[i + 2]);
		if (i + 1 < count)
			fetch_calls(replay, replay->busy_crews.items[i + 1]);
		run_crew(replay, replay->busy_crews.items[i]);
	}
	replay->busy_crews.count -= count;
	memmove(replay->busy_crews.items, replay->busy_crews.items + count,
		replay->busy_crews.count * sizeof(uint32_t));
}

/*
 * A crew is the ranks that small groups join, such as one replica. It goes as far as
 * it can before another has a turn, so that its data is fetched once.
 */
static void form_crews(struct replay *replay)
{
	const struct rs_graph *graph = replay->graph;
	size_t *crews = rs_sets_create(graph->attempt.count);
	size_t *first_users = RS_NEW(size_t, graph->model->groups.count);

	for (size_t place = 0; place < graph->attempt.count; place++)
		RS_EACH(call, graph->attempt.items[place].calls) {
			if (graph->model->groups.items[call->group].size > SMALL_GROUP)
				continue;
			if (!first_users[call->group])
				first_users[call->group] = place + 1;
			rs_sets_join(crews, first_users[call->group] - 1, place);
		}
	for (size_t place = 0; place < graph->attempt.count; place++)
		replay->runners[place].crew = (uint32_t)rs_sets_find(crews, place);
	free(first_users);
	free(crews);
}

/* Streams, or a mismatch, can leave ranks waiting in a circle. The earliest goes on without. */
static bool break_circle(struct replay *replay)
{
	const struct runner *waiter = NULL;
	struct meeting *earliest = NULL;

	for (uint32_t place = 0; place < replay->graph->attempt.count; place++) {
		const struct runner *runner = &replay->runners[place];
		struct meeting *meeting = &replay->meetings.items[runner->blocked_on];
		if (runner->next < runner->count &&
		    (!earliest || meeting->began_ns < earliest->began_ns)) {
			earliest = meeting;
			waiter = runner;
		}
	}
	if (!earliest)
		return false;
	for (size_t i = 0; i < RS_CURES_AT_ONCE; i++)
		earliest->shifts.ns[i] = fmax(earliest->shifts.ns[i], waiter->ready.ns[i]);
	release(replay, earliest);
	return true;
}

static void find_gains(const struct replay *replay, struct rs_cure *cures, size_t count)
{
	const struct rs_graph *graph = replay->graph;
	struct shifts latest;
	double seen_ns = -INFINITY;

	for (size_t i = 0; i < RS_CURES_AT_ONCE; i++)
		latest.ns[i] = -INFINITY;
	for (uint32_t place = 0; place < graph->attempt.count; place++) {
		const struct rs_rank *rank = &graph->attempt.items[place];
		for (size_t at = replay->runners[place].first_final; at < rank->ops.count; at++) {
			const struct rs_op *op = &rank->ops.items[at];
			if (!rs_op_is_judged(op))
				continue;
			uint32_t number = replay->runners[place].meetings[at % RS_LOOK_BACK];
			struct shifts ended = end_shifts(replay, &replay->runners[place], op,
							 &replay->meetings.items[number]);
			double end_ns = (double)(op->end_ns - graph->first_ns);
			seen_ns = fmax(seen_ns, end_ns);
			for (size_t i = 0; i < RS_CURES_AT_ONCE; i++)
				latest.ns[i] = fmax(latest.ns[i], end_ns + ended.ns[i]);
		}
	}
	for (size_t i = 0; i < count; i++)
		cures[i].gain_ns = seen_ns - latest.ns[i];
}

static struct runner runner_for(const struct rs_graph *graph, uint32_t place)
{
	const struct rs_rank *rank = &graph->attempt.items[place];
	size_t end = rank->ops.count;

	while (end && !rs_op_is_judged(&rank->ops.items[end - 1]))
		end--;
	return (struct runner){ .ops = rank->ops.items,
				.calls = rank->calls.items,
				.nodes = graph->nodes[place],
				.count = end,
				.first_final = end - RS_MIN(end, RS_LOOK_BACK),
				.ready_ns = RS_NO_TIME };
}

void rs_graph_replay(const struct rs_graph *graph, struct rs_cure *cures, size_t count)
{
	struct replay replay = { .graph = graph,
				 .running_crew = RS_NONE,
				 .first_runnable = RS_NEW(uint32_t, graph->attempt.count),
				 .runners = RS_NEW(struct runner, graph->attempt.count),
				 .meeting_of = RS_NEW(uint32_t, graph->model->instance_count) };

	*RS_PUSH(replay.meetings) = (struct meeting){ 0 };
	for (size_t i = 0; i < count; i++) {
		replay.cures[i] = cures[i];
		replay.free_shares[i] = cures[i].is_free;
		replay.cures_links |= cures[i].saved_ns != NULL;
	}
	for (uint32_t place = 0; place < graph->attempt.count; place++) {
		replay.runners[place] = runner_for(graph, place);
		for (size_t i = 0; i < count; i++)
			replay.runners[place].cured |= (unsigned)cures[i].cured[place] << i;
	}
	form_crews(&replay);
	for (uint32_t place = 0; place < graph->attempt.count; place++)
		if (replay.runners[place].count)
			wake(&replay, place);
	do {
		while (replay.busy_crews.count)
			run_round(&replay);
	} while (break_circle(&replay));
	find_gains(&replay, cures, count);
	RS_CLEAR(replay.busy_crews);
	free(replay.first_runnable);
	RS_CLEAR(replay.meetings);
	free(replay.meeting_of);
	free(replay.runners);
}
