/* job.h - a simulated job. Times are true nanoseconds since its launch, on no host's clock. */
#ifndef GENERATOR_JOB_H
#define GENERATOR_JOB_H

#include "base/map.h"
#include "base/memory.h"
#include "format/vocabulary.h"
#include "settings.h"

#define NEVER INT64_MAX
#define US ((int64_t)1000)
#define MS ((int64_t)1000000)

/* Every rank is in one group of each role. */
enum role {
	ROLE_WORLD,
	ROLE_TENSOR,
	ROLE_PIPELINE,
	ROLE_DATA,
	ROLE_EXPERT, /* the same members as ROLE_DATA */
	ROLE_COUNT
};

struct group {
	int32_t first, stride, size;
	int32_t index; /* of the rank that asked */
};

struct op {
	int64_t enqueue_ns, start_ns, end_ns; /* each NEVER until it happens */
	int64_t met_ns;                       /* when the last member came, or 0 */
	struct op *next_arrived;
	int64_t work_ns; /* computed before it; on the side stream, then the time when that is done
			  */
	uint32_t bytes, seq;
	int32_t rank, step;
	int16_t toward; /* of a send or receive: the next stage, 1, or the one before, -1 */
	uint8_t kind, role, site;
	bool is_on_side; /* overlaps the compute stream */
	bool joins_side; /* waits for all that does */
	bool is_batched; /* runs together with the next */
	bool is_planted; /* the fault strikes here */
	bool has_failed;
};

struct host_span {
	int64_t start_ns, end_ns;
	uint32_t step;
	uint8_t kind;
};

struct stream {
	size_t next; /* the first operation that it has not taken up */
	int32_t running;
	int64_t free_ns;
};

struct rank {
	int32_t number;
	uint64_t random;
	/* What the host issues between two waits for the GPU. */
	RS_ARRAY(struct op) ops;
	RS_ARRAY(struct host_span) spans;
	struct stream main, side;
	int32_t side_open; /* operations handed to the side stream and not finished */
	int32_t step;      /* the next to be issued */
	int64_t host_ns;
	uint32_t collectives[ROLE_COUNT], messages[2][2];
	bool is_culprit, is_halted, is_finished, is_listed;
	int64_t stop_ns; /* when the process ends */
	int signal, exit_status;
	struct recording *recording;
};

/* Where the members of a group, or the two ends of a link, meet for one operation at a time. */
struct meeting {
	struct op *arrivals;
	int32_t count;
	bool is_spoiled; /* by an earlier operation whose sizes differed */
};

/* The first suitable operation from this place in this step is the one that a fault strikes. */
struct plan {
	int32_t rank, step;
	uint32_t place;
	int64_t strike_ns; /* of a death or an interruption; NEVER in a rehearsal */
};

struct job {
	struct settings settings;
	int32_t size, attempt;
	struct plan plan;
	int32_t cured;         /* a straggler that is spared in this run, or -1 */
	int32_t unrecorded;    /* or -1 */
	bool is_recorded;      /* false in a rehearsal */
	int64_t clock_step_ns; /* when it happens */
	struct rank *ranks;
	struct meeting *meetings;
	RS_ARRAY(int32_t) runnable;
	struct op planted;         /* a copy, as it last stood; its kind is 0 if there was none */
	int64_t first_ns, last_ns; /* the first start, and the last start or end */
	int64_t warm_ns, done_ns;  /* the last end in the first step, and in any */
	uint64_t op_count;
};

/* A number below `bound` that depends only on the seed and on what it is for. */
static inline int64_t job_draw(const struct job *job, char purpose, uint64_t which, int64_t bound)
{
	uint64_t hash = rs_hash_mix(rs_hash_mix((uint64_t)job->settings.seed, purpose), which);

	return (int64_t)(hash % (uint64_t)bound);
}

static inline int32_t job_host(const struct job *job, int32_t rank)
{
	return rank / (int32_t)job->settings.per_host;
}

/* The member so many places further round the ring. */
static inline int32_t group_neighbour(struct group group, int32_t places)
{
	return group.first + (group.index + places + group.size) % group.size * group.stride;
}

/* program.c */
struct group job_group(const struct job *job, int32_t rank, enum role role);
/* The ranks that an operation sends to and receives from; -1 where it does not. */
int32_t op_receiver(const struct job *job, const struct op *op);
int32_t op_sender(const struct job *job, const struct op *op);
/* Replaces the rank's operations and spans with those up to its next wait for the GPU. */
void program_issue(struct job *job, struct rank *rank);

/* simulate.c */
/* Runs until nothing more can happen. A job can be run again after job_reset(). */
void job_run(struct job *job);
void job_reset(struct job *job);
struct meeting *job_meeting(const struct job *job, const struct op *op);
bool job_has_arrived(const struct job *job, const struct op *op, int32_t rank);
int64_t op_wire_ns(const struct job *job, const struct op *op);

/* faults.c */
/* Rehearses until the plan is one that brings the fault about. */
void fault_plan(struct job *job);
void fault_mark_culprits(struct job *job);
/* After a run: whether it is a culprit, or the far end of the broken link. */
bool fault_involves(const struct job *job, int32_t rank);
/* Alters the step that the rank has just issued from ops[first] on. */
void fault_plant(struct job *job, struct rank *rank, size_t first);

/* endings.c */
/* Before a run, the endings whose time is planned; after it, all others. */
void endings_schedule(struct job *job);
void endings_settle(struct job *job);
/* The operation at which the rank's compute stream waits, or NULL. */
struct op *rank_waiting_op(const struct rank *rank);

/* stragglers.c */
int32_t straggler_rank(const struct job *job, int32_t turn);
bool straggler_strikes(const struct job *job, enum straggler kind, int32_t rank, int32_t step);
/* Whether the operation crosses the slow link. */
bool straggler_slows_send(const struct job *job, const struct op *op);

/* clocks.c */
int64_t clock_epoch_ns(const struct job *job, int32_t host);
int64_t clock_monotonic_ns(const struct job *job, int32_t host, int64_t true_ns);

/* truth.c */
void truth_print(const struct job *job);

#endif
