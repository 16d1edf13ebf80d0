/* report.h - all that `ringside report` says. */
#ifndef RS_ANALYSIS_REPORT_H
#define RS_ANALYSIS_REPORT_H

#include "analysis/losses.h"
#include "analysis/tables/by_collective.h"
#include "analysis/tables/by_rank.h"
#include "analysis/tables/by_site.h"
#include "analysis/tables/by_step.h"
#include "analysis/tables/goodput.h"
#include "analysis/tables/in_kernels.h"
#include "analysis/tables/overlap.h"

/*
 * The sections, as they are shown: each one's name, and its member below. A section has a struct
 * rs_NAME, rs_NAME_init() and rs_NAME_fini() here, and rs_NAME_write() in export/tables/.
 */
#define RS_REPORT_SECTIONS(SECTION)                                                                \
	SECTION(losses, losses)                                                                    \
	SECTION(by_rank, ranks)                                                                    \
	SECTION(by_step, steps)                                                                    \
	SECTION(by_collective, collectives)                                                        \
	SECTION(by_site, sites)                                                                    \
	SECTION(overlap, overlap)                                                                  \
	SECTION(in_kernels, in_kernels)

struct rs_report {
	const struct rs_model *model;
	struct rs_arrivals arrivals;
#define MEMBER(name, member) struct rs_##name member;
	RS_REPORT_SECTIONS(MEMBER)
#undef MEMBER
	/* Of the whole job, so a window has neither. */
	struct rs_history history;
	struct rs_goodput goodput;
};

/* The model is joined, has its steps, and outlives the report. */
void rs_report_init(struct rs_report *report, const struct rs_model *model);
/* Its last part, for a report that is merged: needs the sections, and the goodput's attempts. */
void rs_report_conclude(struct rs_report *report, const struct rs_model *model);
void rs_report_fini(struct rs_report *report);

#endif
