#include "export/text/message.h"

#include <stdio.h>
#include <stdlib.h>

#include "export/encoding/terminal.h"

/* One write a line, so that the lines of several processes do not mix. */
void rs_message_list(const char *format, va_list args)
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

void rs_message(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	rs_message_list(format, args);
	va_end(args);
}
