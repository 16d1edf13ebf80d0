#include "format/ring_check.h"

#include <stdlib.h>

/* While an operation is launched, its probe may still learn what it is. */
#define LAUNCH_NS 100000000

static int compare_tags(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

/* Lists the operations by ticket; none if memory runs out. */
static size_t list_ops(struct rs_cursor in, struct rs_buffer *ops)
{
	struct rs_codec *codec = calloc(1, sizeof *codec);

	for (struct rs_entry entry; codec && rs_decode(codec, &in, &entry);)
		if (entry.table == RS_OPS)
			rs_buffer_add(ops, &entry.slot.op, sizeof entry.slot.op);
	free(codec);
	size_t count = ops->length / sizeof(struct rs_op_slot);
	if (count)
		qsort(ops->bytes, count, sizeof(struct rs_op_slot), compare_tags);
	return count;
}

static bool is_the_same_call(const struct rs_op_slot *was, const struct rs_op_slot *is)
{
	return was->seq == is->seq && was->bytes == is->bytes &&
	       was->shape.kind == is->shape.kind && was->shape.dtype == is->shape.dtype &&
	       was->shape.site == is->shape.site &&
	       (was->shape.peer < 0 || was->shape.peer == is->shape.peer);
}

static bool contradicts(const struct rs_op_slot *was, const struct rs_op_slot *is, int64_t age_ns)
{
	if (was->enqueue_ticks != is->enqueue_ticks || was->shape.group != is->shape.group ||
	    is->shape.state >= RS_STATE_COUNT)
		return true;
	/* Messages join a batch for as long as the caller keeps it open, and may make an
	 * all-to-all. */
	bool may_be_learning = age_ns < LAUNCH_NS || was->shape.state != is->shape.state ||
			       is->shape.kind == RS_ALL_TO_ALL ||
			       (rs_kind_is_p2p(was->shape.kind) && was->shape.state == RS_CALLED);
	return !may_be_learning && !is_the_same_call(was, is);
}

bool rs_ring_contradicts_state(const struct rs_state_image *ring,
			       const struct rs_state_image *state, struct rs_tick_clock *clock)
{
	struct rs_buffer earlier = { 0 }, later = { 0 };
	size_t earlier_count = list_ops(state->entries, &earlier);
	size_t later_count = earlier_count ? list_ops(ring->entries, &later) : 0;
	int64_t taken_ns = rs_tick_clock_ns(clock, state->status.beat.ticks);
	bool found = false;

	for (size_t i = 0; i < later_count && !found; i++) {
		const struct rs_op_slot *is = (struct rs_op_slot *)later.bytes + i;
		const struct rs_op_slot *was =
			bsearch(is, earlier.bytes, earlier_count, sizeof *is, compare_tags);
		found = was &&
			contradicts(was, is, taken_ns - rs_tick_clock_ns(clock, is->enqueue_ticks));
	}
	rs_buffer_fini(&earlier);
	rs_buffer_fini(&later);
	return found;
}

bool rs_ring_is_sound(const struct rs_ring_view *ring)
{
	const struct rs_extent *table = &ring->tables[RS_OPS];
	const char *slots = (const char *)ring->header + table->offset;

	for (size_t i = 0; i < table->count; i++) {
		const struct rs_op_slot *op = (const void *)(slots + i * table->stride);
		if (op->tag & RS_TAG_USED ? op->shape.check && op->shape.check != rs_op_check(op)
					  : op->tag & RS_HOLDS)
			return false;
	}
	return true;
}
