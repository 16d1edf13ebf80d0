/* A diagnosis in words: the answer, the advice, and each piece of evidence. */
#include <inttypes.h>
#include <signal.h>

#include "export/prose/phrases.h"
#include "export/prose/prose.h"
#include "model/label.h"

struct telling {
	const struct rs_diagnosis *diagnosis;
	const struct rs_finding *found;
	struct rs_attempt attempt;
	struct rs_text answer;
	rs_prose advice;
};

#define SAY(telling, ...) rs_text_add(&(telling)->answer, __VA_ARGS__)
#define WHO(telling, ranks) rs_capitalised(rs_say_who(&(telling)->attempt, ranks)).text

__attribute__((format(printf, 2, 3))) static void advise(struct telling *telling,
							 const char *format, ...)
{
	struct rs_text text = { 0 };
	va_list args;

	va_start(args, format);
	rs_text_add_list(&text, format, args);
	va_end(args);
	rs_prose_add(&telling->advice, &text);
}

static void tell_of_quiet(struct telling *telling)
{
	const struct rs_finding *found = telling->found;

	SAY(telling, "%s",
	    found->kind == RS_FOUND_RUNNING
		    ? "The job is running, and no rank has waited long for another."
	    : found->kind == RS_FOUND_AGREEMENT
		    ? "No rank waited in vain, and all ranks agree on every call."
		    : "The job was ended from outside; no rank had waited long for another.");
	if (telling->attempt.items->hides_open_ops)
		SAY(telling, " This input shows only operations that finished, so a hang after the "
			     "last of them would leave no sign.");
	if (found->has_unverified_dumps)
		advise(telling, "These dumps do not say whether a call succeeded. If the job "
				"failed, dump it while it hangs, or use `ringside run`.");
	if (found->ranks.count)
		advise(telling,
		       "No rank's exit status is known, and a launcher that ends the job as soon "
		       "as one rank dies leaves the same signs: check its output.");
	if (found->ns)
		SAY(telling,
		    " No rank had communicated for %s, so if it is stuck, it is stuck in something "
		    "else.",
		    rs_human_ns((double)found->ns).text);
}

static void tell_of_too_little(struct telling *telling)
{
	const struct rs_finding *found = telling->found;
	bool is_dump = telling->attempt.count && telling->attempt.items->is_dump;

	if (found->kind == RS_FOUND_NO_ENDS) {
		SAY(telling, "No rank is known to have missed a call or made a different one, but "
			     "this input does not show whether the calls finished.");
		advise(telling, "Record the job with `ringside run`.");
	} else if (found->kind == RS_FOUND_UNVERIFIED_END) {
		SAY(telling,
		    "No rank missed a call, but nothing shows whether the last operation of %s "
		    "finished: the job may be idle, or stuck in it.",
		    rs_say_ranks(&found->ranks).text);
		advise(telling,
		       "See whether their GPUs are busy (nvidia-smi), and check their links.");
	} else if (found->kind == RS_FOUND_PARTIAL) {
		SAY(telling, "The ranks with data show no trouble, but there is no data from %s.",
		    rs_say_ranks(&found->ranks).text);
		advise(telling, "Give the files of all ranks together.");
	} else if (found->kind == RS_FOUND_EARLY_END) {
		SAY(telling, "The waits lead to %s, whose %s, so its last calls are unknown.",
		    rs_say_ranks(&found->ranks).text,
		    is_dump ? "dump is cut short or older than the others"
			    : "recording is damaged");
		advise(telling, is_dump ? "Give whole dumps of all ranks, taken at one time."
					: "Copy the whole recording again.");
	} else {
		SAY(telling, found->kind == RS_FOUND_NO_CALLS
				     ? "No communication was recorded, so there is no verdict."
				     : "Ranks wait, but the data does not show for whom.");
		advise(telling, "Record the job with `ringside run`, and give the folders of all "
				"nodes; `ringside doctor` says what can be recorded.");
	}
}

