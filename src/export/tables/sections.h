/* sections.h - the report's sections. One with nothing to say shows nothing on a terminal. */
#ifndef RS_EXPORT_TABLES_SECTIONS_H
#define RS_EXPORT_TABLES_SECTIONS_H

#include "analysis/report.h"
#include "export/tables/sheet.h"

#define WRITER(name, member)                                                                       \
	void rs_##name##_write(const struct rs_report *report, struct rs_sheet *sheet);
RS_REPORT_SECTIONS(WRITER)
WRITER(goodput, goodput)
WRITER(history, history)
#undef WRITER

/* Parts of the first, which the steps, the page and `diff` share. */
void rs_sheet_losses(struct rs_sheet *sheet, const struct rs_losses *losses);
/* NULL for unknown. */
void rs_sheet_parts(struct rs_sheet *sheet, const double *parts_ns);

#endif
