/*
 * overview.h - the timeline's coarse level: the run cut into equal bins. Every bin has the shares
 * of time by activity. Only the stretches chosen for detail have their operations and spans too.
 */
#ifndef RS_EXPORT_HTML_OVERVIEW_H
#define RS_EXPORT_HTML_OVERVIEW_H

#include "export/html/parts.h"

#define RS_BINS 2048

struct rs_overview {
	struct rs_page *page;
	uint64_t bin_ns;
	struct rs_interval *details; /* ascending and apart */
	size_t detail_count;
	int64_t worst_ns; /* the middle of the latest step, or RS_NO_TIME */
};

void rs_overview_init(struct rs_overview *overview, struct rs_page *page);
void rs_overview_fini(struct rs_overview *overview);
bool rs_overview_has_detail(const struct rs_overview *overview, struct rs_interval time);
/* The keys "waiting", "transfer", "unsplit", "open" and "compute": a letter for each bin. */
void rs_overview_put_shares(const struct rs_overview *overview, const struct rs_rank *rank);

/* What the timeline draws of each; a start of RS_NO_TIME for nothing. */
struct rs_interval rs_page_op_time(const struct rs_page *page, const struct rs_rank *rank,
				   const struct rs_op *op);
struct rs_interval rs_page_span_time(const struct rs_page *page, const struct rs_rank *rank,
				     const struct rs_span *span);

#endif
