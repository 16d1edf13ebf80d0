/* checkpoints.h - when a rank was seen to save, by its ranges' names and by its stacks. */
#ifndef RS_TABLES_CHECKPOINTS_H
#define RS_TABLES_CHECKPOINTS_H

#include "model/model.h"

/* A settled set, which the caller releases. Of a stack it has only the instant of the sample. */
struct rs_intervals rs_find_checkpoints(const struct rs_rank *rank);

#endif