static void tell_of_mismatch(struct telling *telling)
{
	static const char *const ties[] = {
		[RS_TIE_NONE] = "",
		[RS_TIE_UNBROKEN] = " Neither side is a majority, so either may be at fault.",
		[RS_TIE_BY_HISTORY] = (" Neither side is a majority, but only the second repeats "
				       "its earlier calls."),
		[RS_TIE_BY_OTHER_GROUPS] = " Other groups of this kind made the second call.",
	};
	const struct rs_finding *found = telling->found;

	SAY(telling, "%s called %s on group %s, where %s called %s.%s", WHO(telling, &found->ranks),
	    rs_say_arguments(&found->call, true).text, found->call.group->label,
	    rs_say_ranks(&found->others).text, rs_say_arguments(&found->other_call, false).text,
	    ties[found->tie_break]);
	if (found->call.state == RS_DONE || found->other_call.state == RS_DONE)
		SAY(telling, " That call completed on some ranks, so its results are wrong and a "
			     "hang comes only later.");
}

static void tell_of_program(struct telling *telling)
{
	const struct rs_finding *found = telling->found;

	if (found->kind == RS_FOUND_GROUP_SETUP)
		SAY(telling,
		    "The ranks disagree on their groups: %s gave different members in call %u of "
		    "new_group.",
		    rs_say_ranks(&found->ranks).text, found->call.seq);
	else if (found->kind == RS_FOUND_EXTRA_CALL)
		SAY(telling, "%s called %s, though %s had finished.", WHO(telling, &found->ranks),
		    rs_say_call_at(&found->call).text, rs_say_ranks(&found->others).text);
	else
		SAY(telling, "No rank waits for another, and none has progressed for %s.",
		    rs_human_ns((double)found->ns).text);
}

static void tell_of_deadlock(struct telling *telling)
{
	const struct rs_finding *found = telling->found;

	SAY(telling, "%s called %s first, while %s called %s first. Each waits for the other.",
	    WHO(telling, &found->ranks), rs_say_call_at(&found->call).text,
	    rs_say_ranks(&found->others).text, rs_say_call_at(&found->other_call).text);
	if (found->tie_break == RS_TIE_UNBROKEN)
		SAY(telling, " Neither order is a majority's, so either may be at fault.");
	else if (found->tie_break == RS_TIE_BY_HISTORY)
		SAY(telling, " Neither order is a majority's, but the first departs from that "
			     "rank's earlier calls.");
	advise(telling, "Make all ranks use their groups in one order: look for a branch, a set or "
			"dictionary, or a second thread that orders these two calls.");
}

static void tell_of_death(struct telling *telling)
{
	const struct rs_finding *found = telling->found;
	const struct rs_rank *rank = rs_attempt_rank(&telling->attempt, found->seen.rank);
	struct rs_phrase where = rs_say_whereabouts(&found->seen);

	SAY(telling, "%s %s", WHO(telling, &found->ranks), rs_say_ending(rank).text);
	if (found->ns)
		SAY(telling, ", %s before the last sign of the others",
		    rs_human_ns((double)found->ns).text);
	SAY(telling, ".");
	if (where.text[0])
		SAY(telling, " %s last seen %s.",
		    found->ranks.count == 1 ? "It was" : "The first was", where.text);
	if (rs_rank_left_cleanly(rank))
		advise(telling, "Look for what lets it finish early, such as fewer batches than "
				"the other ranks have.");
	else if (rank->ending == RS_ENDING_VANISHED || rs_rank_signal(rank) == SIGKILL)
		advise(telling,
		       "Look on %s for the out-of-memory killer or a GPU error (dmesg), and ask "
		       "the scheduler whether the node went down.",
		       rank->host ? rank->host : "its node");
	else
		advise(telling, "Read the end of rank %d's own output%s.", rank->rank,
		       (size_t)telling->attempt.world_size > found->ranks.count
			       ? ": the errors of the other ranks only follow from it"
			       : "");
}

