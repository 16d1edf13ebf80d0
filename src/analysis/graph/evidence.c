#include "analysis/graph/build.h"

void rs_evidence_of_work_init(struct rs_evidence_of_work *evidence, const struct rs_rank *rank)
{
	struct rs_intervals *sets[RS_SPAN_KIND_COUNT] = {
		[RS_SPAN_KERNEL] = &evidence->kernels, [RS_SPAN_COPY] = &evidence->kernels,
		[RS_SPAN_WAIT] = &evidence->waits,     [RS_SPAN_DATA_LOADER] = &evidence->loading,
		[RS_SPAN_GC] = &evidence->collecting,
	};

	*evidence = (struct rs_evidence_of_work){ 0 };
	RS_EACH(span, rank->spans)
		if (span->kind < RS_SPAN_KIND_COUNT && sets[span->kind] &&
		    span->start_ns != RS_NO_TIME && span->end_ns != RS_NO_TIME)
			rs_intervals_add(sets[span->kind], span->start_ns, span->end_ns);
	rs_intervals_settle(&evidence->kernels);
	rs_intervals_settle(&evidence->waits);
	rs_intervals_settle(&evidence->loading);
	rs_intervals_settle(&evidence->collecting);
}

void rs_evidence_of_work_fini(struct rs_evidence_of_work *evidence)
{
	rs_intervals_fini(&evidence->kernels);
	rs_intervals_fini(&evidence->waits);
	rs_intervals_fini(&evidence->loading);
	rs_intervals_fini(&evidence->collecting);
}
