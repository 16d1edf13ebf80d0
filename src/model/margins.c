/* Which steps are a window's own. The lowest rank with steps decides, so no step is split. */
#include "model/steps.h"

enum {
	/*
	 * The margins of a window with so many steps hold several each. Ranks that lie further
	 * apart than that have drifted, and wider margins would only make memory grow with the
	 * job's length.
	 */
	MANY_STEPS = 64
};

static const struct rs_rank *first_with_steps(const struct rs_attempt *attempt)
{
	RS_EACH(rank, *attempt)
		if (rank->steps.count)
			return rank;
	return NULL;
}

static void follow(struct rs_rank *rank, const struct rs_rank *leader)
{
	const struct rs_step *lead = leader->steps.items, *end = lead + leader->steps.count;

	RS_EACH(step, rank->steps) {
		while (lead < end && lead->number < step->number)
			lead++;
		if (lead < end && lead->number == step->number)
			step->is_margin = lead->is_margin;
	}
}

void rs_model_share_margins(struct rs_model *model)
{
	for (struct rs_attempt attempt = { 0 };
	     model->is_window && rs_model_next_attempt(model, &attempt);) {
		const struct rs_rank *leader = first_with_steps(&attempt);
		RS_EACH(rank, attempt)
			if (leader)
				follow(rank, leader);
	}
}

bool rs_attempt_own_steps(const struct rs_attempt *attempt, uint64_t *first, uint64_t *last)
{
	const struct rs_rank *leader = first_with_steps(attempt);

	*first = UINT64_MAX;
	*last = 0;
	for (size_t i = 0; leader && i < leader->steps.count; i++)
		if (!leader->steps.items[i].is_margin) {
			*first = RS_MIN(*first, leader->steps.items[i].number);
			*last = RS_MAX(*last, leader->steps.items[i].number);
		}
	return *first <= *last;
}

/*
 * Whether the steps from first to last were read whole. The first and last that were read are not.
 */
static bool covers(const struct rs_rank *rank, uint64_t first, uint64_t last)
{
	if (!rank->steps.count)
		return true;
	bool goes_on = rank->ops.count && rank->ops.items[rank->ops.count - 1].is_margin;
	uint64_t spare = rank->steps_are_inferred;
	return (!rank->unread_ops || rank->steps.items->number < first) &&
	       (!goes_on || rank->steps.items[rank->steps.count - 1].number >= last + spare);
}

bool rs_model_has_whole_steps(const struct rs_model *model, unsigned spare_steps)
{
	uint64_t first, last;

	for (struct rs_attempt attempt = { 0 }; rs_model_next_attempt(model, &attempt);) {
		if (!rs_attempt_own_steps(&attempt, &first, &last))
			continue;
		const struct rs_rank *leader = first_with_steps(&attempt);
		RS_EACH(rank, attempt)
			if ((rank == leader || last - first < MANY_STEPS) &&
			    !covers(rank, first, last + spare_steps))
				return false;
	}
	return true;
}
