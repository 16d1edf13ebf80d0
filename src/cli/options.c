/* options.c - the one parser, driven by a verb's table of options. */
#include <string.h>

#include "cli/verbs.h"

/* `taker` is the verb's name, or an option's after its dashes. */
static int check_choice(const struct rs_verb *verb, const char *taker, const char *choices,
			const char *value)
{
	struct rs_guess guess = { value };

	for (const char *choice = choices; *choice;) {
		size_t length = strcspn(choice, "|");

		if (strlen(value) == length && strncmp(choice, value, length) == 0)
			return 0;
		rs_guess_consider(&guess, choice, length);
		choice += length + (choice[length] == '|');
	}
	return rs_cli_misuse(verb, "%s%s takes %s, not '%s'%s", taker == verb->name ? "" : "--",
			     taker, choices, value, rs_guess_phrase(&guess, "").text);
}

static int refuse_option(const struct rs_verb *verb, const char *word)
{
	const char *name = word + strspn(word, "-");
	struct rs_phrase typed;
	struct rs_guess guess = { typed.text };

	snprintf(typed.text, sizeof typed.text, "%.*s", (int)strcspn(name, "="), name);
	RS_EACH_OPTION(option, verb)
		rs_guess_consider(&guess, option->name, strlen(option->name));
	return rs_cli_misuse(verb, "%s has no option %s%s", verb->name, word,
			     rs_guess_phrase(&guess, "--").text);
}

/* Sets *attached to the value that is part of the word, as in --output=FILE and -oFILE. */
static const struct rs_option *find_option(const struct rs_verb *verb, const char *word,
					   const char **attached)
{
	for (const struct rs_option *option = verb->options; option && option->name; option++) {
		size_t length = strlen(option->name);

		if (word[1] == option->letter) {
			*attached = word[2] ? word + 2 : NULL;
			return option;
		}
		if (word[1] != '-' || strncmp(word + 2, option->name, length) != 0)
			continue;
		const char *rest = word + 2 + length;
		if (!*rest || *rest == '=') {
			*attached = *rest ? rest + 1 : NULL;
			return option;
		}
	}
	return NULL;
}

/* Takes the option at *cursor, and leaves *cursor on the last word that it used. */
static int take_option(struct rs_arguments *arguments, char ***cursor)
{
	const struct rs_verb *verb = arguments->verb;
	const char *value = NULL;
	const struct rs_option *option = find_option(verb, **cursor, &value);

	if (!option)
		return refuse_option(verb, **cursor);
	if (!option->value && value)
		return rs_cli_misuse(verb, "--%s takes no value", option->name);
	if (option->value && !value)
		value = *++*cursor;
	if (option->value && (!value || !*value))
		return rs_cli_misuse(verb, "--%s needs a value: %s", option->name,
				     rs_option_takes(option));
	if (value && option->choices && check_choice(verb, option->name, option->choices, value))
		return RS_EXIT_USAGE;
	arguments->values[option - verb->options] = value ? value : "";
	return 0;
}

static int check_complete(const struct rs_arguments *arguments)
{
	const struct rs_verb *verb = arguments->verb;

	if (verb->operands == RS_OPERANDS_CHOICE)
		return arguments->operand_count == 1
			       ? check_choice(verb, verb->name, verb->usage, arguments->operands[0])
			       : rs_cli_misuse(verb, "%s needs one of %s", verb->name, verb->usage);
	if (verb->operands == RS_OPERANDS_NONE && arguments->operand_count)
		return rs_cli_misuse(verb, "%s takes only options, not '%s'", verb->name,
				     arguments->operands[0]);
	if (verb->operands != RS_OPERANDS_NONE && !arguments->operand_count)
		return rs_cli_misuse(verb, "%s needs a %s", verb->name,
				     verb->operands == RS_OPERANDS_PATHS ? "PATH" : "COMMAND");
	for (const struct rs_option *option = verb->options; option && option->name; option++)
		if (option->required && !arguments->values[option - verb->options])
			return rs_cli_misuse(verb, "%s needs --%s %s", verb->name, option->name,
					     rs_option_takes(option));
	return 0;
}

int rs_cli_dispatch(const struct rs_verb *verb, char **words)
{
	struct rs_arguments arguments = { .verb = verb, .operands = (const char *const *)words };
	bool takes_options = true;

	for (char **word = words; *word; word++) {
		if (!takes_options || (*word)[0] != '-' || !(*word)[1]) {
			words[arguments.operand_count++] = *word;
			takes_options = takes_options && verb->operands != RS_OPERANDS_COMMAND;
		} else if (strcmp(*word, "--") == 0) {
			takes_options = false;
		} else if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0) {
			rs_cli_print_help(verb);
			return 0;
		} else if (take_option(&arguments, &word)) {
			return RS_EXIT_USAGE;
		}
	}
	words[arguments.operand_count] = NULL;
	return check_complete(&arguments) ? RS_EXIT_USAGE : verb->run(&arguments);
}
