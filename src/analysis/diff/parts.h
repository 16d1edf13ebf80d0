/* parts.h - the stages of rs_diff_init(), in order. */
#ifndef RS_ANALYSIS_DIFF_PARTS_H
#define RS_ANALYSIS_DIFF_PARTS_H

#include "analysis/diff.h"

void rs_diff_collectives(struct rs_diff *diff, const struct rs_arrivals arrivals[2]);
void rs_diff_facts(struct rs_diff *diff);

#endif
