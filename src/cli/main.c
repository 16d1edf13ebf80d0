/* main.c - the table of verbs. */
#include <errno.h>
#include <string.h>

#include "cli/cli.h"

static const struct rs_verb *const verbs[] = {
	&rs_verb_run,    &rs_verb_env,  &rs_verb_report, &rs_verb_diagnose,
	&rs_verb_export, &rs_verb_diff, &rs_verb_doctor,
};

static int print_overview(FILE *out, int status)
{
	fputs("Ringside: a profiler and flight recorder for collective communication\n\n"
	      "Usage: ringside VERB [OPTIONS]\n\nVerbs:\n",
	      out);
	for (size_t i = 0; i < RS_COUNT_OF(verbs); i++)
		fprintf(out, "  %-10s%s\n", verbs[i]->name, verbs[i]->summary);
	fputs("\n'ringside VERB --help' explains a verb; 'ringside --version' prints the "
	      "version.\n",
	      out);
	return status;
}

static const struct rs_verb *find_verb(const char *name)
{
	for (size_t i = 0; i < RS_COUNT_OF(verbs); i++)
		if (strcmp(verbs[i]->name, name) == 0)
			return verbs[i];
	rs_cli_say("there is no verb '%s'; 'ringside --help' lists them", name);
	return NULL;
}

static int run_words(char **words)
{
	if (strcmp(words[0], "--version") == 0) {
		puts("ringside " RS_VERSION);
		return 0;
	}
	bool wants_help = strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0 ||
			  strcmp(words[0], "help") == 0;
	if (wants_help && !words[1])
		return print_overview(stdout, 0);

	const struct rs_verb *verb = find_verb(words[wants_help]);
	if (!verb)
		return RS_EXIT_USAGE;
	if (!wants_help)
		return rs_cli_dispatch(verb, words + 1);
	rs_cli_print_help(verb);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return print_overview(stderr, RS_EXIT_USAGE);

	int status = run_words(argv + 1);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		rs_cli_say("cannot write to standard output: %s", strerror(errno));
		return RS_EXIT_USAGE;
	}
	return status;
}
