#include "model/join.h"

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

void rs_model_join(struct rs_model *model)
{
	rs_join_ranks(model);
	rs_join_attempts(model);
	rs_join_settings(model);
	rs_join_groups(model);
	rs_join_lanes(model);
	rs_join_own_ends(model);
	rs_join_clocks(model);
	rs_join_shared_ends(model);
	rs_parallel_for(model->ranks.count, sort_spans, model);
	rs_join_message_ends(model);
	rs_join_statements(model);
	rs_join_warn_of_gaps(model);
}
