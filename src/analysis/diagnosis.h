/*
 * diagnosis.h - why a job is or was stuck: one verdict, its culprits, and the evidence. It borrows
 * only strings, frames, statements and groups from the model, so it outlasts a window's being cut.
 */
#ifndef RS_ANALYSIS_DIAGNOSIS_H
#define RS_ANALYSIS_DIAGNOSIS_H

#include "analysis/conditions.h"
#include "analysis/stacks.h"
#include "analysis/tables/in_kernels.h"

enum rs_verdict {
	RS_VERDICT_HEALTHY,
	RS_VERDICT_INTERRUPTED,
	RS_VERDICT_ABSENT,
	RS_VERDICT_DIED,
	RS_VERDICT_OP_MISMATCH,
	RS_VERDICT_SIZE_MISMATCH,
	RS_VERDICT_DEADLOCK,
	RS_VERDICT_STALLED,
	RS_VERDICT_STUCK,
	RS_VERDICT_FAILED,
	RS_VERDICT_UNKNOWN,
};

enum rs_failure {
	RS_FAILURE_UNKNOWN,
	RS_FAILURE_EXCEPTION,
	RS_FAILURE_GPU_MEMORY,
	RS_FAILURE_HOST_MEMORY,
	RS_FAILURE_GPU_FAULT,
	RS_FAILURE_NETWORK,
	RS_FAILURE_SIGNAL,
	RS_FAILURE_SCHEDULER,
	RS_FAILURE_SETUP,
	RS_FAILURE_GROUP_SETUP,
	RS_FAILURE_BRANCH,
	RS_FAILURE_SHAPE,
	RS_FAILURE_UNEVEN_DATA,
	RS_FAILURE_DATA_LOADER,
	RS_FAILURE_HOST_BLOCKED,
	RS_FAILURE_GPU_BLOCKED,
	RS_FAILURE_COUNT
};

/* Why the culprit did what it did. */
struct rs_explanation {
	enum rs_failure failure;
	int32_t rank; /* of which it tells: a culprit, or else the first */
	struct rs_exception exception;
	struct rs_condition condition;
	int32_t gpu_fault;      /* CUDA's error, or 0 */
	uint64_t skipped_step;  /* in which it skipped a batch, or RS_NO_STEP */
	bool is_after_watchdog; /* the job is judged as it was before PyTorch aborted it */
};

/* Global ranks, ascending. */
typedef RS_ARRAY(int32_t) rs_rank_list;

/* One call as one rank made it. Zeroed is none. */
struct rs_made_call {
	const struct rs_group *group; /* NULL when it is connecting */
	const char *site;             /* or else the name of what it connects in */
	uint64_t bytes;
	int64_t waited_ns;  /* the longest of any member, or RS_NO_TIME */
	int32_t rank, peer; /* global; the other end or the root, or -1 */
	uint32_t seq;       /* or 0 */
	uint8_t kind, dtype, state;
	bool is_replayed;
	int64_t issued_ns; /* or RS_NO_TIME */
};

/* Where a rank was last seen. */
struct rs_whereabouts {
	int32_t rank;
	uint8_t span_kind; /* of the innermost open span; RS_SPAN_KIND_COUNT for none */
	const char *span_name;
	struct rs_made_call last_call;
};

/* A network transfer that stands still. */
struct rs_stopped_link {
	int32_t rank, peer;
	struct rs_link link;
};

enum rs_evidence_kind {
	RS_EVIDENCE_WAIT,   /* `ranks` wait in `call` for `awaited` */
	RS_EVIDENCE_SIDE,   /* `ranks` made `call`, and other members another */
	RS_EVIDENCE_LINK,   /* `stop` serves `call` */
	RS_EVIDENCE_BLOCKS, /* `blocks` stand inside a kernel */
	RS_EVIDENCE_KERNEL, /* `kernel` has not finished */
	RS_EVIDENCE_LINE,   /* `said` stands in a log */
	RS_EVIDENCE_ENDING, /* `ranks` ended alike */
};

struct rs_evidence {
	enum rs_evidence_kind kind;
	rs_rank_list ranks, awaited;
	struct rs_made_call call;
	union {
		struct rs_stopped_link stop;
		const struct rs_open_tracks *blocks;
		const struct rs_statement *said;
		struct rs_span kernel; /* its end is when the rank was last seen */
	};
};

