/*
 * Finds what each operation of one rank waited for, and the work in between. The best evidence
 * decides: the rank's recorded waits, then its kernels, then what its slot was seen to do.
 */
#include <math.h>
#include <string.h>

#include "analysis/graph/accounts.h"
#include "analysis/graph/build.h"
#include "model/ends.h"

/* With more of a step unseen than this share, its work cannot be compared. */
#define MOST_UNSEEN 0.1

struct call_slots {
	uint32_t first, count, counter;
};

struct rs_edge_finder {
	const struct rs_graph *graph;
	struct rs_graph_rank *own;
	const struct rs_cohort *cohort;
	const struct rs_op *ops;
	struct rs_evidence_of_work evidence;
	struct call_slots *calls;
	uint32_t *counters; /* of each kind of call, in this step */
	size_t counter_count;
	uint32_t *last_seqs; /* by membership, where operations were lost; or NULL */
	struct rs_accountant accountant;

	size_t first;         /* edges lead to no operation before this */
	uint32_t unawaited;   /* bit k: nothing has waited yet for the operation k + 1 back */
	uint32_t batch;       /* likewise: the operations that started last */
	uint32_t due;         /* likewise: the work needs them, as soon as they have ended */
	uint32_t of_group;    /* likewise: those of its own group, back to one that is not */
	int64_t ready_ns;     /* when the last batch was ready */
	int64_t all_ended_ns; /* the latest end so far */
	int64_t called_ns, batch_last_ns;
	int64_t quiet_until_ns; /* from called_ns on, the host neither loads nor collects */
	bool is_unseen, is_first_in_step;
	double paced_ns, paced_typical_ns; /* the step's work so far, where nothing hid it */
	double host_ns;
};

/* One node's predecessors. */
struct needs {
	uint32_t awaits;
	int64_t end_ns; /* of the last of them */
	int64_t before_ns;
};

struct rs_edge_finder *rs_edge_finder_create(const struct rs_graph *graph, uint32_t place)
{
	struct rs_edge_finder *finder = RS_NEW(struct rs_edge_finder, 1);
	struct rs_graph_rank *own = &graph->ranks.items[place];
	const struct rs_rank *rank = own->rank;
	struct rs_map counters = { 0 };

	*finder = (struct rs_edge_finder){ graph, own, &graph->cohorts.items[own->cohort],
					   rank->ops.items };
	rs_evidence_of_work_init(&finder->evidence, rank);
	if (!own->host_work &&
	    (finder->evidence.loading.count || finder->evidence.collecting.count))
		own->host_work = RS_NEW(struct rs_host_work, rank->ops.count);
	finder->calls = RS_NEW(struct call_slots, rank->calls.count);
	for (size_t i = 0; i < rank->calls.count; i++) {
		uint64_t kind = rs_graph_kind_of_call(graph, &rank->calls.items[i]);
		const uint64_t *slots = rs_map_find(&finder->cohort->first_slots, kind);
		finder->calls[i] = (struct call_slots){ slots ? (uint32_t)(*slots >> 32) : 0,
							slots ? (uint32_t)*slots : 0,
							(uint32_t)rs_map_number(&counters, kind) };
	}
	finder->counter_count = counters.count;
	finder->counters = RS_NEW(uint32_t, counters.count);
	if (rs_rank_lost_ops(rank))
		finder->last_seqs = RS_NEW(uint32_t, rank->memberships.count);
	rs_map_fini(&counters);
	return finder;
}

void rs_edge_finder_close(struct rs_edge_finder *finder)
{
	rs_evidence_of_work_fini(&finder->evidence);
	free(finder->calls);
	free(finder->counters);
	free(finder->last_seqs);
	free(finder);
}

static inline const struct rs_op *op_back(const struct rs_op *op, uint32_t bits)
{
	return op - 1 - __builtin_ctz(bits);
}

static inline void await(struct needs *needs, const struct rs_op *op, uint32_t bits)
{
	needs->awaits |= bits & -bits;
	needs->end_ns = RS_MAX(needs->end_ns, op_back(op, bits)->end_ns);
}

/*
 * The job's waits say which detached operations it needed, and when. Returns those it leaves open.
 */
