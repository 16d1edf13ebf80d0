/* context.h - the hang of one diagnosis, and the stages that gather and judge them. */
#ifndef RS_DIAGNOSIS_CASE_H
#define RS_DIAGNOSIS_CASE_H

#include "analysis/diagnosis.h"

#define RS_SECOND_NS 1000000000LL
#define RS_MILLISECOND_NS 1000000LL

/* How far a rank has got on one lane. */
struct rs_position {
	uint32_t lane;
	uint32_t last_seq;
	uint32_t open;     /* the first operation that it has not got past, or RS_NONE */
	uint32_t open_seq; /* also for one that is not numbered yet */
};

/* A rank with data. */
struct rs_rank_state {
	const struct rs_rank *rank;
	RS_ARRAY(struct rs_position) positions; /* by lane */
	size_t sound_ops;                       /* those before its first failure */
	int64_t failed_ns;                      /* when that failed, or RS_NO_TIME */
	int64_t progress_ns;                    /* when it last made a call or finished one */
	int64_t usual_ns;                       /* the longest of its recent operations */
	uint32_t first_open;                    /* of all lanes */
	uint32_t unaddressed;                   /* an open send or receive with no known peer */
	const struct rs_span *connecting;
	uint32_t connects;
	int64_t last_wait_ns; /* when its latest RS_SPAN_WAIT began, or RS_NO_TIME */
	int64_t open_wait_ns; /* the same for the earliest that has not ended */
	uint32_t clock;       /* its times compare only with those of states that agree on this */
	RS_ARRAY(uint32_t) waits;
	bool has_died, is_frozen;
};

/* One instance that some ranks are in. */
struct rs_wait_point {
	uint32_t lane; /* RS_NONE when connecting, or with no known peer */
	uint32_t seq;
	const struct rs_rank_state *first; /* waiter, whose operation describes it */
	const struct rs_op *op;            /* NULL when connecting */
	rs_rank_list waiters;
	rs_rank_list missing;    /* have not made the call */
	rs_rank_list unstarted;  /* have, but it has not begun there */
	rs_rank_list lost;       /* have died or frozen in it */
	rs_rank_list unrecorded; /* -1 for one whose global rank is unknown */
	int64_t waited_ns;       /* the longest, or RS_NO_TIME */
	bool is_stuck;
	bool is_left_behind; /* the other members have finished it */
	bool is_weak; /* it may have finished for all we know, or be one that nobody waits on */
};

struct rs_hang_context {
	const struct rs_model *model;
	struct rs_attempt attempt;
	int64_t patience_ns;
	int64_t moment_ns; /* whose stacks count: before errors and signals unwound them */
	struct rs_rank_state *states; /* beside the attempt's ranks */
	size_t clock_count;
	uint64_t *roles;
	RS_ARRAY(struct rs_wait_point) waits;
	struct rs_diagnosis *diagnosis;
};

static inline struct rs_rank_state *rs_hang_state_of(const struct rs_hang_context *hang,
						     int32_t rank)
{
	const struct rs_rank *found = rs_attempt_rank(&hang->attempt, rank);

	return found ? &hang->states[found - hang->attempt.items] : NULL;
}

static inline const struct rs_group *rs_hang_group(const struct rs_hang_context *hang,
						   uint32_t lane)
{
	return &hang->model->groups.items[hang->model->lanes.items[lane].group];
}

static inline bool rs_rank_state_is_alive(const struct rs_rank_state *state)
{
	return state->rank->ending == RS_ENDING_ALIVE;
}

/* Equal for ranks of one machine, where containers or NCCL_HOSTID may rename the host; or NULL. */
static inline const char *rs_rank_state_machine(const struct rs_rank_state *state)
{
	return state->rank->clock ? state->rank->clock : state->rank->host;
}

/* Gathering, in order. */
void rs_hang_find_positions(struct rs_hang_context *hang);
void rs_hang_find_waits(struct rs_hang_context *hang);
void rs_hang_find_deaths(struct rs_hang_context *hang);

/* Called by rs_hang_find_deaths(). Ranks that failed by themselves come before any other death. */
void rs_hang_find_own_failures(struct rs_hang_context *hang);
/* Called by rs_hang_find_positions(). */
void rs_hang_find_clocks(struct rs_hang_context *hang);
/* The rank that vanished while the others on its host ran on or failed, if there is just one. */
struct rs_rank_state *rs_hang_lone_first_end(const struct rs_hang_context *hang);

/* Unknown for NULL, and for an error that another rank's fault would cause. */
enum rs_failure rs_failure_of_error(const char *text);
/* Its last exception, unless that follows from another rank's fault or was got over; or NULL. */
const struct rs_exception *rs_rank_state_own_error(const struct rs_rank_state *state);
/* Whether it had come to the end of its work, in good order. */
bool rs_rank_state_has_finished(const struct rs_hang_context *hang,
				const struct rs_rank_state *state);

/* When the hang that PyTorch's watchdog aborted still lasted; RS_NO_TIME if there was none. */
int64_t rs_find_watchdog_moment(const struct rs_attempt *attempt);
/* The ranks as if they had been ended then. They borrow from the others. */
struct rs_attempt rs_attempt_rewind(const struct rs_attempt *attempt, int64_t ns);
void rs_rewound_attempt_fini(struct rs_attempt *then);

/* Whether it was killed or failed, rather than finishing its work. */
bool rs_rank_state_was_cut_off(const struct rs_rank_state *state);
/* From its last progress to its last sign of life; 0 when unknown. */
int64_t rs_rank_state_quiet_ns(const struct rs_rank_state *state);
/* By at least how long it was seen after the other, on any clocks. 0 for NULL or when unknown. */
int64_t rs_rank_state_outlived_ns(const struct rs_rank_state *state,
				  const struct rs_rank_state *other);