/* What a verdict rests on. Beside each: the members of rs_finding that it uses. */
enum rs_finding_kind {
	RS_FOUND_RUNNING,            /* ns: a long silence, or 0; likewise the next two */
	RS_FOUND_ENDED_FROM_OUTSIDE, /* ranks: all, if no exit status of any is known */
	RS_FOUND_AGREEMENT,
	RS_FOUND_NO_CALLS,
	RS_FOUND_NO_ENDS,          /* the input does not show whether calls finished */
	RS_FOUND_UNVERIFIED_END,   /* of the last operation of ranks */
	RS_FOUND_WAIT_FOR_UNKNOWN, /* ranks wait, but not for whom */
	RS_FOUND_MISMATCH,         /* ranks made call; others other_call; tie_break */
	RS_FOUND_GROUP_SETUP,      /* two ranks made different groups as their call.seq-th */
	RS_FOUND_EXTRA_CALL,       /* ranks made call after others had finished */
	RS_FOUND_STUCK,            /* for ns; seen */
	RS_FOUND_DEADLOCK,         /* as a mismatch, of the calls that they made first */
	RS_FOUND_DEATH,            /* ranks; seen; ns before the others' last sign */
	RS_FOUND_DEATH_AMONG,      /* one of ranks */
	RS_FOUND_ENDED_APART,      /* ranks, just before the others */
	RS_FOUND_ENDED_ON_FAILURE, /* of call */
	RS_FOUND_ENDED_OVERDUE,    /* in call; lacks_data */
	RS_FOUND_ABSENCE,     /* ranks from call; others from any; seen; came_late, is_frozen */
	RS_FOUND_FROZEN,      /* ranks in call */
	RS_FOUND_LEFT_BEHIND, /* ranks in call, which the others finished */
	RS_FOUND_UNSTARTED,   /* ranks made call, but their GPUs have not reached it */
	RS_FOUND_STALL,       /* in call */
	RS_FOUND_STALL_CONNECTING,  /* in call; ranks still connect */
	RS_FOUND_STALL_ON_LINK,     /* in call; stop */
	RS_FOUND_NO_DATA_FROM_ONE,  /* ranks, which call waits for */
	RS_FOUND_NO_DATA_FROM_MANY, /* likewise */
	RS_FOUND_NO_DATA_OR_STRAYS, /* likewise; others act oddly */
	RS_FOUND_EARLY_END,         /* the waits lead to ranks, whose data is cut short */
	RS_FOUND_PARTIAL,           /* ranks have no data, and those that have show no trouble */
	/* From a log. `said` is the line that it rests on, and ranks may be empty. */
	RS_FOUND_LOGGED_FAILURE,  /* of ranks; other_said explains it, or is NULL */
	RS_FOUND_LOGGED_MISMATCH, /* ranks said, and others other_said; tie_break */
	RS_FOUND_LOGGED_ABSENCE,  /* others timed out, and ranks did not */
	RS_FOUND_LOGGED_SUSPECTS, /* likewise, but their silence proves nothing */
	RS_FOUND_LOGGED_STALL,    /* others timed out; ranks are silent, or behind */
	RS_FOUND_LOGGED_NOTHING,  /* said is the most telling line, or NULL */
};

/* How two sides of equal size were told apart. */
enum rs_tie_break {
	RS_TIE_NONE,
	RS_TIE_UNBROKEN,
	RS_TIE_BY_HISTORY,
	RS_TIE_BY_OTHER_GROUPS,
};

struct rs_finding {
	enum rs_finding_kind kind;
	rs_rank_list ranks, others;
	struct rs_made_call call, other_call;
	const struct rs_statement *said, *other_said;
	struct rs_whereabouts seen;
	struct rs_stopped_link stop;
	int64_t ns;
	enum rs_tie_break tie_break;
	bool came_late, is_frozen, lacks_data;
	bool has_unverified_dumps;
	rs_rank_list waiting, behind; /* for the culprits; and for those */
};

struct rs_diagnosis {
	enum rs_verdict verdict;
	int32_t attempt;
	rs_rank_list culprits, blocked;
	bool is_tie;           /* the fault lies among the culprits, but nothing says with which */
	bool has_waiting_rank; /* a live rank is held up by communication now */
	struct rs_finding finding;
	struct rs_explanation cause;
	uint64_t step;                         /* in which it went wrong, or RS_NO_STEP */
	rs_stack_groups stacks;                /* at that time; the culprits' first */
	RS_ARRAY(struct rs_evidence) evidence; /* the most telling first; may be long */
	struct rs_in_kernels kernels;          /* what evidence of blocks points to */
};

/*
 * Judges the attempt that ran last. A wait counts as a hang after patience_ns; 0 picks a time
 * from how long the job's operations usually take.
 */
void rs_diagnose(const struct rs_model *model, int64_t patience_ns, struct rs_diagnosis *diagnosis);
void rs_diagnosis_fini(struct rs_diagnosis *diagnosis);

const char *rs_verdict_name(enum rs_verdict verdict);
const char *rs_failure_name(enum rs_failure failure);
const char *rs_evidence_kind_name(enum rs_evidence_kind kind);

static inline bool rs_verdict_is_fault(enum rs_verdict verdict)
{
	return verdict > RS_VERDICT_INTERRUPTED && verdict != RS_VERDICT_UNKNOWN;
}

#define RS_ONE_RANK(rank) (&(rs_rank_list){ &(int32_t){ rank }, 1, 1 })

#endif