static uint32_t await_by_waits(const struct rs_edge_finder *finder, const struct rs_op *op,
			       uint32_t candidates, struct needs *needs)
{
	struct rs_interval waited = rs_intervals_extent_within(
		&finder->evidence.waits, finder->called_ns, op->enqueue_ns + RS_HOST_TOUCHING_NS);
	uint32_t others = 0;

	for (uint32_t bits = candidates; bits; bits &= bits - 1) {
		const struct rs_op *earlier = op_back(op, bits);
		if (!rs_op_call(finder->own->rank, earlier)->is_detached ||
		    !rs_op_time_is(earlier, RS_BY_HOST))
			others |= bits & -bits;
		else if (waited.end_ns != RS_NO_TIME &&
			 earlier->end_ns <= waited.end_ns + RS_HOST_TOUCHING_NS)
			await(needs, op, bits);
	}
	if (needs->awaits)
		needs->before_ns = RS_MIN(RS_MAX(waited.start_ns, finder->ready_ns), op->start_ns) -
				   finder->ready_ns;
	return others;
}

/* A GPU that is idle until an operation ends, and busy at once, waited. False if it cannot tell. */
static bool await_by_kernels(const struct rs_edge_finder *finder, const struct rs_op *op,
			     uint32_t candidates, struct needs *needs)
{
	const struct rs_intervals *kernels = &finder->evidence.kernels;
	struct needs all = { .end_ns = RS_NO_TIME };

	for (uint32_t bits = candidates; bits; bits &= bits - 1)
		await(&all, op, bits);
	if (all.end_ns < finder->ready_ns + 2 * RS_KERNEL_SLACK_NS ||
	    finder->ready_ns > kernels->items[kernels->count - 1].end_ns ||
	    op->start_ns < kernels->items[0].start_ns)
		return false;
	int64_t busy_until_ns = rs_intervals_extent_within(kernels, finder->ready_ns,
							   all.end_ns - RS_KERNEL_SLACK_NS)
					.end_ns;
	if (busy_until_ns >= all.end_ns - RS_KERNEL_SLACK_NS)
		return true;
	int64_t resumed_ns =
		rs_intervals_extent_within(kernels, all.end_ns - RS_KERNEL_SLACK_NS, op->start_ns)
			.start_ns;
	if ((resumed_ns == RS_NO_TIME ? op->start_ns : resumed_ns) >
		    all.end_ns + RS_KERNEL_SLACK_NS &&
	    busy_until_ns == RS_NO_TIME)
		return false;
	*needs = (struct needs){ needs->awaits | all.awaits, RS_MAX(needs->end_ns, all.end_ns),
				 busy_until_ns == RS_NO_TIME ? 0
							     : busy_until_ns - finder->ready_ns };
	return true;
}

static inline bool has_ended(const struct rs_op *earlier, const struct rs_op *op,
			     int64_t touching_ns)
{
	return earlier->end_ns <= op->start_ns + RS_MAX(touching_ns, rs_end_slack_ns(earlier));
}

/*
 * Whether op starts as the earlier one ends. On another stream, that shows that it waited for it.
 */
static inline bool starts_at_the_end_of(const struct rs_rank *rank, const struct rs_op *op,
					const struct rs_op *earlier)
{
	return op->start_ns - earlier->end_ns < RS_TOUCHING_NS &&
	       rs_calls_run_apart(rs_op_call(rank, op), rs_op_call(rank, earlier));
}

static inline const struct rs_arrival *arrival_of(const struct rs_edge_finder *finder,
						  const struct rs_op *op)
{
	size_t instance = rs_op_instance(finder->own->rank, op);

	return instance == RS_NO_INSTANCE ? NULL : &finder->graph->arrivals->by_instance[instance];
}

/* By how much the work before op would exceed its slot's if it awaited nothing; 0 unless by far. */
static inline double excess_work_ns(const struct rs_edge_finder *finder, const struct rs_op *op,
				    const struct rs_slot_norm *slot)
{
	if (!slot || !slot->sets_pace || slot->least_ns <= 0)
		return 0;
	double excess_ns = (double)(op->start_ns - finder->ready_ns) - slot->least_ns;
	return excess_ns < slot->least_ns + RS_HOST_TOUCHING_NS ? 0 : excess_ns;
}

/* Whether op must have waited for the earlier one: the excess is about what that one waited. */
static inline bool is_explained_by(const struct rs_edge_finder *finder, const struct rs_op *op,
				   const struct rs_op *earlier, const struct rs_slot_norm *slot,
				   double excess_ns)
{
	const struct rs_arrival *arrival = arrival_of(finder, earlier);

	return arrival && (double)(arrival->last_ns - finder->ready_ns) > excess_ns / 2 &&
	       fabs((double)(op->start_ns - earlier->end_ns) - slot->least_ns) < excess_ns / 4;
}

