/* guess.c - what a mistyped verb, option or choice may have meant. */
#include "cli/verbs.h"

void rs_guess_consider(struct rs_guess *guess, const char *word, size_t length)
{
	size_t typed_length = strlen(guess->typed), shorter = RS_MIN(typed_length, length);
	size_t distance = rs_edit_distance(guess->typed, word, length);
	bool begins_alike = shorter >= 3 && strncasecmp(guess->typed, word, shorter) == 0;
	bool is_near = distance <= RS_MAX(typed_length, length) / 3;

	if ((is_near || begins_alike) && (!guess->best || distance < guess->distance))
		*guess = (struct rs_guess){ guess->typed, word, length, distance };
}

struct rs_phrase rs_guess_phrase(const struct rs_guess *guess, const char *prefix)
{
	struct rs_text text = { 0 };

	if (guess->best)
		rs_text_add(&text, "; did you mean '%s%.*s'?", prefix, (int)guess->best_length,
			    guess->best);
	return rs_text_phrase(&text);
}
