#include "format/gpu_window.h"

/* Moves *text past at most `most` digits, and returns how many there were. */
static int take_digits(const char **text, int most, uint64_t *number)
{
	int count = 0;

	for (*number = 0; count < most && **text >= '0' && **text <= '9'; count++)
		*number = *number * 10 + (uint64_t)(*(*text)++ - '0');
	return count;
}

bool rs_parse_seconds(const char *text, int64_t *ns)
{
	uint64_t whole, fraction = 0;
	int digits = take_digits(&text, 9, &whole), decimals = 0;

	if (*text == '.') {
		text++;
		decimals = take_digits(&text, 9, &fraction);
	}
	if (!(digits + decimals) || text[*text == 's'])
		return false;
	for (; decimals < 9; decimals++)
		fraction *= 10;
	*ns = (int64_t)(whole * 1000000000 + fraction);
	return true;
}

bool rs_parse_steps(const char *text, uint64_t *first, uint64_t *last)
{
	uint64_t from, to;

	if (!take_digits(&text, 19, &from))
		return false;
	to = from;
	if (*text == '-') {
		text++;
		if (!take_digits(&text, 19, &to))
			to = UINT64_MAX;
	}
	if (*text || to < from)
		return false;
	*first = from;
	*last = to;
	return true;
}
