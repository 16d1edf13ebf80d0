/* screen.h - lines that never pass a screen's edges. All text is made safe for a terminal. */
#ifndef RS_EXPORT_TOP_SCREEN_H
#define RS_EXPORT_TOP_SCREEN_H

#include "export/encoding/terminal.h"

/* Set the first three. With SIZE_MAX for both sizes it writes plain lines, with no cursor codes. */
struct rs_screen {
	struct rs_out *out;
	size_t columns, rows;
	size_t column, row; /* from 0 */
	size_t spaces;      /* owed until text follows */
};

/* Text wider than `width` or than the rest of the line is cut, and ends in "...". */
void rs_screen_put(struct rs_screen *screen, enum rs_style style, const char *text, size_t width);
void rs_screen_end_line(struct rs_screen *screen);
void rs_screen_line(struct rs_screen *screen, enum rs_style style, const char *text);
/* Broken between words into at most so many lines. */
void rs_screen_paragraph(struct rs_screen *screen, enum rs_style style, const char *text,
			 size_t most_lines);

#endif
