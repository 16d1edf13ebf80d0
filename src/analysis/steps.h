/* steps.h - the training steps of one rank. Whatever needs steps asks here, not the spans. */
#ifndef RS_ANALYSIS_STEPS_H
#define RS_ANALYSIS_STEPS_H

#include "model/model.h"

struct rs_step {
	int64_t start_ns, end_ns;
	uint64_t number; /* equal on the ranks of an attempt */
};

/* Finished steps only. They ascend and do not overlap. */
struct rs_steps {
	struct rs_step *items;
	size_t count, capacity;
};

/*
 * Gives step spans to each rank that marks none, from the pattern in which its operations repeat.
 * Call it on aligned times and before any window is cut; a second call does nothing.
 */
void rs_steps_infer(struct rs_model *model);

void rs_steps_init(struct rs_steps *steps, const struct rs_rank *rank);
void rs_steps_fini(struct rs_steps *steps);

const struct rs_step *rs_steps_search(const struct rs_steps *steps, int64_t ns);

/* The step that a moment falls in, or NULL. Quickest when `guess`, which may be NULL, is right or
 * the step before. */
static inline const struct rs_step *rs_steps_find(const struct rs_steps *steps, int64_t ns,
						  const struct rs_step *guess)
{
	if (guess && ns >= guess->end_ns && guess + 1 < steps->items + steps->count)
		guess++;
	return guess && ns >= guess->start_ns && ns < guess->end_ns ? guess
								    : rs_steps_search(steps, ns);
}

#endif
