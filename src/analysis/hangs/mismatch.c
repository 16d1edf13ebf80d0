/* The first call at which the members of a group asked for different things. */
#include <stdatomic.h>

#include "analysis/hangs/context.h"
#include "base/parallel.h"

/* A signature packs what all members must agree on; 0 is none. */
#define SIZE_BITS (((uint64_t)1 << 40) - 1)
#define DISPUTED ((uint64_t)1 << 63)

enum {
	MOST_SIBLINGS_ASKED = 64,
	MESSAGES_LOOKED_BACK = 16,
};

struct scan {
	struct rs_hang_context *hang;
	_Atomic uint64_t *signatures; /* by instance */
};

struct side {
	uint64_t signature;
	const struct rs_rank_state *first;
	const struct rs_op *op;
	rs_rank_list ranks;
	size_t support; /* groups of the same role that made this call */
};

struct dispute {
	uint32_t lane, seq;
	RS_ARRAY(struct side) sides; /* the best supported first */
	int64_t at_ns;
	bool is_tie, is_by_history;
	bool is_sequel; /* one of its ranks had been in a dispute before */
};

typedef RS_ARRAY(struct dispute) disputes;

static uint64_t signature_of(const struct rs_call *call, const struct rs_op *op)
{
	bool is_p2p = rs_kind_is_p2p(call->kind);
	/* An all-to-all's members may send any amounts. */
	bool has_size = op->bytes != RS_NO_BYTES && call->kind != RS_ALL_TO_ALL;

	if (call->kind == RS_KIND_UNKNOWN)
		return 0;
	return (uint64_t)(is_p2p ? RS_SEND : call->kind) << 59 |
	       (is_p2p ? 0 : (uint64_t)((call->peer + 1) & 0x7ffff) << 40) |
	       (has_size ? (op->bytes + 1) & SIZE_BITS : 0);
}

static bool agree(uint64_t one, uint64_t other)
{
	return one == other ||
	       ((one ^ other) <= SIZE_BITS && (!(one & SIZE_BITS) || !(other & SIZE_BITS)));
}

static void scan_state(void *context, size_t index)
{
	struct scan *scan = context;
	const struct rs_rank_state *state = &scan->hang->states[index];
	const struct rs_rank *rank = state->rank;

	for (const struct rs_op *op = rank->ops.items;
	     op && op < rank->ops.items + state->sound_ops; op++) {
		const struct rs_call *call = rs_op_call(rank, op);
		size_t instance =
			rs_kind_is_p2p(call->kind) ? RS_NO_INSTANCE : rs_op_instance(rank, op);
		uint64_t own = signature_of(call, op);
		if (instance == RS_NO_INSTANCE || !own)
			continue;
		uint64_t known =
			atomic_load_explicit(&scan->signatures[instance], memory_order_relaxed);
		if (!known &&
		    atomic_compare_exchange_strong(&scan->signatures[instance], &known, own))
			continue;
		if (!(known & DISPUTED) && !agree(known, own))
			atomic_fetch_or(&scan->signatures[instance], DISPUTED);
	}
}

static int compare_sides(const void *left, const void *right)
{
	const struct side *a = left, *b = right;

	if (a->ranks.count != b->ranks.count)
		return RS_COMPARE(b->ranks.count, a->ranks.count);
	return a->support != b->support ? RS_COMPARE(b->support, a->support)
					: RS_COMPARE(a->ranks.items[0], b->ranks.items[0]);
}

static bool differ_in_size(const struct side *one, const struct side *other)
{
	return (one->signature ^ other->signature) <= SIZE_BITS;
}

static void take_side(struct dispute *dispute, const struct rs_rank_state *state,
		      const struct rs_op *op)
{
	uint64_t signature = signature_of(rs_op_call(state->rank, op), op);
	struct side *own = NULL;

	RS_EACH(side, dispute->sides)
		own = !own && agree(side->signature, signature) ? side : own;
	if (!signature)
		return;
	if (!own) {
		own = RS_PUSH(dispute->sides);
		*own = (struct side){ .signature = signature, .first = state, .op = op };
	}
	*RS_PUSH(own->ranks) = state->rank->rank;
	dispute->at_ns = RS_MAX(dispute->at_ns, op->enqueue_ns);
}

/* Groups with the same role make the same calls, so they can break a tie. */
static void ask_sibling_groups(const struct scan *scan, struct dispute *dispute)
{
	const struct rs_hang_context *hang = scan->hang;

	for (uint32_t number = 0; number < hang->model->lanes.count; number++) {
		const struct rs_lane *lane = &hang->model->lanes.items[number];
		if (number == dispute->lane || hang->roles[number] != hang->roles[dispute->lane] ||
		    dispute->seq - lane->first_seq >= lane->count)
			continue;
		uint64_t signature =
			scan->signatures[lane->first_instance + dispute->seq - lane->first_seq];
		RS_EACH(side, dispute->sides)
			side->support += signature == side->signature;
	}
}

