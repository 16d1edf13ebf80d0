/*
 * A rank's helper or launcher that marks a range gets a recording too, with the rank's number or
 * none. Taken for a rank, it would pass for a restart of the job.
 */
#include "import/native/process.h"

static bool only_marks(const struct rs_rank *rank)
{
	if (rank->memberships.count || rank->ops.count)
		return false;
	RS_EACH(span, rank->spans)
		if (span->kind != RS_SPAN_RANGE && span->kind != RS_SPAN_STEP)
			return false;
	return rank->spans.count;
}

static bool lives_until(const struct rs_rank *rank, int64_t ns)
{
	return rank->ending == RS_ENDING_ALIVE || rank->last_seen_ns >= ns;
}

static bool is_helper(const struct rs_model *model, const struct rs_rank *rank)
{
	if (!only_marks(rank))
		return false;
	RS_EACH(other, model->ranks)
		if (other->host == rank->host && (rank->rank < 0 || other->rank == rank->rank) &&
		    lives_until(other, rank->began_ns) && lives_until(rank, other->began_ns) &&
		    (!only_marks(other) || (rank->rank >= 0 && other->began_ns < rank->began_ns)))
			return true;
	return false;
}

void rs_native_drop_helpers(struct rs_model *model)
{
	bool *drops = RS_NEW(bool, model->ranks.count);
	size_t kept = 0, count = model->ranks.count;

	for (size_t i = 0; i < count; i++)
		drops[i] = is_helper(model, &model->ranks.items[i]);
	for (size_t i = 0; i < count; i++) {
		if (drops[i])
			rs_rank_fini(&model->ranks.items[i]);
		else
			model->ranks.items[kept++] = model->ranks.items[i];
	}
	model->ranks.count = kept;
	free(drops);
	if (kept < count)
		rs_model_warn(model, "marks-outside-ranks",
			      "steps and ranges are left out for %zu of the processes, which ran "
			      "beside a rank and did not communicate; mark them in the ranks",
			      count - kept);
}
