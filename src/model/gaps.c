/* What the model lacks, said once for all ranks. */
#include "base/text.h"
#include "model/join.h"

typedef RS_ARRAY(int32_t) rank_list;

static void warn_of_missing_ranks(struct rs_model *model, const struct rs_attempt *attempt)
{
	rank_list missing = { 0 };

	for (int32_t rank = 0; rank < attempt->world_size; rank++)
		if (!rs_attempt_rank(attempt, rank))
			*RS_PUSH(missing) = rank;
	if (missing.count && !(attempt->items->is_logged && model->statements.all.count))
		rs_model_warn(model, "missing-ranks",
			      "no data from %s of %d%s: ended before communicating, was not "
			      "recorded, or wrote to a "
			      "folder on another node; give all nodes' folders together",
			      rs_human_ranks(missing.items, missing.count).text,
			      attempt->world_size,
			      attempt->count == model->ranks.count
				      ? ""
				      : rs_model_format(model, " in attempt %d", attempt->number));
	RS_CLEAR(missing);
}

static void warn_of_loss(struct rs_model *model, enum rs_lost loss)
{
	static const struct {
		const char *code, *what;
	} words[RS_LOST_COUNT] = {
		[RS_LOST_OPS_OVERWRITTEN] = { "lost-records",
					      "operations were overwritten before they were "
					      "written out; raise the ring's size (--memory) or "
					      "use a faster folder" },
		[RS_LOST_OPS_NO_SLOT] = { "lost-records",
					  "operations found the ring full of others in flight; "
					  "raise its size (--memory)" },
		[RS_LOST_OPS_DISK_LIMIT] = { "lost-records",
					     "of the oldest operations were dropped to stay within "
					     "the disk limit; raise it (--disk) to keep more" },
		[RS_LOST_OPS_DAMAGED] = { "lost-records",
					  "operations are in files that are damaged or missing, "
					  "and a straggler may go unnamed; "
					  "copy the recording again" },
		[RS_LOST_SPANS] = { "lost-spans", "spans were dropped; raise the ring's size "
						  "(--memory) or the disk limit (--disk)" },
		[RS_LOST_DEVICE_SPANS] = { "lost-device-spans",
					   "spans inside kernels overflowed their tracks or lacked "
					   "a "
					   "begin or an end; choose fewer names "
					   "(RINGSIDE_DEVICE_SPANS) or raise --memory" },
		[RS_LOST_NAMES] = { "lost-names", "names or groups did not fit; raise the disk "
						  "limit (--disk), or use fewer distinct names" },
		[RS_LOST_GPU_RECORDS] = { "lost-gpu-events",
					  "kernels or copies came faster than they could be kept, "
					  "or with impossible times, and are left out; trace a "
					  "shorter window (--gpu-steps)" },
		[RS_LOST_STALE_SAMPLES] = { "stale-gpu-times",
					    "GPU samples from NCCL failed their checks and were "
					    "not used; other channels or the proxy time those "
					    "operations" },
	};
	rank_list ranks = { 0 };
	uint64_t total = 0;

	for (struct rs_attempt attempt = { 0 }; rs_model_next_attempt(model, &attempt);
	     ranks.count = total = 0) {
		RS_EACH(rank, attempt)
			if (rank->lost[loss] && !rank->is_dump) {
				*RS_PUSH(ranks) = rank->rank;
				total += rank->lost[loss];
			}
		if (total)
			rs_model_warn(model, words[loss].code, "on %s, %llu %s",
				      rs_human_ranks(ranks.items, ranks.count).text,
				      (unsigned long long)total, words[loss].what);
	}
	RS_CLEAR(ranks);
}

static void warn_of_drift(struct rs_model *model, const struct rs_attempt *attempt)
{
	rank_list ranks = { 0 };
	uint64_t total = 0;

	RS_EACH(rank, *attempt)
		if (rank->drifted_ops) {
			*RS_PUSH(ranks) = rank->rank;
			total += rank->drifted_ops;
		}
	if (total)
		rs_model_warn(
			model, "stale-gpu-times",
			"on %s, %llu operations have no times, as NCCL gave them those of other "
			"operations; a new recording on NVIDIA's driver does not rely on NCCL's",
			rs_human_ranks(ranks.items, ranks.count).text, (unsigned long long)total);
	RS_CLEAR(ranks);
}

void rs_join_warn_of_gaps(struct rs_model *model)
{
	for (struct rs_attempt attempt = { 0 }; rs_model_next_attempt(model, &attempt);) {
		warn_of_missing_ranks(model, &attempt);
		warn_of_drift(model, &attempt);
	}
	for (enum rs_lost loss = 0; loss < RS_LOST_COUNT; loss++)
		warn_of_loss(model, loss);
}
