/*
 * Each rank runs until it needs the end of an operation that a member has not reached. Several
 * replays run at once, as the lanes of a vector: they differ in times, and never in order.
 */
#include "analysis/graph/replay.h"

#include <math.h>

#include "base/parallel.h"

enum {
	LANES = 8,
	RING = 2 * RS_LOOK_BACK,
	MOST_CYCLES =
		1000, /* that slack in the times can make; more mean that the matching is wrong */
};

#define NEVER (-1e300)
/* A sanitizer is not ready yet when the loader picks a clone. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) &&                \
	!defined(__SANITIZE_THREAD__)
#define WITH_WIDE_VECTORS __attribute__((flatten, target_clones("avx2", "default")))
#else
#define WITH_WIDE_VECTORS
#endif
#define EACH_LANE(lane) for (int lane = 0; lane < LANES; lane++)

/* From the start of the first step. */
struct times {
	double ns[LANES];
};

/* A step's change, as factors of a node's own figures. */
struct factors {
	float work[LANES], above[LANES], typical[LANES], loader[LANES], dominant[LANES];
	float late[LANES], host[LANES], transfer[LANES];
};

struct runner {
	uint32_t next, step, end_op;
	uint32_t open;            /* a bit for each place in the ring whose end is not known yet */
	uint32_t needed;          /* of those, the ones that it is blocked on */
	bool is_meeting, has_met; /* in a hidden wait; and past it */
	float tail_ns;
	struct times ready, called, start, work;
	struct factors factors;
	struct times ends[RING]; /* for an open one, its transfer */
};

struct meeting {
	struct times last;
	uint32_t missing, first_guest;
};

struct guest {
	uint32_t place, op, next; /* RS_NONE for the operation, at a hidden meeting */
};

struct pass {
	const struct rs_graph *graph;
	struct rs_replay *replays;
	size_t count;
	int64_t origin_ns;
	struct runner *runners;
	uint32_t *meeting_of; /* by instance, then hidden meeting: its number plus one, or 0 */
	RS_ARRAY(struct meeting) meetings;
	RS_ARRAY(struct guest) guests;
	uint32_t free_meeting, free_guest; /* lists through first_guest and next */
	RS_ARRAY(uint32_t) runnable;
	bool saves;
};

static inline void raise_to(struct times *restrict times, const struct times *restrict other)
{
	EACH_LANE(lane)
		times->ns[lane] = RS_MAX(times->ns[lane], other->ns[lane]);
}

static inline struct times all_at(double ns)
{
	struct times times;

	EACH_LANE(lane)
		times.ns[lane] = ns;
	return times;
}

static void set_factors(struct factors *factors, int lane, struct rs_cure cure,
			const struct rs_step_work *step, const struct rs_cohort *cohort)
{
	float work_ns = step->work_ns, loader_ns = fminf(cure.loader_ns, step->loader_ns);
	float cut_ns = cure.own_ns + cure.shared_ns;
	float late_ns = 0, above_ns = 0, dominant_ns = 0;

	if (cure.own_ns > 0) {
		above_ns = step->above_ns; /* all of it, as a queue may hide some of its work */
	} else if (step->late_ns - loader_ns > cut_ns / 2) {
		late_ns = fminf(cut_ns, step->late_ns - loader_ns);
	} else {
		above_ns = fminf(cut_ns, fmaxf(step->above_ns - loader_ns, 0));
		dominant_ns = fminf(cut_ns - above_ns, fmaxf(cohort->dominant_ns - loader_ns, 0));
	}
	float taken_ns = late_ns + above_ns + dominant_ns, rest_ns = work_ns - loader_ns - taken_ns;
	float kept = rest_ns > 0 ? fmaxf(1 - fmaxf(cut_ns - taken_ns, 0) / rest_ns, 0) : 1;
	bool is_even = cure.even_ns > 0 && step->typical_ns > 0 && !isnan(work_ns);

	factors->work[lane] = is_even ? 0 : kept;
	factors->typical[lane] = is_even ? cure.even_ns / step->typical_ns : 0;
	factors->above[lane] = !is_even && above_ns > 0 ? kept * above_ns / step->above_ns : 0;
	factors->loader[lane] = !is_even && loader_ns > 0 ? kept * loader_ns / step->loader_ns : 0;
	factors->dominant[lane] = is_even ? 0 : kept * dominant_ns;
	factors->late[lane] = !is_even && late_ns > 0 ? kept * late_ns / step->late_ns : 0;
	factors->host[lane] = !cure.frees_host;
	factors->transfer[lane] = 1 - cure.transfer_share;
}