static void tell_of_unseen_death(struct telling *telling)
{
	const struct rs_finding *found = telling->found;

	if (found->kind == RS_FOUND_DEATH_AMONG) {
		SAY(telling,
		    "One of %s died and the rest were ended with it, but their heartbeats are too "
		    "close to say which.",
		    rs_say_ranks(&found->ranks).text);
		advise(telling, "Start the job with `ringside run`, which sees exactly how and "
				"when each process ends.");
		return;
	}
	if (found->kind == RS_FOUND_ENDED_APART)
		SAY(telling, "%s ended just before the others.", WHO(telling, &found->ranks));
	else if (found->kind == RS_FOUND_ENDED_ON_FAILURE)
		SAY(telling, "The job ended just after %s failed.",
		    rs_say_call(&found->call, false).text);
	else
		SAY(telling, "The job ended %s into %s, far longer than is usual.",
		    rs_human_ns((double)found->call.waited_ns).text,
		    rs_say_call(&found->call, false).text);
	SAY(telling, " A rank may have died and its launcher ended the rest, but %s.",
	    found->lacks_data ? "a member of that group left no data" : "no exit status was seen");
	advise(telling, "Read the launcher's output, which names the first rank that failed.");
	advise(telling, found->lacks_data ? "Give the folders of all nodes together."
					  : "Start the job with `ringside run`, which sees how "
					    "each process ends (reliably from Linux 6.15).");
}

static void tell_how_it_is(struct telling *telling, const struct rs_rank *rank)
{
	const struct rs_finding *found = telling->found;
	struct rs_phrase where = rs_say_whereabouts(&found->seen);
	const char *state =
		found->is_frozen ? "has stopped running altogether, as under SIGSTOP or a debugger"
		: rank->ending == RS_ENDING_ALIVE ? "is alive"
						  : "was alive until the job ended";

	if (rank->ending == RS_ENDING_UNKNOWN && !where.text[0])
		return;
	if (found->others.count == 1)
		SAY(telling, " It ");
	else
		SAY(telling, " Rank %d ", rank->rank);
	if (rank->ending == RS_ENDING_UNKNOWN)
		SAY(telling, "was last seen %s.", where.text);
	else
		SAY(telling, "%s%s%s.", state, where.text[0] ? ", last seen " : "", where.text);
}

static void tell_of_absence(struct telling *telling)
{
	const struct rs_finding *found = telling->found;
	const struct rs_rank *rank = rs_attempt_rank(&telling->attempt, found->seen.rank);

	SAY(telling, "%s %s %s.", WHO(telling, &found->ranks),
	    found->came_late    ? "came only after the timeout to"
	    : found->call.group ? "never called"
				: "never reached",
	    rs_say_call(&found->call, true).text);
	if (found->ranks.count < found->others.count)
		SAY(telling, " In all, %s are absent from a call.",
		    rs_say_ranks(&found->others).text);
	tell_how_it_is(telling, rank);
	if (rank->is_dump)
		advise(telling, "Record the job with `ringside run` to get its Python stack.");
	advise(telling,
	       "Look at what it does %s: input that never comes, a checkpoint, a lock, or a branch "
	       "that only it takes.",
	       rank->samples.stacks.count ? "there" : "after its last call");
}

static void tell_of_standstill(struct telling *telling)
{
	const struct rs_finding *found = telling->found;

	SAY(telling,
	    found->kind == RS_FOUND_FROZEN
		    ? "%s stopped running altogether in %s, as under SIGSTOP or a debugger."
	    : found->kind == RS_FOUND_LEFT_BEHIND
		    ? "%s never finished a call that the other members did, such as %s."
		    : "%s called %s, but it never started there: other work before it has not "
		      "finished.",
	    WHO(telling, &found->ranks), rs_say_call(&found->call, true).text);
	advise(telling, found->kind == RS_FOUND_FROZEN
				? "Check the process's state (ps -o stat), and whether its node or "
				  "container is frozen or swapping."
				: "Look for a hung kernel or a GPU error on that rank (nvidia-smi, "
				  "Xid lines in dmesg); `ringside run --gpu` shows the kernel.");
}

