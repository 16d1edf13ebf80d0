/* The cause of a failure, and the conditions of hardware and hosts, in words. */
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <string.h>

#include "export/prose/phrases.h"
#include "export/prose/prose.h"
#include "model/label.h"

enum {
	SHORTEST_GIST = 60,
	LONGEST_GIST = 300
};

struct rs_phrase rs_say_frame(const struct rs_frame *frame)
{
	struct rs_text text = { 0 };

	if (frame->is_system_call)
		rs_text_add(&text, "the system call %.40s%s%.160s",
			    frame->function ? frame->function : "?",
			    !frame->file ? ""
			    : strstr(frame->file, ".so") || strncmp(frame->file, "python", 6) == 0
				    ? ", from "
				    : ", on ",
			    frame->file ? frame->file : "");
	else
		rs_text_add(&text, "%.80s (%.120s:%u)", frame->function ? frame->function : "?",
			    frame->file ? rs_site_label(frame->file) : "?", frame->line);
	return rs_text_phrase(&text);
}

static void say_place(struct rs_text *text, const struct rs_frame *frame)
{
	const struct rs_frame *own = rs_frame_of_user(frame), *called = NULL;

	for (const struct rs_frame *inner = rs_frame_in_python(frame); inner != own;
	     inner = inner->caller)
		called = inner->function && !strchr("_<", *inner->function) &&
					 !strstr(inner->function, "wrap")
				 ? inner
				 : called;
	if (called)
		rs_text_add(text, "%.80s, called from ", called->function);
	if (own)
		rs_text_add(text, "%s", rs_say_frame(own).text);
	if (frame->is_system_call && frame->file && *frame->file == '/')
		rs_text_add(text, "%s%s", own ? ", in " : "", rs_say_frame(frame).text);
}

struct rs_phrase rs_say_place(const struct rs_frame *frame)
{
	struct rs_text text = { 0 };

	say_place(&text, frame);
	return rs_text_phrase(&text);
}

static const char *name_reasons(uint64_t reasons)
{
	return reasons & 0x60   ? ", for heat"
	       : reasons & 0x80 ? ", for its power supply's brake"
	       : reasons & 0x08 ? ", for a slowdown by its hardware"
	       : reasons & 0x04 ? ", for its power cap"
	       : reasons & 0x02 ? ", as its clocks are set so"
				: "";
}

/* By NVIDIA's catalogue. */
static const char *name_xid(int xid)
{
	if (xid == 13 || xid == 31 || xid == 43)
		return ", which is usually the program's fault";
	if (xid == 48 || xid == 63 || xid == 64 || xid == 92 || xid == 94 || xid == 95)
		return ", a fault of its memory";
	if (xid == 74 || (xid >= 144 && xid <= 150))
		return ", a fault of NVLink";
	return xid == 79                  ? ": it has fallen off the bus"
	       : xid == 119 || xid == 120 ? ", a fault of its firmware"
					  : "";
}

struct rs_phrase rs_say_condition(const struct rs_condition *condition)
{
	static const char *const waits[RS_METRIC_COUNT] = {
		[RS_METRIC_CPU_WAIT] = "it waited for a free core",
		[RS_METRIC_CPU_THROTTLED] = "its CPU quota stopped it",
		[RS_METRIC_STORAGE_WAIT] = "it waited for storage",
		[RS_METRIC_MEMORY_PRESSURE] = "its node was short of memory",
		[RS_METRIC_STORAGE_PRESSURE] = "its node waited for storage",
	};
	static const char *const events[RS_METRIC_COUNT] = {
		[RS_METRIC_GPU_ECC_ERRORS] = "had memory errors that could not be corrected",
		[RS_METRIC_GPU_LINK_ERRORS] = "had errors on NVLink",
		[RS_METRIC_GPU_LOST] = "no longer answered",
		[RS_METRIC_PORT_DOWN] = "was down",
		[RS_METRIC_PORT_DOWNS] = "lost its link now and then",
		[RS_METRIC_PORT_ERRORS] = "received damaged packets",
		[RS_METRIC_PORT_RETRANSMITS] = "had to send packets again",
	};
	enum rs_metric metric = condition->metric;
	struct rs_text text = { 0 };

