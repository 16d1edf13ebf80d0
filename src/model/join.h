/* join.h - the stages of rs_model_join(), in order. */
#ifndef RS_MODEL_JOIN_H
#define RS_MODEL_JOIN_H

#include "model/model.h"

/* Gives a global rank to each rank that has none, or one that cannot be right. */
void rs_join_ranks(struct rs_model *model);
/* Numbers the attempts, and sorts the ranks by attempt and rank. */
void rs_join_attempts(struct rs_model *model);
void rs_join_settings(struct rs_model *model);
void rs_join_groups(struct rs_model *model);
void rs_join_lanes(struct rs_model *model);
/* Settles what each rank's own record says of its operations' times and states. */
void rs_join_own_ends(struct rs_model *model);
/* Moves all times onto the lowest rank's clock. */
void rs_join_clocks(struct rs_model *model);
/* Corrects, by the other members, the ends that are only lower bounds. */
void rs_join_shared_ends(struct rs_model *model);
void rs_join_message_ends(struct rs_model *model);
/* Warns of the ranks that have no data, and of the records that were lost. */
/* Gives the last attempt's ranks the errors and endings that only the job's output knows. */
void rs_join_statements(struct rs_model *model);
void rs_join_warn_of_gaps(struct rs_model *model);

/* The ranks share a launch key, and are in order of start. Each job among them gets its own key. */
void rs_join_part_rivals(struct rs_rank *ranks, size_t count);

#endif