static void enter_step(const struct pass *pass, uint32_t place, struct runner *runner)
{
	const struct rs_graph_rank *own = &pass->graph->ranks.items[place];

	while (runner->next >= own->first_ops[runner->step + 1])
		runner->step++;
	runner->end_op = own->first_ops[runner->step + 1];
	for (int lane = 0; lane < (int)pass->count; lane++) {
		const struct rs_replay *replay = &pass->replays[lane];
		struct rs_cure cure = replay->cure ? replay->cure(replay, place, runner->step)
						   : (struct rs_cure){ 0 };
		if (isnan(own->steps[runner->step].work_ns))
			cure = (struct rs_cure){ .transfer_share = cure.transfer_share };
		set_factors(&runner->factors, lane, cure, &own->steps[runner->step],
			    &pass->graph->cohorts.items[own->cohort]);
	}
}

static void release(struct pass *pass, const struct guest *guest, const struct times *last)
{
	struct runner *runner = &pass->runners[guest->place];
	uint32_t bit = 1U << guest->op % RING;

	if (guest->op == RS_NONE) {
		EACH_LANE(lane)
			runner->ready.ns[lane] =
				fmax(runner->ready.ns[lane], last->ns[lane] + runner->tail_ns);
		runner->has_met = true;
		if (runner->is_meeting)
			*RS_PUSH(pass->runnable) = guest->place;
		runner->is_meeting = false;
		return;
	}
	if (guest->op + RING < runner->next + 1 || !(runner->open & bit))
		return;
	EACH_LANE(lane)
		runner->ends[guest->op % RING].ns[lane] += last->ns[lane];
	runner->open &= ~bit;
	if (runner->needed && !(runner->needed &= ~bit))
		*RS_PUSH(pass->runnable) = guest->place;
}

static uint32_t open_meeting(struct pass *pass, uint32_t members)
{
	uint32_t number = pass->free_meeting;

	if (number == RS_NONE) {
		number = (uint32_t)pass->meetings.count;
		RS_PUSH(pass->meetings)->first_guest = RS_NONE;
	}
	pass->free_meeting = pass->meetings.items[number].first_guest;
	pass->meetings.items[number] = (struct meeting){ all_at(NEVER), members, RS_NONE };
	return number;
}

static void add_guest(struct pass *pass, struct meeting *meeting, struct guest guest)
{
	uint32_t number = pass->free_guest;

	if (number == RS_NONE) {
		number = (uint32_t)pass->guests.count;
		RS_PUSH(pass->guests)->next = RS_NONE;
	}
	pass->free_guest = pass->guests.items[number].next;
	guest.next = meeting->first_guest;
	pass->guests.items[number] = guest;
	meeting->first_guest = number;
}

/* Counts a member in at a collective. One whose place is RS_NONE does not wait for the rest. */
static inline void arrive(struct pass *pass, size_t instance, uint32_t members,
			  const struct times *at, struct guest guest)
{
	uint32_t *number = &pass->meeting_of[instance];

	if (!*number)
		*number = open_meeting(pass, members) + 1;
	struct meeting *meeting = &pass->meetings.items[*number - 1];
	raise_to(&meeting->last, at);
	if (--meeting->missing) {
		if (guest.place != RS_NONE)
			add_guest(pass, meeting, guest);
		return;
	}
	if (guest.place != RS_NONE)
		release(pass, &guest, &meeting->last);
	for (uint32_t next = meeting->first_guest; next != RS_NONE;) {
		struct guest *earlier = &pass->guests.items[next];
		uint32_t own = next;
		release(pass, earlier, &meeting->last);
		next = earlier->next;
		earlier->next = pass->free_guest;
		pass->free_guest = own;
	}
	meeting->first_guest = pass->free_meeting;
	pass->free_meeting = *number - 1;
}

static inline uint32_t rotate_into_ring(uint32_t back_bits, uint32_t op)
{
	uint32_t bits = 0;

	for (; back_bits; back_bits &= back_bits - 1)
		bits |= 1U << (op - 1 - (uint32_t)__builtin_ctz(back_bits)) % RING;
	return bits;
}

