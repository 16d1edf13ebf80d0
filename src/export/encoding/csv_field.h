/* csv_field.h - text from an input as one CSV field. */
#ifndef RS_EXPORT_ENCODING_CSV_FIELD_H
#define RS_EXPORT_ENCODING_CSV_FIELD_H

#include "export/encoding/out.h"

/*
 * Quotes the text when it needs that, cleans it like rs_terminal_text(), and puts an apostrophe
 * before what a spreadsheet would take for a formula. NULL is an empty field.
 */
void rs_csv_field(struct rs_out *out, const char *text);

#endif
