/* live_folds.h - the ranks of a live view in the order of interest, with like ones in one row. */
#ifndef RS_ANALYSIS_LIVE_FOLDS_H
#define RS_ANALYSIS_LIVE_FOLDS_H

#include "analysis/live.h"

struct rs_fold {
	rs_rank_list ranks;
	/*
	 * With the greatest age, the least step, mean shares, and NULL or none where they differ.
	 */
	struct rs_live_rank all;
	size_t host_count, group_count;
};

typedef RS_ARRAY(struct rs_fold) rs_folds;

/* Unless `folds`, each rank with data has a row of its own. Those with none always share one. */
rs_folds rs_live_fold(const struct rs_live *live, bool folds);
void rs_folds_fini(rs_folds *folds);

#endif
