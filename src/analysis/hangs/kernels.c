/* Where kernels stand. One may run long or idle by design, so this is no verdict. */
#include "analysis/hangs/context.h"

/* A communication kernel that waits is a victim, of which its operation already tells. */
static void add_unfinished(struct rs_hang_context *hang, const struct rs_rank *rank)
{
	RS_EACH(span, rank->spans) {
		if ((span->kind != RS_SPAN_KERNEL && span->kind != RS_SPAN_COPY) ||
		    span->end_ns != RS_NO_TIME || span->start_ns == RS_NO_TIME ||
		    rs_elapsed_ns(span->start_ns, rank->last_seen_ns) <=
			    (uint64_t)hang->patience_ns)
			continue;
		struct rs_span *kernel =
			&rs_add_evidence(hang, RS_EVIDENCE_KERNEL, RS_ONE_RANK(rank->rank))->kernel;
		*kernel = *span;
		kernel->end_ns = rank->last_seen_ns;
	}
}

void rs_add_kernels(struct rs_hang_context *hang)
{
	rs_in_kernels_init_open(&hang->diagnosis->kernels, &hang->attempt);
	RS_EACH(open, hang->diagnosis->kernels.open)
		if (open->open_ns > (double)hang->patience_ns)
			rs_add_evidence(hang, RS_EVIDENCE_BLOCKS, RS_ONE_RANK(open->rank))->blocks =
				open;
	RS_EACH(rank, hang->attempt)
		add_unfinished(hang, rank);
}
