#include "cli/completion/shells.h"

enum rs_word rs_word_of_option(const struct rs_option *option)
{
	if (!option->value)
		return RS_WORD_NONE;
	if (option->choices)
		return RS_WORD_CHOICE;
	if (strcmp(option->value, "DIR") == 0)
		return RS_WORD_FOLDER;
	return strcmp(option->value, "FILE") == 0 ? RS_WORD_FILE : RS_WORD_TEXT;
}

enum rs_word rs_word_of_operand(const struct rs_verb *verb)
{
	static const enum rs_word words[] = {
		[RS_OPERANDS_NONE] = RS_WORD_NONE,
		[RS_OPERANDS_PATHS] = RS_WORD_FILE,
		[RS_OPERANDS_COMMAND] = RS_WORD_COMMAND,
		[RS_OPERANDS_CHOICE] = RS_WORD_CHOICE,
	};

	return words[verb->operands];
}

void rs_print_quoted(const char *text, const char *special)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			printf(strchr(special, *text) ? "\\%c" : "%c", *text);
	}
}

void rs_print_choices(const char *choices)
{
	for (; *choices; choices++)
		putchar(*choices == '|' ? ' ' : *choices);
}
