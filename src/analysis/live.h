/* live.h - a job as it is now, and over its last moments: what `top` and Prometheus show. */
#ifndef RS_ANALYSIS_LIVE_H
#define RS_ANALYSIS_LIVE_H

#include "analysis/diagnosis.h"
#include "analysis/losses.h"

/* What a rank means to the job, the most interesting first. */
enum rs_role {
	RS_ROLE_CULPRIT,
	RS_ROLE_TROUBLED, /* stopped, or ended badly */
	RS_ROLE_LATE,
	RS_ROLE_BLOCKED,
	RS_ROLE_ORDINARY,
	RS_ROLE_UNRECORDED,
};

/* Sums over finished operations. */
struct rs_traffic {
	uint64_t ops, timed_ops;
	double ns;
	double bus_bytes, bus_ns; /* of those that have a bandwidth */
};

/* Here and below, an unknown figure is NAN. */
struct rs_live_rank {
	int32_t rank;
	enum rs_role role;
	const char *host;
	uint8_t ending;
	int32_t status;
	bool is_stopped; /* alive, but its heart does not beat */

	/*
	 * Its oldest operation in flight, or else its last. The group is NULL if it has made none.
	 */
	const struct rs_group *group;
	const char *site;
	uint64_t bytes;
	uint32_t seq;
	uint8_t kind, state;
	bool is_inside;   /* that operation */
	uint8_t activity; /* otherwise: connecting, the data loader or gc; or RS_SPAN_KIND_COUNT */
	double age_ns;    /* of the operation or the activity, or else since the last operation */
	double step;      /* the last that it marked */
	double readings[RS_METRIC_COUNT]; /* the latest, of its worst device */

	/* Over the window. */
	struct rs_traffic traffic;
	double comm_share;
	double wait_share;                    /* for members of which there is data */
	const struct rs_straggler *straggler; /* or NULL */
};

struct rs_live {
	const struct rs_model *model;
	int32_t attempt, world_size;
	RS_ARRAY(struct rs_live_rank) ranks; /* those with data, ascending */
	size_t alive_count;
	struct rs_diagnosis diagnosis;
	bool is_stalled;
	double stall_ns; /* the longest wait of a stalled job; otherwise 0 */
	double step;     /* the least of the ranks' */

	double window_ns; /* up to now, or to the last operation of a job that is over */
	double steps_per_second;
	struct rs_traffic traffic, by_kind[RS_KIND_COUNT]; /* of all ranks */
	struct rs_losses losses;
};

/* Describes the last attempt. It cuts the model down to the window, and borrows from it. */
void rs_live_init(struct rs_live *live, struct rs_model *model);
void rs_live_fini(struct rs_live *live);

/* Bus bandwidth over the operations' whole duration, in GB/s. */
double rs_traffic_gbs(const struct rs_traffic *traffic);
void rs_traffic_add(struct rs_traffic *sum, const struct rs_traffic *part);

#endif
