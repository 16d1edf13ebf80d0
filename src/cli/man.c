/* man.c - `ringside man`: the verbs' tables as a manual page. */
#include "cli/verbs.h"

static const char opening[] = ".TH RINGSIDE 1 \"\" \"ringside " RS_VERSION "\" \"User Commands\"\n"
			      ".nh\n.ad l\n"
			      ".SH NAME\nringside \\- " RS_TAGLINE "\n"
			      ".SH SYNOPSIS\n";

static const char description[] =
	".B ringside \\-\\-help\n|\n.B \\-\\-version\n"
	".SH DESCRIPTION\n"
	"Ringside records the collectives, sends and receives of an unchanged job, and says why\n"
	"it is stuck, which rank slows it down, and how well communication hides behind compute.\n"
	"What it has recorded survives the killing of every process.\n"
	".PP\nA PATH is a recording, or a file or folder of another tool's traces, dumps or logs.\n"
	".SH VERBS\n";

static const char closing[] =
	".SH ENVIRONMENT\n"
	".TP\n.B RINGSIDE_DIR\nThe folder to record into, unless \\fB\\-o\\fR names one.\n"
	"\\fBringside env\\fR prints the variable for each other option of \\fBrun\\fR.\n"
	".TP\n.B NO_COLOR\nIf it is set and not empty, nothing is printed in colour.\n"
	".SH EXIT STATUS\n"
	"0 on success, and 2 for wrong usage, for input of which nothing can be read and for\n"
	"output that cannot be written. Verbs that have others name them above.\n"
	".SH SEE ALSO\nThe pages in the folder \\fIdocs\\fR of Ringside's source.\n";

/* Escapes text for roff, so that what is copied from the page can be typed into a shell. */
static void print_escaped(const char *text)
{
	static const char special[] = "\\-'`\"^~";
	static const char *const escapes[] = { "\\e",   "\\-",   "\\(aq", "\\(ga",
					       "\\(dq", "\\(ha", "\\(ti" };

	if (*text == '.')
		fputs("\\&", stdout);
	for (; *text; text++) {
		const char *found = strchr(special, *text);

		if (found)
			fputs(escapes[found - special], stdout);
		else
			putchar(*text);
	}
}

static void print_between(const char *before, const char *text, const char *after)
{
	fputs(before, stdout);
	print_escaped(text);
	fputs(after, stdout);
}

static void print_usage(const struct rs_verb *verb)
{
	print_between("\\fBringside ", verb->name, "\\fR");
	print_between(*verb->usage ? " " : "", verb->usage, "\n");
}

static void print_option(const struct rs_option *option)
{
	puts(".TP");
	if (option->letter)
		printf("\\fB\\-%c\\fR, ", option->letter);
	print_between("\\fB\\-\\-", option->name, "\\fR");
	if (option->value)
		print_between(" \\fI", rs_option_takes(option), "\\fR");
	print_between("\n", option->help, ".\n");
}

static void print_verb(const struct rs_verb *verb)
{
	print_between(".SS ", verb->name, "\n");
	print_usage(verb);
	print_between(".PP\n", verb->summary, ".\n");
	if (verb->description)
		print_between("", verb->description, "\n");
	for (const struct rs_option *option = verb->options; option && option->name; option++)
		print_option(option);
	for (const struct rs_example *each = verb->examples; each && each->command; each++) {
		print_between(".PP\n", each->effect, ":\n");
		print_between(".RS 4\n.EX\n", each->command, "\n.EE\n.RE\n");
	}
}

static int run(const struct rs_arguments *arguments)
{
	(void)arguments;
	fputs(opening, stdout);
	RS_EACH_VERB(verb) {
		print_usage(verb);
		puts(".br");
	}
	fputs(description, stdout);
	RS_EACH_VERB(verb)
		print_verb(verb);
	fputs(closing, stdout);
	return 0;
}

static const struct rs_example examples[] = {
	{ "ringside man | man -l -", "Read it where 'man ringside' does not find it" },
	{ 0 },
};

const struct rs_verb rs_verb_man = {
	.name = "man",
	.summary = "Print the manual page, as roff",
	.usage = "",
	.examples = examples,
	.operands = RS_OPERANDS_NONE,
	.run = run,
};
