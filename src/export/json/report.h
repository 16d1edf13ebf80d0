/* report.h - the report for programs. docs/report.md lists the keys. */
#ifndef RS_EXPORT_JSON_REPORT_H
#define RS_EXPORT_JSON_REPORT_H

#include "analysis/report.h"
#include "export/encoding/json_writer.h"

void rs_report_write_json(const struct rs_report *report, struct rs_out *out);
/* The key "warnings", as every verb's JSON has it. */
void rs_json_put_warnings(struct rs_json_writer *json, const struct rs_model *model);

#endif
