/*
 * memory.h - allocation and growing arrays for the reading half.
 * Running out of memory ends the program with a message and status 2, so callers do not check.
 */
#ifndef RS_BASE_MEMORY_H
#define RS_BASE_MEMORY_H

#include <stddef.h>
#include <stdlib.h>

#define RS_COUNT_OF(array) (sizeof(array) / sizeof(*(array)))
#define RS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define RS_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for qsort. */
#define RS_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Has large arrays go back to the system when freed. Call before starting threads. */
void rs_memory_tune(void);

/* Zeroed; never NULL, even for no items. Release with free(). */
void *rs_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *rs_resize(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
#define RS_NEW(type, count) ((type *)rs_alloc(count, sizeof(type)))

/* Like qsort, but takes an empty array that is NULL. */
void rs_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

/* A zeroed array is empty. The macros evaluate `array` more than once. */
#define RS_ARRAY(type)                                                                             \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

void *rs_array_grow(void *items, size_t *capacity, size_t wanted, size_t size)
	__attribute__((returns_nonnull));

#define RS_RESERVE(array, wanted)                                                                  \
	((array).items && (wanted) <= (array).capacity                                             \
		 ? (void)0                                                                         \
		 : (void)((array).items = rs_array_grow((array).items, &(array).capacity, wanted,  \
							sizeof(__typeof__(*(array).items)))))
/* Gives a pointer to a new, uninitialised last item. */
#define RS_PUSH(array) (RS_RESERVE(array, (array).count + 1), &(array).items[(array).count++])
#define RS_SORT(array, compare)                                                                    \
	rs_sort((array).items, (array).count, sizeof(__typeof__(*(array).items)), compare)
#define RS_CLEAR(array)                                                                            \
	(free((array).items), (array).items = NULL, (array).count = (array).capacity = 0)
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare
/* Visits the items that the array has at the start; the body must not add any. */
#define RS_EACH(item, array)                                                                       \
	for (__typeof__(&*(array).items) item = (array).items,                                     \
					 item##_end = item ? item + (array).count : item;          \
	     item != item##_end; item++)
// NOLINTEND(bugprone-macro-parentheses)

#endif