/*
 * The work between an asynchronous operation and the wait for it. If the next operation starts soon
 * after that one ends, the work was the shorter of the two, and is taken to be the slot's usual.
 */
static inline int64_t work_before_join_ns(const struct rs_edge_finder *finder,
					  const struct rs_op *op, const struct rs_slot_norm *slot,
					  int64_t end_ns)
{
	int64_t after_ns = op->start_ns - end_ns, whole_ns = op->start_ns - finder->ready_ns;

	if (!rs_is_soon_after((double)after_ns, slot->joined_ns) && after_ns > whole_ns / 20)
		return whole_ns;
	return (int64_t)fmin(slot->joined_ns, (double)rs_elapsed_ns(finder->ready_ns, end_ns));
}

static inline struct needs find_needs(struct rs_edge_finder *finder, const struct rs_op *op,
				      const struct rs_slot_norm *slot, int64_t touching_ns)
{
	struct needs needs = { .end_ns = RS_NO_TIME };
	uint32_t candidates = 0;

	/* An optimizer needs all of its step. */
	finder->due |= finder->is_first_in_step                     ? finder->unawaited
		       : slot && slot->overlaps && !slot->joined_ns ? 0
								    : finder->batch;
	if (finder->all_ended_ns <= op->start_ns + touching_ns)
		candidates = finder->unawaited;
	for (uint32_t bits = finder->unawaited & ~candidates; bits; bits &= bits - 1)
		if (has_ended(op_back(op, bits), op, touching_ns))
			candidates |= bits & -bits;
	if (finder->evidence.waits.count && op->enqueue_ns != RS_NO_TIME)
		candidates = await_by_waits(finder, op, candidates, &needs);
	if (!candidates ||
	    (finder->evidence.kernels.count && await_by_kernels(finder, op, candidates, &needs)))
		return needs;
	double excess_ns = excess_work_ns(finder, op, slot);
	/* With no excess, one that is not due is awaited only if it is of another group. */
	if (!excess_ns)
		candidates &= finder->due | ~finder->of_group;
	for (uint32_t bits = candidates; bits; bits &= bits - 1)
		if (bits & -bits & finder->due ||
		    starts_at_the_end_of(finder->own->rank, op, op_back(op, bits)) ||
		    (excess_ns && is_explained_by(finder, op, op_back(op, bits), slot, excess_ns)))
			await(&needs, op, bits);
	if (slot && slot->joined_ns && needs.awaits & 1 && !needs.before_ns)
		needs.before_ns = work_before_join_ns(finder, op, slot, needs.end_ns);
	return needs;
}

/* Work that is not yet awaited runs before it on its stream, or in its communicator. */
static inline uint8_t find_stream_order(const struct rs_edge_finder *finder, const struct rs_op *op,
					uint32_t unawaited, int64_t touching_ns)
{
	const struct rs_call *call = rs_op_call(finder->own->rank, op);

	for (uint32_t bits = unawaited; bits; bits &= bits - 1) {
		const struct rs_op *earlier = op_back(op, bits);
		const struct rs_call *other = rs_op_call(finder->own->rank, earlier);
		if ((other->lane == call->lane ||
		     (call->stream && other->stream == call->stream)) &&
		    earlier->end_ns <= op->start_ns + touching_ns)
			return (uint8_t)(op - earlier);
	}
	return 0;
}

/* When a queued operation was ready: after its slot's work, at this step's pace. */
static int64_t estimate_ready_ns(const struct rs_edge_finder *finder, const struct rs_op *op,
				 const struct rs_slot_norm *slot, int64_t base_ns)
{
	const struct rs_op *end = finder->ops + finder->own->rank->ops.count;
	double pace =
		finder->paced_typical_ns > 0 ? finder->paced_ns / finder->paced_typical_ns : 1;
	int64_t ready_ns = op->start_ns;

	if (!finder->evidence.kernels.count || rs_op_time_is(op, RS_BY_HOST)) {
		bool has_work = slot && !rs_op_time_is(op, RS_BY_HOST);
		double work_ns = has_work ? fmin(slot->queued_ns * pace, 1e15) : 0;
		ready_ns = RS_MIN(ready_ns, RS_MAX(base_ns + (int64_t)work_ns, op->enqueue_ns));
	}
	for (const struct rs_op *later = op + 1; later < RS_MIN(end, op + RS_LOOK_BACK); later++)
		if (rs_op_is_judged(later))
			ready_ns = RS_MIN(ready_ns, RS_MAX(later->start_ns, base_ns));
	return ready_ns;
}

