#include "analysis/report.h"

#include "analysis/settings.h"

#include "analysis/steps.h"

void rs_report_init(struct rs_report *report, struct rs_model *model)
{
	report->model = model;
	rs_steps_infer(model);
	rs_blame_init(&report->blame, model);
	rs_arrivals_init(&report->arrivals, model);
	rs_by_rank_init(&report->ranks, &report->arrivals);
	rs_by_collective_init(&report->collectives, &report->arrivals);
	rs_by_step_init(&report->steps, model);
	rs_by_site_init(&report->sites, model);
	rs_overlap_init(&report->overlap, model);
	rs_check_recorded_settings(model);
}

void rs_report_fini(struct rs_report *report)
{
	rs_overlap_fini(&report->overlap);
	rs_by_site_fini(&report->sites);
	rs_by_step_fini(&report->steps);
	rs_by_collective_fini(&report->collectives);
	rs_by_rank_fini(&report->ranks);
	rs_blame_fini(&report->blame);
	rs_arrivals_fini(&report->arrivals);
}
