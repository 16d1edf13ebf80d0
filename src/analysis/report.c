#include "analysis/report.h"

#include <string.h>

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
static void make_sections(void *context, size_t is_tables)
{
	struct rs_report *report = context;

	for (size_t i = is_tables; i < (is_tables ? RS_COUNT_OF(makers) : 1); i++)
		makers[i](report);
	if (is_tables && !report->model->is_window)
		rs_goodput_init(&report->goodput, report->model);
}

static void copy_accounts_to_steps(struct rs_report *report)
{
	const struct rs_losses *losses = &report->losses;

	RS_EACH(row, report->steps.rows) {
		uint64_t index = row->number - losses->first_step;
		bool is_known = losses->has_steps && row->attempt == losses->attempt &&
				index < losses->step_count;
		for (int part = 0; part < RS_PART_COUNT; part++)
			row->parts_ns[part] = is_known ? losses->step_parts_ns[index][part] : NAN;
	}
}

/* A merge knows only the window in which a slowdown set in. */
static void sharpen_onset(struct rs_delay *delay, uint64_t step)
{
	size_t early = 0;

	while (early < delay->steps.count && delay->steps.items[early] < step)
		early++;
	if (!early || (double)early > RS_DOUBTFUL_SHARE * (double)delay->steps.count)
		return;
	delay->from_step = step;
	delay->steps.count -= early;
	memmove(delay->steps.items, delay->steps.items + early, delay->steps.count * sizeof step);
}

void rs_report_conclude(struct rs_report *report, const struct rs_model *model)
{
	rs_history_init(&report->history, model, &report->steps);
	RS_EACH(loss, report->losses.losses)
		if (model->is_tail && loss->kind == RS_LOSS_SLOWDOWN)
			sharpen_onset(&loss->delay, report->history.slowed_from_step);
	rs_goodput_account(&report->goodput, &report->history);
	if (report->goodput.attempts.count > 1 && report->goodput.total_ns > 0) {
		*RS_PUSH(report->losses.losses) =
			(struct rs_loss){ RS_LOSS_RESTART,
					  .share = rs_goodput_restarts_ns(&report->goodput) /
						   report->goodput.total_ns,
					  .delay = RS_NO_DELAY, .stage = RS_NONE, .ratio = NAN };
		bool was_clear = report->losses.is_clear;
		rs_losses_conclude(&report->losses);
		report->losses.is_clear &= was_clear;
	}
	/* The losses cannot see a slowdown from before their first step. */
	if (report->history.has_outline && report->history.slowed_from_step != RS_NO_STEP)
		report->losses.is_clear = false;
}

void rs_report_init(struct rs_report *report, const struct rs_model *model)
{
	*report = (struct rs_report){ model };
	rs_arrivals_init(&report->arrivals, model);
	rs_parallel_for(2, make_sections, report);
	copy_accounts_to_steps(report);
	if (!model->is_window)
		rs_report_conclude(report, model);
}

void rs_report_fini(struct rs_report *report)
{
#define RELEASE(name, member) rs_##name##_fini(&report->member);
	RS_REPORT_SECTIONS(RELEASE)
	rs_goodput_fini(&report->goodput);
	rs_history_fini(&report->history);
	rs_arrivals_fini(&report->arrivals);
}
