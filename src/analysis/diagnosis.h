/* diagnosis.h - why a job is or was stuck: one verdict, its culprits, and the evidence. */
#ifndef RS_ANALYSIS_DIAGNOSIS_H
#define RS_ANALYSIS_DIAGNOSIS_H

#include "model/model.h"

enum rs_verdict {
	RS_VERDICT_HEALTHY,
	RS_VERDICT_INTERRUPTED,
	RS_VERDICT_ABSENT,
	RS_VERDICT_DIED,
	RS_VERDICT_OP_MISMATCH,
	RS_VERDICT_SIZE_MISMATCH,
	RS_VERDICT_DEADLOCK,
	RS_VERDICT_STALLED,
	RS_VERDICT_UNKNOWN,
};

/* Global ranks, ascending. */
typedef RS_ARRAY(int32_t) rs_rank_list;

/* Sentences hold text from the input, so whoever prints them must escape them. */
struct rs_evidence {
	const char *kind; /* "wait", "side", "kernel", "ending" or "link" */
	char *message;
	rs_rank_list ranks; /* those that it is about */
	/* The operation that it is about, if group is not RS_NONE. */
	uint32_t group, seq;
	uint8_t op_kind;
	rs_rank_list awaited;  /* of a wait: the ranks that have not come */
	int32_t channel, peer; /* of a link; otherwise -1 */
	uint8_t wait;
};

struct rs_diagnosis {
	enum rs_verdict verdict;
	int32_t attempt;
	rs_rank_list culprits, blocked;
	bool is_tie;           /* the fault lies among the culprits, but nothing says with which */
	bool has_waiting_rank; /* a live rank is held up by communication now */
	char *answer;          /* a few sentences that lead with the cause */
	RS_ARRAY(struct rs_evidence) evidence; /* the most telling first; may be long */
	RS_ARRAY(char *) advice;
};

/*
 * Judges the attempt that ran last. A wait counts as a hang after patience_ns; 0 picks a time
 * from how long the job's operations usually take. The result borrows from the model.
 */
void rs_diagnose(const struct rs_model *model, int64_t patience_ns, struct rs_diagnosis *diagnosis);
void rs_diagnosis_fini(struct rs_diagnosis *diagnosis);

const char *rs_verdict_name(enum rs_verdict verdict);

static inline bool rs_verdict_is_fault(enum rs_verdict verdict)
{
	return verdict > RS_VERDICT_INTERRUPTED && verdict != RS_VERDICT_UNKNOWN;
}

#endif
