/* main.c - the table of verbs. */
#include <errno.h>
#include <string.h>

#include "cli/verbs.h"

const struct rs_verb *const rs_verbs[] = {
	&rs_verb_run,
	&rs_verb_env,
	&rs_verb_report,
	&rs_verb_diagnose,
	&rs_verb_stacks,
	&rs_verb_export,
	&rs_verb_diff,
	&rs_verb_top,
	&rs_verb_doctor,
	&rs_verb_build_bridge,
	&rs_verb_completion,
	&rs_verb_man,
	NULL,
};

static int print_overview(FILE *out, int status)
{
	fputs("Ringside: " RS_TAGLINE "\n\n"
	      "Usage: ringside VERB [OPTIONS]\n\nVerbs:\n",
	      out);
	RS_EACH_VERB(verb)
		fprintf(out, "  %-14s%s\n", verb->name, verb->summary);
	fputs("\nTo begin:\n  ringside run -o job1 -- torchrun --nproc-per-node 8 train.py\n"
	      "  ringside report job1\n"
	      "\n'ringside VERB --help' explains a verb; 'ringside --version' prints the "
	      "version.\n",
	      out);
	return status;
}

static const struct rs_verb *find_verb(const char *name)
{
	struct rs_guess guess = { name + strspn(name, "-") };

	if (strcmp(name, rs_verb_pack.name) == 0)
		return &rs_verb_pack;
	if (strcmp(name, rs_verb_windows.name) == 0)
		return &rs_verb_windows;
	RS_EACH_VERB(verb) {
		if (strcmp(verb->name, name) == 0)
			return verb;
		rs_guess_consider(&guess, verb->name, strlen(verb->name));
	}
	const struct rs_guess among_verbs = guess;
	rs_guess_consider(&guess, "help", strlen("help"));
	rs_guess_consider(&guess, "version", strlen("version"));
	rs_message(
		"there is no verb '%s'%s", name,
		guess.best
			? rs_guess_phrase(&guess, guess.best == among_verbs.best ? "" : "--").text
			: "; 'ringside --help' lists them");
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
		rs_message("cannot write to standard output: %s", strerror(errno));
		return RS_EXIT_USAGE;
	}
	return status;
}
