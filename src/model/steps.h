/* steps.h - the training steps of each rank. Whatever needs steps uses these, not the spans. */
#ifndef RS_MODEL_STEPS_H
#define RS_MODEL_STEPS_H

#include "model/model.h"

/*
 * Fills each rank's steps. A rank that marks none gets them from the pattern in which its
 * operations repeat. Call it on aligned times and before any window is cut; a second call does
 * nothing.
 */
void rs_model_find_steps(struct rs_model *model);

/* For a window of a plan. The numbers of an attempt's own steps; false if it has none. */
bool rs_attempt_own_steps(const struct rs_attempt *attempt, uint64_t *first, uint64_t *last);
/* Whether the margins are wide enough for every rank to have those, and some after them. */
bool rs_model_has_whole_steps(const struct rs_model *model, unsigned spare_steps);
void rs_model_share_margins(struct rs_model *model);

/* Its parts: step spans for the ranks that have none, and one rank's steps from its spans. */
void rs_model_infer_step_spans(struct rs_model *model);
void rs_rank_bound_steps(struct rs_rank *rank);

#endif
