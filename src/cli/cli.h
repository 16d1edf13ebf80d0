/*
 * cli.h - what the verbs share. A verb is one file that defines an rs_verb_NAME, and a row in
 * main.c. Its tables drive both the parser and the help.
 */
#ifndef RS_CLI_CLI_H
#define RS_CLI_CLI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "export/encoding/out.h"
#include "export/text/message.h"
#include "model/model.h"

/* Wrong usage, or input of which nothing can be read. */
#define RS_EXIT_USAGE 2
#define RS_MOST_OPTIONS 24

struct rs_option {
	const char *name;    /* "output" for --output; NULL ends the table */
	char letter;         /* 'o' for -o, or 0 */
	const char *value;   /* "FILE", or NULL for a switch */
	const char *choices; /* "auto|on|off", which the parser enforces, or NULL */
	bool required;
	const char *help; /* one sentence, without a full stop */
};

struct rs_example {
	const char *command; /* NULL ends the table */
	const char *effect;
};

enum rs_operands {
	RS_OPERANDS_NONE,
	RS_OPERANDS_PATHS,   /* one or more, with options before, between or after them */
	RS_OPERANDS_COMMAND, /* its first word ends the options */
	RS_OPERANDS_CHOICE,  /* one of those in the usage, which is like "bash|zsh" */
};

struct rs_arguments {
	const struct rs_verb *verb;
	/* By the option's place in its table: NULL when absent, "" for a switch that was given. */
	const char *values[RS_MOST_OPTIONS];
	const char *const *operands; /* followed by NULL */
	size_t operand_count;
};

struct rs_verb {
	const char *name;
	const char *summary;     /* one line, without a full stop */
	const char *usage;       /* what follows the name: "PATH... [--json]" */
	const char *description; /* a paragraph, or NULL */
	const struct rs_option *options;
	const struct rs_example *examples;
	enum rs_operands operands;
	int (*run)(const struct rs_arguments *arguments); /* returns the exit status */
};

extern const struct rs_verb rs_verb_run, rs_verb_env, rs_verb_report, rs_verb_diagnose,
	rs_verb_stacks, rs_verb_doctor, rs_verb_export, rs_verb_diff, rs_verb_top,
	rs_verb_build_bridge;
/* Of `env`, and those with what only `run` can do; both by enum rs_setup_choice. */
extern const struct rs_option rs_recording_options[], rs_run_options[];

/* Parses the words after the verb's name, then runs it or prints its help. Reorders words. */
int rs_cli_dispatch(const struct rs_verb *verb, char **words);
void rs_cli_print_help(const struct rs_verb *verb);

/* Prints a message and the verb's usage. Returns RS_EXIT_USAGE. */
int rs_cli_misuse(const struct rs_verb *verb, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/*
 * Imports the operands. Says why and returns NULL when nothing can be read. The caller closes it.
 */
struct rs_model *rs_cli_load(const struct rs_arguments *arguments, bool may_take_tail);
/* On a terminal, once the work has taken a while. */
void rs_cli_show_progress(double share);
void rs_cli_end_progress(void);
/* Whether the model was read from this file, under any name. */
bool rs_cli_is_an_input(const char *path, const struct rs_model *model);
/* Prints the model's warnings on standard error. Call it after the analyses, and not for JSON. */
void rs_cli_print_warnings(const struct rs_model *model);

/* Closes standard output, then prints the warnings of a model that is not NULL. An exit status. */
int rs_cli_finish(struct rs_out *out, const struct rs_model *model);

#endif