	if (waits[metric]) {
		rs_text_add(&text, "%s for %.0f%% of the time, against its peers' %.0f%%",
			    waits[metric], condition->value, condition->usual);
		return rs_text_phrase(&text);
	}
	rs_text_add(&text, "its %s %.60s ", rs_metric_is_of_gpu(metric) ? "GPU" : "node's port",
		    condition->device ? condition->device : "?");
	if (events[metric])
		rs_text_add(&text, "%s", events[metric]);
	else if (metric == RS_METRIC_GPU_XID)
		rs_text_add(&text, "reported Xid %.0f%s", condition->value,
			    name_xid((int)fmin(condition->value, 1e6)));
	else
		rs_text_add(&text, "ran at %.0f %s against %.0f%s", condition->value,
			    metric == RS_METRIC_GPU_CLOCK ? "MHz" : "Gb/s", condition->usual,
			    name_reasons(condition->reasons));
	return rs_text_phrase(&text);
}

static const struct rs_stack_group *group_of(const struct rs_diagnosis *diagnosis,
					     enum rs_thread_role role)
{
	RS_EACH(group, diagnosis->stacks)
		RS_EACH(rank, group->ranks)
			if (group->role == role && *rank == diagnosis->cause.rank)
				return group;
	return NULL;
}

static void say_threads(struct rs_text *text, const struct rs_diagnosis *diagnosis,
			const struct rs_rank *rank)
{
	const struct rs_stack_group *own = group_of(diagnosis, RS_THREAD_MAIN);
	const struct rs_stack_group *worker = group_of(diagnosis, RS_THREAD_WORKER);
	const struct rs_stack_group *other =
		worker ? worker : group_of(diagnosis, RS_THREAD_NATIVE);
	bool is_stale = diagnosis->finding.kind == RS_FOUND_DEATH ||
			diagnosis->cause.failure == RS_FAILURE_SIGNAL;

	if (!own)
		return;
	rs_text_add(text, " Rank %d %s in ", rank->rank,
		    is_stale                          ? "was last sampled"
		    : rank->ending == RS_ENDING_ALIVE ? "is"
						      : "was");
	say_place(text, own->frame);
	if (other) {
		rs_text_add(text, ", and %s in ",
			    worker ? "a worker of its loader" : "another thread");
		say_place(text, other->frame);
	}
	rs_text_add(text, ".");
}

/* PyTorch's messages run on for paragraphs. */
int rs_gist_length(const char *message)
{
	size_t length = strnlen(message, LONGEST_GIST);

	for (size_t at = SHORTEST_GIST; at < length; at++)
		if (message[at] == '.' && message[at + 1] == ' ')
			return (int)at;
	while (length && strchr(".: ", message[length - 1]))
		length--;
	return (int)length;
}

static void say_exception(struct rs_text *text, const struct rs_explanation *cause)
{
	const struct rs_exception *exception = &cause->exception;

	rs_text_add(text, " Rank %d raised %.*s", cause->rank, rs_gist_length(exception->text),
		    exception->text);
	if (exception->frame) {
		rs_text_add(text, ", in ");
		say_place(text, exception->frame);
	}
	rs_text_add(text, exception->is_fatal ? "." : ", and has not got out of handling it.");
}

static void say_end(struct rs_text *text, const struct rs_explanation *cause,
		    const struct rs_rank *rank)
{
	int signal = rs_rank_signal(rank);

	if (cause->failure == RS_FAILURE_HOST_MEMORY && !cause->exception.text)
		rs_text_add(text,
			    rank->samples.was_killed_for_memory
				    ? " The kernel killed rank %d for want of memory."
				    : " Rank %d was killed when its memory was near its limit.",
			    cause->rank);
	else if (cause->failure == RS_FAILURE_SCHEDULER)
		rs_text_add(text,
			    " Its ranks got signal %d (%s), as from a scheduler's time limit or a "
			    "cancel.",
			    signal, strsignal(signal));
	else if (cause->failure == RS_FAILURE_SIGNAL &&
		 (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
		  signal == SIGABRT))
		rs_text_add(text, " Rank %d crashed in native code.", cause->rank);
	else if (cause->gpu_fault && !cause->exception.text)
		rs_text_add(text, " A kernel of rank %d failed with CUDA error %d%s.", cause->rank,
			    cause->gpu_fault,
			    cause->gpu_fault == 710   ? ", a device-side assert"
			    : cause->gpu_fault == 700 ? ", an illegal address"
						      : "");
}

