/* report.h - all that `ringside report` says. A section is a module of its own and a member here.
 */
#ifndef RS_ANALYSIS_REPORT_H
#define RS_ANALYSIS_REPORT_H

#include "analysis/arrivals.h"
#include "analysis/blame.h"
#include "analysis/by_collective.h"
#include "analysis/by_rank.h"
#include "analysis/by_site.h"
#include "analysis/by_step.h"
#include "analysis/in_kernels.h"
#include "analysis/overlap.h"

struct rs_report {
	const struct rs_model *model;
	struct rs_blame blame;
	struct rs_arrivals arrivals;
	struct rs_by_rank ranks;
	struct rs_by_collective collectives;
	struct rs_by_step steps;
	struct rs_by_site sites;
	struct rs_in_kernels in_kernels;
	struct rs_overlap overlap;
};

/* The model is linked and outlives the report. Sections may add warnings to it. */
void rs_report_init(struct rs_report *report, struct rs_model *model);
void rs_report_fini(struct rs_report *report);

#endif
