/* parts.h - the stages of rs_diff_init(), in order. */
#ifndef RS_ANALYSIS_DIFF_PARTS_H
#define RS_ANALYSIS_DIFF_PARTS_H

#include "analysis/diff.h"

void rs_diff_collectives(struct rs_diff *diff);
void rs_diff_facts(struct rs_diff *diff);
void rs_diff_findings(struct rs_diff *diff);

#endif
