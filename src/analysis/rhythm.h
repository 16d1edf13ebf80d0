/* rhythm.h - the period in which one rank repeats its operations. Linear in their number. */
#ifndef RS_ANALYSIS_RHYTHM_H
#define RS_ANALYSIS_RHYTHM_H

#include "model/model.h"

struct rs_places {
	uint32_t *items;
	size_t count, capacity;
};

struct rs_rhythm {
	/* Indexes of the operations that make up the pattern: no start-up, logging or the like. */
	struct rs_places steady;
	struct rs_places beats; /* places in `steady`, one at the same point of each period */
	uint32_t period;        /* the usual distance between beats; 0 when nothing repeats */
};

void rs_rhythm_init(struct rs_rhythm *rhythm, const struct rs_rank *rank);
void rs_rhythm_fini(struct rs_rhythm *rhythm);

#endif
