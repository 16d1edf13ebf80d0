/* html.h - the report as one web page that needs nothing else. docs/page.md describes it. */
#ifndef RS_EXPORT_HTML_HTML_H
#define RS_EXPORT_HTML_HTML_H

#include "analysis/diagnosis.h"
#include "analysis/report.h"
#include "analysis/tables/lateness.h"
#include "export/encoding/out.h"

struct rs_html_subject {
	const struct rs_report *report;
	const struct rs_diagnosis *diagnosis;
	const struct rs_lateness *lateness;
	const char *title;
	const char *window; /* the options that narrowed the report, or "" */
};

void rs_html_write(const struct rs_html_subject *subject, struct rs_out *out);

#endif
