#include "analysis/steps.h"

void rs_steps_init(struct rs_steps *steps, const struct rs_rank *rank)
{
	int64_t reached_ns = RS_NO_TIME;

	*steps = (struct rs_steps){ 0 };
	RS_EACH(span, rank->spans) {
		int64_t start_ns = RS_MAX(span->start_ns, reached_ns);
		if (span->kind != RS_SPAN_STEP || span->start_ns == RS_NO_TIME ||
		    span->end_ns < start_ns)
			continue;
		*RS_PUSH(*steps) = (struct rs_step){ start_ns, span->end_ns, span->value };
		reached_ns = span->end_ns;
	}
}

void rs_steps_fini(struct rs_steps *steps)
{
	RS_CLEAR(*steps);
}

static int place_moment(const void *moment, const void *item)
{
	const struct rs_step *step = item;
	int64_t ns = *(const int64_t *)moment;

	return ns < step->start_ns ? -1 : ns >= step->end_ns;
}

const struct rs_step *rs_steps_search(const struct rs_steps *steps, int64_t ns)
{
	if (!steps->count)
		return NULL;
	return bsearch(&ns, steps->items, steps->count, sizeof *steps->items, place_moment);
}
