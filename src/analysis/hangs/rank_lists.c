#include "analysis/hangs/context.h"

static int compare_ranks(const void *left, const void *right)
{
	return RS_COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

void rs_ranks_settle(rs_rank_list *ranks)
{
	size_t kept = 0;

	RS_SORT(*ranks, compare_ranks);
	RS_EACH(rank, *ranks)
		if (*rank >= 0 && (!kept || ranks->items[kept - 1] != *rank))
			ranks->items[kept++] = *rank;
	ranks->count = kept;
}

bool rs_ranks_have(const rs_rank_list *ranks, int32_t rank)
{
	return ranks->count &&
	       bsearch(&rank, ranks->items, ranks->count, sizeof rank, compare_ranks);
}

rs_rank_list rs_ranks_copy(const rs_rank_list *ranks)
{
	rs_rank_list copy = { 0 };

	RS_EACH(rank, *ranks)
		*RS_PUSH(copy) = *rank;
	return copy;
}

int32_t rs_wait_awaited(const struct rs_wait_point *wait, size_t index)
{
	const rs_rank_list *lists[] = { &wait->missing, &wait->lost, &wait->unstarted };

	for (size_t i = 0; i < RS_COUNT_OF(lists); index -= lists[i++]->count)
		if (index < lists[i]->count)
			return lists[i]->items[index];
	return -1;
}
