/* stacks.h - where the ranks' threads were at one moment, with those that agree as one group. */
#ifndef RS_ANALYSIS_STACKS_H
#define RS_ANALYSIS_STACKS_H

#include "model/model.h"

struct rs_stack_group {
	RS_ARRAY(int32_t) ranks;      /* ascending */
	const struct rs_frame *frame; /* ends in a system call only if all of them are in that */
	enum rs_thread_role role;
	int64_t still_ns; /* the least for which any of them had been there */
	const char
		*exception; /* if the frames are those of an exception that ended them; or NULL */
};

/* The main threads' first, and of those the rarest. */
typedef RS_ARRAY(struct rs_stack_group) rs_stack_groups;

/* Takes the last that was seen by `at_ns`. A rank that had raised by then shows its traceback. */
rs_stack_groups rs_group_stacks(const struct rs_attempt *attempt, int64_t at_ns,
				bool takes_every_thread);
/* From a log: the tracebacks of the calls that timed out. */
rs_stack_groups rs_group_timeouts(const struct rs_statements *statements);
void rs_stack_groups_fini(rs_stack_groups *groups);

/* The main thread's last sample by then, or NULL. */
const struct rs_stack_sample *rs_rank_stack_at(const struct rs_rank *rank, int64_t at_ns);
/* From when its thread had been in the same Python frames. */
int64_t rs_rank_still_since_ns(const struct rs_rank *rank, const struct rs_stack_sample *sample);

#endif
