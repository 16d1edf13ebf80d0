/* verbs.h - the table of verbs, and what is made from it: manual, completion and suggestions. */
#ifndef RS_CLI_VERBS_H
#define RS_CLI_VERBS_H

#include "base/text.h"
#include "cli/cli.h"

#define RS_TAGLINE "a profiler and flight recorder for collective communication"

/* In the order of the help. NULL ends it. */
extern const struct rs_verb *const rs_verbs[];
extern const struct rs_verb rs_verb_completion, rs_verb_man, rs_verb_pack, rs_verb_windows;

#define RS_EACH_VERB(verb)                                                                         \
	for (const struct rs_verb *const *place = rs_verbs, *(verb); ((verb) = *place); place++)

/* Steps through a verb's options from NULL; --help comes last. NULL after that. */
const struct rs_option *rs_next_option(const struct rs_verb *verb, const struct rs_option *option);

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare
#define RS_EACH_OPTION(option, verb)                                                               \
	for (const struct rs_option *option = NULL; (option = rs_next_option(verb, option));)
// NOLINTEND(bugprone-macro-parentheses)

/* What an option takes, as people read it; NULL for a switch. */
static inline const char *rs_option_takes(const struct rs_option *option)
{
	return option->choices ? option->choices : option->value;
}

/* The likeliest meaning of a mistyped word. Set `typed`, and zero the rest. */
struct rs_guess {
	const char *typed;
	const char *best; /* NULL while nothing is near; not terminated */
	size_t best_length, distance;
};

void rs_guess_consider(struct rs_guess *guess, const char *word, size_t length);
/* "; did you mean 'PREFIXbest'?", or nothing. */
struct rs_phrase rs_guess_phrase(const struct rs_guess *guess, const char *prefix);

#endif
