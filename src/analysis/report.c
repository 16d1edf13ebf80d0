#include "analysis/report.h"

#include "analysis/settings.h"
#include "analysis/steps.h"
#include "base/parallel.h"

struct making {
	struct rs_report *report;
	struct rs_inquiry *inquiry;
};

enum part {
	BLAME,
	TABLES,
	SITES,
	PART_COUNT
};

/* Each has long passes that only one thread can make. More at once would take too much memory. */
static void make_part(void *context, size_t part)
{
	const struct making *making = context;
	struct rs_report *report = making->report;

	if (part == BLAME) {
		rs_blame_init(&report->blame, making->inquiry);
	} else if (part == SITES) {
		rs_by_site_init(&report->sites, report->model);
	} else {
		rs_by_collective_init(&report->collectives, &report->arrivals);
		rs_in_kernels_init(&report->in_kernels, report->model);
		rs_overlap_init(&report->overlap, report->model);
		rs_by_rank_init(&report->ranks, &report->arrivals);
		rs_by_step_init(&report->steps, report->model);
	}
}

void rs_report_init(struct rs_report *report, struct rs_model *model)
{
	report->model = model;
	rs_steps_infer(model);
	rs_arrivals_init(&report->arrivals, model);
	rs_parallel_for(PART_COUNT, make_part,
			&(struct making){ report, rs_inquiry_open(&report->arrivals) });
	rs_check_recorded_settings(model);
}

void rs_report_fini(struct rs_report *report)
{
	rs_overlap_fini(&report->overlap);
	rs_in_kernels_fini(&report->in_kernels);
	rs_by_site_fini(&report->sites);
	rs_by_step_fini(&report->steps);
	rs_by_collective_fini(&report->collectives);
	rs_by_rank_fini(&report->ranks);
	rs_blame_fini(&report->blame);
	rs_arrivals_fini(&report->arrivals);
}
