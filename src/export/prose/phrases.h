/* phrases.h - how a diagnosis speaks of ranks, calls and places. */
#ifndef RS_EXPORT_PROSE_PHRASES_H
#define RS_EXPORT_PROSE_PHRASES_H

#include "analysis/diagnosis.h"
#include "base/text.h"

struct rs_phrase rs_capitalised(struct rs_phrase phrase);
struct rs_phrase rs_say_ranks(const rs_rank_list *ranks);
/* "rank 3 (node3, pid 4121)", or for several "ranks 8-15 (node1)". */
struct rs_phrase rs_say_who(const struct rs_attempt *attempt, const rs_rank_list *ranks);
/* "all_reduce #5 on group tp [2,3]"; for a message, as its other end would call it if asked. */
struct rs_phrase rs_say_call(const struct rs_made_call *call, bool other_end);
/* With its site. */
struct rs_phrase rs_say_call_at(const struct rs_made_call *call);
/* "all_reduce #5 with 4096 bytes of float32 at train.py:88" */
struct rs_phrase rs_say_arguments(const struct rs_made_call *call, bool with_number);
struct rs_phrase rs_say_ending(const struct rs_rank *rank);
/* "at train.py:88", "in its data loader", or empty. */
struct rs_phrase rs_say_whereabouts(const struct rs_whereabouts *seen);
struct rs_phrase rs_say_stop(const struct rs_stopped_link *stop);
struct rs_phrase rs_say_blocks(const struct rs_open_tracks *open);
/* "all_reduce > wait" */
struct rs_phrase rs_say_open_names(const struct rs_open_tracks *open);
/* How much of an error's message says what happened, without a full stop. */
int rs_gist_length(const char *message);
/* "step (train.py:88)", or "the system call read, on /data/x" */
struct rs_phrase rs_say_frame(const struct rs_frame *frame);
/* The user's line, the function of someone else's that it is in, and the file that it waits for. */
struct rs_phrase rs_say_place(const struct rs_frame *frame);
/* "its GPU 0000:1b:00.0 ran at 1110 MHz against 1980, for heat" */
struct rs_phrase rs_say_condition(const struct rs_condition *condition);

#endif
