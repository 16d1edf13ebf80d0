/* details.h - what a viewer shows about a selected slice. */
#ifndef RS_EXPORT_TIMELINE_DETAILS_H
#define RS_EXPORT_TIMELINE_DETAILS_H

#include "analysis/arrivals.h"
#include "export/timeline/timeline.h"

/* Each adds what is known to the slice's details. */
void rs_slice_describe_op(struct rs_slice *slice, const struct rs_arrivals *arrivals,
			  const struct rs_rank *rank, const struct rs_op *op);
void rs_slice_describe_span(struct rs_slice *slice, const struct rs_model *model,
			    const struct rs_rank *rank, const struct rs_span *span);

#endif
