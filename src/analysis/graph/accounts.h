/* accounts.h - deals one rank's time out to the parts of its steps, each moment once. */
#ifndef RS_GRAPH_ACCOUNTS_H
#define RS_GRAPH_ACCOUNTS_H

#include "analysis/graph/graph.h"

struct rs_accountant {
	double (*parts_ns)[RS_PART_COUNT]; /* by step */
	const int64_t *bounds_ns;
	size_t step, step_count;
	int64_t reached_ns;
};

/* All from where it has reached until that moment is of this part. */
static inline void rs_account_until(struct rs_accountant *accountant, int64_t until_ns,
				    enum rs_part part)
{
	while (until_ns > accountant->reached_ns && accountant->step < accountant->step_count) {
		int64_t step_end_ns = accountant->bounds_ns[accountant->step + 1];
		int64_t end_ns = RS_MIN(until_ns, step_end_ns);
		accountant->parts_ns[accountant->step][part] +=
			(double)(end_ns - accountant->reached_ns);
		accountant->reached_ns = end_ns;
		accountant->step += end_ns == step_end_ns;
	}
}

#endif
