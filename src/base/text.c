#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

void rs_text_add_list(struct rs_text *text, const char *format, va_list args)
{
	va_list again;

	va_copy(again, args);
	int length =
		vsnprintf(NULL, 0, format, again); // NOLINT(clang-analyzer-valist.*): it is a copy
	va_end(again);
	if (length < 0)
		return;
	RS_RESERVE(*text, text->count + (size_t)length + 1);
	vsnprintf(text->items + text->count, (size_t)length + 1, format, args);
	text->count += (size_t)length;
}

void rs_text_add(struct rs_text *text, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	rs_text_add_list(text, format, args);
	va_end(args);
}

struct rs_phrase rs_text_phrase(struct rs_text *text)
{
	struct rs_phrase phrase;

	snprintf(phrase.text, sizeof phrase.text, "%s", text->items ? text->items : "");
	RS_CLEAR(*text);
	return phrase;
}

void rs_text_add_ranges(struct rs_text *text, const int32_t *numbers, size_t count,
			size_t most_runs)
{
	for (size_t first = 0, runs = 0, last; first < count; first = last + 1, runs++) {
		for (last = first; last + 1 < count && numbers[last + 1] - 1 == numbers[last];)
			last++;
		if (runs + 1 == most_runs && last + 1 < count) {
			rs_text_add(text, ",...,%d (%zu in all)", numbers[count - 1], count);
			return;
		}
		rs_text_add(text, first ? ",%d" : "%d", numbers[first]);
		if (last > first)
			rs_text_add(text, last == first + 1 ? ",%d" : "-%d", numbers[last]);
	}
}

char *rs_text_take(struct rs_text *text)
{
	char *string = text->items ? text->items : rs_alloc(1, 1);

	*text = (struct rs_text){ 0 };
	return string;
}

static struct rs_phrase three_digits(double value, const char *unit)
{
	struct rs_phrase phrase;
	double size = fabs(value);
	int decimals = size >= 99.95 || value == floor(value) ? 0 : 1 + (size < 9.995);

	snprintf(phrase.text, sizeof phrase.text, "%.*f %s", decimals, value, unit);
	return phrase;
}

struct rs_phrase rs_human_ns(double ns)
{
	static const struct {
		double from, unit_ns;
		const char *unit;
	} scales[] = {
		{ 7200e9, 3600e9, "h" }, { 300e9, 60e9, "min" }, { 999.5e6, 1e9, "s" },
		{ 999.5e3, 1e6, "ms" },  { 999.5, 1e3, "us" },
	};

	for (size_t i = 0; i < RS_COUNT_OF(scales); i++)
		if (fabs(ns) >= scales[i].from)
			return three_digits(ns / scales[i].unit_ns, scales[i].unit);
	return three_digits(round(ns), "ns");
}

struct rs_phrase rs_human_bytes(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes;
	size_t unit = 0;

	for (; value >= 1024; unit++)
		value /= 1024;
	return three_digits(value, units[unit]);
}

struct rs_phrase rs_human_ranks(const int32_t *ranks, size_t count)
{
	struct rs_text text = { 0 };

	rs_text_add(&text, "%s", !count ? "no rank" : count == 1 ? "rank " : "ranks ");
	if (count == 2)
		rs_text_add(&text, "%d and %d", ranks[0], ranks[1]);
	else
		rs_text_add_ranges(&text, ranks, count, 6);
	return rs_text_phrase(&text);
}

static bool are_alike(char one, char other)
{
	return tolower((unsigned char)one) == tolower((unsigned char)other);
}

size_t rs_edit_distance(const char *text, const char *other, size_t other_length)
{
	enum {
		LONGEST = 80
	};
	size_t length = strlen(text), rows[3][LONGEST + 1] = { 0 };

	if (length > LONGEST || other_length > LONGEST)
		return RS_MAX(length, other_length);
	for (size_t i = 0; i <= length; i++) {
		size_t *row = rows[i % 3], *above = rows[(i + 2) % 3],
		       *two_above = rows[(i + 1) % 3];
		for (size_t j = 0; j <= other_length; j++) {
			row[j] = i + j;
			if (i && j)
				row[j] = RS_MIN(RS_MIN(above[j], row[j - 1]) + 1,
						above[j - 1] +
							!are_alike(text[i - 1], other[j - 1]));
			if (i > 1 && j > 1 && are_alike(text[i - 1], other[j - 2]) &&
			    are_alike(text[i - 2], other[j - 1]))
				row[j] = RS_MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[length % 3][other_length];
}
