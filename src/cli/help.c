/* help.c - a verb's tables as --help. */
#include <string.h>

#include "cli/verbs.h"

enum {
	HELP_COLUMN = 26,
	LINE_WIDTH = 80
};

/* The cursor stands at the indent already. */
static void print_wrapped(const char *text, int indent)
{
	for (int column = indent; *text; text += strspn(text, " ")) {
		int length = (int)strcspn(text, " ");

		if (column > indent && column + 1 + length > LINE_WIDTH)
			column = printf("\n%*s", indent, "") - 1;
		column += printf("%s%.*s", column > indent ? " " : "", length, text);
		text += length;
	}
	putchar('\n');
}

static void print_option(const struct rs_option *option)
{
	int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

	column += printf("--%s", option->name);
	if (option->value)
		column += printf(" %s", rs_option_takes(option));
	if (column + 2 > HELP_COLUMN) {
		putchar('\n');
		column = 0;
	}
	printf("%*s", HELP_COLUMN - column, "");
	print_wrapped(option->help, HELP_COLUMN);
}

void rs_cli_print_help(const struct rs_verb *verb)
{
	printf("%s\n\nUsage: ringside %s%s%s\n", verb->summary, verb->name, *verb->usage ? " " : "",
	       verb->usage);
	if (verb->description) {
		putchar('\n');
		print_wrapped(verb->description, 0);
	}
	puts("\nOptions:");
	RS_EACH_OPTION(option, verb)
		print_option(option);
	if (verb->examples)
		puts("\nExamples:");
	for (const struct rs_example *each = verb->examples; each && each->command; each++) {
		printf("  %s\n      ", each->command);
		print_wrapped(each->effect, 6);
	}
}

const struct rs_option *rs_next_option(const struct rs_verb *verb, const struct rs_option *option)
{
	static const struct rs_option help = { "help", 'h', .help = "Print this help" };

	if (option == &help)
		return NULL;
	option = option ? option + 1 : verb->options;
	return option && option->name ? option : &help;
}