static void tell_of_link(struct telling *telling, const struct rs_stopped_link *stop)
{
	struct rs_phrase who = rs_say_who(&telling->attempt, RS_ONE_RANK(stop->rank));

	SAY(telling, " Progress stopped %s.", rs_say_stop(stop).text);
	if (telling->diagnosis->is_tie)
		SAY(telling, " The fault is at either end of that link, or between them.");
	if (stop->link.wait == RS_WAIT_RECV_FLUSH)
		advise(telling,
		       "Check the path from the network card to the GPU of %s: PCIe errors and Xid "
		       "lines in dmesg.",
		       who.text);
	else
		advise(telling,
		       "Check the network between %s and %s: link state, error counters, and "
		       "NCCL_DEBUG=WARN on both.",
		       who.text, rs_say_who(&telling->attempt, RS_ONE_RANK(stop->peer)).text);
}

static void tell_of_stall(struct telling *telling)
{
	const struct rs_finding *found = telling->found;
	bool has_failed = found->call.state == RS_FAILED;

	SAY(telling, "All ranks came to %s, but it %s", rs_say_call(&found->call, false).text,
	    has_failed ? "failed" : "made no progress");
	if (found->call.waited_ns != RS_NO_TIME)
		SAY(telling, " %s %s", has_failed ? "after" : "for",
		    rs_human_ns((double)found->call.waited_ns).text);
	SAY(telling, ".");
	if (found->kind == RS_FOUND_STALL_ON_LINK) {
		tell_of_link(telling, &found->stop);
	} else if (found->kind == RS_FOUND_STALL_CONNECTING) {
		SAY(telling, " %s %s still connecting.", WHO(telling, &found->ranks),
		    found->ranks.count == 1 ? "is" : "are");
		advise(telling, "Check that the nodes reach each other on the chosen interface "
				"(NCCL_SOCKET_IFNAME, GLOO_SOCKET_IFNAME, a firewall).");
	} else {
		SAY(telling, " Nothing says where it stopped: only NCCL's network transport "
			     "reports its steps.");
		advise(telling, "Check the links between these ranks, and their GPUs (nvidia-smi "
				"nvlink -e, Xid lines in dmesg, the network's error counters).");
	}
}

static void tell_of_no_data(struct telling *telling)
{
	const struct rs_finding *found = telling->found;
	struct rs_phrase call = rs_say_call(&found->call, false),
			 ranks = rs_say_ranks(&found->ranks);

	if (found->kind == RS_FOUND_NO_DATA_FROM_MANY) {
		SAY(telling,
		    "The job is stuck in %s, and every rank with data has come. There is no data "
		    "from %s.",
		    call.text, found->ranks.count ? ranks.text : "its other members");
		advise(telling, "Give the folders of all nodes together; the culprit is probably "
				"among the ranks without data.");
	} else if (found->kind == RS_FOUND_NO_DATA_OR_STRAYS) {
		SAY(telling,
		    "The job is stuck in %s, and there is no data from %s. But the last calls of "
		    "%s are new, unstarted or long past, so the fault may lie there.",
		    call.text, ranks.text, rs_say_ranks(&found->others).text);
		advise(telling, "Give the folders of all nodes together.");
	} else {
		SAY(telling,
		    found->call.group ? "%s left no data, and every other member has come to %s, "
					"so it most likely died."
				      : "%s never reached %s: it left no data at all.",
		    rs_capitalised(ranks).text, call.text);
		advise(telling, "Check that it was started and that its node is up; if its data is "
				"only elsewhere, give that folder too.");
	}
}

