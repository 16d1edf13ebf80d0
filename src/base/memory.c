#include "base/memory.h"

#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGE_BYTES ((size_t)4 << 20)

static void *checked(void *memory)
{
	if (memory)
		return memory;
	fputs("ringside: out of memory; read fewer ranks at a time or use a larger machine\n",
	      stderr);
	_Exit(2);
}

/* Faulting in small pages takes a fifth of a large report's time. */
static void *prefer_huge_pages(void *memory)
{
	size_t size = malloc_usable_size(memory);

	if (size >= LARGE_BYTES) {
		/* All of the mapping, as realloc() cannot move one that has been split. */
		size_t lead = (uintptr_t)memory % (size_t)getpagesize();
		madvise((char *)memory - lead, lead + size, MADV_HUGEPAGE);
	}
	return memory;
}

void rs_memory_tune(void)
{
#ifdef M_MMAP_THRESHOLD
	mallopt(M_MMAP_THRESHOLD, (int)LARGE_BYTES);
	mallopt(M_TRIM_THRESHOLD, 2 * (int)LARGE_BYTES);
	/* Growing a heap stops the other threads' page faults, so it grows in long strides. */
	mallopt(M_TOP_PAD, 2 * (int)LARGE_BYTES);
#endif
}

void *rs_alloc(size_t count, size_t size)
{
	return prefer_huge_pages(checked(calloc(count ? count : 1, size ? size : 1)));
}

void *rs_resize(void *items, size_t count, size_t size)
{
	return prefer_huge_pages(checked(reallocarray(items, count ? count : 1, size ? size : 1)));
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
