/* diff.h - what changed from one run to another, told apart from noise. */
#ifndef RS_ANALYSIS_DIFF_H
#define RS_ANALYSIS_DIFF_H

#include "analysis/diff/change.h"
#include "analysis/report.h"

/* Arrays of two hold run A, then run B. Strings are lent by the models. */

/* The operations of one kind and size in the groups that have one role. */
struct rs_diff_row {
	const char *role, *backend;
	uint8_t kind;
	uint64_t bytes;  /* RS_NO_BYTES for all-to-alls, whose sizes follow the data */
	uint64_t ops[2]; /* of all ranks, after warming up */
	const char *algorithm[2], *protocol[2];
	struct rs_change duration, transfer;
	double weight_ns; /* how much more or less time all of them took; rows sort by it */
};

struct rs_diff_fact {
	const char *section; /* "job", "setting" or "version" */
	const char *key;
	const char *values[2]; /* those of all ranks, joined; NULL when none has it */
};

/* What one kind of loss costs a mean step. */
struct rs_loss_change {
	enum rs_loss_kind kind;
	double ns[2], shares[2];
	const struct rs_loss *worst[2]; /* or NULL */
	bool differs;                   /* by enough to help explain a changed step time */
};

struct rs_diff {
	struct rs_model *models[2];
	size_t steps[2]; /* compared */
	struct rs_change step_time;
	const struct rs_losses *losses[2];
	RS_ARRAY(struct rs_loss_change)
	loss_changes; /* the greatest first; none unless both runs replay */
	RS_ARRAY(struct rs_diff_row) rows;
	RS_ARRAY(struct rs_diff_fact) facts; /* only those that differ */
	struct rs_diff_matcher *matcher;     /* the rows' times */
};

/* Each model holds one attempt, or its tail, and outlives the diff. */
void rs_diff_init(struct rs_diff *diff, struct rs_model *a, struct rs_model *b);
/* Takes the operations of a whole run, or of each of its windows in turn. */
void rs_diff_add_ops(struct rs_diff *diff, int run, const struct rs_arrivals *arrivals);
/* The runs' reports outlive the diff too. */
void rs_diff_finish(struct rs_diff *diff, const struct rs_report *const reports[2]);
void rs_diff_fini(struct rs_diff *diff);

/* Whether its algorithm or its protocol changed. */
bool rs_diff_row_changed_method(const struct rs_diff_row *row);
/* Whether that or its time changed, or only one run has it. */
bool rs_diff_row_differs(const struct rs_diff_row *row);

#endif