static void tell_of_waiters(struct telling *telling)
{
	const rs_rank_list *waiting = &telling->found->waiting, *behind = &telling->found->behind;

	if (!waiting->count)
		return;
	SAY(telling, " %s wait%s for %s", rs_capitalised(rs_say_ranks(waiting)).text,
	    waiting->count == 1 ? "s" : "",
	    telling->diagnosis->culprits.count == 1 ? "it" : "them");
	if (behind->count)
		SAY(telling, "; %s wait%s behind them", rs_say_ranks(behind).text,
		    behind->count == 1 ? "s" : "");
	SAY(telling, ".");
}

/* Advice for a known cause replaces that for the verdict, which lists guesses. */
static void tell_of_cause(struct telling *telling, const struct rs_model *model)
{
	const struct rs_diagnosis *diagnosis = telling->diagnosis;
	const char *advice = diagnosis->finding.kind == RS_FOUND_DEADLOCK
				     ? NULL
				     : rs_advice_for(&diagnosis->cause);
	char *cause = rs_prose_of_cause(model, diagnosis);

	if (*cause)
		SAY(telling, " %s", cause);
	free(cause);
	if (advice) {
		rs_prose_fini(&telling->advice);
		advise(telling, "%s", advice);
	}
}

struct rs_answer rs_prose_of_diagnosis(const struct rs_model *model,
				       const struct rs_diagnosis *diagnosis)
{
	static void (*const tellers[])(struct telling *) = {
		[RS_FOUND_RUNNING] = tell_of_quiet,
		[RS_FOUND_ENDED_FROM_OUTSIDE] = tell_of_quiet,
		[RS_FOUND_AGREEMENT] = tell_of_quiet,
		[RS_FOUND_NO_CALLS] = tell_of_too_little,
		[RS_FOUND_NO_ENDS] = tell_of_too_little,
		[RS_FOUND_UNVERIFIED_END] = tell_of_too_little,
		[RS_FOUND_WAIT_FOR_UNKNOWN] = tell_of_too_little,
		[RS_FOUND_MISMATCH] = tell_of_mismatch,
		[RS_FOUND_GROUP_SETUP] = tell_of_program,
		[RS_FOUND_EXTRA_CALL] = tell_of_program,
		[RS_FOUND_STUCK] = tell_of_program,
		[RS_FOUND_DEADLOCK] = tell_of_deadlock,
		[RS_FOUND_DEATH] = tell_of_death,
		[RS_FOUND_DEATH_AMONG] = tell_of_unseen_death,
		[RS_FOUND_ENDED_APART] = tell_of_unseen_death,
		[RS_FOUND_ENDED_ON_FAILURE] = tell_of_unseen_death,
		[RS_FOUND_ENDED_OVERDUE] = tell_of_unseen_death,
		[RS_FOUND_ABSENCE] = tell_of_absence,
		[RS_FOUND_FROZEN] = tell_of_standstill,
		[RS_FOUND_LEFT_BEHIND] = tell_of_standstill,
		[RS_FOUND_UNSTARTED] = tell_of_standstill,
		[RS_FOUND_STALL] = tell_of_stall,
		[RS_FOUND_STALL_CONNECTING] = tell_of_stall,
		[RS_FOUND_STALL_ON_LINK] = tell_of_stall,
		[RS_FOUND_NO_DATA_FROM_ONE] = tell_of_no_data,
		[RS_FOUND_NO_DATA_FROM_MANY] = tell_of_no_data,
		[RS_FOUND_NO_DATA_OR_STRAYS] = tell_of_no_data,
		[RS_FOUND_EARLY_END] = tell_of_too_little,
		[RS_FOUND_PARTIAL] = tell_of_too_little,
	};
	struct telling telling = { diagnosis, &diagnosis->finding, rs_model_last_attempt(model) };

	if (diagnosis->finding.kind >= RS_FOUND_LOGGED_FAILURE)
		return rs_prose_of_log(model, diagnosis);
	tellers[diagnosis->finding.kind](&telling);
	tell_of_cause(&telling, model);
	tell_of_waiters(&telling);
	if (diagnosis->step != RS_NO_STEP && diagnosis->verdict != RS_VERDICT_HEALTHY &&
	    diagnosis->cause.skipped_step == RS_NO_STEP)
		SAY(&telling, " This was in step %" PRIu64 ".", diagnosis->step);
	RS_EACH(evidence, diagnosis->evidence)
		if (evidence->kind == RS_EVIDENCE_BLOCKS &&
		    evidence->blocks == diagnosis->kernels.open.items &&
		    !rs_verdict_is_fault(diagnosis->verdict))
			SAY(&telling, " A kernel on rank %d may be stuck: %s.",
			    evidence->blocks->rank, rs_say_blocks(evidence->blocks).text);
	return (struct rs_answer){ rs_text_take(&telling.answer), telling.advice };
}

