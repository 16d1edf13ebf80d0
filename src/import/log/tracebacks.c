/* Python's tracebacks, whose lines other ranks' may lie between. */
#include <ctype.h>

#include "base/pool.h"
#include "import/log/output.h"

enum {
	LONGEST_GAP = 5000, /* lines between two of one traceback's */
	MOST_SPEAKERS = 1 << 16,
	LONGEST_NAME = 400,
	LONGEST_LOOK = 600,
};

static struct rs_traceback *traceback_of(struct rs_log_output *output,
					 const struct rs_speaker *speaker)
{
	if (output->tracebacks.count == MOST_SPEAKERS) {
		output->tracebacks.count = 0;
		rs_map_fini(&output->traceback_numbers);
	}
	size_t number = rs_map_number(&output->traceback_numbers, rs_speaker_key(speaker));
	while (output->tracebacks.count <= number)
		*RS_PUSH(output->tracebacks) = (struct rs_traceback){ .rank = -1 };
	return &output->tracebacks.items[number];
}

/* PyTorch's hook for uncaught exceptions writes "[rank3]: " with a space, and torchrun's --tee
 * none. */
void rs_hear_traceback(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	struct rs_traceback *traceback = traceback_of(output, &hit->speaker);
	struct rs_slice label = rs_log_after_last(hit->before, "[rank");
	const struct rs_draft *exit =
		rs_slice_find(hit->before, "traceback : ")
			? rs_log_last_draft(output, &hit->speaker, RS_SAID_EXIT)
			: NULL;
	int64_t rank;

	if (exit)
		traceback->rank = exit->said.rank;
	traceback->is_fatal =
		traceback->rank >= 0 ||
		(rs_log_take_number(&label, "]", &rank) &&
		 (rs_slice_is(label, "]: ") || rs_slice_is(label, "]:   + Exception Group ")));
	traceback->is_open = true;
	traceback->frame = NULL;
	traceback->last_line = output->line;
	traceback->prefix_length = (size_t)(hit->before.at + hit->before.length - hit->line.at);
	output->tracebacks_until = output->line + LONGEST_GAP;
}

void rs_hear_chain(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	traceback_of(output, &hit->speaker)->is_chained = true;
}

void rs_hear_harmless(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	traceback_of(output, &hit->speaker)->is_ignored = true;
}

/* "-- Process 1 terminated with the following error:", by torch.multiprocessing.spawn */
void rs_hear_relay(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	struct rs_slice number = rs_log_after_last(hit->before, "Process ");
	int32_t rank = rs_log_small(rs_log_field(number, "", "\n", -1));

	traceback_of(output, &hit->speaker)->rank = rank;
	output->has_node_launcher = true;
	struct rs_draft *exit = rs_log_draft(output, hit);
	exit->said.status = 1;
	exit->said.rank = rank;
}

/* `  File "train.py", line 88, in step` */
static bool add_frame(struct rs_model *model, struct rs_traceback *traceback, struct rs_slice line)
{
	const char *start = rs_slice_find(line, "  File \""), *end = line.at + line.length;

	if (!start)
		return false;
	struct rs_slice rest = { start, (size_t)(end - start) };
	const char *file_end = rs_slice_find(rest, "\", line "),
		   *name = rs_slice_find(rest, ", in ");
	const char *file = start + strlen("  File \"");

	if (!file_end || file_end < file)
		return false;
	name = name ? name + strlen(", in ") : end;
	traceback->prefix_length = (size_t)(start - line.at);
	traceback->frame = rs_model_frame(
		model,
		(struct rs_frame){ traceback->frame,
				   rs_pool_add(model->strings, file,
					       RS_MIN((size_t)(file_end - file), LONGEST_NAME)),
				   rs_pool_add(model->strings, name,
					       RS_MIN((size_t)(end - name), LONGEST_NAME)),
				   (uint32_t)rs_log_field(rest, "\", line ", ",\n", 0) });
	return true;
}

