/* progress.h - tells cheaply whether a job still communicates, from its processes' state files. */
#ifndef RS_SUPERVISOR_PROGRESS_H
#define RS_SUPERVISOR_PROGRESS_H

#include "base/map.h"
#include "supervisor/setup.h"

struct rs_progress_mark {
	char *folder;
	bool has_origin;   /* the next three have been read */
	bool is_own;       /* it was started under this `run` */
	bool is_unclaimed; /* or under no `run` that it knows of */
	uint64_t launch;
	uint64_t latest_ticks; /* of any event of an operation */
	uint64_t ops;          /* the most that it was seen to have begun */
	uint64_t ops_now;
};

/* Set the first two, and zero the rest. */
struct rs_progress {
	const struct rs_setup *setup;
	int64_t since_ns; /* a process last heard of before this Unix time is an earlier job's */
	RS_ARRAY(struct rs_progress_mark) marks;
	struct rs_map places; /* in marks, by the hash of the folder's name */
	struct rs_map own_launches;
	size_t last_mover;
};

/* Watches a process that has announced itself, wherever its folder is. */
void rs_progress_add(struct rs_progress *progress, const char *folder);
/* Whether the process is part of this job: other jobs may use the same folder. */
bool rs_progress_includes(const struct rs_progress *progress, const struct rs_progress_mark *mark);
/*
 * True if, since the last call, a process of this job has appeared, begun or ended connecting, or
 * begun, advanced or ended an operation. While the job is busy it reads one process only.
 */
bool rs_progress_poll(struct rs_progress *progress);
/* Names the point at which a quiet job stands, alike for all who watch its folder. */
uint64_t rs_progress_point(const struct rs_progress *progress);
void rs_progress_fini(struct rs_progress *progress);

#endif