/* Replays work whose call the host made late. A cure shortens the host's part of it first. */
static inline void call_late(struct runner *runner, const struct rs_node *node,
			     const float *after_ns, float late_ns, float known_ns)
{
	EACH_LANE(lane) {
		float new_late_ns =
			RS_MIN(RS_MAX(late_ns - (node->after_ns - after_ns[lane]), 0), late_ns);
		double ready_ns = runner->ready.ns[lane];
		double called_ns =
			RS_MAX(runner->called.ns[lane] + runner->factors.host[lane] * known_ns *
								 new_late_ns / late_ns,
			       ready_ns + new_late_ns);
		runner->called.ns[lane] = called_ns;
		runner->ready.ns[lane] =
			RS_MAX(ready_ns + after_ns[lane], called_ns + after_ns[lane] - new_late_ns);
	}
}

/* Follows the edges of the host and of the rank's own work. */
static inline void become_ready(const struct pass *pass, const struct rs_graph_rank *own,
				struct runner *runner, uint32_t awaited)
{
	const struct rs_cohort *cohort = &pass->graph->cohorts.items[own->cohort];
	const struct rs_node *node = &own->nodes[runner->next];
	const struct factors *factors = &runner->factors;
	struct rs_host_work host =
		own->host_work ? own->host_work[runner->next] : (struct rs_host_work){ 0 };
	float work_ns = rs_node_work_ns(node), above_ns = rs_node_above_ns(cohort, node);
	float typical_ns = rs_node_typical_ns(cohort, node);
	float is_dominant = node->slot == cohort->dominant_slot && node->slot != RS_NO_SLOT;
	float before_share = rs_node_before_ns(node) > 0 && work_ns > 0
				     ? fminf(node->before_ns / work_ns, 1)
				     : 0;
	float late_ns = rs_node_late_ns(node, &own->rank->ops.items[runner->next]);
	float least_ns = RS_MIN(work_ns, 0), after_ns[LANES];

	EACH_LANE(lane) {
		float new_ns =
			factors->work[lane] * work_ns + factors->typical[lane] * typical_ns -
			factors->above[lane] * above_ns - factors->loader[lane] * host.loader_ns -
			factors->dominant[lane] * is_dominant - factors->late[lane] * late_ns;
		after_ns[lane] = RS_MAX(new_ns, least_ns);
	}
	if (node->flags & RS_NODE_UNSEEN)
		EACH_LANE(lane)
			after_ns[lane] = work_ns;
	EACH_LANE(lane)
		runner->work.ns[lane] += after_ns[lane];
	if (before_share > 0)
		EACH_LANE(lane) {
			runner->ready.ns[lane] += before_share * after_ns[lane];
			after_ns[lane] *= 1 - before_share;
		}
	for (; awaited; awaited &= awaited - 1)
		raise_to(&runner->ready, &runner->ends[__builtin_ctz(awaited)]);
	if (own->host_work && late_ns > 0) {
		call_late(runner, node, after_ns, late_ns, host.known_ns);
		return;
	}
	EACH_LANE(lane)
		runner->ready.ns[lane] += after_ns[lane];
	if (host.known_ns > 0)
		EACH_LANE(lane)
			runner->called.ns[lane] += factors->host[lane] * host.known_ns;
	if (own->host_work)
		raise_to(&runner->ready, &runner->called);
}

static inline void start_op(struct pass *pass, uint32_t place, struct runner *runner)
{
	const struct rs_graph_rank *own = &pass->graph->ranks.items[place];
	const struct rs_node *node = &own->nodes[runner->next];
	size_t instance = rs_op_instance(own->rank, &own->rank->ops.items[runner->next]);
	struct times *end = &runner->ends[runner->next % RING];
	bool is_whole = !(node->flags & RS_NODE_PARTIAL);

	if (is_whole)
		EACH_LANE(lane)
			end->ns[lane] = node->transfer_ns * runner->factors.transfer[lane];
	else
		*end = all_at(node->transfer_ns);
	for (size_t lane = 0; pass->saves && instance != RS_NO_INSTANCE && lane < pass->count;
	     lane++)
		if (pass->replays[lane].saved_ns)
			end->ns[lane] =
				fmax(end->ns[lane] - pass->replays[lane].saved_ns[instance], 0);
	bool needs_peers = node->flags & RS_NODE_NEEDS_PEERS;
	runner->open = (runner->open & ~(1U << runner->next % RING)) |
		       (uint32_t)needs_peers << runner->next % RING;
	if (!needs_peers)
		EACH_LANE(lane)
			end->ns[lane] += runner->start.ns[lane];
	if (instance != RS_NO_INSTANCE)
		arrive(pass, instance,
		       rs_arrival_finishers(&pass->graph->arrivals->by_instance[instance]),
		       &runner->start,
		       (struct guest){ needs_peers ? place : RS_NONE, runner->next });
}

