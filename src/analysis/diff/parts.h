/* parts.h - the stages of a diff, in order. */
#ifndef RS_ANALYSIS_DIFF_PARTS_H
#define RS_ANALYSIS_DIFF_PARTS_H

#include "analysis/diff.h"

struct rs_diff_matcher *rs_diff_matcher_create(struct rs_diff *diff);
void rs_diff_matcher_close(struct rs_diff_matcher *matcher);
void rs_diff_collectives(struct rs_diff *diff);
void rs_diff_facts(struct rs_diff *diff);

#endif
