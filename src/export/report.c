#include "export/report.h"

#include "export/json/warnings.h"
#include "export/prose/prose.h"
#include "export/tables/sections.h"

static void write_sections(const struct rs_report *report, struct rs_sheet *sheet)
{
#define WRITE(name, member) rs_##name##_write(report, sheet);
	RS_REPORT_SECTIONS(WRITE)
}

void rs_report_write_text(const struct rs_report *report, bool every_row, struct rs_out *out)
{
	rs_prose findings = rs_prose_of_losses(&report->losses);

	rs_prose_write(&findings, out);
	if (findings.count)
		rs_out_char(out, '\n');
	rs_prose_write_job(report, out);
	write_sections(report, &(struct rs_sheet){ .out = out, .every_row = every_row });
	rs_prose_fini(&findings);
}

void rs_report_write_json(const struct rs_report *report, struct rs_out *out)
{
	struct rs_json_writer json = { .out = out, .line_depth = 2 };
	rs_prose findings = rs_prose_of_losses(&report->losses);

	rs_json_begin_object(&json, NULL);
	rs_json_put_int(&json, "schema", 1);
	rs_prose_put(&findings, &json, "findings");
	write_sections(report, &(struct rs_sheet){ .json = &json, .every_row = true });
	rs_json_put_warnings(&json, report->model);
	rs_json_end_object(&json);
	rs_prose_fini(&findings);
}