/* A hidden wait is a meeting at which only the releaser's time counts. False while it lasts. */
static bool pass_hidden_wait(struct pass *pass, uint32_t place, struct runner *runner)
{
	const struct rs_hidden_waits *hidden = &pass->graph->hidden;
	size_t first = pass->graph->model->instance_count;
	size_t number = *rs_map_find(&hidden->numbers, (uint64_t)place << 32 | runner->next);
	const struct rs_hidden_wait *own = &hidden->waits.items[number];
	struct times at = runner->ready, never = all_at(NEVER);

	EACH_LANE(lane)
		at.ns[lane] -= own->tail_ns;
	if (own->waiters)
		arrive(pass, first + number, own->waiters + 1, &at, (struct guest){ RS_NONE });
	if (own->releaser == RS_NONE)
		return true;
	runner->tail_ns = own->tail_ns;
	arrive(pass, first + own->releaser, hidden->waits.items[own->releaser].waiters + 1, &never,
	       (struct guest){ place, RS_NONE });
	runner->is_meeting = !runner->has_met;
	return runner->has_met;
}

WITH_WIDE_VECTORS static void run(struct pass *pass, uint32_t place)
{
	const struct rs_graph_rank *own = &pass->graph->ranks.items[place];
	struct runner *runner = &pass->runners[place];

	for (uint32_t end = own->first_ops[pass->graph->step_count]; runner->next < end;
	     runner->next++) {
		const struct rs_node *node = &own->nodes[runner->next];
		/* By its next turn, the other ranks will have emptied the processor's own queue. */
		__builtin_prefetch(node + 8);
		__builtin_prefetch(own->rank->ops.items + runner->next + 4);
		if (runner->next >= runner->end_op)
			enter_step(pass, place, runner);
		if (!(node->flags & RS_NODE_TIMED)) {
			runner->open &= ~(1U << runner->next % RING);
			continue;
		}
		if (!(node->flags & RS_NODE_BATCHED)) {
			uint32_t awaited = rotate_into_ring(node->awaits, runner->next);
			uint32_t followed = (runner->next - node->follows) % RING;
			runner->needed =
				runner->open & (awaited | (node->follows ? 1U << followed : 0));
			if (runner->needed)
				return;
			if (!runner->has_met)
				become_ready(pass, own, runner, awaited);
			if (node->flags & RS_NODE_HIDDEN_WAIT && !runner->has_met &&
			    !pass_hidden_wait(pass, place, runner))
				return;
			runner->has_met = false;
			runner->start = runner->ready;
			if (node->follows)
				raise_to(&runner->start, &runner->ends[followed]);
			if (node->flags & RS_NODE_QUEUED)
				EACH_LANE(lane)
					runner->start.ns[lane] += node->handover_ns;
		}
		start_op(pass, place, runner);
	}
}

/* Operations outside the steps stay as recorded, and still count as members. */
static void arrive_as_recorded(struct pass *pass, const struct rs_rank *rank, size_t first,
			       size_t end, bool is_before)
{
	for (const struct rs_op *op = rank->ops.items + first; op < rank->ops.items + end; op++) {
		size_t instance = rs_op_is_judged(op) ? rs_op_instance(rank, op) : RS_NO_INSTANCE;
		if (instance == RS_NO_INSTANCE)
			continue;
		struct times at =
			all_at(is_before ? (double)(op->start_ns - pass->origin_ns) : NEVER);
		arrive(pass, instance,
		       rs_arrival_finishers(&pass->graph->arrivals->by_instance[instance]), &at,
		       (struct guest){ RS_NONE });
	}
}

static void begin(struct pass *pass, uint32_t place)
{
	const struct rs_graph_rank *own = &pass->graph->ranks.items[place];
	struct runner *runner = &pass->runners[place];

	runner->next = own->first_ops[0];
	runner->ready = runner->start = all_at((double)(own->began_ns - pass->origin_ns));
	runner->called = all_at(NEVER);
	arrive_as_recorded(pass, own->rank, 0, own->first_ops[0], true);
	arrive_as_recorded(pass, own->rank, own->first_ops[pass->graph->step_count],
			   own->rank->ops.count, false);
	*RS_PUSH(pass->runnable) = place;
}

