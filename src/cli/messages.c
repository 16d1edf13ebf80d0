/* messages.c - what the verbs say on standard error. */
#include <stdarg.h>

#include "base/text.h"
#include "cli/cli.h"

/* Builds the whole line first, so that the lines of several processes do not mix. */
static void say(const char *format, va_list args)
{
	struct rs_text line = { 0 };
	char *message = NULL;

	if (vasprintf(&message, format, args) < 0)
		return;
	rs_text_add(&line, "ringside: ");
	for (const unsigned char *c = (const unsigned char *)message; *c; c++) {
		if (*c == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0)
			rs_text_add(&line, "\\x%02x", *++c);
		else
			rs_text_add(&line, *c < ' ' || *c == 0x7f ? "\\x%02x" : "%c", *c);
	}
	fprintf(stderr, "%s\n", line.items);
	RS_CLEAR(line);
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
