/* link.h - the stages of rs_model_link(), in order. */
#ifndef RS_MODEL_LINK_H
#define RS_MODEL_LINK_H

#include "model/model.h"

/* Gives a global rank to each rank that has none, or one that cannot be right. */
void rs_link_ranks(struct rs_model *model);
/* Numbers the attempts, and sorts the ranks by attempt and rank. */
void rs_link_attempts(struct rs_model *model);
void rs_link_settings(struct rs_model *model);
void rs_link_groups(struct rs_model *model);
void rs_link_lanes(struct rs_model *model);
/* Settles what each rank's own record says of its operations' times and states. */
void rs_link_own_ends(struct rs_model *model);
/* Moves all times onto the lowest rank's clock. */
void rs_link_clocks(struct rs_model *model);
/* Corrects, by the other members, the ends that are only lower bounds. */
void rs_link_shared_ends(struct rs_model *model);
void rs_link_message_ends(struct rs_model *model);
/* Warns of the ranks that have no data, and of the records that were lost. */
/* Gives the last attempt's ranks the errors and endings that only the job's output knows. */
void rs_link_statements(struct rs_model *model);
void rs_link_warn_of_gaps(struct rs_model *model);

/* The ranks share a launch key, and are in order of start. Each job among them gets its own key. */
void rs_link_part_rivals(struct rs_rank *ranks, size_t count);

#endif