/* Lets the rank that is blocked earliest go on, as if its peers had come. False if none is. */
static bool break_cycle(struct pass *pass)
{
	uint32_t earliest = RS_NONE;
	int64_t earliest_ns = INT64_MAX;

	for (uint32_t place = 0; place < pass->graph->ranks.count; place++) {
		const struct runner *runner = &pass->runners[place];
		const struct rs_op *ops = pass->graph->ranks.items[place].rank->ops.items;
		if ((runner->needed || runner->is_meeting) &&
		    ops[runner->next].start_ns <= earliest_ns) {
			earliest = place;
			earliest_ns = ops[runner->next].start_ns;
		}
	}
	if (earliest == RS_NONE)
		return false;
	struct runner *runner = &pass->runners[earliest];
	if (runner->is_meeting)
		release(pass, &(struct guest){ earliest, RS_NONE }, &runner->start);
	for (uint32_t back = 1; runner->needed && back <= RS_LOOK_BACK; back++)
		if (runner->needed >> (runner->next - back) % RING & 1)
			release(pass, &(struct guest){ earliest, runner->next - back },
				&runner->start);
	return true;
}

/* The job is through when its last rank is, in the replay as in the record. */
static void conclude(struct pass *pass, bool has_run)
{
	const struct rs_graph *graph = pass->graph;
	struct times finish = all_at(NEVER), idle = all_at(0), least_idle = all_at(-NEVER);
	double recorded_ns = NEVER;

	for (uint32_t place = 0; has_run && place < graph->ranks.count; place++) {
		const struct rs_graph_rank *own = &graph->ranks.items[place];
		const struct runner *runner = &pass->runners[place];
		uint32_t count = RS_MIN(runner->next - own->first_ops[0], RS_LOOK_BACK);
		int64_t last_ns = own->began_ns;
		for (uint32_t i = runner->next - count; i < runner->next; i++) {
			int64_t end_ns = own->rank->ops.items[i].end_ns;
			if (!(own->nodes[i].flags & RS_NODE_TIMED) ||
			    runner->open >> i % RING & 1 ||
			    end_ns > own->bounds_ns[graph->step_count])
				continue;
			raise_to(&finish, &runner->ends[i % RING]);
			last_ns = RS_MAX(last_ns, end_ns);
			recorded_ns = fmax(recorded_ns, (double)(end_ns - pass->origin_ns));
		}
		EACH_LANE(lane) {
			double idle_ns = (double)(last_ns - own->began_ns) - runner->work.ns[lane];
			idle.ns[lane] += idle_ns / (double)graph->ranks.count;
			least_idle.ns[lane] = fmin(least_idle.ns[lane], idle_ns);
		}
	}
	for (size_t lane = 0; lane < pass->count; lane++) {
		pass->replays[lane].gain_ns =
			recorded_ns > NEVER ? recorded_ns - finish.ns[lane] : NAN;
		pass->replays[lane].waiting_ns = idle.ns[lane] - pass->replays[lane].gain_ns;
		pass->replays[lane].least_waiting_ns =
			least_idle.ns[lane] - pass->replays[lane].gain_ns;
	}
}

static void run_pass(void *context, size_t index)
{
	struct pass pass = *(const struct pass *)context;
	const struct rs_graph *graph = pass.graph;
	size_t cycles = 0;

	pass.replays += index * LANES;
	pass.count = RS_MIN(pass.count - index * LANES, LANES);
	for (size_t lane = 0; lane < pass.count; lane++)
		pass.saves |= pass.replays[lane].saved_ns != NULL;
	pass.runners = RS_NEW(struct runner, graph->ranks.count);
	pass.meeting_of =
		RS_NEW(uint32_t, graph->model->instance_count + graph->hidden.waits.count);
	for (size_t place = graph->ranks.count; place--;)
		begin(&pass, (uint32_t)place);
	do
		while (pass.runnable.count)
			run(&pass, pass.runnable.items[--pass.runnable.count]);
	while (++cycles <= MOST_CYCLES && break_cycle(&pass));
	conclude(&pass, cycles <= MOST_CYCLES);
	free(pass.runners);
	free(pass.meeting_of);
	RS_CLEAR(pass.meetings);
	RS_CLEAR(pass.guests);
	RS_CLEAR(pass.runnable);
}

void rs_graph_replay(const struct rs_graph *graph, struct rs_replay *replays, size_t count)
{
	struct pass pass = { graph,
			     replays,
			     count,
			     graph->ranks.items[0].bounds_ns[0],
			     .free_meeting = RS_NONE,
			     .free_guest = RS_NONE };

	rs_parallel_for((count + LANES - 1) / LANES, run_pass, &pass);
}
