/* What a job's output shows, in words. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "export/prose/phrases.h"
#include "export/prose/prose.h"

#define RECORD_IT "Run the job under `ringside run`, which keeps each rank's calls and stacks."

static struct rs_phrase say_call(const struct rs_statement *said)
{
	struct rs_text text = { 0 };

	rs_text_add(&text, "%s", rs_kind_name(said->op) ? rs_kind_name(said->op) : "a call");
	if (said->seq && said->op)
		rs_text_add(&text, " #%u", said->seq - (said->kind == RS_SAID_CALL));
	if (said->elements)
		rs_text_add(&text, " of %" PRIu64 " element%s", said->elements,
			    said->elements == 1 ? "" : "s");
	if (said->group && !said->is_on_default_group)
		rs_text_add(&text, " on group %.100s", said->group);
	return rs_text_phrase(&text);
}

static struct rs_phrase say_who(const struct rs_attempt *attempt, const rs_rank_list *ranks,
				const struct rs_statement *said)
{
	struct rs_text text = { 0 };

	if (ranks->count)
		return rs_capitalised(rs_say_who(attempt, ranks));
	rs_text_add(&text, "A process%s%.64s, whose rank the log does not give,",
		    said->host ? " on " : "", said->host ? said->host : "");
	return rs_text_phrase(&text);
}

static const char *tell_of_exit(struct rs_text *text, const struct rs_diagnosis *diagnosis,
				struct rs_phrase who)
{
	int status = diagnosis->finding.said->status;

	if (status < 0)
		rs_text_add(text, "%s died of signal %d (%s) before any rank reported an error.",
			    who.text, -status, strsignal(-status));
	else
		rs_text_add(text, "%s exited with status %d, and the log has no error of its own.",
			    who.text, status);
	if (diagnosis->cause.failure == RS_FAILURE_HOST_MEMORY)
		rs_text_add(text, " The kernel killed it for want of memory.");
	return status == -SIGKILL ? "Look on its node for the out-of-memory killer (dmesg, sacct), "
				    "which is the usual sender."
	       : status == -SIGTERM ? "Its launcher did not send that. Look on its node for who "
				      "did, such as earlyoom or a user."
	       : status < 0         ? "Run with PYTHONFAULTHANDLER=1 to see where it crashed."
				    : "Read that rank's own output, if it has a file of its own.";
}

static const char *tell_of_failure(struct rs_text *text, const struct rs_attempt *attempt,
				   const struct rs_diagnosis *diagnosis)
{
	const struct rs_statement *said = diagnosis->finding.said;
	struct rs_phrase who = say_who(attempt, &diagnosis->finding.ranks, said);

	switch (said->kind) {
	case RS_SAID_EXIT:
		return tell_of_exit(text, diagnosis, who);
	case RS_SAID_ERROR:
		rs_text_add(text, "%s raised %.*s%s%s.", who.text, rs_gist_length(said->text),
			    said->text, said->frame ? ", in " : "",
			    said->frame ? rs_say_place(said->frame).text : "");
		return diagnosis->cause.failure == RS_FAILURE_SETUP
			       ? "Give each rank its own GPU, and each job its own port."
			       : NULL;
	case RS_SAID_NODE_FAILURE:
		rs_text_add(text, "A node failed under the job.");
		return "Ask the scheduler which (sacct, sinfo -R), and leave it out.";
	case RS_SAID_DEAD_LINK:
		rs_text_add(text, "A network card gave up on its peer after all retries%s%s.",
			    diagnosis->culprits.count ? ", between " : "",
			    diagnosis->culprits.count ? rs_say_ranks(&diagnosis->culprits).text
						      : "");
		return "Check the fabric between those nodes, and that the peer was still up. On "
		       "RoCE, check NCCL_IB_GID_INDEX.";
	case RS_SAID_NO_SETUP:
		rs_text_add(text, "The ranks could not all connect: %.*s.",
			    rs_gist_length(said->text), said->text);
		return strstr(said->text, "Duplicate GPU")
			       ? "Give each rank its own GPU: "
				 "torch.cuda.set_device(int(os.environ[\"LOCAL_RANK\"]))."
			       : "Check that all ranks were started, and that the nodes reach each "
				 "other on the chosen interface (NCCL_SOCKET_IFNAME, "
				 "GLOO_SOCKET_IFNAME, a firewall).";
	default:
		rs_text_add(text, "Two ranks made different calls, and the log does not say which "
				  "is at fault.");
		return RECORD_IT;
	}
}

static const char *tell_of_timeouts(struct rs_text *text, const struct rs_attempt *attempt,
				    const struct rs_diagnosis *diagnosis)
{
	const struct rs_finding *found = &diagnosis->finding;
	struct rs_phrase waiters = found->others.count
					   ? rs_say_ranks(&found->others)
					   : (struct rs_phrase){ "ranks of unknown numbers" },
			 call = say_call(found->said);

	if (found->kind == RS_FOUND_LOGGED_ABSENCE) {
		rs_text_add(text, "%s never came to %s: %s timed out waiting, and %s did not.",
			    rs_capitalised(rs_say_who(attempt, &found->ranks)).text, call.text,
			    waiters.text, found->ranks.count == 1 ? "it" : "they");
		return "Read what it printed last: it may have been loading data or saving, or "
		       "have left its loop early.";
	}
	rs_text_add(text, "%s timed out%s%s.", rs_capitalised(waiters).text,
		    found->said->op ? ", the first in " : "", found->said->op ? call.text : "");
	/* Without a recording, the stacks are the tracebacks of those calls. */
	if (found->kind == RS_FOUND_LOGGED_STALL && diagnosis->stacks.count > 1 &&
	    !rs_attempt_is_recorded(attempt)) {
		const struct rs_stack_group *rarest = diagnosis->stacks.items,
					    *most = rarest + diagnosis->stacks.count - 1;
		rs_text_add(text, " They waited in different places: %s in %s, and %s in %s.",
			    rs_human_ranks(rarest->ranks.items, rarest->ranks.count).text,
			    rs_say_place(rarest->frame).text,
			    rs_human_ranks(most->ranks.items, most->ranks.count).text,
			    rs_say_place(most->frame).text);
		return "If they should have made the same call, find the branch or the uneven data "
		       "that parted them. Otherwise check the network.";
	}
	if (found->kind == RS_FOUND_LOGGED_STALL) {
		rs_text_add(text,
			    found->ranks.count
				    ? " The others may have got past it, so no rank stands out."
				    : " No rank in this log is missing, so none stands out.");
		return "Check the network and the GPUs: the transport that `ringside report` "
		       "shows, link errors, and Xid lines in dmesg. A kernel that is stuck on one "
		       "rank looks the same.";
	}
	if (found->ranks.count)
		rs_text_add(text,
			    " The culprit may be among %s, but the log does not show that they "
			    "were absent%s.",
			    rs_say_ranks(&found->ranks).text,
			    found->lacks_data ? ", as it ends too soon" : "");
	else
		rs_text_add(text, " The log does not show which other ranks the job had.");
	return "Give the whole output of all nodes together.";
}

