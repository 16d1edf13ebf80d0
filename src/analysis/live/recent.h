/* recent.h - the part of the live view that looks back over a window. */
#ifndef RS_ANALYSIS_LIVE_RECENT_H
#define RS_ANALYSIS_LIVE_RECENT_H

#include "analysis/live.h"

/* Call it last, as it cuts the model. */
void rs_live_measure(struct rs_live *live, struct rs_model *model);

#endif
