/* messages.c - what the verbs say on standard error. */
#include <stdarg.h>

#include "cli/cli.h"

int rs_cli_misuse(const struct rs_verb *verb, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	rs_message_list(format, args);
	va_end(args);
	fprintf(stderr, "Usage: ringside %s %s\n'ringside %s --help' says more.\n", verb->name,
		verb->usage, verb->name);
	return RS_EXIT_USAGE;
}

void rs_cli_print_warnings(const struct rs_model *model)
{
	const struct rs_warning *warnings = model->warnings.items;

	for (size_t i = 0; i < model->warnings.count; i++)
		rs_message("warning: %s [%s]", warnings[i].message, warnings[i].code);
}