/* Operations that share a kernel end together, once the peers of all have come. */
static int64_t last_arrival_of_batch(const struct rs_edge_finder *finder, const struct rs_op *op)
{
	const struct rs_op *end = finder->ops + finder->own->rank->ops.count, *member = op;
	int64_t last_ns = RS_NO_TIME;

	for (; member < end && member->start_ns == op->start_ns; member++) {
		const struct rs_arrival *arrival = arrival_of(finder, member);
		if (member->end_ns != op->end_ns || member - op == RS_LOOK_BACK)
			return RS_NO_TIME;
		if (arrival && arrival->last_ns <= op->end_ns)
			last_ns = RS_MAX(last_ns, arrival->last_ns);
	}
	return last_ns;
}

static inline void find_transfer(struct rs_edge_finder *finder, const struct rs_op *op,
				 struct rs_node *node)
{
	const struct rs_graph *graph = finder->graph;
	const struct rs_call *call = rs_op_call(finder->own->rank, op);
	const struct rs_arrival *arrival = arrival_of(finder, op);
	int64_t from_ns = op->start_ns;

	if (!arrival || arrival->starters != graph->arrivals->members[call->lane])
		node->flags |= RS_NODE_PARTIAL;
	if (arrival) {
		bool synchronizes = rs_kind_synchronizes(call->kind);
		bool has_waited = arrival->last_ns > op->start_ns;
		if (synchronizes || (rs_graph_ended_after(graph, op, arrival->last_ns) &&
				     (has_waited || call->kind == RS_RECV ||
				      op->bytes >= graph->buffered_bytes[call->kind]))) {
			node->flags |= RS_NODE_NEEDS_PEERS;
			from_ns = arrival->last_ns;
		}
		finder->own->came_last +=
			synchronizes && !has_waited && finder->accountant.parts_ns;
		finder->own->came_earlier +=
			synchronizes && has_waited && finder->accountant.parts_ns;
	}
	/* An end may precede the last start by the clocks' error, but by no more. */
	node->transfer_ns = (float)RS_MAX(op->end_ns - RS_MAX(from_ns, finder->batch_last_ns),
					  -graph->clock_error_ns - RS_HOST_TOUCHING_NS);
}

static int64_t next_start_ns(const struct rs_intervals *set, int64_t from_ns)
{
	int64_t start_ns = rs_intervals_extent_within(set, from_ns, INT64_MAX).start_ns;

	return start_ns == RS_NO_TIME ? INT64_MAX : start_ns;
}

static void note_host_work(struct rs_edge_finder *finder, const struct rs_op *op,
			   const struct rs_node *node, struct rs_host_work *host)
{
	double loading_ns = (double)rs_intervals_length_within_ns(
		&finder->evidence.loading, finder->called_ns, op->enqueue_ns);
	double collecting_ns = (double)rs_intervals_length_within_ns(
		&finder->evidence.collecting, finder->called_ns, op->enqueue_ns);
	double gap_ns = (double)rs_elapsed_ns(finder->called_ns, op->enqueue_ns);
	float late_ns =
		rs_op_time_is(op, RS_BY_HOST) ? rs_node_work_ns(node) : rs_node_late_ns(node, op);

	host->known_ns = (float)fmin(loading_ns + collecting_ns, gap_ns);
	host->loader_ns = (float)fmax(fmin(loading_ns, late_ns), 0);
	finder->quiet_until_ns =
		RS_MIN(next_start_ns(&finder->evidence.loading, op->enqueue_ns),
		       next_start_ns(&finder->evidence.collecting, op->enqueue_ns));
}

/* Kernels show exactly when the GPU was idle. NAN where none were traced. */
static inline double idle_ns(const struct rs_edge_finder *finder, int64_t base_ns)
{
	const struct rs_intervals *kernels = &finder->evidence.kernels;

	if (!kernels->count || base_ns < kernels->items[0].start_ns ||
	    finder->ready_ns > kernels->items[kernels->count - 1].end_ns + RS_KERNEL_SLACK_NS)
		return NAN;
	return (double)rs_elapsed_ns(base_ns, finder->ready_ns) -
	       (double)rs_intervals_length_within_ns(kernels, base_ns, finder->ready_ns);
}

