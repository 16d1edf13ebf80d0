#include "analysis/tables/step_runs.h"

#include <math.h>

static void join(struct rs_step_run *run, const struct rs_step_run *next)
{
	run->count += next->count;
	run->time.end_ns = next->time.end_ns;
	run->total_ns += next->total_ns;
	run->longest_ns = fmax(run->longest_ns, next->longest_ns);
	run->wait_ns += next->wait_ns;
	run->checkpoint_ns += next->checkpoint_ns;
	run->late_rank = run->late_rank == next->late_rank ? run->late_rank : -1;
	run->cause = run->cause == next->cause ? run->cause : 0;
	run->troubles &= next->troubles;
}

void rs_step_runs_coarsen(rs_step_runs *runs, size_t most)
{
	uint64_t steps = 0;
	size_t kept = 0;

	RS_EACH(run, *runs)
		steps += run->count;
	uint64_t length = (steps + most - 1) / most;
	RS_EACH(run, *runs) {
		struct rs_step_run *last = kept ? &runs->items[kept - 1] : NULL;
		if (last && last->count < length && last->attempt == run->attempt &&
		    last->has_detail == run->has_detail)
			join(last, run);
		else
			runs->items[kept++] = *run;
	}
	runs->count = kept;
}
