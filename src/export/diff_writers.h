/* diff_writers.h - a comparison of two runs, for programs and for people. */
#ifndef RS_EXPORT_DIFF_WRITERS_H
#define RS_EXPORT_DIFF_WRITERS_H

#include "analysis/diff.h"
#include "export/encoding/out.h"

void rs_diff_write_json(const struct rs_diff *diff, struct rs_out *out);
/* Shows the collectives that differ most, unless every_row. */
void rs_diff_write_text(const struct rs_diff *diff, bool every_row, struct rs_out *out);

#endif
