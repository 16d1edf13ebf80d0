/* What the report opens with. */
#include "export/encoding/terminal.h"
#include "export/text/report.h"

void rs_text_write_findings(const struct rs_report *report, struct rs_out *out)
{
	RS_EACH(finding, report->blame.findings)
		rs_terminal_paragraph(out, "", *finding);
	if (report->blame.findings.count)
		rs_out_char(out, '\n');
}
