/* parts.h - what the files of a summary share. */
#ifndef RS_SUMMARY_PARTS_H
#define RS_SUMMARY_PARTS_H

#include "analysis/summary/summary.h"

struct rs_rank_clock {
	int32_t rank;
	double offset_ns, error_ns;
};

/* A window's report, with its pointers into the tail. */
struct rs_unpacked {
	struct rs_report report;
	RS_ARRAY(struct rs_rank_clock) clocks; /* beside the rows of ranks */
	RS_ARRAY(struct rs_warning) warnings;
};

/* The tail's groups by name, and those that only a window has. */
struct rs_known_groups {
	struct rs_map by_name; /* pointers */
	RS_ARRAY(struct rs_group *) added;
};

void rs_known_groups_init(struct rs_known_groups *groups, const struct rs_model *tail);
void rs_known_groups_fini(struct rs_known_groups *groups);

/* Call rs_unpacked_fini() whatever it returns. */
bool rs_unpack(struct rs_cursor in, struct rs_model *tail, struct rs_known_groups *groups,
	       struct rs_unpacked *window);
void rs_unpacked_fini(struct rs_unpacked *window);

/* The losses of each attempt's windows, with their shares as times until the end. */
typedef RS_ARRAY(struct rs_loss_sum *) rs_loss_sums;

/* The window's step numbers are shifted by so much. `ops` is how much of the job it stands for. */
void rs_loss_sums_add(rs_loss_sums *sums, const struct rs_losses *window, uint64_t shift,
		      uint64_t ops);
/* Gives those of the main attempt, and releases the sums. */
void rs_loss_sums_finish(rs_loss_sums *sums, struct rs_model *tail, struct rs_losses *result);

#endif
