/* The first real error in a log. Closed connections, timeouts and SIGTERMs only follow from it. */
#include <ctype.h>
#include <signal.h>
#include <string.h>

#include "analysis/hangs/context.h"

enum {
	XID_AFTER_A_KILL = 45,
	COMPARED_LETTERS = 40,
};

struct survey {
	struct rs_hang_context *hang;
	struct rs_map victims; /* ranks that had waited or lost a peer, by the statement at hand */
	struct rs_map dismissed; /* process ids that their launcher told to stop */
	struct rs_map ending;    /* files in which a timeout, a stop or a victim's exit has come */
	bool has_timeout, has_stop, has_nameless_victim;
};

const struct rs_statement *rs_first_said(const struct rs_hang_context *hang,
					 enum rs_statement_kind kind)
{
	RS_EACH(said, hang->model->statements.all)
		if (said->kind == kind)
			return said;
	return NULL;
}

void rs_quote(struct rs_hang_context *hang, const struct rs_statement *said)
{
	RS_EACH(evidence, hang->diagnosis->evidence)
		if (evidence->kind == RS_EVIDENCE_LINE && evidence->said == said)
			return;
	if (said)
		rs_add_evidence(hang, RS_EVIDENCE_LINE,
				said->rank >= 0 ? RS_ONE_RANK(said->rank) : &(rs_rank_list){ 0 })
			->said = said;
}

static bool is_victims(const struct rs_statement *said)
{
	return rs_statement_is_ranks(said) && said->kind != RS_SAID_COUNTS &&
	       (said->kind != RS_SAID_ERROR ||
		(said->is_fatal && !rs_failure_of_error(said->text)));
}

static bool is_own_error(const struct survey *survey, const struct rs_statement *said)
{
	return said->kind == RS_SAID_ERROR && said->is_fatal && rs_failure_of_error(said->text) &&
	       !rs_map_find(&survey->victims, (uint64_t)said->rank) &&
	       !rs_map_find(&survey->ending, ~(uintptr_t)said->path);
}

/*
 * Whether an exit is the rank's own, and not a watchdog's abort, a victim's exit or a launcher's
 * kill.
 */
static bool is_own_exit(const struct survey *survey, const struct rs_statement *said)
{
	int signal = -said->status;
	/* A launcher that nobody stopped, and that then stopped the rest, did not send this one. */
	bool is_unasked =
		said->pid && survey->dismissed.count && !survey->has_stop && !survey->has_timeout;

	if (said->kind != RS_SAID_EXIT || !said->status || (signal == SIGTERM && !is_unasked) ||
	    signal == SIGINT || said->status == 128 + SIGTERM ||
	    rs_map_find(&survey->victims, (uint64_t)said->rank) ||
	    (said->pid && rs_map_find(&survey->dismissed, (uint64_t)said->pid)) ||
	    rs_map_find(&survey->ending, (uintptr_t)said->path))
		return false;
	bool may_be_victims = signal < 0 || signal == SIGABRT;
	return !may_be_victims || (!survey->has_timeout && !survey->has_nameless_victim &&
				   (said->rank >= 0 || !survey->victims.count));
}

static void note(struct survey *survey, const struct rs_statement *said)
{
	if (is_victims(said) && said->rank >= 0)
		rs_map_at(&survey->victims, (uint64_t)said->rank);
	if (said->kind == RS_SAID_DISMISSAL && said->pid)
		rs_map_at(&survey->dismissed, (uint64_t)said->pid);
	if (said->kind == RS_SAID_TIMEOUT || said->kind == RS_SAID_STOP)
		rs_map_at(&survey->ending, (uintptr_t)said->path);
	/* A rank that is told to stop may raise anything. */
	if (said->kind == RS_SAID_STOP)
		rs_map_at(&survey->ending, ~(uintptr_t)said->path);
}

static bool are_alike(const struct rs_statement *one, const struct rs_statement *other)
{
	const char *a = one->text, *b = other->text;

	if (one->kind != other->kind || one->kind == RS_SAID_EXIT)
		return one->kind == other->kind && one->status == other->status &&
		       one->line == other->line;
	for (int count = 0; count < COMPARED_LETTERS && *a && *a == *b; count++, a++, b++)
		;
	return a - one->text == COMPARED_LETTERS || *a == *b ||
	       (isdigit((unsigned char)*a) && isdigit((unsigned char)*b));
}

/* Errors come before exits, and one that names its rank before one that does not. */
static bool is_better(const struct rs_statement *said, const struct rs_statement *best)
{
	if (!best || said->kind != best->kind)
		return !best || said->kind == RS_SAID_ERROR;
	return best->rank < 0 && said->rank >= 0 &&
	       (said->kind == RS_SAID_ERROR || said->pid == best->pid);
}

/* Adds the ranks that failed alike to the culprits. */
static const struct rs_statement *find_first_failure(struct rs_hang_context *hang)
{
	RS_ARRAY(const struct rs_statement *) own = { 0 };
	const struct rs_statement *first = NULL;
	struct survey survey = { hang };

	RS_EACH(said, hang->model->statements.all) {
		survey.has_timeout |= said->kind == RS_SAID_TIMEOUT || said->kind == RS_SAID_CALL ||
				      said->kind == RS_SAID_WRONG_SIZE;
		survey.has_stop |= said->kind == RS_SAID_STOP;
		survey.has_nameless_victim |= is_victims(said) && said->rank < 0;
	}
	RS_EACH(said, hang->model->statements.all) {
		if (is_own_error(&survey, said) || is_own_exit(&survey, said)) {
			*RS_PUSH(own) = said;
			first = is_better(said, first) ? said : first;
		}
		note(&survey, said);
	}
	RS_EACH(said, own)
		if (are_alike(*said, first))
			*RS_PUSH(hang->diagnosis->culprits) = (*said)->rank;
	rs_ranks_settle(&hang->diagnosis->culprits);
	free((void *)own.items);
	rs_map_fini(&survey.victims);
	rs_map_fini(&survey.dismissed);
	rs_map_fini(&survey.ending);
	return first;
}

