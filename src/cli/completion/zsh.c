/* zsh.c - completion that may be autoloaded as _ringside, or sourced. */
#include "cli/completion/shells.h"

static void print_action(enum rs_word word, const char *choices)
{
	if (word == RS_WORD_CHOICE) {
		putchar('(');
		rs_print_choices(choices);
		putchar(')');
	} else {
		fputs(word == RS_WORD_FOLDER ? "_files -/"
		      : word == RS_WORD_FILE ? "_files"
					     : " ",
		      stdout);
	}
}

static void print_option(const struct rs_option *option)
{
	if (option->letter)
		printf(" \\\n\t\t\t{-%c%s,--%s%s}'[", option->letter, option->value ? "+" : "",
		       option->name, option->value ? "=" : "");
	else
		printf(" \\\n\t\t\t'--%s%s[", option->name, option->value ? "=" : "");
	rs_print_quoted(option->help, "[]:\\");
	putchar(']');
	if (option->value) {
		putchar(':');
		rs_print_quoted(option->value, ":\\");
		putchar(':');
		print_action(rs_word_of_option(option), option->choices);
	}
	putchar('\'');
}

static void print_case(const struct rs_verb *verb)
{
	enum rs_word operand = rs_word_of_operand(verb);

	printf("\t%s)\n\t\t_arguments -S", verb->name);
	RS_EACH_OPTION(option, verb)
		print_option(option);
	if (operand == RS_WORD_COMMAND) {
		fputs(" \\\n\t\t\t'(-)1:command:_command_names -e' '*::argument:_normal'", stdout);
	} else if (operand != RS_WORD_NONE) {
		printf(" \\\n\t\t\t'%s:", operand == RS_WORD_FILE ? "*:path" : "1:choice");
		print_action(operand, verb->usage);
		putchar('\'');
	}
	puts("\n\t\t;;");
}

void rs_complete_zsh(void)
{
	puts("#compdef ringside\n\n_ringside() {\n\tlocal -a verbs=(");
	RS_EACH_VERB(verb) {
		printf("\t\t'%s:", verb->name);
		rs_print_quoted(verb->summary, "\\");
		puts("'");
	}
	puts("\t)\n"
	     "\tif ((CURRENT == 2)); then\n"
	     "\t\t[[ $PREFIX == -* ]] && verbs=(--help --version)\n"
	     "\t\t_describe verb verbs\n"
	     "\t\treturn\n"
	     "\tfi\n"
	     "\tshift words\n"
	     "\t((CURRENT--))\n"
	     "\tcase $words[1] in\n"
	     "\thelp) _describe verb verbs ;;");
	RS_EACH_VERB(verb)
		print_case(verb);
	puts("\tesac\n}\n\n"
	     "if [[ $funcstack[1] == _ringside ]]; then\n"
	     "\t_ringside \"$@\"\n"
	     "else\n"
	     "\tcompdef _ringside ringside\n"
	     "fi");
}
