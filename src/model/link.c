#include "model/link.h"

#include "base/parallel.h"

static int compare_spans(const void *left, const void *right)
{
	const struct rs_span *a = left, *b = right;

	if (a->start_ns != b->start_ns)
		return RS_COMPARE(a->start_ns, b->start_ns);
	/* The outer of two nested spans comes first; an open one outlasts any. */
	return RS_COMPARE((uint64_t)b->end_ns, (uint64_t)a->end_ns);
}

void rs_rank_sort_spans(struct rs_rank *rank)
{
	for (size_t i = 1; i < rank->spans.count; i++)
		if (compare_spans(&rank->spans.items[i - 1], &rank->spans.items[i]) > 0) {
			RS_SORT(rank->spans, compare_spans);
			return;
		}
}

static void sort_spans(void *context, size_t index)
{
	rs_rank_sort_spans(&((struct rs_model *)context)->ranks.items[index]);
}

void rs_model_link(struct rs_model *model)
{
	rs_link_ranks(model);
	rs_link_attempts(model);
	rs_link_settings(model);
	rs_link_groups(model);
	rs_link_lanes(model);
	rs_link_own_ends(model);
	rs_link_clocks(model);
	rs_link_shared_ends(model);
	rs_parallel_for(model->ranks.count, sort_spans, model);
	rs_link_message_ends(model);
	rs_link_statements(model);
	rs_link_warn_of_gaps(model);
}
