#include "base/memory.h"

#include <stdio.h>

static void *checked(void *memory)
{
	if (memory)
		return memory;
	fputs("ringside: out of memory; read fewer ranks at a time or use a larger machine\n",
	      stderr);
	_Exit(2);
}

void *rs_alloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *rs_resize(void *items, size_t count, size_t size)
{
	return checked(reallocarray(items, count ? count : 1, size ? size : 1));
}

void *rs_array_grow(void *items, size_t *capacity, size_t wanted, size_t size)
{
	*capacity = RS_MAX(wanted, *capacity + *capacity / 2 + 4);
	return rs_resize(items, *capacity, size);
}

void rs_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, size, compare);
}
