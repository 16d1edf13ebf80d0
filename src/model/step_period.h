/* step_period.h - the period in which one rank repeats its operations. Linear in their number. */
#ifndef RS_MODEL_STEP_PERIOD_H
#define RS_MODEL_STEP_PERIOD_H

#include "model/model.h"

struct rs_places {
	uint32_t *items;
	size_t count, capacity;
};

struct rs_step_period {
	/* Indexes of the operations that make up the pattern: no start-up, logging or the like. */
	struct rs_places steady;
	struct rs_places anchors; /* places in `steady`, one at the same point of each period */
	uint32_t period;          /* the usual distance between anchors; 0 when nothing repeats */
};

void rs_step_period_init(struct rs_step_period *pattern, const struct rs_rank *rank);
void rs_step_period_fini(struct rs_step_period *pattern);

#endif
