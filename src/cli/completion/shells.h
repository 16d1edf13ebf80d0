/* shells.h - each shell's completion script, printed from the verbs' tables. */
#ifndef RS_CLI_COMPLETION_SHELLS_H
#define RS_CLI_COMPLETION_SHELLS_H

#include "cli/verbs.h"

/* What may stand as an option's value or a verb's operand. */
enum rs_word {
	RS_WORD_NONE,
	RS_WORD_TEXT,
	RS_WORD_CHOICE,
	RS_WORD_FILE,
	RS_WORD_FOLDER,
	RS_WORD_COMMAND,
};

enum rs_word rs_word_of_option(const struct rs_option *option);
enum rs_word rs_word_of_operand(const struct rs_verb *verb);

/* For use between single quotes. Puts a backslash before each character in `special`. */
void rs_print_quoted(const char *text, const char *special);
/* "on|off" as "on off". */
void rs_print_choices(const char *choices);

void rs_complete_bash(void);
void rs_complete_zsh(void);
void rs_complete_fish(void);

#endif
