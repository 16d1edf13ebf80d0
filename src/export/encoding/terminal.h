/* terminal.h - text for people, in which nothing from an input can drive the terminal. */
#ifndef RS_EXPORT_ENCODING_TERMINAL_H
#define RS_EXPORT_ENCODING_TERMINAL_H

#include "export/encoding/out.h"
#include "export/encoding/unicode.h"

enum rs_style {
	RS_PLAIN,
	RS_BOLD,
	RS_DIM,
	RS_RED,
	RS_YELLOW,
	RS_GREEN
};

/* Holds until the next call. Writes nothing unless out has colour. */
void rs_terminal_style(struct rs_out *out, enum rs_style style);
/* Control characters, line ends among them, become '?', and broken UTF-8 becomes U+FFFD. */
void rs_terminal_text(struct rs_out *out, const char *text);
void rs_terminal_character(struct rs_out *out, const struct rs_character *character);
/* The cells that rs_terminal_text() would fill. */
size_t rs_terminal_width(const char *text);
/* One whole line, made safe like rs_terminal_text(). The format has no line end. */
void rs_terminal_line(struct rs_out *out, enum rs_style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Whole lines, broken between words to fit a terminal; elsewhere one line. Likewise safe. */
void rs_terminal_paragraph(struct rs_out *out, const char *bullet, const char *text);

#endif
