/* text.h - building strings, and numbers as people read them. */
#ifndef RS_BASE_TEXT_H
#define RS_BASE_TEXT_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* A growing string. Zeroed is empty. */
struct rs_text {
	char *items;
	size_t count, capacity;
};

void rs_text_add(struct rs_text *text, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void rs_text_add_list(struct rs_text *text, const char *format, va_list args)
	__attribute__((format(printf, 2, 0)));
/* Adds ascending numbers as "0-3,8", eliding the middle when there are over most_runs runs. */
void rs_text_add_ranges(struct rs_text *text, const int32_t *numbers, size_t count,
			size_t most_runs);
/* Hands the string to the caller to free, never NULL, and leaves text empty. */
char *rs_text_take(struct rs_text *text);

/* The insertions, deletions, replacements and swaps that turn text into the other, case aside. */
size_t rs_edit_distance(const char *text, const char *other, size_t other_length);

/* Returned by value, for use within one call: printf("%s", rs_human_ns(ns).text). */
struct rs_phrase {
	char text[240];
};

/* As much of the text as fits. Leaves text empty. */
struct rs_phrase rs_text_phrase(struct rs_text *text);
struct rs_phrase rs_human_ns(double ns);
struct rs_phrase rs_human_bytes(uint64_t bytes);
/* "rank 3", "ranks 0 and 1" or "ranks 0-7,12", from ascending ranks. */
struct rs_phrase rs_human_ranks(const int32_t *ranks, size_t count);

#endif