/* What of a node's work was the host's, to tell a slow host from a slow GPU. */
static inline double host_work_ns(const struct rs_edge_finder *finder, const struct rs_op *op,
				  const struct rs_node *node, double idle_ns)
{
	if (!isnan(idle_ns))
		return idle_ns;
	if (!rs_op_time_is(op, RS_BY_GPU) && !rs_op_call(finder->own->rank, op)->stream)
		return rs_node_work_ns(node);
	return op->enqueue_ns == RS_NO_TIME ? NAN : rs_node_late_ns(node, op);
}

/* How much of the work after the wait left the GPU idle, or on a CPU was no part of the model's. */
static inline int64_t host_part_ns(const struct rs_edge_finder *finder, const struct rs_op *op,
				   const struct rs_node *node, double idle_ns)
{
	const struct rs_host_work *host = finder->own->host_work;
	float late_ns = rs_node_late_ns(node, op);

	if (!isnan(idle_ns))
		return (int64_t)idle_ns;
	/* Until a late call the GPU may be busy too, but hardly for longer than it is after it. */
	if (2 * late_ns > node->after_ns && !rs_op_time_is(op, RS_BY_HOST))
		return (int64_t)late_ns;
	return host ? (int64_t)fminf(host[op - finder->ops].known_ns, late_ns) : 0;
}

/* The rank stands still until `until_ns`: first for its peers, and then for the data. */
static inline void account_stall(struct rs_edge_finder *finder, const struct rs_op *op,
				 int64_t until_ns)
{
	struct rs_accountant *accountant = &finder->accountant;
	const struct rs_op *oldest = RS_MAX(finder->ops + finder->first, op - RS_LOOK_BACK);
	int64_t transfer_ns = 0, covered_from_ns = until_ns;
	bool is_partial = false;

	for (const struct rs_op *earlier = op;
	     earlier-- > oldest && covered_from_ns > accountant->reached_ns;) {
		const struct rs_node *node = &finder->own->nodes[earlier - finder->ops];
		if (!(node->flags & RS_NODE_TIMED) || earlier->end_ns > until_ns)
			continue;
		if (earlier->end_ns <= accountant->reached_ns && !(node->flags & RS_NODE_BATCHED) &&
		    !(finder->unawaited >> (op - earlier)))
			break;
		int64_t from_ns = RS_MAX(earlier->end_ns - (int64_t)node->transfer_ns,
					 accountant->reached_ns);
		transfer_ns += RS_MAX(RS_MIN(earlier->end_ns, covered_from_ns) - from_ns, 0);
		covered_from_ns = RS_MIN(covered_from_ns, from_ns);
		is_partial |=
			node->flags & RS_NODE_PARTIAL && earlier->end_ns > accountant->reached_ns;
	}
	rs_account_until(accountant, until_ns - transfer_ns, RS_PART_WAITING);
	rs_account_until(accountant, until_ns, is_partial ? RS_PART_REMAINDER : RS_PART_TRANSFER);
}

static inline void account(struct rs_edge_finder *finder, const struct rs_op *op,
			   const struct rs_node *node, int64_t needed_ns, int64_t base_ns,
			   int64_t host_ns)
{
	struct rs_accountant *accountant = &finder->accountant;

	rs_account_until(accountant, needed_ns, RS_PART_COMPUTE);
	if (base_ns > accountant->reached_ns)
		account_stall(finder, op, base_ns);
	if (node->flags & RS_NODE_UNSEEN)
		rs_account_until(accountant, finder->ready_ns, RS_PART_REMAINDER);
	rs_account_until(accountant, base_ns + host_ns, RS_PART_HOST);
	rs_account_until(accountant, finder->ready_ns, RS_PART_COMPUTE);
}

static inline void find_edges(struct rs_edge_finder *finder, const struct rs_op *op,
			      struct rs_node *node)
{
	const struct rs_slot_norm *slot =
		node->slot == RS_NO_SLOT ? NULL : &finder->cohort->slots.items[node->slot];
	bool is_on_host = rs_op_time_is(op, RS_BY_HOST);
	int64_t touching_ns =
		rs_op_time_is(op, RS_EXACT_START) ? RS_TOUCHING_NS : RS_HOST_TOUCHING_NS;
	struct needs needs = find_needs(finder, op, slot, touching_ns);
	int64_t needed_ns = finder->ready_ns + needs.before_ns;
	int64_t base_ns = RS_MAX(needed_ns, needs.end_ns);
	uint32_t unawaited = finder->unawaited & ~needs.awaits;

