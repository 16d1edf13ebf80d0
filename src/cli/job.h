/* job.h - what a verb reads: one model, or for a long recording its tail and then its windows. */
#ifndef RS_CLI_JOB_H
#define RS_CLI_JOB_H

#include "analysis/diagnosis.h"
#include "analysis/summary/summary.h"
#include "cli/window.h"
#include "import/plan.h"
#include "model/models.h"

struct rs_job {
	struct rs_models models; /* each is cut as the options ask */
	struct rs_model *model;  /* all of the job, unless it is a tail */
	struct rs_model *last;   /* the latest that `models` gave */
	bool has_failed;         /* it has said why */

	const char *name;
	struct rs_window window;
	struct rs_interval extent;
	struct rs_plan plan;
	size_t first, next, end; /* of the plan's windows */
	uint64_t next_step;      /* of those that are inferred */
	int32_t stepping_attempt;
	bool has_given_any;
	struct rs_report report;    /* the latest that was lent */
	struct rs_summary *summary; /* of the windows so far */
};

/*
 * `values` are those of RS_WINDOW_OPTIONS, and `attempt` holds if they name none. It diagnoses the
 * whole attempt unless diagnosis is NULL. Says why and returns false if nothing can be read;
 * otherwise call rs_job_fini().
 */
bool rs_job_init(struct rs_job *job, const struct rs_arguments *arguments,
		 const char *const *values, int32_t attempt, struct rs_diagnosis *diagnosis);
/* Lends the report of the next model until it is called again; NULL after the last. */
const struct rs_report *rs_job_next_report(struct rs_job *job);
/* After that: lends the whole job's, unless it has failed. `shown` is `model` or `last`. */
const struct rs_report *rs_job_whole_report(struct rs_job *job, struct rs_model *shown);
void rs_job_fini(struct rs_job *job);

#endif
