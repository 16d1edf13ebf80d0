/* messages.c - what the verbs say on standard error. */
#include <stdarg.h>

#include "cli/cli.h"
#include "export/encoding/terminal.h"

/* One write a line, so that the lines of several processes do not mix. */
static void say(const char *format, va_list args)
{
	struct rs_error unheard;
	char *message = NULL;

	if (vasprintf(&message, format, args) < 0)
		return;
	struct rs_out *out = rs_out_stderr();
	rs_terminal_line(out, RS_PLAIN, "ringside: %s", message);
	rs_out_close(out, &unheard);
	free(message);
}

void rs_cli_say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(format, args);
	va_end(args);
}

int rs_cli_misuse(const struct rs_verb *verb, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(format, args);
	va_end(args);
	fprintf(stderr, "Usage: ringside %s %s\n'ringside %s --help' says more.\n", verb->name,
		verb->usage, verb->name);
	return RS_EXIT_USAGE;
}

void rs_cli_print_warnings(const struct rs_model *model)
{
	const struct rs_warning *warnings = model->warnings.items;

	for (size_t i = 0; i < model->warnings.count; i++)
		rs_cli_say("warning: %s [%s]", warnings[i].message, warnings[i].code);
}