/* "torch.OutOfMemoryError: ...", and not another program's "INFO: ..." or "loss: ...". */
static bool is_exception(struct rs_slice text)
{
	static const char *const endings[] = { "Error",     "Exception", "Interrupt", "Exit",
					       "Iteration", "Warning",   "Timeout",   "Failure",
					       "NotFound",  "Empty",     "Full",      "Unsupported",
					       "Failed",    "error",     "timeout" };
	size_t length = 0;

	while (length < text.length && (isalnum((unsigned char)text.at[length]) ||
					text.at[length] == '_' || text.at[length] == '.'))
		length++;
	if (length < text.length && text.at[length] != ':')
		return false;
	for (size_t i = 0; i < RS_COUNT_OF(endings); i++) {
		size_t ending = strlen(endings[i]);
		if (length > ending && memcmp(text.at + length - ending, endings[i], ending) == 0)
			return true;
	}
	return rs_slice_starts(text, "Exception");
}

/* Under PyTorch's "[rankN]: " prefix, the first unindented line can only be the exception. */
static bool ends_traceback(const struct rs_traceback *traceback, struct rs_slice text)
{
	bool is_prefixed = traceback->is_fatal && traceback->prefix_length >= 3 &&
			   memcmp(text.at - 3, "]: ", 3) == 0;

	return is_exception(text) || (is_prefixed && isalpha((unsigned char)*text.at) &&
				      !rs_slice_starts(text, "Traceback"));
}

static bool is_launchers(struct rs_slice text)
{
	struct rs_slice type = rs_log_word_after(text, "");

	return rs_slice_find(type, "torch.distributed.elastic.multiprocessing.") ||
	       rs_slice_find(type, "torch.multiprocessing.spawn.") ||
	       rs_slice_find(type, "CalledProcessError");
}

/*
 * Records a traceback's exception. In a chain that starts with a communication error, that error is
 * kept, as the later ones were raised in its handler.
 */
static void conclude(struct rs_log_output *output, struct rs_traceback *traceback,
		     struct rs_speaker speaker, struct rs_slice text, size_t drafts_before)
{
	bool is_known = output->drafts.count > drafts_before;

	if (traceback->is_ignored || is_launchers(text) ||
	    (traceback->is_chained && traceback->draft &&
	     output->drafts.items[traceback->draft - 1].said.kind != RS_SAID_ERROR))
		return;
	struct rs_draft *draft = is_known ? &output->drafts.items[drafts_before]
					  : rs_log_draft_of(output, RS_SAID_ERROR, speaker, text);
	if (!is_known) {
		draft->said.status = 1;
		struct rs_draft *earlier =
			traceback->draft ? &output->drafts.items[traceback->draft - 1] : NULL;
		/* An earlier exception that the job survived is no cause. */
		if (earlier && earlier->said.kind == RS_SAID_ERROR &&
		    (traceback->is_chained || !earlier->said.is_fatal) &&
		    earlier->said.line > output->last_ending_line)
			earlier->is_void = true;
	}
	draft->said.frame = traceback->frame;
	draft->said.is_fatal |= traceback->is_fatal;
	draft->said.rank = traceback->rank;
	traceback->draft = drafts_before + 1;
}

void rs_log_follow_tracebacks(struct rs_log_output *output, struct rs_slice line,
			      size_t drafts_before)
{
	struct rs_slice head = { line.at, RS_MIN(line.length, LONGEST_LOOK) };
	struct rs_speaker speaker =
		rs_log_speaker(output->model, line,
			       (struct rs_slice){ line.at, RS_MIN(line.length, LONGEST_NAME / 2) });
	const uint64_t *number = rs_map_find(&output->traceback_numbers, rs_speaker_key(&speaker));
	struct rs_traceback *traceback = number ? &output->tracebacks.items[*number] : NULL;

	if (!traceback || !traceback->is_open || traceback->last_line == output->line ||
	    output->line - traceback->last_line > LONGEST_GAP)
		return;
	if (add_frame(output->model, traceback, head)) {
		traceback->last_line = output->line;
		output->tracebacks_until = output->line + LONGEST_GAP;
		return;
	}
	size_t skipped = RS_MIN(traceback->prefix_length, line.length);
	struct rs_slice text = { line.at + skipped, line.length - skipped };
	if (!text.at || !text.length || !ends_traceback(traceback, text))
		return;
	conclude(output, traceback, speaker, text, drafts_before);
	*traceback = (struct rs_traceback){ .rank = -1, .draft = traceback->draft };
}
