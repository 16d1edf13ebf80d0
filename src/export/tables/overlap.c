/* The tables of work on the GPU, of overlap by step, and of the most exposed collectives. */
#include <inttypes.h>

#include "base/text.h"
#include "export/tables/sections.h"

enum {
	MOST_ROWS = 8
};

static void write_ranks(const struct rs_overlap *overlap, struct rs_sheet *sheet)
{
	struct rs_gpu_rank all = { 0 };

	rs_sheet_begin(sheet, "gpu", "Work on the GPU", overlap->ranks.count);
	RS_EACH(row, overlap->ranks) {
		rs_sheet_row(sheet);
		rs_sheet_int(sheet, "rank", NULL, true, row->rank);
		rs_sheet_count(sheet, "kernels", NULL, RS_PLAIN, row->kernels);
		rs_sheet_count(sheet, "comm_kernels", NULL, RS_PLAIN, row->comm_kernels);
		rs_sheet_count(sheet, "copies", NULL, RS_PLAIN, row->copies);
		rs_sheet_ns(sheet, "traced_us", NULL, row->traced_ns);
		all.kernels += row->kernels;
		all.comm_kernels += row->comm_kernels;
		all.copies += row->copies;
		all.traced_ns = fmax(all.traced_ns, row->traced_ns);
	}
	rs_sheet_end(sheet);
	if (!overlap->ranks.count)
		return;
	rs_sheet_note(sheet, RS_PLAIN,
		      "Compute kernels: %" PRIu64 ", communication kernels: %" PRIu64
		      ", copies: %" PRIu64 ", over %s.",
		      all.kernels, all.comm_kernels, all.copies, rs_human_ns(all.traced_ns).text);
	rs_sheet_note(sheet, RS_DIM,
		      "The ranks' comm, compute, overlap, exposed and idle cover that time only.");
}

static void write_steps(const struct rs_overlap *overlap, struct rs_sheet *sheet)
{
	size_t count = overlap->steps.count;

	rs_sheet_begin(sheet, "step_overlap", "The GPU in each step, as a mean of the ranks",
		       count);
	for (size_t i = 0; i < count; i++) {
		const struct rs_overlap_step *row = &overlap->steps.items[i];
		if (!sheet->every_row && i >= MOST_ROWS / 2 && i + MOST_ROWS / 2 < count)
			continue;
		rs_sheet_row(sheet);
		rs_sheet_int(sheet, "step", "step", true, (int64_t)row->number);
		rs_sheet_int(sheet, "attempt", NULL, true, row->attempt);
		rs_sheet_int(sheet, "ranks", NULL, true, row->ranks);
		rs_sheet_ns(sheet, "compute_us", "compute", row->compute_ns);
		rs_sheet_ns(sheet, "comm_us", "comm", row->comm_ns);
		rs_sheet_ns(sheet, "overlap_us", NULL, row->overlap_ns);
		rs_sheet_share(sheet, NULL, "overlap", row->overlap_ns / row->comm_ns);
		rs_sheet_ns(sheet, "exposed_us", "exposed", row->comm_ns - row->overlap_ns);
		rs_sheet_ns(sheet, "idle_us", "idle", row->idle_ns);
	}
	rs_sheet_end(sheet);
	if (!sheet->every_row && count > MOST_ROWS)
		rs_sheet_note(sheet, RS_DIM, "The first and the last; --all shows every step.");
}

static void write_exposures(const struct rs_overlap *overlap, struct rs_sheet *sheet)
{
	size_t count = overlap->exposures.count;

	rs_sheet_begin(sheet, "exposed",
		       "Most exposed: communication that no compute hides, summed over ranks",
		       count);
	for (size_t i = 0; i < rs_sheet_shown(sheet, count, MOST_ROWS); i++) {
		const struct rs_exposure *row = &overlap->exposures.items[i];
		const struct rs_group *group = row->group;
		rs_sheet_row(sheet);
		rs_sheet_text(sheet, "op", "operation", rs_kind_name(row->kind));
		rs_sheet_site(sheet, "site", "site", row->site);
		rs_sheet_text(sheet, "group", "group",
			      sheet->json || !group->description ? group->name
								 : group->description);
		rs_sheet_text(sheet, "description", NULL, group->description);
		rs_sheet_mean_bytes(sheet, "mean_bytes", "mean size",
				    sheet->json || row->bytes > 0 ? row->bytes / (double)row->ops
								  : NAN);
		rs_sheet_count(sheet, "ops", "ops", RS_PLAIN, row->ops);
		rs_sheet_ns(sheet, "total_us", NULL, row->total_ns);
		rs_sheet_ns(sheet, "exposed_us", "exposed", row->exposed_ns);
		rs_sheet_share(sheet, NULL, "of its time", row->exposed_ns / row->total_ns);
	}
	rs_sheet_end(sheet);
}

void rs_overlap_write(const struct rs_report *report, struct rs_sheet *sheet)
{
	write_ranks(&report->overlap, sheet);
	write_steps(&report->overlap, sheet);
	write_exposures(&report->overlap, sheet);
}
