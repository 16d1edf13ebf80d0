/* numbering.h - global ranks for inputs that know only hosts, process ids and communicators. */
#ifndef RS_IMPORT_NUMBERING_H
#define RS_IMPORT_NUMBERING_H

#include "model/model.h"

/*
 * Ranks that share groups are a job, and so are all that have none. Jobs become attempts, in the
 * order given. A job keeps its numbers if each rank has its own; otherwise they are the places in a
 * group that has them all; otherwise the order of hosts and process ids, and it returns false.
 */
bool rs_number_ranks(struct rs_rank *const *ranks, size_t count);
/* For when it has returned false. The remedy may be NULL. */
void rs_warn_of_guessed_ranks(struct rs_model *model, const char *inputs, const char *remedy);

/* The N of the last "rankN", "rank_N" or "rank-N" in the text, or -1. */
int32_t rs_rank_named_in(const char *text, size_t length);

#endif
