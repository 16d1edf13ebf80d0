/* activity.h - when one rank communicated and when it computed, as settled sets of time. */
#ifndef RS_ANALYSIS_ACTIVITY_H
#define RS_ANALYSIS_ACTIVITY_H

#include "analysis/intervals.h"
#include "model/model.h"

struct rs_activity {
	/* Without GPU kernels, comm is the timed operations and the other sets are empty. */
	bool has_kernels;
	struct rs_intervals comm, compute;
	struct rs_intervals busy; /* both of them, and copies */
};

void rs_activity_init(struct rs_activity *activity, const struct rs_rank *rank);
void rs_activity_fini(struct rs_activity *activity);

/* From the first to the last moment of an operation or span. RS_NO_TIME twice if there is none. */
struct rs_interval rs_rank_extent(const struct rs_rank *rank);
/* Stretches an extent, which may be RS_NO_TIME twice, over a moment, which may be RS_NO_TIME. */
static inline void rs_extent_cover(struct rs_interval *extent, int64_t ns)
{
	if (ns != RS_NO_TIME && (extent->start_ns == RS_NO_TIME || ns < extent->start_ns))
		extent->start_ns = ns;
	extent->end_ns = RS_MAX(extent->end_ns, ns);
}

#endif
