/* A training loop repeats itself, so where no peer can speak a rank's own past is a witness. */
#include "analysis/hangs/context.h"

enum {
	DEEPEST_LOOK_BACK = 4096,
	LEAST_REPEATS = 2,
};

/* Compares lane, kind and site alone, as a call's other fields are filled in while it runs. */
static bool is_same_call(const struct rs_rank *rank, const struct rs_op *one,
			 const struct rs_op *other)
{
	const struct rs_call *a = rs_op_call(rank, one), *b = rs_op_call(rank, other);

	return a->lane == b->lane && a->kind == b->kind && a->site == b->site;
}

static bool is_alike(const struct rs_rank *rank, const struct rs_op *one, const struct rs_op *other)
{
	return is_same_call(rank, one, other) &&
	       (one->bytes == other->bytes || rs_op_call(rank, one)->kind == RS_ALL_TO_ALL);
}

/* How often the call before op has led to another call, or -1 if it has led to this one. */
static int count_other_sequels(const struct rs_rank *rank, const struct rs_op *op)
{
	size_t before = op ? (size_t)(op - rank->ops.items) : 0;
	int others = 0;

	for (size_t back = 1; back < RS_MIN(before, DEEPEST_LOOK_BACK); back++) {
		const struct rs_op *past = op - back;
		if (!is_alike(rank, past - 1, op - 1))
			continue;
		if (is_alike(rank, past, op))
			return -1;
		others++;
	}
	return others;
}

bool rs_rank_state_breaks_history(const struct rs_rank_state *state, const struct rs_op *op)
{
	return count_other_sequels(state->rank, op) >= LEAST_REPEATS;
}

bool rs_rank_state_keeps_history(const struct rs_rank_state *state, const struct rs_op *op)
{
	return count_other_sequels(state->rank, op) < 0;
}

bool rs_rank_state_keeps_size(const struct rs_rank_state *state, const struct rs_op *op)
{
	const struct rs_rank *rank = state->rank;
	size_t before = (size_t)(op - rank->ops.items), repeats = 0;

	for (size_t back = 1; back <= RS_MIN(before, DEEPEST_LOOK_BACK); back++) {
		if (!is_same_call(rank, op - back, op))
			continue;
		if ((op - back)->bytes != op->bytes)
			return false;
		repeats++;
	}
	return repeats >= LEAST_REPEATS;
}

int rs_rank_state_count_calls_from(const struct rs_rank_state *state, const struct rs_op *op)
{
	const struct rs_rank *rank = state->rank;
	const char *site = rs_op_call(rank, op)->site;
	int count = 0;

	for (const struct rs_op *past = rank->ops.items; site && past < op; past++)
		count += rs_op_call(rank, past)->site == site;
	return site ? count : -1;
}

static size_t count_alike(const struct rs_rank *rank, const struct rs_op *op)
{
	size_t count = 0;

	RS_EACH(other, rank->ops)
		count += is_alike(rank, other, op);
	return count;
}

/* At the end of a round, the call that would come next has been made as often as the last. */
bool rs_rank_state_stops_in_mid_loop(const struct rs_rank_state *state)
{
	const struct rs_rank *rank = state->rank;
	const struct rs_op *last = &rank->ops.items[rank->ops.count - 1];

	for (const struct rs_op *next = last; next > rank->ops.items; next--)
		if (is_alike(rank, next - 1, last))
			return is_alike(rank, next, last) ||
			       count_alike(rank, next) < count_alike(rank, last);
	return false;
}
