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

/*
 * The rank that a file's name gives, for content that gives none: the last "rank3", "rank_3" or
 * "worker3" in it, or else that of a folder "rank3" that it lies in; or -1.
 */
int32_t rs_rank_named_in(const char *path);
/* Whether the number at `digits` is surely something else, as in "local_rank1" or "trace (1)". */
bool rs_number_is_no_rank(const char *path, const char *digits);

#endif
