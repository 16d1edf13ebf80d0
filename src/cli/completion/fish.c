/* fish.c - completion for fish. */
#include "cli/completion/shells.h"

static const char functions[] =
	"function __ringside_verb_is\n"
	"\tset -l words (commandline -opc)\n"
	"\ttest \"$words[2]\" = \"$argv[1]\"\n"
	"end\n\n"
	"function __ringside_has_command\n"
	"\tcontains -- -- (commandline -opc)\n"
	"end\n\n"
	"function __ringside_complete_command\n"
	"\tset -l words (commandline -opc)\n"
	"\tset -e words[1..(contains -i -- -- $words)]\n"
	"\tcomplete -C (string join -- ' ' (string escape -- $words) (commandline -ct))\n"
	"end\n\n"
	"complete -c ringside -f\n"
	"complete -c ringside -n __ringside_verb_is -l help -l version";

static void print_words(enum rs_word word, const char *choices)
{
	if (word == RS_WORD_CHOICE) {
		fputs(" -f -a '", stdout);
		rs_print_choices(choices);
		putchar('\'');
	} else if (word == RS_WORD_FOLDER) {
		fputs(" -f -a '(__fish_complete_directories)'", stdout);
	} else {
		fputs(word == RS_WORD_FILE ? " -F" : " -f", stdout);
	}
}

static void print_description(const char *text)
{
	fputs(" -d '", stdout);
	rs_print_quoted(text, "\\");
	puts("'");
}

static void print_option(const struct rs_verb *verb, const struct rs_option *option)
{
	printf("complete -c ringside -n '__ringside_verb_is %s' -l %s", verb->name, option->name);
	if (option->letter)
		printf(" -s %c", option->letter);
	if (option->value) {
		fputs(" -r", stdout);
		print_words(rs_word_of_option(option), option->choices);
	}
	print_description(option->help);
}

static void print_verb(const struct rs_verb *verb)
{
	printf("\ncomplete -c ringside -n '__ringside_verb_is; or __ringside_verb_is help' -a %s",
	       verb->name);
	print_description(verb->summary);
	RS_EACH_OPTION(option, verb)
		print_option(verb, option);
	printf("complete -c ringside -n '__ringside_verb_is %s", verb->name);
	if (verb->operands == RS_OPERANDS_COMMAND) {
		puts("; and __ringside_has_command' -a '(__ringside_complete_command)'");
		return;
	}
	putchar('\'');
	print_words(rs_word_of_operand(verb), verb->usage);
	putchar('\n');
}

void rs_complete_fish(void)
{
	puts(functions);
	RS_EACH_VERB(verb)
		print_verb(verb);
}
