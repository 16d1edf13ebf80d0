/* Call sites, from the Python frames that `with_stack=True` records as "train.py(88): step". */
#include "import/kineto/trace.h"

bool rs_kineto_is_users_frame(struct rs_slice name)
{
	/* The profiler takes the folders of sys.path off the front. */
	static const char *const wrappers[] = {
		"typing_extensions.py(", "contextlib.py(",   "functools.py(",
		"warnings.py(",          "_py_warnings.py(", "threading.py(",
	};

	if (rs_slice_starts(name, "<") || rs_slice_starts(name, "torch/") ||
	    rs_slice_starts(name, "nn.Module: "))
		return false;
	const char *end = memchr(name.at, '(', name.length);
	struct rs_slice path = { name.at, end ? (size_t)(end - name.at) + 1 : 0 };
	if (!end || rs_slice_find(path, "/torch/") || rs_slice_find(path, "/torchinductor_"))
		return false;
	const char *slash = memrchr(path.at, '/', path.length);
	struct rs_slice file = slash ? (struct rs_slice){ slash + 1, (size_t)(end - slash) } : path;
	for (size_t i = 0; i < RS_COUNT_OF(wrappers); i++)
		if (rs_slice_is(file, wrappers[i]))
			return false;
	return true;
}

static const char *site_of_frame(struct rs_model *model, struct rs_slice frame)
{
	const char *closing = rs_slice_find(frame, "): ");
	const char *opening = closing ? memrchr(frame.at, '(', (size_t)(closing - frame.at)) : NULL;

	return opening ? rs_model_format(model, "%.*s:%.*s", (int)(opening - frame.at), frame.at,
					 (int)(closing - opening - 1), opening + 1)
		       : NULL;
}

const char *rs_kineto_site(struct rs_model *model, struct rs_slice stack)
{
	for (const char *at = stack.at, *end = at + stack.length; at < end;) {
		const char *next = memchr(at, ';', (size_t)(end - at));
		struct rs_slice frame = { at, (size_t)((next ? next : end) - at) };
		if (rs_kineto_is_users_frame(frame))
			return site_of_frame(model, frame);
		at = next ? next + 1 : end;
	}
	return NULL;
}

static int compare_frames(const void *left, const void *right)
{
	const struct rs_kineto_frame *a = left, *b = right;

	return a->start_ns != b->start_ns ? RS_COMPARE(a->start_ns, b->start_ns)
					  : RS_COMPARE(b->end_ns, a->end_ns);
}

/* Each thread's stack at a moment that only advances. Frames are counted from 1. */
struct stacks {
	const struct rs_kineto_frame *frames;
	size_t count, entered;
	size_t *below;
	struct rs_map tops; /* by thread */
};

static const struct rs_kineto_frame *innermost(struct stacks *stacks, uint32_t thread, int64_t ns)
{
	for (; stacks->entered < stacks->count && stacks->frames[stacks->entered].start_ns <= ns;
	     stacks->entered++) {
		uint64_t *top = rs_map_at(&stacks->tops, stacks->frames[stacks->entered].thread);
		stacks->below[stacks->entered] = *top;
		*top = stacks->entered + 1;
	}
	uint64_t *top = rs_map_at(&stacks->tops, thread);
	while (*top && stacks->frames[*top - 1].end_ns < ns)
		*top = stacks->below[*top - 1];
	return *top ? &stacks->frames[*top - 1] : NULL;
}

const char **rs_kineto_find_sites(struct rs_model *model, struct rs_kineto_process *process,
				  const struct rs_kineto_calls *calls)
{
	const char **sites = RS_NEW(const char *, calls->count);
	struct stacks stacks = { .frames = process->frames.items,
				 .count = process->frames.count,
				 .below = RS_NEW(size_t, process->frames.count) };

	if (calls->count)
		RS_SORT(process->frames, compare_frames);
	RS_EACH(call, *calls) {
		if (call->enqueue_ns == RS_NO_TIME)
			continue;
		/* The autograd thread has no Python: its calls belong to the main thread's
		 * backward(). */
		const struct rs_kineto_frame *frame =
			innermost(&stacks, call->thread, call->enqueue_ns);
		frame = frame ? frame
			      : innermost(&stacks, (uint32_t)process->pid, call->enqueue_ns);
		const struct rs_kineto_account *first = call->outer ? call->outer : call->work;
		sites[call - calls->items] =
			frame   ? site_of_frame(model,
						(struct rs_slice){ frame->name, strlen(frame->name) })
			: first ? first->site
				: NULL;
	}
	free(stacks.below);
	rs_map_fini(&stacks.tops);
	return sites;
}