	node->awaits = (uint16_t)needs.awaits;
	node->before_ns = (float)needs.before_ns;
	node->follows = unawaited ? find_stream_order(finder, op, unawaited, touching_ns) : 0;
	finder->ready_ns = op->start_ns;
	int64_t free_ns = node->follows ? (op - node->follows)->end_ns : RS_NO_TIME;
	if (free_ns > op->start_ns - touching_ns && free_ns > RS_MAX(base_ns, op->enqueue_ns) &&
	    !needs.before_ns) {
		node->flags |= RS_NODE_QUEUED;
		finder->ready_ns = estimate_ready_ns(finder, op, slot, base_ns);
		node->handover_ns = (float)(op->start_ns - RS_MAX(free_ns, finder->ready_ns));
	} else {
		node->follows = is_on_host || free_ns > op->start_ns ? 0 : node->follows;
		node->flags |= op->enqueue_ns > base_ns ? RS_NODE_LATE_CALL : 0;
	}
	node->after_ns = (float)(finder->ready_ns - base_ns);
	node->flags |= finder->is_unseen ? RS_NODE_UNSEEN : 0;
	if (finder->own->host_work && finder->called_ns != RS_NO_TIME &&
	    op->enqueue_ns > finder->quiet_until_ns)
		note_host_work(finder, op, node, &finder->own->host_work[op - finder->ops]);
	if (slot && slot->sets_pace && rs_node_shows_gpu_pace(node, op)) {
		finder->paced_ns += rs_node_work_ns(node);
		finder->paced_typical_ns += slot->typical_ns;
	}
	if (finder->accountant.parts_ns) {
		double gap_ns = idle_ns(finder, base_ns);
		finder->host_ns += host_work_ns(finder, op, node, gap_ns);
		account(finder, op, node, needed_ns, base_ns,
			host_part_ns(finder, op, node, gap_ns));
	}
	finder->unawaited = unawaited;
	finder->is_unseen = finder->is_first_in_step = false;
}

static bool follows_a_hole(struct rs_edge_finder *finder, const struct rs_op *op)
{
	const struct rs_call *call = rs_op_call(finder->own->rank, op);
	uint32_t *last = &finder->last_seqs[call->membership], before = *last;

	if (rs_kind_is_p2p(call->kind))
		return false;
	*last = op->seq;
	return before && op->seq > before + 1;
}

static inline void take_op(struct rs_edge_finder *finder, const struct rs_op *op,
			   struct rs_node *node)
{
	const struct call_slots *slots = &finder->calls[op->call];
	uint32_t nth = finder->counters[slots->counter]++;

	*node = (struct rs_node){ .slot = nth < slots->count ? (uint16_t)(slots->first + nth)
							     : RS_NO_SLOT };
	finder->is_unseen |= finder->last_seqs && follows_a_hole(finder, op);
	bool keeps_group = op > finder->ops + finder->first &&
			   rs_op_call(finder->own->rank, op)->group ==
				   rs_op_call(finder->own->rank, op - 1)->group;
	finder->of_group = keeps_group ? finder->of_group << 1 | 1 : 0;
	if (!rs_op_is_judged(op) || op->end_ns < op->start_ns) {
		/* A replayed operation with no marker follows the one before directly. */
		finder->is_unseen |= !rs_op_call(finder->own->rank, op)->replayed;
		finder->unawaited = finder->unawaited << 1 & UINT16_MAX;
		finder->batch = finder->batch << 1 & UINT16_MAX;
		finder->due <<= 1;
		return;
	}
	node->flags = RS_NODE_TIMED;
	if (finder->batch & 1 && op[-1].start_ns == op->start_ns) {
		node->flags |= RS_NODE_BATCHED;
	} else {
		find_edges(finder, op, node);
		bool may_be_batch = op + 1 < finder->ops + finder->own->rank->ops.count &&
				    op[1].start_ns == op->start_ns;
		finder->batch_last_ns =
			may_be_batch ? last_arrival_of_batch(finder, op) : RS_NO_TIME;
		finder->batch = 0;
	}
	find_transfer(finder, op, node);
	finder->called_ns = op->enqueue_ns;
	finder->all_ended_ns = RS_MAX(finder->all_ended_ns, op->end_ns);
	finder->unawaited = (finder->unawaited << 1 | 1) & UINT16_MAX;
	finder->batch = (finder->batch << 1 | 1) & UINT16_MAX;
	finder->due <<= 1;
}