const struct rs_position *rs_rank_state_position(const struct rs_rank_state *state, uint32_t lane);
/* Searches from the end. */
const struct rs_op *rs_rank_state_op(const struct rs_rank_state *state, uint32_t lane,
				     uint32_t seq);
/* Whether the call before op (or NULL) is a usual one that such a call has never followed. */
bool rs_rank_state_breaks_history(const struct rs_rank_state *state, const struct rs_op *op);
/* Whether it has made that call before, after the same call as now. False for NULL. */
bool rs_rank_state_keeps_history(const struct rs_rank_state *state, const struct rs_op *op);
/* Whether it has made that call several times before, and never with another size. */
bool rs_rank_state_keeps_size(const struct rs_rank_state *state, const struct rs_op *op);
/* How many calls it made before that one from the same line; -1 if the line is unknown. */
int rs_rank_state_count_calls_from(const struct rs_rank_state *state, const struct rs_op *op);
/* Whether its last call, which it must have, is a usual one that does not end a round of them. */
bool rs_rank_state_stops_in_mid_loop(const struct rs_rank_state *state);
/* The ranks that use a lane: index counts up from 0, and -2 follows the last. */
int32_t rs_hang_lane_member(const struct rs_hang_context *hang, uint32_t lane, int32_t index);
/* Whether a live rank is held in a wait that has lasted, by positive evidence. */
bool rs_hang_has_waiting_rank(const struct rs_hang_context *hang);
/* The ranks that a wait is for, likewise, but -1 follows the last. */
int32_t rs_wait_awaited(const struct rs_wait_point *wait, size_t index);

/* Whether both ends of one of its links show data that left and never came. */
bool rs_wait_has_broken_link(const struct rs_hang_context *hang, const struct rs_wait_point *wait);

/* For dumps. Whether op ended, as if by a failure, with a member that left no dump. */
bool rs_rank_state_may_have_failed(const struct rs_hang_context *hang,
				   const struct rs_rank_state *state, const struct rs_op *op);
/* Whether the open operation is its first, or a message coalesced with that. */
bool rs_rank_state_is_first_in(const struct rs_rank_state *state, uint32_t open);
bool rs_wait_is_left_behind(const struct rs_wait_point *wait, size_t finished);
/* Withdraws a verdict that rests on what a rank did not do, if its dump ends early. */
void rs_hang_doubt_early_ends(struct rs_hang_context *hang);
bool rs_hang_has_unverified_dumps(const struct rs_hang_context *hang);

/* Judging, in order. Each returns true if it has given the verdict. */
bool rs_judge_group_setup(struct rs_hang_context *hang);
bool rs_judge_mismatch(struct rs_hang_context *hang);
bool rs_judge_extra_call(struct rs_hang_context *hang);
bool rs_judge_deaths(struct rs_hang_context *hang);
bool rs_judge_absence(struct rs_hang_context *hang);
bool rs_judge_deadlock(struct rs_hang_context *hang);
bool rs_judge_unrecorded(struct rs_hang_context *hang);
bool rs_judge_stall(struct rs_hang_context *hang);
/* Only for a job that would otherwise count as healthy or interrupted. */
bool rs_judge_stuck(struct rs_hang_context *hang, int64_t quiet_ns);
bool rs_judge_unseen_death(struct rs_hang_context *hang);

/* From the statements of a log, in order. The first needs no other input to agree. */
bool rs_judge_logged_failure(struct rs_hang_context *hang);
bool rs_judge_logged_hang(struct rs_hang_context *hang);
void rs_judge_quiet_log(struct rs_hang_context *hang);
/* Adds it as evidence, unless it is NULL or there already. */
void rs_quote(struct rs_hang_context *hang, const struct rs_statement *said);
/* The first of that kind, or NULL. */
const struct rs_statement *rs_first_said(const struct rs_hang_context *hang,
					 enum rs_statement_kind kind);

/* Concluding. */
void rs_hang_explain(struct rs_hang_context *hang);
void rs_ranks_settle(rs_rank_list *ranks); /* sorts, and drops repeats and unknown ranks */
bool rs_ranks_have(const rs_rank_list *ranks, int32_t rank);
rs_rank_list rs_ranks_copy(const rs_rank_list *ranks);
struct rs_made_call rs_hang_call(const struct rs_hang_context *hang, const struct rs_rank *rank,
				 const struct rs_op *op, uint32_t seq);
struct rs_made_call rs_wait_call(const struct rs_hang_context *hang,
				 const struct rs_wait_point *wait);
struct rs_whereabouts rs_rank_state_whereabouts(const struct rs_hang_context *hang,
						const struct rs_rank_state *state);
/* Replaces the verdict and its finding. `ranks` and `wait` may be NULL. Unknown has no culprits. */
struct rs_finding *rs_conclude(struct rs_hang_context *hang, enum rs_verdict verdict,
			       enum rs_finding_kind kind, const rs_rank_list *ranks,
			       const struct rs_wait_point *wait);
void rs_finding_fini(struct rs_finding *finding);
/* Adds to the finding who waits for the culprits, and who behind those. */
void rs_list_waiters(struct rs_hang_context *hang);
void rs_add_waits(struct rs_hang_context *hang);
void rs_add_kernels(struct rs_hang_context *hang);
/* Lends the new item until the next is added. */
struct rs_evidence *rs_add_evidence(struct rs_hang_context *hang, enum rs_evidence_kind kind,
				    const rs_rank_list *ranks);

#endif
