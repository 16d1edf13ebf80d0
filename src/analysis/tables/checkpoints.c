#include "analysis/tables/checkpoints.h"

#include <string.h>

/* A "checkpoint" alone may be the recomputation of activations. */
static bool speaks_of_saving(const char *name)
{
	bool has_object = strcasestr(name, "checkpoint") || strcasestr(name, "ckpt") ||
			  strcasestr(name, "save_pretrained") || strcasestr(name, "save_state") ||
			  strcasestr(name, "save_model");

	return has_object && (strcasestr(name, "save") || strcasestr(name, "writ"));
}

static bool is_saving(const struct rs_frame *frame)
{
	for (; frame; frame = frame->caller) {
		if (!frame->function || !frame->file || frame->is_system_call)
			continue;
		if (speaks_of_saving(frame->function) ||
		    strstr(frame->file, "/checkpoint/state_dict_saver.py") ||
		    (strcmp(frame->function, "save") == 0 &&
		     strstr(frame->file, "torch/serialization.py")))
			return true;
	}
	return false;
}

struct rs_intervals rs_find_checkpoints(const struct rs_rank *rank)
{
	struct rs_intervals found = { 0 };

	RS_EACH(span, rank->spans)
		if (span->kind == RS_SPAN_RANGE && span->name && span->start_ns != RS_NO_TIME &&
		    (strcasecmp(span->name, "checkpoint") == 0 ||
		     strcasecmp(span->name, "save") == 0 || speaks_of_saving(span->name)))
			rs_intervals_add(&found, span->start_ns, span->end_ns);
	RS_EACH(stack, rank->samples.stacks)
		if (stack->role == RS_THREAD_MAIN && is_saving(stack->frame))
			rs_intervals_add(&found, stack->start_ns, stack->start_ns + 1);
	rs_intervals_settle(&found);
	return found;
}