static void take_step(struct rs_edge_finder *finder, size_t step)
{
	struct rs_graph_rank *own = finder->own;
	double work_ns = 0, loader_ns = 0, late_ns = 0, unseen_ns = 0, transfer_ns = 0;

	memset(finder->counters, 0, finder->counter_count * sizeof *finder->counters);
	finder->is_first_in_step = finder->graph->has_steps;
	finder->paced_ns = finder->paced_typical_ns = finder->host_ns = 0;
	for (size_t i = own->first_ops[step]; i < own->first_ops[step + 1]; i++) {
		struct rs_node *node = &own->nodes[i];
		take_op(finder, &finder->ops[i], node);
		transfer_ns += node->flags & RS_NODE_PARTIAL ? 0 : node->transfer_ns;
		if (node->flags & RS_NODE_UNSEEN) {
			unseen_ns += rs_node_work_ns(node);
		} else if (rs_node_has_own_work(node)) {
			work_ns += rs_node_work_ns(node);
			late_ns += rs_op_time_is(&finder->ops[i], RS_BY_GPU)
					   ? rs_node_late_ns(node, &finder->ops[i])
					   : 0;
			loader_ns += own->host_work ? own->host_work[i].loader_ns : 0;
		}
	}
	double step_ns = (double)(own->bounds_ns[step + 1] - own->bounds_ns[step]);
	bool is_known = unseen_ns <= MOST_UNSEEN * step_ns && !finder->is_first_in_step &&
			own->first_ops[step + 1] > own->first_ops[step];
	own->steps[step] = (struct rs_step_work){ is_known ? (float)work_ns : NAN,
						  .loader_ns = (float)loader_ns, (float)late_ns,
						  (float)finder->host_ns, (float)transfer_ns };
	rs_graph_sum_slots(finder->graph, own, step);
}

/* Work begins when the operations before have ended; but start-up lasts until the first step. */
static void begin_at(struct rs_edge_finder *finder, size_t step)
{
	const struct rs_graph_rank *own = finder->own;
	const struct rs_op *first = finder->ops + own->first_ops[step];
	bool has_before = first > finder->ops && rs_op_is_judged(first - 1);

	finder->first = own->first_ops[step];
	finder->unawaited = finder->batch = finder->due = 0;
	finder->is_unseen = false;
	finder->quiet_until_ns = finder->all_ended_ns = RS_NO_TIME;
	finder->ready_ns = has_before && step ? first[-1].end_ns : own->bounds_ns[step];
	finder->ready_ns = RS_MIN(finder->ready_ns, own->bounds_ns[step]);
	finder->called_ns = has_before ? first[-1].enqueue_ns : finder->ready_ns;
	if (finder->last_seqs)
		memset(finder->last_seqs, 0, own->rank->memberships.count * sizeof(uint32_t));
}

static void close_accounts(struct rs_edge_finder *finder, size_t end_step)
{
	const struct rs_op *end = finder->ops + finder->own->first_ops[end_step];
	struct needs needs = { .end_ns = RS_NO_TIME };

	for (uint32_t bits = finder->unawaited; bits; bits &= bits - 1)
		await(&needs, end, bits);
	if (needs.end_ns > finder->accountant.reached_ns)
		account_stall(finder, end, needs.end_ns);
	rs_account_until(&finder->accountant, INT64_MAX,
			 finder->is_unseen ? RS_PART_REMAINDER : RS_PART_COMPUTE);
}

void rs_edge_finder_run(struct rs_edge_finder *finder, size_t first_step, size_t end_step,
			double (*parts_ns)[RS_PART_COUNT])
{
	const int64_t *bounds_ns = finder->own->bounds_ns;

	finder->accountant = (struct rs_accountant){ parts_ns, bounds_ns, first_step, end_step,
						     bounds_ns[first_step] };
	begin_at(finder, first_step);
	finder->own->began_ns = finder->ready_ns;
	for (size_t step = first_step; step < end_step; step++)
		take_step(finder, step);
	if (parts_ns)
		close_accounts(finder, end_step);
}
