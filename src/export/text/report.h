/* report.h - the report for people. */
#ifndef RS_EXPORT_TEXT_REPORT_H
#define RS_EXPORT_TEXT_REPORT_H

#include "analysis/report.h"
#include "export/encoding/out.h"

/* Long tables keep their most telling rows, unless every_row. */
void rs_report_write_text(const struct rs_report *report, bool every_row, struct rs_out *out);

/* Its sections, a file each. One with nothing to say writes nothing. */
void rs_text_write_findings(const struct rs_report *report, struct rs_out *out);
void rs_text_write_ranks(const struct rs_report *report, bool every_row, struct rs_out *out);
void rs_text_write_collectives(const struct rs_report *report, bool every_row, struct rs_out *out);
void rs_text_write_steps(const struct rs_report *report, bool every_row, struct rs_out *out);
void rs_text_write_overlap(const struct rs_report *report, bool every_row, struct rs_out *out);
void rs_text_write_setup(const struct rs_report *report, struct rs_out *out);
void rs_text_write_sites(const struct rs_report *report, bool every_row, struct rs_out *out);
void rs_text_write_in_kernels(const struct rs_report *report, bool every_row, struct rs_out *out);
/* A blank line and a section's title. */
void rs_text_write_heading(struct rs_out *out, const char *title);

#endif
