#include "analysis/report.h"

#include "base/parallel.h"

#define MAKER(name, member)                                                                        \
	static void make_##name(struct rs_report *report)                                          \
	{                                                                                          \
		rs_##name##_init(&report->member, &report->arrivals);                              \
	}
RS_REPORT_SECTIONS(MAKER)

#define ROW(name, member) make_##name,
static void (*const makers[])(struct rs_report *) = { RS_REPORT_SECTIONS(ROW) };

/* Each has long passes that only one thread can make. More at once would take too much memory. */
static void make_sections(void *report, size_t is_tables)
{
	for (size_t i = is_tables; i < (is_tables ? RS_COUNT_OF(makers) : 1); i++)
		makers[i](report);
}

void rs_report_init(struct rs_report *report, const struct rs_model *model)
{
	report->model = model;
	rs_arrivals_init(&report->arrivals, model);
	rs_parallel_for(2, make_sections, report);
}

void rs_report_fini(struct rs_report *report)
{
#define RELEASE(name, member) rs_##name##_fini(&report->member);
	RS_REPORT_SECTIONS(RELEASE)
	rs_arrivals_fini(&report->arrivals);
}