/* A Linux kernel message of this kind that names the failed process, or names no process. */
static const struct rs_statement *find_kernel_message(const struct rs_hang_context *hang,
						      const struct rs_statement *failure,
						      enum rs_statement_kind kind)
{
	RS_EACH(said, hang->model->statements.all)
		if (said->kind == kind &&
		    !(kind == RS_SAID_XID && said->status == XID_AFTER_A_KILL) &&
		    (said->rank >= 0 ? said->rank == failure->rank
				     : !said->pid || !failure->pid || said->pid == failure->pid))
			return said;
	return NULL;
}

static void explain(struct rs_hang_context *hang, const struct rs_statement *said)
{
	struct rs_explanation *cause = &hang->diagnosis->cause;
	const struct rs_statement **word = &hang->diagnosis->finding.other_said;
	bool was_killed = said->status == -SIGKILL || said->status == 128 + SIGKILL;

	if (said->kind == RS_SAID_ERROR) {
		cause->exception =
			(struct rs_exception){ said->text, said->frame, .is_fatal = true };
		cause->failure = rs_failure_of_error(said->text);
	} else if (said->kind == RS_SAID_EXIT) {
		cause->failure =
			said->status < 0 || was_killed ? RS_FAILURE_SIGNAL : RS_FAILURE_UNKNOWN;
	}
	if (cause->failure == RS_FAILURE_GPU_FAULT)
		*word = find_kernel_message(hang, said, RS_SAID_XID);
	else if (was_killed || cause->failure == RS_FAILURE_DATA_LOADER)
		*word = find_kernel_message(hang, said, RS_SAID_OUT_OF_MEMORY);
	if (*word && (*word)->kind == RS_SAID_OUT_OF_MEMORY)
		cause->failure = RS_FAILURE_HOST_MEMORY;
}

/* Quotes what followed the failure: the first lost peer, the first timeout and the first exit. */
static void quote_sequels(struct rs_hang_context *hang)
{
	rs_quote(hang, rs_first_said(hang, RS_SAID_LOST_PEER));
	rs_quote(hang, rs_first_said(hang, RS_SAID_TIMEOUT));
	rs_quote(hang, rs_first_said(hang, RS_SAID_EXIT));
}

bool rs_judge_logged_failure(struct rs_hang_context *hang)
{
	struct rs_diagnosis *diagnosis = hang->diagnosis;
	const struct rs_statement *node = rs_first_said(hang, RS_SAID_NODE_FAILURE);
	rs_rank_list earlier = diagnosis->culprits;

	diagnosis->culprits = (rs_rank_list){ 0 };
	const struct rs_statement *said = node ? node : find_first_failure(hang);
	if (!said) {
		diagnosis->culprits = earlier;
		return false;
	}
	RS_CLEAR(earlier);
	bool has_victims = diagnosis->culprits.count < (size_t)hang->model->statements.world_size ||
			   (said->rank < 0 && rs_first_said(hang, RS_SAID_DISMISSAL));
	rs_conclude(hang, has_victims || node ? RS_VERDICT_DIED : RS_VERDICT_FAILED,
		    RS_FOUND_LOGGED_FAILURE, &diagnosis->culprits, NULL)
		->said = said;
	diagnosis->cause.rank = said->rank;
	explain(hang, said);
	rs_quote(hang, said);
	rs_quote(hang, diagnosis->finding.other_said);
	quote_sequels(hang);
	return true;
}

void rs_judge_quiet_log(struct rs_hang_context *hang)
{
	static const enum rs_statement_kind by_worth[] = { RS_SAID_LOST_PEER, RS_SAID_OUT_OF_MEMORY,
							   RS_SAID_XID,       RS_SAID_STOP,
							   RS_SAID_EXIT,      RS_SAID_TIMEOUT,
							   RS_SAID_NO_SETUP,  RS_SAID_COUNTS,
							   RS_SAID_ERROR,     RS_SAID_DISMISSAL };
	struct rs_finding *finding =
		rs_conclude(hang, RS_VERDICT_UNKNOWN, RS_FOUND_LOGGED_NOTHING, NULL, NULL);

	for (size_t i = 0; i < RS_COUNT_OF(by_worth); i++) {
		const struct rs_statement *said = rs_first_said(hang, by_worth[i]);
		finding->said = finding->said ? finding->said : said;
		rs_quote(hang, said);
	}
	const struct rs_statement *error = rs_first_said(hang, RS_SAID_ERROR);
	if (error && error->is_fatal && finding->said && finding->said->kind == RS_SAID_EXIT)
		finding->said = error;
	/* Ranks that are told to stop close their connections. */
	const struct rs_statement *stop = rs_first_said(hang, RS_SAID_STOP);
	if (stop && finding->said && stop->path == finding->said->path && stop <= finding->said) {
		finding->said = stop;
		hang->diagnosis->cause.failure = RS_FAILURE_SCHEDULER;
	}
}
