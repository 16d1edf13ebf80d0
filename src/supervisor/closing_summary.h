/*
 * closing_summary.h - the last lines of `run`. They need the folder, so the finalizer prints them.
 */
#ifndef RS_SUPERVISOR_CLOSING_SUMMARY_H
#define RS_SUPERVISOR_CLOSING_SUMMARY_H

#include "base/map.h"
#include "supervisor/setup.h"

struct rs_closing_summary {
	const struct rs_setup *setup;
	RS_ARRAY(char *) folders; /* of this job's processes */
	struct rs_map seen;       /* the names of those, and of what earlier jobs left */
	bool job_failed;          /* so it ends with a diagnosis */
};

/* Call it before the job starts. */
void rs_closing_summary_init(struct rs_closing_summary *summary, const struct rs_setup *setup);
void rs_closing_summary_fini(struct rs_closing_summary *summary);
/* Counts a process's folder as this job's. */
void rs_closing_summary_add(struct rs_closing_summary *summary, const char *folder);
/* Of a job with several wrappers, the lowest speaks; the others only when something is amiss. */
void rs_closing_summary_print(struct rs_closing_summary *summary);

#endif
