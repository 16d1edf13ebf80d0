#include "format/path.h"

#include <stdarg.h>
#include <stdio.h>

struct rs_path rs_path_of(const char *format, ...)
{
	struct rs_path path;
	va_list args;

	va_start(args, format);
	int length = vsnprintf(path.text, sizeof path.text, format, args);
	va_end(args);
	if (length < 0 || (size_t)length >= sizeof path.text)
		path.text[0] = 0;
	return path;
}