char *rs_prose_of_cause(const struct rs_model *model, const struct rs_diagnosis *diagnosis)
{
	const struct rs_explanation *cause = &diagnosis->cause;
	struct rs_attempt attempt = rs_model_last_attempt(model);
	const struct rs_rank *rank = rs_attempt_rank(&attempt, cause->rank);
	enum rs_finding_kind kind = diagnosis->finding.kind;
	struct rs_text text = { 0 };

	if (!rank || diagnosis->verdict == RS_VERDICT_HEALTHY || kind >= RS_FOUND_LOGGED_FAILURE)
		return rs_text_take(&text);
	say_end(&text, cause, rank);
	if (cause->exception.text)
		say_exception(&text, cause);
	else if (cause->skipped_step != RS_NO_STEP)
		rs_text_add(&text,
			    " Rank %d fetched a batch more than its peers in step %" PRIu64
			    ", so it skipped one.",
			    cause->rank, cause->skipped_step);
	else if (cause->failure == RS_FAILURE_UNEVEN_DATA)
		rs_text_add(&text, kind == RS_FOUND_MISMATCH || kind == RS_FOUND_EXTRA_CALL
					   ? " The ranks' data ran out at different steps."
					   : " It had finished its work, before the others.");
	else if (kind == RS_FOUND_STUCK || kind == RS_FOUND_ABSENCE || kind == RS_FOUND_FROZEN ||
		 (kind == RS_FOUND_DEATH && rank->ending != RS_ENDING_EXITED))
		say_threads(&text, diagnosis, rank);
	if (cause->condition.sorts)
		rs_text_add(&text, " On rank %d, %s.", cause->condition.rank,
			    rs_say_condition(&cause->condition).text);
	if (cause->is_after_watchdog)
		rs_text_add(
			&text,
			" PyTorch's watchdog then aborted the ranks whose calls had timed out.");
	if (text.count)
		memmove(text.items, text.items + 1, text.count--);
	return rs_text_take(&text);
}

const char *rs_advice_for(const struct rs_explanation *cause)
{
	static const char *const advice[RS_FAILURE_COUNT] = {
		[RS_FAILURE_EXCEPTION] =
			"Mend that exception; the other ranks' errors only follow from it.",
		[RS_FAILURE_GPU_MEMORY] =
			"Make that rank's batch or sequences smaller, checkpoint activations or "
			"shard more, and see that no other process is on its GPU.",
		[RS_FAILURE_HOST_MEMORY] =
			"Ask for more memory, or use less: fewer loader workers, a smaller "
			"prefetch, a checkpoint that is not gathered on one rank.",
		[RS_FAILURE_GPU_FAULT] = "Run again with CUDA_LAUNCH_BLOCKING=1 to find the "
					 "kernel; an index out of range is the usual cause. If the "
					 "fault stays with that GPU, take it out of use.",
		[RS_FAILURE_SCHEDULER] =
			"Ask the scheduler why (sacct, kubectl describe): a time "
			"limit, a preemption or a user. If it did nothing, give the job's output "
			"too, which shows a signal to one rank alone.",
		[RS_FAILURE_GROUP_SETUP] =
			"Have every rank call new_group for every group, in one order, also for "
			"those that it is not in; or pass use_local_synchronization=True.",
		[RS_FAILURE_BRANCH] = "Find the branch that these ranks took differently, such as "
				      "logging, evaluation, a skipped batch or unused parameters; "
				      "all members must make the same calls.",
		[RS_FAILURE_SHAPE] =
			"Find what sets the tensor's shape or type at that call: a last batch, a "
			"sequence length or unused parameters may differ by rank.",
		[RS_FAILURE_UNEVEN_DATA] =
			"Give all ranks the same number of batches: use drop_last or "
			"DistributedSampler, agree on when to stop, or train under Join.",
		[RS_FAILURE_DATA_LOADER] =
			"Look at what the dataset reads there: a file server that stalls, a lock "
			"that a fork copied, or a worker that died.",
	};

	if (cause->condition.sorts & RS_FAILED_NETWORK)
		return "Check that link's cable and its switch's port, and leave the node out "
		       "until it is mended.";
	if (cause->skipped_step != RS_NO_STEP)
		return "Have all ranks skip a batch together: agree on it by an all_reduce, or run "
		       "its backward with a loss of zero.";
	return advice[cause->failure];
}