void rs_answer_fini(struct rs_answer *answer)
{
	free(answer->text);
	rs_prose_fini(&answer->advice);
}

static void say_wait(struct rs_text *text, const struct rs_evidence *evidence)
{
	const struct rs_made_call *call = &evidence->call;

	rs_text_add(text, "%s %s", rs_say_ranks(&evidence->ranks).text,
		    call->state == RS_FAILED ? "failed after" : "waited");
	if (call->waited_ns != RS_NO_TIME)
		rs_text_add(text, " %s", rs_human_ns((double)call->waited_ns).text);
	rs_text_add(text, " in %s", rs_say_call_at(call).text);
	if (evidence->awaited.count)
		rs_text_add(text, ", for %s", rs_say_ranks(&evidence->awaited).text);
}

char *rs_prose_of_evidence(const struct rs_model *model, const struct rs_evidence *evidence)
{
	const struct rs_span *kernel = &evidence->kernel;
	struct rs_phrase ranks = rs_say_ranks(&evidence->ranks);
	struct rs_text text = { 0 };

	if (evidence->kind == RS_EVIDENCE_WAIT) {
		say_wait(&text, evidence);
	} else if (evidence->kind == RS_EVIDENCE_SIDE) {
		rs_text_add(&text, "%s called %s on group %s", ranks.text,
			    rs_say_arguments(&evidence->call, true).text,
			    evidence->call.group->label);
	} else if (evidence->kind == RS_EVIDENCE_LINE) {
		rs_text_add(&text, "%s:%" PRIu64 ": %s%s%s", evidence->said->path,
			    evidence->said->line, evidence->ranks.count ? ranks.text : "",
			    evidence->ranks.count ? ": " : "", evidence->said->text);
	} else if (evidence->kind == RS_EVIDENCE_LINK) {
		rs_text_add(&text, "%s", rs_say_stop(&evidence->stop).text);
	} else if (evidence->kind == RS_EVIDENCE_BLOCKS) {
		rs_text_add(&text, "%s: %s", ranks.text, rs_say_blocks(evidence->blocks).text);
	} else if (evidence->kind == RS_EVIDENCE_KERNEL) {
		rs_text_add(
			&text, "%s: '%.100s' on stream %u of GPU %u had not finished after %s",
			ranks.text, kernel->name ? kernel->name : "unnamed", kernel->track,
			kernel->detail,
			rs_human_ns((double)rs_elapsed_ns(kernel->start_ns, kernel->end_ns)).text);
	} else {
		struct rs_attempt attempt = rs_model_last_attempt(model);
		rs_text_add(
			&text, "%s: %s", ranks.text,
			rs_say_ending(rs_attempt_rank(&attempt, evidence->ranks.items[0])).text);
	}
	return rs_text_take(&text);
}