static void tell_of_nothing(struct rs_text *text, const struct rs_statement *said)
{
	if (said && said->kind == RS_SAID_STOP)
		rs_text_add(text,
			    "The job was told to stop, and no rank had reported an error or a "
			    "timeout. The log does not show whether it was still making progress.");
	else if (said && said->kind == RS_SAID_LOST_PEER)
		rs_text_add(text, "A rank lost its connection to a peer, and the log does not show "
				  "what became of that peer.");
	else if (said && said->kind == RS_SAID_ERROR && said->is_fatal && said->rank >= 0)
		rs_text_add(text,
			    "Rank %d raised %.*s. That may follow from another rank's fault or "
			    "from being stopped, and the log shows no first cause.",
			    said->rank, rs_gist_length(said->text), said->text);
	else if (said)
		rs_text_add(text, "The log has the lines below, but does not show that they ended "
				  "the job, or which rank they are of.");
	else
		rs_text_add(text, "The log shows no error and no timeout. That it ends is no sign "
				  "of a hang.");
}

struct rs_answer rs_prose_of_log(const struct rs_model *model, const struct rs_diagnosis *diagnosis)
{
	const struct rs_finding *found = &diagnosis->finding;
	struct rs_attempt attempt = rs_model_last_attempt(model);
	struct rs_text text = { 0 };
	struct rs_answer answer = { 0 };
	const char *advice[2] = { NULL, rs_verdict_is_fault(diagnosis->verdict) &&
							found->kind == RS_FOUND_LOGGED_FAILURE
						? NULL
						: RECORD_IT };

	if (found->kind == RS_FOUND_LOGGED_FAILURE)
		advice[0] = tell_of_failure(&text, &attempt, diagnosis);
	else if (found->kind == RS_FOUND_LOGGED_MISMATCH)
		rs_text_add(&text, "%s called %s, where %s called %s.%s",
			    rs_capitalised(rs_say_who(&attempt, &found->ranks)).text,
			    say_call(found->said).text, rs_say_ranks(&found->others).text,
			    say_call(found->other_said).text,
			    found->tie_break
				    ? " Neither side is a majority, so either may be at fault."
				    : "");
	else if (found->kind == RS_FOUND_LOGGED_NOTHING)
		tell_of_nothing(&text, found->said);
	else
		advice[0] = tell_of_timeouts(&text, &attempt, diagnosis);
	answer.text = rs_text_take(&text);
	advice[0] = rs_advice_for(&diagnosis->cause) ? rs_advice_for(&diagnosis->cause) : advice[0];
	for (size_t i = 0; i < RS_COUNT_OF(advice); i++)
		if (advice[i]) {
			rs_text_add(&text, "%s", advice[i]);
			rs_prose_add(&answer.advice, &text);
		}
	return answer;
}