/* Messages are not scanned. Where their sizes vary between senders, a match would be chance. */
static void ask_other_senders(const struct rs_hang_context *hang, struct dispute *dispute)
{
	struct side *sides = dispute->sides.items;
	size_t asked = 0;

	for (uint32_t lane = 0; lane < hang->model->lanes.count && asked < MOST_SIBLINGS_ASKED;
	     lane++) {
		if (lane == dispute->lane || hang->roles[lane] != hang->roles[dispute->lane])
			continue;
		const struct rs_rank_state *sender =
			rs_hang_state_of(hang, rs_hang_lane_member(hang, lane, 0));
		const struct rs_op *op =
			sender ? rs_rank_state_op(sender, lane, dispute->seq) : NULL;
		asked += op != NULL;
		for (size_t side = 0; op && side < 2; side++)
			sides[side].support += op->bytes == sides[side].op->bytes;
	}
	if (sides[0].support + sides[1].support < asked)
		sides[0].support = sides[1].support = 0;
}

static void ask_their_past(struct dispute *dispute)
{
	struct side *sides = dispute->sides.items;

	if (dispute->sides.count > 2 || sides[0].support || sides[1].support)
		return;
	for (size_t i = 0; i < 2; i++)
		sides[i].support = rs_rank_state_breaks_history(sides[!i].first, sides[!i].op);
	if (sides[0].support == sides[1].support && differ_in_size(&sides[0], &sides[1]))
		for (size_t i = 0; i < 2; i++)
			sides[i].support = rs_rank_state_keeps_size(sides[i].first, sides[i].op);
	for (size_t i = 0; i < 2 && sides[0].support == sides[1].support; i++)
		if (!rs_rank_state_count_calls_from(sides[!i].first, sides[!i].op) &&
		    rs_rank_state_count_calls_from(sides[i].first, sides[i].op) > 1) {
			sides[i].support = 1;
			sides[!i].support = 0;
		}
	dispute->is_by_history = true;
}

static void free_dispute(struct dispute *dispute)
{
	RS_EACH(side, dispute->sides)
		RS_CLEAR(side->ranks);
	RS_CLEAR(dispute->sides);
}

static void hear(const struct scan *scan, uint32_t lane, uint32_t seq, disputes *all)
{
	struct dispute dispute = { .lane = lane, .seq = seq, .at_ns = RS_NO_TIME };
	int32_t member;

	for (int32_t index = 0; (member = rs_hang_lane_member(scan->hang, lane, index)) != -2;
	     index++) {
		const struct rs_rank_state *state = rs_hang_state_of(scan->hang, member);
		const struct rs_op *op = state ? rs_rank_state_op(state, lane, seq) : NULL;
		if (op && op < state->rank->ops.items + state->sound_ops)
			take_side(&dispute, state, op);
	}
	if (dispute.sides.count < 2) {
		free_dispute(&dispute);
		return;
	}
	RS_SORT(dispute.sides, compare_sides);
	struct side *sides = dispute.sides.items;
	if (sides[0].ranks.count == sides[1].ranks.count) {
		if (scan->hang->model->lanes.items[lane].sender < 0)
			ask_sibling_groups(scan, &dispute);
		else
			ask_other_senders(scan->hang, &dispute);
		ask_their_past(&dispute);
		RS_SORT(dispute.sides, compare_sides);
		dispute.is_tie = !sides[0].support || sides[1].support;
	}
	RS_EACH(side, dispute.sides)
		rs_ranks_settle(&side->ranks);
	*RS_PUSH(*all) = dispute;
}

/* A message of the wrong size may complete, and leave the two ends out of step for the next. */
static void hear_wait(const struct scan *scan, const struct rs_wait_point *wait, disputes *all)
{
	bool looks_back = scan->hang->model->lanes.items[wait->lane].sender >= 0 &&
			  !wait->is_weak && rs_wait_awaited(wait, 0) < 0;
	uint32_t back = looks_back && wait->seq ? RS_MIN(wait->seq - 1, MESSAGES_LOOKED_BACK) : 0;
	size_t known = all->count;

	do
		hear(scan, wait->lane, wait->seq - back, all);
	while (back-- && all->count == known);
}

