/* by_rank.h - the report's section with a row for each global rank, its attempts summed. */
#ifndef RS_TABLES_BY_RANK_H
#define RS_TABLES_BY_RANK_H

#include "analysis/arrivals.h"
#include "base/intervals.h"
#include "model/model.h"

struct rs_rank_row {
	const struct rs_rank *latest; /* its last attempt: rank, host, pid, ending, clock */
	uint32_t attempts;
	uint64_t ops, in_flight, lost_ops;
	uint64_t lost[RS_LOST_COUNT];
	uint64_t by_state[RS_STATE_COUNT], by_source[RS_SOURCE_COUNT];
	double comm_ns, compute_ns, overlap_ns, idle_ns; /* NAN when no attempt has the facts */
	double copy_ns;                                  /* likewise; in which only copies ran */
	double wait_ns, transfer_ns; /* likewise; waiting beside a transfer counts as transfer */
	struct rs_interval extent;   /* as rs_rank_extent() */
};

struct rs_by_rank {
	RS_ARRAY(struct rs_rank_row) rows; /* ascending */
};

void rs_by_rank_init(struct rs_by_rank *section, const struct rs_arrivals *arrivals);
void rs_rank_row_add_window(struct rs_rank_row *row, const struct rs_rank_row *later);
void rs_by_rank_fini(struct rs_by_rank *section);

#endif
