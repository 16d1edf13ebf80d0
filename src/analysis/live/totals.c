#include <string.h>

#include "analysis/live_totals.h"

/* The rise in a process's count since the last reading. `now` sums its ranks in this reading. */
static uint64_t gain(struct rs_map *counted, struct rs_map *now, uint64_t process, uint64_t count)
{
	uint64_t sum = *rs_map_at(now, process) += count, *before = rs_map_at(counted, process);
	uint64_t gained = sum > *before ? sum - *before : 0;

	*before += gained;
	return gained;
}

void rs_live_totals_add(struct rs_live_totals *totals, const struct rs_model *model)
{
	struct rs_map ops = { 0 }, lost = { 0 };

	RS_EACH(rank, model->ranks) {
		uint64_t process = rank->path ? rs_hash_bytes(rank->path, strlen(rank->path)) : 0;

		totals->ops += gain(&totals->counted_ops, &ops, process,
				    rank->ops.count + rs_rank_lost_ops(rank));
		totals->lost_ops +=
			gain(&totals->counted_lost_ops, &lost, process,
			     rank->lost[RS_LOST_OPS_OVERWRITTEN] + rank->lost[RS_LOST_OPS_NO_SLOT]);
	}
	rs_map_fini(&ops);
	rs_map_fini(&lost);
}

void rs_live_totals_fini(struct rs_live_totals *totals)
{
	rs_map_fini(&totals->counted_ops);
	rs_map_fini(&totals->counted_lost_ops);
}