static disputes find_disputes(const struct scan *scan)
{
	const struct rs_hang_context *hang = scan->hang;
	bool *is_heard = RS_NEW(bool, hang->model->lanes.count);
	disputes all = { 0 };

	for (uint32_t number = 0; number < hang->model->lanes.count; number++) {
		const struct rs_lane *lane = &hang->model->lanes.items[number];
		for (uint32_t place = 0;
		     lane->sender < 0 && place < lane->count && !is_heard[number]; place++)
			if (scan->signatures[lane->first_instance + place] & DISPUTED) {
				hear(scan, number, lane->first_seq + place, &all);
				is_heard[number] = true;
			}
	}
	/*
	 * A call stuck connecting has no number yet. A message's size matters only if it is stuck.
	 */
	RS_EACH(wait, hang->waits)
		if (wait->lane != RS_NONE && !is_heard[wait->lane] &&
		    (wait->is_stuck || wait->lost.count)) {
			hear_wait(scan, wait, &all);
			is_heard[wait->lane] = true;
		}
	free(is_heard);
	return all;
}

/*
 * Marks a mismatch as a consequence if one of its ranks was in another before, by order of calls.
 */
static void mark_sequels(const struct rs_hang_context *hang, disputes *all)
{
	const struct rs_op **earliest = RS_NEW(const struct rs_op *, hang->attempt.count);

	RS_EACH(dispute, *all)
		RS_EACH(side, dispute->sides) {
			const struct rs_op **known = &earliest[side->first - hang->states];
			*known = !*known || side->op < *known ? side->op : *known;
		}
	RS_EACH(dispute, *all)
		RS_EACH(side, dispute->sides)
			dispute->is_sequel |= side->op != earliest[side->first - hang->states];
	free((void *)earliest);
}

static int compare_disputes(const void *left, const void *right)
{
	const struct dispute *a = left, *b = right;

	if (a->is_sequel != b->is_sequel)
		return RS_COMPARE(a->is_sequel, b->is_sequel);
	return a->at_ns != b->at_ns ? RS_COMPARE(a->at_ns, b->at_ns) : RS_COMPARE(a->lane, b->lane);
}

static void add_sides(struct rs_hang_context *hang, const struct dispute *dispute)
{
	RS_EACH(side, dispute->sides)
		rs_add_evidence(hang, RS_EVIDENCE_SIDE, &side->ranks)->call =
			rs_hang_call(hang, side->first->rank, side->op, dispute->seq);
}

static void conclude(struct rs_hang_context *hang, const struct dispute *dispute)
{
	const struct side *most = &dispute->sides.items[0], *odd = &dispute->sides.items[1];
	struct rs_finding *finding = rs_conclude(
		hang, differ_in_size(most, odd) ? RS_VERDICT_SIZE_MISMATCH : RS_VERDICT_OP_MISMATCH,
		RS_FOUND_MISMATCH, &odd->ranks, NULL);

	finding->others = rs_ranks_copy(&most->ranks);
	finding->call = rs_hang_call(hang, odd->first->rank, odd->op, dispute->seq);
	finding->other_call = rs_hang_call(hang, most->first->rank, most->op, dispute->seq);
	finding->tie_break = dispute->is_tie                         ? RS_TIE_UNBROKEN
			     : dispute->is_by_history                ? RS_TIE_BY_HISTORY
			     : most->ranks.count == odd->ranks.count ? RS_TIE_BY_OTHER_GROUPS
								     : RS_TIE_NONE;
}

static void blame(struct rs_diagnosis *diagnosis, const struct dispute *dispute)
{
	for (size_t i = dispute->is_tie ? 0 : 1; i < dispute->sides.count; i++)
		RS_EACH(rank, dispute->sides.items[i].ranks)
			*RS_PUSH(diagnosis->culprits) = *rank;
}

bool rs_judge_mismatch(struct rs_hang_context *hang)
{
	struct scan scan = { hang, RS_NEW(_Atomic uint64_t, hang->model->instance_count) };
	const struct dispute *first = NULL;

	rs_parallel_for(hang->attempt.count, scan_state, &scan);
	disputes all = find_disputes(&scan);
	mark_sequels(hang, &all);
	RS_SORT(all, compare_disputes);
	/* A rank that has gone astray may go on to tie with innocent ones. */
	RS_EACH(dispute, all)
		if (!dispute->is_tie) {
			blame(hang->diagnosis, dispute);
			first = first ? first : dispute;
		}
	if (!first && all.count) {
		first = all.items;
		blame(hang->diagnosis, first);
		hang->diagnosis->is_tie = true;
	}
	if (first) {
		rs_ranks_settle(&hang->diagnosis->culprits);
		conclude(hang, first);
	}
	RS_EACH(dispute, all) {
		add_sides(hang, dispute);
		free_dispute(dispute);
	}
	bool has_judged = all.count;
	RS_CLEAR(all);
	free((void *)scan.signatures);
	return has_judged;
}
