/* goodput.h - how each attempt ended, and how much of the job's time went in steps that counted. */
#ifndef RS_TABLES_GOODPUT_H
#define RS_TABLES_GOODPUT_H

#include "analysis/diagnosis.h"
#include "analysis/tables/history.h"

enum rs_use {
	RS_USE_USEFUL,
	RS_USE_START_UP,
	RS_USE_CHECKPOINTS,
	RS_USE_HANGING,  /* from its last step until it ended, where it did not end well */
	RS_USE_GAP,      /* since the attempt before */
	RS_USE_REPEATED, /* in steps that a later attempt did again */
	RS_USE_OTHER,    /* shutting down, and steps of which nothing is kept */
	RS_USE_COUNT
};

struct rs_attempt_row {
	struct rs_attempt attempt;
	struct rs_model *view; /* of that attempt alone; it borrows all that it has */
	struct rs_diagnosis diagnosis;
	struct rs_interval time;
	uint64_t steps, repeated_steps;
	uint64_t first_step; /* by the job's own numbers, or RS_NO_STEP */
	double ns[RS_USE_COUNT];
};

struct rs_faulty_host {
	const char *host;
	RS_ARRAY(int32_t) attempts;
	bool is_excluded; /* it was at fault more than once, and the job has others */
};

struct rs_goodput {
	RS_ARRAY(struct rs_attempt_row) attempts; /* none for a model that was cut */
	RS_ARRAY(struct rs_faulty_host) hosts;    /* the most often at fault first */
	double total_ns, ns[RS_USE_COUNT];        /* the total is NAN without steps or times */
	bool knows_repeats;                       /* each later attempt says where it resumed */
};

/* Judges the attempts; the second then deals out their time. */
void rs_goodput_init(struct rs_goodput *goodput, const struct rs_model *model);
void rs_goodput_account(struct rs_goodput *goodput, const struct rs_history *history);
void rs_goodput_fini(struct rs_goodput *goodput);

/* What one unbroken attempt would not have spent. */
double rs_goodput_restarts_ns(const struct rs_goodput *goodput);

#endif
