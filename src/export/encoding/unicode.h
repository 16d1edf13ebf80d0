/* unicode.h - reading text that may be broken or hostile, a character at a time. */
#ifndef RS_EXPORT_ENCODING_UNICODE_H
#define RS_EXPORT_ENCODING_UNICODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rs_character {
	uint32_t code;
	const char *bytes; /* always valid UTF-8 */
	size_t length;
};

/* Takes the next character of a terminated string. A byte that is not UTF-8 gives U+FFFD. */
bool rs_unicode_next(const char **text, struct rs_character *character);
/* Controls, line separators, and the invisible marks that reorder or hide text. */
bool rs_unicode_is_control(uint32_t code);
/* The terminal cells that it takes: 0, 1 or 2. */
unsigned rs_unicode_width(uint32_t code);

#endif
