/* sets.h - disjoint sets of the numbers below a count. */
#ifndef RS_BASE_SETS_H
#define RS_BASE_SETS_H

#include "base/memory.h"

/* Each number starts alone. Release with free(). */
static inline size_t *rs_sets_create(size_t count)
{
	size_t *parents = RS_NEW(size_t, count);

	for (size_t i = 0; i < count; i++)
		parents[i] = i;
	return parents;
}

/* The least number of the set. */
static inline size_t rs_sets_find(size_t *parents, size_t number)
{
	while (parents[number] != number)
		number = parents[number] = parents[parents[number]];
	return number;
}

static inline void rs_sets_join(size_t *parents, size_t one, size_t other)
{
	one = rs_sets_find(parents, one);
	other = rs_sets_find(parents, other);
	parents[RS_MAX(one, other)] = RS_MIN(one, other);
}

#endif
