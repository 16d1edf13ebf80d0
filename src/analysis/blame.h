/* blame.h - the ranks that slow the job, why, and what curing them would gain. */
#ifndef RS_ANALYSIS_BLAME_H
#define RS_ANALYSIS_BLAME_H

#include "analysis/arrivals.h"

enum rs_cause {
	RS_CAUSE_UNKNOWN,
	RS_CAUSE_HOST,
	RS_CAUSE_GPU,
	RS_CAUSE_NETWORK,
};

struct rs_straggler {
	int32_t rank;
	enum rs_cause cause;
	const char *detail; /* of a late host: "data_loader", "gc" or "other"; otherwise NULL */
	int32_t peer;       /* the far end of a slow link, or -1 */
	double gain_pct;
	bool is_masked;           /* the gain comes only once the other stragglers are cured too */
	double late_ns;           /* in a step that it hits; for a link, NAN */
	double cured_step_ns;     /* the mean step once it is cured, or NAN */
	const char *site;         /* of the call that it is most late for */
	uint8_t kind;             /* of that call */
	RS_ARRAY(uint64_t) steps; /* the numbers of those that it hits, ascending */
	size_t step_count;        /* of all that were judged */
};

struct rs_blame {
	RS_ARRAY(struct rs_straggler) stragglers; /* the worst first */
	RS_ARRAY(char *) findings;                /* in plain words, with text from the input */
	double all_cured_gain_pct;                /* NAN unless something is late */
	double free_communication_gain_pct;       /* NAN when the input cannot say */
};

/* Looks into the attempt that ran last, on all cores. NULL if it has too few times. */
struct rs_inquiry *rs_inquiry_open(const struct rs_arrivals *arrivals);
/* Closes the inquiry, which may be NULL, mostly on one core. The result borrows from the model. */
void rs_blame_init(struct rs_blame *blame, struct rs_inquiry *inquiry);
void rs_blame_fini(struct rs_blame *blame);

const char *rs_cause_name(enum rs_cause cause);

#endif
