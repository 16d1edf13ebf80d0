/* report.h - the report, for people and for programs. */
#ifndef RS_EXPORT_REPORT_H
#define RS_EXPORT_REPORT_H

#include "analysis/diagnosis.h"
#include "analysis/report.h"
#include "export/encoding/out.h"

/* Long tables keep their most telling rows, unless every_row. */
void rs_report_write_text(const struct rs_report *report, const struct rs_diagnosis *diagnosis,
			  bool every_row, struct rs_out *out);
void rs_report_write_json(const struct rs_report *report, struct rs_out *out);

#endif
